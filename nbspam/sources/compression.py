"""Open a file that may be compressed.

The format is known by the first bytes, because Dovecot compresses mail without changing its name.
"""

import io
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any, cast

from nbspam.errors import BadDataError, UnavailableError, unreadable
from nbspam.mail.message import MAX_READ_BYTES

_DOVECOT_LZ4 = b"Dovecot-LZ4\r\x2a\x9b\xc5"
_MAX_LZ4_BLOCK_BYTES = 1 << 20  # Dovecot's own limit
_MAGIC = re.compile(
    rb"(?P<gzip>\x1f\x8b\x08)|(?P<bzip2>BZh[1-9](?:1AY&SY|\x17rE8P\x90))|(?P<xz>\xfd7zXZ\0)"
    rb"|(?P<zstd>\x28\xb5\x2f\xfd|\x50\x2a\x4d\x18)|(?P<LZ4>\x04\x22\x4d\x18|Dovecot-LZ4\r)"
)
# A library is imported only when a file needs it, to keep a cold start quick.
_LIBRARIES = {
    "gzip": "gzip",
    "bzip2": "bz2",
    "xz": "lzma",
    "zstd": "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd",
}
READ_BYTES = 1 << 16  # The size of one read, which is enough for most messages.


def is_compressed(start: bytes) -> bool:
    """Return whether a file that begins with these bytes is compressed."""
    return _MAGIC.match(start) is not None


@contextmanager
def opened(path: str) -> Iterator[io.BufferedReader]:
    """Open a file, and decompress it as it is read.

    Any failure to open, read or decompress it is raised as an `NbspamError` that names the path.
    """
    try:
        with open(path, "rb") as file:
            yield decompressed(file, path)
    except OSError as error:
        raise unreadable(path, error) from error


def decompressed(file: io.BufferedReader, name: str) -> io.BufferedReader:
    """Return a stream of the decompressed content, or `file` itself if it is not compressed."""
    if magic := _MAGIC.match(file.peek()):
        kind = cast(str, magic.lastgroup)
        return io.BufferedReader(_Decompressing(_decompressor(kind, file, name), kind, name))
    return file


def read_to_limit(stream: io.BufferedIOBase, start: bytes = b"") -> bytes:
    """Return `start` and the rest of the stream, cut off at the size limit for a message."""
    # Asking for the limit at once would reserve that much memory for every small message.
    data = start
    while more := stream.read(min(len(data) + READ_BYTES, MAX_READ_BYTES - len(data))):
        data += more
    return data


def _decompressor(kind: str, file: io.BufferedReader, name: str) -> Any:
    if kind in _LIBRARIES:
        return import_module(_LIBRARIES[kind]).open(file)
    try:
        import lz4.frame  # an optional dependency
    except ImportError as error:
        raise UnavailableError(
            f"{name} is compressed with LZ4, which needs the extra nbspam[lz4]",
            "add it with 'pipx inject nbspam lz4' or 'pip install lz4'",
        ) from error
    return _DovecotLz4(file) if file.peek().startswith(b"Dovecot") else lz4.frame.open(file)


class _Decompressing(io.RawIOBase):
    """Wraps a decompressor, and turns each library's own errors into one `BadDataError`."""

    def __init__(self, decompressor: Any, kind: str, name: str) -> None:
        self._decompressor = decompressor
        self._problem = f"{name} is a damaged {kind} file"

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            data = self._decompressor.read1(len(buffer))
        except Exception as error:
            cause = "it is cut off" if isinstance(error, EOFError) else error
            raise BadDataError(f"{self._problem} ({cause})", "get a whole copy") from error
        buffer[: len(data)] = data
        return len(data)


class _DovecotLz4:
    """Reads Dovecot's own LZ4 format.

    The header gives the largest size of a block. Each LZ4 block then follows its own length.
    """

    def __init__(self, file: io.BufferedReader) -> None:
        self._file = file
        self._block = io.BytesIO()
        self._max_block_bytes = 0

    def read1(self, size: int) -> bytes:
        import lz4.block  # an optional dependency

        if not self._max_block_bytes:
            self._read_exactly(len(_DOVECOT_LZ4))
            self._max_block_bytes = self._read_length()
        while not (data := self._block.read(size)) and self._file.peek():
            compressed = self._read_exactly(self._read_length())
            self._block = io.BytesIO(lz4.block.decompress(compressed, self._max_block_bytes))
        return data

    def _read_length(self) -> int:
        length = int.from_bytes(self._read_exactly(4))
        if not 0 < length <= _MAX_LZ4_BLOCK_BYTES:
            raise ValueError(f"a block of {length} bytes")
        return length

    def _read_exactly(self, size: int) -> bytes:
        data = self._file.read(size)
        if len(data) < size:
            raise EOFError
        return data
