"""Requests and replies on the wire."""

import os
import re
import zlib
from collections.abc import Sequence
from typing import NamedTuple

MAX_HEAD_BYTES = 16 << 10

Reply = list[bytes | memoryview]

_REQUEST_LINE = re.compile(
    rb"(CHECK|PROCESS|HEADERS|REPORT|REPORT_IFSPAM|SYMBOLS|TELL|PING|SKIP) SPAMC/(\d\.\d)\s*"
)
_HEAD_END = re.compile(rb"\n\r?\n")
_LENGTH = re.compile("[0-9]{1,18}")


class Refusal(Exception):
    """A request that is answered with one line. `code` is from sysexits."""

    def __init__(self, reason: str, code: int = os.EX_PROTOCOL) -> None:
        super().__init__(reason)
        self.code = code

    def reply(self) -> Reply:
        """The line."""
        return [f"SPAMD/1.0 {self.code} {self}\r\n".encode("ascii")]


class Request(NamedTuple):
    """Header names and values are in lower case. `user` is as it was sent, and may be empty."""

    verb: str
    version: str
    user: str
    headers: dict[str, str]
    message: bytes | bytearray


class RequestReader:
    """Takes a request piece by piece. Raises a `Refusal` as soon as one is due."""

    def __init__(self, max_size: int) -> None:
        self._max_size = max_size
        self._data = bytearray()
        self._stated_length: int | None = None
        self.head: Request | None = None  # once it has been read; its message is empty
        self.started = False
        self._ended = False

    @property
    def complete(self) -> bool:
        """Without a stated length, the message runs to the end of the stream."""
        return self._ended or len(self._data) == self._stated_length

    def feed(self, chunk: bytes) -> None:
        """Take the next piece. An empty one is the end of the stream."""
        self._data += chunk
        self.started |= bool(chunk)
        self._ended = not chunk
        self.head = self.head or self._read_head()
        if not self.head:
            if len(self._data) > MAX_HEAD_BYTES:
                raise Refusal("Request headers too long")
            if self._ended:
                raise Refusal("Request cut short")
        elif self._stated_length is None:
            if len(self._data) > self._max_size:
                raise _too_large(self._max_size)
        elif len(self._data) >= self._stated_length:
            # As spamd does. SpamAssassin's Perl client may send a line end more than it states.
            del self._data[self._stated_length :]
        elif self._ended:
            raise Refusal("Message shorter than its Content-length")

    def request(self) -> Request:
        """The request, once it is complete."""
        assert self.head and self.complete
        if method := self.head.headers.get("compress"):
            return self.head._replace(message=_inflate(self._data, method, self._max_size))
        return self.head._replace(message=self._data)

    def _read_head(self) -> Request | None:
        data = self._data
        if (line_end := data.find(b"\n")) < 0:
            return None
        if not (line := _REQUEST_LINE.fullmatch(data, 0, line_end)):
            raise Refusal("Bad request line")
        verb, version = line[1].decode(), line[2].decode()
        if verb in ("PING", "SKIP"):
            data.clear()
            self._stated_length = 0
            return Request(verb, version, "", {}, b"")
        if not (head_end := _HEAD_END.search(data, 0, MAX_HEAD_BYTES)):
            return None
        as_sent = _headers(data[: head_end.start()].decode("utf-8", "surrogateescape"))
        del data[: head_end.end()]
        if (stated := as_sent.get("content-length")) is not None:
            if not _LENGTH.fullmatch(stated):
                raise Refusal("Bad Content-length")
            self._stated_length = int(stated)
            if self._stated_length > self._max_size:
                raise _too_large(self._max_size)
        headers = {name: value.lower() for name, value in as_sent.items()}
        return Request(verb, version, as_sent.get("user", ""), headers, b"")


def _headers(head: str) -> dict[str, str]:
    headers = {}
    for line in head.split("\n")[1:]:
        name, colon, value = line.partition(":")
        if not colon:
            raise Refusal("Bad header line")
        headers[name.strip().lower()] = value.strip(" \t\r")
    return headers


def _inflate(data: bytearray, method: str, max_size: int) -> bytes:
    if method != "zlib":
        raise Refusal("Unknown compression")
    stream = zlib.decompressobj()
    try:
        message = stream.decompress(data, max_size + 1)
    except zlib.error as error:
        raise Refusal("Bad zlib data") from error
    if len(message) > max_size:
        raise _too_large(max_size)
    if not stream.eof:
        raise Refusal("Bad zlib data")
    return message


def _too_large(max_size: int) -> Refusal:
    return Refusal(f"Message over the limit of {max_size} bytes", os.EX_DATAERR)


def reply(request: Request, headers: Sequence[str], body: Reply | None = None) -> Reply:
    """A successful answer."""
    # Exim speaks version 1.2, whose reports have no length, and cannot parse one.
    has_length = request.version > "1.2" or request.verb in ("PROCESS", "HEADERS")
    if body is not None and has_length:
        headers = [f"Content-length: {sum(map(len, body))}", *headers]
    return ["\r\n".join(["SPAMD/1.1 0 EX_OK", *headers, "", ""]).encode("ascii"), *(body or [])]
