"""A Maildir or an IMAP account behind one small interface: list, fetch, move."""

from collections.abc import Callable

from nbspam.mailboxes.interface import BadFolderError as BadFolderError
from nbspam.mailboxes.interface import CannotMoveError as CannotMoveError
from nbspam.mailboxes.interface import Folder as Folder
from nbspam.mailboxes.interface import InsecureError as InsecureError
from nbspam.mailboxes.interface import Listed as Listed
from nbspam.mailboxes.interface import Listing as Listing
from nbspam.mailboxes.interface import LoginRefusedError as LoginRefusedError
from nbspam.mailboxes.interface import Mailbox as Mailbox
from nbspam.mailboxes.interface import RefusedError as RefusedError
from nbspam.mailboxes.interface import SlowDownError as SlowDownError
from nbspam.mailboxes.interface import UnknownHostError as UnknownHostError
from nbspam.mailboxes.interface import Unreadable as Unreadable
from nbspam.mailboxes.urls import address_of as address_of
from nbspam.mailboxes.urls import is_url as is_url
from nbspam.mailboxes.urls import parse_url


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

    url = parse_url(location)
    return Imap(url, lambda: log_in(url, secret, oauth, ca_file, debug))
