"""From a URL to a logged-in IMAP client, and from its failures to advice."""

import imaplib
import ipaddress
import re
import socket
import ssl
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from imapclient import IMAPClient
from imapclient.exceptions import LoginError

from nbspam.errors import MissingInputError, TryAgainError
from nbspam.mailboxes import InsecureError, LoginRefusedError, UnknownHostError
from nbspam.mailboxes.urls import Account, parse_url  # noqa: F401

_CONNECT_SECONDS = 30
_REPLY_SECONDS = 120
_NOT_TLS = ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE", "UNSUPPORTED_PROTOCOL")
PASSING_REFUSAL = re.compile(r"\[(UNAVAILABLE|INUSE|LIMIT|THROTTLED)\]")

# A folder's UIDs come on one line, and imaplib's own limit is passed at about 140,000 of them.
imaplib._MAXLINE = 100 << 20  # type: ignore[attr-defined]


def log_in(
    account: Account, get_secret: Callable[[], str], oauth: bool, ca_file: str | None
) -> IMAPClient:
    """The secret is sent only to a verified server, or to this machine."""
    is_plain = not account.is_tls and not ca_file and _is_loopback(account.host)
    context = None if is_plain else _tls_context(ca_file)
    secret = get_secret()
    with translated(account):
        client = IMAPClient(
            account.host,
            account.port,
            ssl=account.is_tls,
            ssl_context=context,
            timeout=_CONNECT_SECONDS,
        )
        try:
            # IMAPClient has imaplib format all traffic for a log: the password, and whole messages.
            client._imap.debug = 0
            client.normalise_times = False
            if not account.is_tls and (context or client.has_capability("LOGINDISABLED")):
                _start_tls(client, account, context)
            client.socket().settimeout(_REPLY_SECONDS)
            _authenticate(client, account, secret, oauth)
        except BaseException:
            with suppress(OSError):
                client.shutdown()
            raise
    return client


@contextmanager
def translated(account: Account) -> Iterator[None]:
    """Turn the failures of a network and a server into ours."""
    server = f"{account.host}:{account.port}"
    try:
        yield
    except ssl.SSLCertVerificationError as error:
        raise InsecureError(
            f"the certificate of {server} is not trusted: {error.verify_message.rstrip('.')}; "
            "check the host name, or give a private certificate with --ca-file"
        ) from error
    except (OSError, imaplib.IMAP4.error) as error:
        if isinstance(error, socket.gaierror) and error.errno != socket.EAI_AGAIN:
            raise UnknownHostError(f"cannot find {account.host}; check its name") from error
        if isinstance(error, ssl.SSLError) and error.reason in _NOT_TLS:
            raise InsecureError(
                f"{server} does not speak TLS; check the port, or try imap:// for STARTTLS"
            ) from error
        cause = getattr(error, "strerror", None) or str(error) or "no answer"
        raise TryAgainError(
            f"talking to {server} failed: {cause}; check the address and the network, and try again"
        ) from error


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _tls_context(ca_file: str | None) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise MissingInputError(
            f"cannot read a certificate from {ca_file}; give --ca-file a PEM file"
        ) from error


def _start_tls(client: IMAPClient, account: Account, context: ssl.SSLContext | None) -> None:
    if not client.has_capability("STARTTLS"):
        raise InsecureError(
            f"{account.host} does not offer STARTTLS, so the password was not sent; use imaps://"
        )
    client.starttls(context)


def _authenticate(client: IMAPClient, account: Account, secret: str, oauth: bool) -> None:
    user = account.user
    try:
        if oauth:
            # A server explains a bad token in a second challenge, which takes an empty answer.
            answers = iter([f"user={user}\1auth=Bearer {secret}\1\1"])
            client.sasl_login("XOAUTH2", lambda _challenge: next(answers, ""))
        elif re.fullmatch("[ -~]+", user + secret) and not re.search(r'[ (){%*"\\]', user):
            client.login(user, secret)
        else:  # LOGIN cannot carry these
            client.plain_login(user, secret)
    except (LoginError, OSError, UnicodeError) as error:
        # What the server said is not repeated, since it might quote the secret.
        was_cut = isinstance(error, OSError) or isinstance(error.__context__, imaplib.IMAP4.abort)
        if was_cut or PASSING_REFUSAL.search(str(error)):
            raise TryAgainError(f"{account.host} cannot log {user} in now; try again") from None
        remedy = "the access token" if oauth else "the password (many hosts need an app password)"
        raise LoginRefusedError(
            f"{account.host} refused the login of {user}; check the user name and {remedy}"
        ) from None
