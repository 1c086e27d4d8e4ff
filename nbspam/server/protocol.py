"""Read the requests of SpamAssassin's spamd protocol, and format its replies."""

import os
import re
import zlib
from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

from nbspam.model.scoring import Result

MAX_HEAD_BYTES = 16 << 10

Reply = list[bytes | memoryview]  # Pieces to send in order, which saves copying a large message.
Receive = Callable[[], Awaitable[bytes]]  # Gives the next piece of a stream, or b"" at its end.

_REQUEST_LINE = re.compile(
    rb"(CHECK|PROCESS|HEADERS|REPORT|REPORT_IFSPAM|SYMBOLS|TELL|PING|SKIP|STATS) SPAMC/(\d\.\d)\s*"
)
_HEAD_END = re.compile(rb"\n\r?\n")
_LENGTH = re.compile("[0-9]{1,18}")


class Refusal(Exception):
    """An error that is sent to the client as one line. `code` is from sysexits."""

    def __init__(self, reason: str, code: int = os.EX_PROTOCOL) -> None:
        super().__init__(reason)
        self.code = code

    def answer(self) -> "Answer":
        """Return the answer that tells the client of this error."""
        line = f"SPAMD/1.0 {self.code} {self}\r\n".encode("ascii")
        return Answer([line], outcome=f"refused: {self}", is_error=True)


class Request(NamedTuple):
    """A client's request. Headers are in lower case. `user` is as it was sent, and may be empty."""

    verb: str
    version: str
    user: str
    headers: dict[str, str]
    message: bytes | bytearray


class Answer(NamedTuple):
    """A reply, and what the log and the server's counts need to know about it."""

    reply: Reply
    result: Result | None = None  # The verdict, if a message was classified.
    outcome: str = "ok"
    is_error: bool = False


async def read_head(receive: Receive) -> Request:
    """Read a request's headers. Its `message` has only the bytes that arrived with them."""
    data = bytearray()
    while not (head := _head_in(data)):
        if len(data) > MAX_HEAD_BYTES:
            raise Refusal("Request headers too long")
        if not (chunk := await receive()):
            if data:
                raise Refusal("Request cut short")
            # A monitor tests a port by connecting and leaving, which is not an error.
            raise ConnectionAbortedError
        data += chunk
    return head


async def read_rest(head: Request, receive: Receive, max_size: int) -> Request:
    """Read the rest of the message: up to its Content-length, or else to the end of the stream."""
    stated = head.headers.get("content-length")
    if stated is not None and not _LENGTH.fullmatch(stated):
        raise Refusal("Bad Content-length")
    if stated and int(stated) > max_size:
        raise _too_large(max_size)
    limit = int(stated) if stated else max_size + 1
    data = bytearray(head.message)
    while len(data) < limit and (chunk := await receive()):
        data += chunk
    # Ignore any surplus, as spamd does. SpamAssassin's Perl client may send an extra line end.
    del data[limit:]
    if stated and len(data) < limit:
        raise Refusal("Message shorter than its Content-length")
    if len(data) > max_size:
        raise _too_large(max_size)
    method = head.headers.get("compress")
    return head._replace(message=_inflate(data, method, max_size) if method else data)


def _head_in(data: bytearray) -> Request | None:
    """Parse the start of a request. Return None if some of its headers have yet to arrive."""
    if (line_end := data.find(b"\n")) < 0:
        return None
    if not (line := _REQUEST_LINE.fullmatch(data, 0, line_end)):
        raise Refusal("Bad request line")
    verb, version = line[1].decode(), line[2].decode()
    if verb in ("PING", "SKIP", "STATS"):
        return Request(verb, version, "", {"content-length": "0"}, b"")
    if not (head_end := _HEAD_END.search(data, 0, MAX_HEAD_BYTES)):
        return None
    as_sent = _headers(data[: head_end.start()].decode("utf-8", "surrogateescape"))
    headers = {name: value.lower() for name, value in as_sent.items()}
    return Request(verb, version, as_sent.get("user", ""), headers, data[head_end.end() :])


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
    """Format a successful reply to a request."""
    # In version 1.2 a report has no Content-length. Exim uses that version, and cannot parse one.
    has_length = request.version > "1.2" or request.verb in ("PROCESS", "HEADERS")
    if body is not None and has_length:
        headers = [f"Content-length: {sum(map(len, body))}", *headers]
    return ["\r\n".join(["SPAMD/1.1 0 EX_OK", *headers, "", ""]).encode("ascii"), *(body or [])]
