"""An IMAP client that can wait for a line, and tell a transcript what passes."""

import io
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from imapclient import IMAPClient

from nbspam.mailboxes.transcript import Transcript

_REPLY_SECONDS = 120
# A folder's UIDs come on one line, and imaplib's own limit is passed at about 140,000 of them.
_MAX_LINE_BYTES = 100 << 20


class _Incoming(io.RawIOBase):
    """What a socket receives. Unlike the socket's own file, it can be read after a timeout."""

    def __init__(self, source: socket.socket) -> None:
        self._source = source

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._source.recv_into(buffer)


class Wire:
    """Takes over a client's reading and writing. TLS must have been started by then."""

    def __init__(self, client: IMAPClient, transcript: Transcript | None) -> None:
        self.client = client
        self.imap = client._imap  # imaplib, for what IMAPClient lacks or cannot parse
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
    def patience(self, seconds: float) -> Iterator[None]:
        """Within a block, allow the server to be silent for this long."""
        before = self._socket.gettimeout()
        self._socket.settimeout(seconds)
        try:
            yield
        finally:
            self._socket.settimeout(before)

    def hears_within(self, seconds: float) -> bool:
        """Whether there is something to read, or the connection has ended."""
        with suppress(TimeoutError), self.patience(max(seconds, 0.001)):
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
