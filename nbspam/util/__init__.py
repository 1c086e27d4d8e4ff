"""Small helpers that know nothing of mail: grouping a stream, times, and wording."""
