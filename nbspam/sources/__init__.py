"""Where messages come from: files, mailboxes, folders, indexes, tables and memory."""

import os

StrPath = str | os.PathLike[str]
