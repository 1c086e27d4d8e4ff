"""Open a Maildir or an IMAP account. Only the one in use is imported, for a faster start."""

from collections.abc import Callable

from nbspam.mailboxes import Mailbox
from nbspam.mailboxes.urls import is_url, parse_url


def open_mailbox(
    location: str,
    secret: Callable[[], str],
    oauth: bool = False,
    ca_file: str | None = None,
    debug: Callable[[str], None] | None = None,
) -> Mailbox:
    """Open a path or a URL. `secret` gives the password, and is called only for a server.

    `debug` receives each line of the conversation with a server, with private data redacted.
    """
    if not is_url(location):
        from nbspam.mailboxes.maildir import Maildir

        return Maildir(location)
    from nbspam.mailboxes.connection import log_in
    from nbspam.mailboxes.imap import Imap

    url = parse_url(location)
    return Imap(url, lambda: log_in(url, secret, oauth, ca_file, debug))
