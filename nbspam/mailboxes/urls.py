"""Where a mailbox is: a path, or the URL of an IMAP account."""

import os
import re
from typing import NamedTuple
from urllib.parse import unquote

from nbspam.errors import UsageError

_PORTS = {"imap": 143, "imaps": 993}
_URL = re.compile(
    r"(?i)(imaps?)://([^/]+)@(\[[0-9a-f:.]+\]|[\w-]{1,63}(?:\.[\w-]{1,63})*\.?)(?::([0-9]{1,5}))?/?"
)


class ImapUrl(NamedTuple):
    """Where an IMAP account is, and who logs in to it."""

    is_tls: bool  # from the first byte
    user: str
    host: str
    port: int

    @property
    def address(self) -> str:
        """The URL in one spelling, however the user wrote it."""
        return f"imap://{self.user}@{self.host}:{self.port}"


def parse_url(url: str) -> ImapUrl:
    """Read an account's URL. No complaint repeats it, since it might hold a password."""
    found = _URL.fullmatch(url)
    if re.match(r"[^/]*//[^/]*:.*@", url):
        raise UsageError(
            "a password does not belong in the URL, where others can see it",
            "use --password-command or $NBSPAM_PASSWORD",
        )
    if not found or int(found[4] or 0) > 65535 or not unquote(found[2]).isprintable():
        raise UsageError("write the account as imaps://USER@HOST or imaps://USER@HOST:PORT")
    scheme, user, host, port = found.groups()
    scheme = scheme.lower()
    return ImapUrl(
        scheme == "imaps", unquote(user), host.strip("[]").lower(), int(port or _PORTS[scheme])
    )


def is_url(location: str) -> bool:
    """Whether this names a server, and not a path."""
    return bool(re.match(r"[A-Za-z][A-Za-z0-9+]*://", location))


def address_of(location: str) -> str:
    """What `Mailbox.address` would be, without connecting."""
    if not is_url(location):
        return os.path.realpath(os.path.expanduser(location))
    return parse_url(location).address
