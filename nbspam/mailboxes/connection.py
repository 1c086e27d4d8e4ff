"""Connect and log in to an IMAP server, and turn the libraries' exceptions into nbspam's."""

import imaplib
import io
import ipaddress
import re
import socket
import ssl
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from imapclient import IMAPClient

from nbspam.errors import MissingInputError, TryAgainError, UnavailableError
from nbspam.mailboxes import InsecureError, LoginRefusedError, SlowDownError, UnknownHostError
from nbspam.mailboxes.replies import ImapRefusal, RefusalKind, RequestKind
from nbspam.mailboxes.transcript import Transcript
from nbspam.mailboxes.urls import ImapUrl

_REPLY_SECONDS = 120
# A folder's UIDs come on one line, and imaplib's own limit is passed at about 140,000 of them.
_MAX_LINE_BYTES = 100 << 20

_CONNECT_SECONDS = 30
_NOT_TLS = ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE", "UNSUPPORTED_PROTOCOL")


class _Incoming(io.RawIOBase):
    """A socket as a readable file. Unlike `socket.makefile`, it still works after a timeout."""

    def __init__(self, source: socket.socket) -> None:
        self._source = source

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._source.recv_into(buffer)


class Connection:
    """An IMAP client that can wait for input with a timeout, and can log its traffic.

    This class replaces the client's read and write methods, so start TLS before creating it.
    """

    def __init__(self, client: IMAPClient, transcript: Transcript | None) -> None:
        self.client = client
        self.imap = client._imap  # imaplib's client, for what IMAPClient lacks or cannot parse.
        self._transcript = transcript
        self._socket = client.socket()
        self._socket.settimeout(_REPLY_SECONDS)
        self._file = io.BufferedReader(_Incoming(self._socket), 64 << 10)
        self.imap.read, self.imap.readline = self._file.read, self._read_line
        self.imap.send = self._send
        if transcript:
            transcript.received(self.imap.welcome)
            transcript.received(b"* CAPABILITY " + " ".join(self.imap.capabilities).encode())

    def _read_line(self) -> bytes:
        line = self._file.readline(_MAX_LINE_BYTES)
        if self._transcript:
            self._transcript.received(line)
        return line

    def _send(self, data: bytes) -> None:
        if self._transcript:
            self._transcript.sent(data)
        self._socket.sendall(data)

    @contextmanager
    def timeout(self, seconds: float) -> Iterator[None]:
        """Use another socket timeout within a `with` block."""
        before = self._socket.gettimeout()
        self._socket.settimeout(seconds)
        try:
            yield
        finally:
            self._socket.settimeout(before)

    def is_readable_within(self, seconds: float) -> bool:
        """Wait for input or the end of the connection. Return False if neither comes in time."""
        with suppress(TimeoutError), self.timeout(max(seconds, 0.001)):
            self._file.peek(1)
            return True
        return False

    def close(self) -> None:
        """Log out, without waiting long: after a failure the server may never answer."""
        with suppress(OSError, self.imap.error):
            self._socket.settimeout(2)
            self.client.logout()
        with suppress(OSError):
            self.client.shutdown()


def log_in(
    url: ImapUrl,
    get_secret: Callable[[], str],
    oauth: bool,
    ca_file: str | None,
    debug: Callable[[str], None] | None = None,
) -> Connection:
    """Connect and log in. The secret is sent only to a verified server, or to this machine.

    `get_secret` returns the password, or with `oauth` the access token. `debug` receives each line
    of the redacted transcript.
    """
    is_plain = not url.is_tls and not ca_file and _is_loopback(url.host)
    context = None if is_plain else _tls_context(ca_file)
    secret = get_secret()
    try:
        return _connect(url, secret, oauth, context, debug)
    except InsecureError as error:
        is_untrusted = isinstance(error.__cause__, ssl.SSLCertVerificationError)
        if is_untrusted and not ca_file and not _has_root_certificates():
            raise InsecureError(
                f"this Python has no root certificates, so it cannot verify {url.host}",
                f"{_how_to_install_root_certificates()}, or give --ca-file",
            ) from error
        raise
    except LoginRefusedError:
        if not oauth or (fresh := get_secret()) == secret:
            raise
    # The first token had just expired, and the command has now given a new one.
    return _connect(url, fresh, oauth, context, debug)


def _connect(
    url: ImapUrl,
    secret: str,
    oauth: bool,
    context: ssl.SSLContext | None,
    debug: Callable[[str], None] | None,
) -> Connection:
    with as_nbspam_errors(url), as_refusals(RequestKind.ACCOUNT):
        client = IMAPClient(
            url.host,
            url.port,
            ssl=url.is_tls,
            ssl_context=context,
            timeout=_CONNECT_SECONDS,
        )
        try:
            # Otherwise imaplib formats all traffic for a log, including passwords and messages.
            client._imap.debug = 0
            client.normalise_times = False
            if not url.is_tls and (context or client.has_capability("LOGINDISABLED")):
                _start_tls(client, url, context)
            private = [secret, url.user, url.user.partition("@")[0]]
            connection = Connection(client, Transcript(debug, private) if debug else None)
            had_id = client.has_capability("ID")
            _authenticate(client, url, secret, oauth)
            if client.has_capability("ID") or had_id:  # NetEase opens no folder without it.
                with suppress(imaplib.IMAP4.error):
                    client._imap._simple_command("ID", '("name" "nbspam")')
        except BaseException:
            with suppress(OSError):
                client.shutdown()
            raise
    return connection


@contextmanager
def as_refusals(request: RequestKind, folder: str = "") -> Iterator[None]:
    """Turn what the libraries raise into an `ImapRefusal`, unless the network has failed."""
    try:
        yield
    except (imaplib.IMAP4.error, ValueError) as error:
        if isinstance(error, OSError) or "socket error" in str(error):
            raise
        raise ImapRefusal(request, str(error), folder) from None


@contextmanager
def as_nbspam_errors(url: ImapUrl) -> Iterator[None]:
    """Turn network errors and an `ImapRefusal` into an `NbspamError` with a cause and a remedy."""
    server = f"{url.host}:{url.port}"
    try:
        yield
    except ImapRefusal as refusal:
        if refusal.kind == RefusalKind.ASK_THE_USER:
            raise UnavailableError(f"{url.host} refuses ({refusal})", refusal.remedy) from None
        raise SlowDownError(f"{url.host} refuses for now ({refusal})", refusal.seconds) from None
    except ssl.SSLCertVerificationError as error:
        raise InsecureError(
            f"the certificate of {server} is not trusted: {error.verify_message.rstrip('.')}",
            "check the host name, or give a private certificate with --ca-file",
        ) from error
    except (OSError, imaplib.IMAP4.error) as error:
        if isinstance(error, socket.gaierror) and error.errno != socket.EAI_AGAIN:
            raise UnknownHostError(f"cannot find {url.host}", "check its name") from error
        if isinstance(error, ssl.SSLError) and error.reason in _NOT_TLS:
            raise InsecureError(
                f"{server} does not speak TLS", "check the port, or try imap:// for STARTTLS"
            ) from error
        cause = getattr(error, "strerror", None) or str(error) or "no answer"
        raise TryAgainError(
            f"talking to {server} failed: {cause}",
            "check the address and the network, and try again",
        ) from error


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _tls_context(ca_file: str | None) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise MissingInputError(
            f"cannot read a certificate from {ca_file}", "give --ca-file a PEM file"
        ) from error
    if ca_file:
        # Strict checks are the default from Python 3.13, and reject many home-made certificates.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        context.verify_flags |= (
            ssl.VERIFY_X509_PARTIAL_CHAIN
        )  # Accept the server's own certificate.
    return context


def _has_root_certificates() -> bool:
    """Return whether OpenSSL's default file or folder of trusted certificates has anything."""
    paths = ssl.get_default_verify_paths()  # A path that does not exist is None.
    return bool(paths.cafile or (paths.capath and any(Path(paths.capath).glob("*"))))


def _how_to_install_root_certificates() -> str:
    if sys.platform == "darwin":  # python.org's installer leaves this step to the user.
        version = f"{sys.version_info.major}.{sys.version_info.minor}"
        return f'run "/Applications/Python {version}/Install Certificates.command"'
    return "install your system's ca-certificates package"


def _start_tls(client: IMAPClient, url: ImapUrl, context: ssl.SSLContext | None) -> None:
    if not client.has_capability("STARTTLS"):
        raise InsecureError(
            f"{url.host} does not offer STARTTLS, so the password was not sent", "use imaps://"
        )
    client.starttls(context)


def _authenticate(client: IMAPClient, url: ImapUrl, secret: str, oauth: bool) -> None:
    user = url.user
    # A secret that is not valid text should be refused as a wrong password, and not crash.
    secret = secret.encode(errors="replace").decode()
    try:
        with as_refusals(RequestKind.LOGIN):
            if oauth:
                # A server explains a bad token in a second challenge, which takes an empty answer.
                answers = iter([f"user={user}\1auth=Bearer {secret}\1\1"])
                client.sasl_login("XOAUTH2", lambda _challenge: next(answers, ""))
            elif re.fullmatch("[ -~]+", user + secret) and not re.search(r'[ (){%*"\\]', user):
                client.login(user, secret)
            else:  # The LOGIN command cannot carry these characters.
                client.plain_login(user, secret)
    except ImapRefusal as refusal:
        if refusal.kind == RefusalKind.WAIT:
            raise
        cause = f"{url.host} refused the login of {user}"
        if refusal.remedy:
            raise LoginRefusedError(f"{cause}: {refusal}", refusal.remedy) from None
        what = "the access token" if oauth else "the password (many hosts need an app password)"
        raise LoginRefusedError(cause, f"check the user name and {what}") from None
