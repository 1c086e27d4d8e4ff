"""Where messages come from: files, mailboxes, folders, indexes, tables and memory."""
