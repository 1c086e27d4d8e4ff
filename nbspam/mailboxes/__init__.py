"""A Maildir or an IMAP account behind one small interface: list, fetch, move."""

from collections.abc import Callable

from nbspam.mailboxes.interface import (
    BadFolderError,
    CannotMoveError,
    Folder,
    InsecureError,
    Listed,
    Listing,
    LoginRefusedError,
    Mailbox,
    RefusedError,
    SlowDownError,
    UnknownHostError,
    Unreadable,
)
from nbspam.mailboxes.urls import address_of, is_url, parse_url

__all__ = [
    "BadFolderError",
    "CannotMoveError",
    "Folder",
    "InsecureError",
    "Listed",
    "Listing",
    "LoginRefusedError",
    "Mailbox",
    "RefusedError",
    "SlowDownError",
    "UnknownHostError",
    "Unreadable",
    "address_of",
    "is_url",
    "open_mailbox",
]


def open_mailbox(
    location: str,
    secret: Callable[[], str],
    oauth: bool = False,
    ca_file: str | None = None,
    debug: Callable[[str], None] | None = None,
) -> Mailbox:
    """Open a path or a URL. `secret` gives the password, and is called only for a server.

    `debug` is given each line of the conversation with a server, less all that is private.
    """
    if not is_url(location):
        from nbspam.mailboxes.maildir import Maildir

        return Maildir(location)
    from nbspam.mailboxes.connection import log_in
    from nbspam.mailboxes.imap import Imap

    account = parse_url(location)
    return Imap(account, lambda: log_in(account, secret, oauth, ca_file, debug))
