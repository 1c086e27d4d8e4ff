"""Worker processes, and the use of memory."""
