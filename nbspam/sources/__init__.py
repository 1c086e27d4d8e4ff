"""Read messages from files, mailboxes, folders, indexes, tables and Python objects."""

import os

StrPath = str | os.PathLike[str]
