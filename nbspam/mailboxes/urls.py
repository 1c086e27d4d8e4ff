"""Where a mailbox is: a path, or the URL of an IMAP account."""

import os
import re
from typing import NamedTuple
from urllib.parse import unquote

from nbspam.errors import UsageError

_PORTS = {"imap": 143, "imaps": 993}
_URL = re.compile(
    r"(?i)(?P<scheme>imaps?)://(?P<user>[^/]+)@"
    r"(?P<host>\[[0-9a-f:.]+\]|[\w-]{1,63}(?:\.[\w-]{1,63})*\.?)(?::(?P<port>[0-9]{1,5}))?/?"
)


class ImapUrl(NamedTuple):
    """Where an IMAP account is, and who logs in to it."""

    is_tls: bool  # True for imaps://, which uses TLS from the first byte and not STARTTLS.
    user: str
    host: str
    port: int

    @property
    def address(self) -> str:
        """The canonical URL, however the user wrote it."""
        return f"imap://{self.user}@{self.host}:{self.port}"


def parse_url(url: str) -> ImapUrl:
    """Parse an account's URL. A `UsageError` never quotes it, since it might hold a password.

    >>> parse_url("imaps://kim@Mail.Example.org")
    ImapUrl(is_tls=True, user='kim', host='mail.example.org', port=993)
    """
    match = _URL.fullmatch(url)
    if re.match(r"[^/]*//[^/]*:.*@", url):
        raise UsageError(
            "a password does not belong in the URL, where others can see it",
            "use --password-command or $NBSPAM_PASSWORD",
        )
    if not match or int(match["port"] or 0) > 65535 or not unquote(match["user"]).isprintable():
        raise UsageError("write the account as imaps://USER@HOST or imaps://USER@HOST:PORT")
    scheme = match["scheme"].lower()
    return ImapUrl(
        is_tls=scheme == "imaps",
        user=unquote(match["user"]),
        host=match["host"].strip("[]").lower(),
        port=int(match["port"] or _PORTS[scheme]),
    )


def is_url(location: str) -> bool:
    """Return whether a mailbox's location is a URL, as opposed to a path."""
    return bool(re.match(r"[A-Za-z][A-Za-z0-9+]*://", location))


def address_of(location: str) -> str:
    """Return the canonical path or URL, which is `Mailbox.address`, without connecting."""
    if not is_url(location):
        return os.path.realpath(os.path.expanduser(location))
    return parse_url(location).address
