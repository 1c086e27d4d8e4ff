"""Where messages come from: files, mailboxes, folders, indexes and tables, all streamed."""

from nbspam.corpus.inputs import Inputs
from nbspam.corpus.item import Item

__all__ = ["Inputs", "Item"]
