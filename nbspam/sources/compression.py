"""Open a file that may be compressed. Its first bytes tell, as Dovecot leaves no hint in a name."""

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
# Each is imported only when a file needs it, to keep start-up quick.
_LIBRARIES = {
    "gzip": "gzip",
    "bzip2": "bz2",
    "xz": "lzma",
    "zstd": "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd",
}
USUAL_BYTES = 1 << 16


def is_compressed(start: bytes) -> bool:
    """Whether a file that begins with these bytes is."""
    return _MAGIC.match(start) is not None


@contextmanager
def opened(path: str) -> Iterator[io.BufferedReader]:
    """The file's content, unpacked as it is read. Whatever goes wrong is an error that names it."""
    try:
        with open(path, "rb") as file:
            yield unpacked(file, path)
    except OSError as error:
        raise unreadable(path, error) from error


def unpacked(file: io.BufferedReader, name: str) -> io.BufferedReader:
    """A file's content, which is the file itself if it is not compressed."""
    if magic := _MAGIC.match(file.peek()):
        kind = cast(str, magic.lastgroup)
        return io.BufferedReader(_Checked(_decompressor(kind, file, name), kind, name))
    return file


def read_to_limit(stream: io.BufferedIOBase, start: bytes = b"") -> bytes:
    """`start`, and then the stream up to the most that is read of a message."""
    # Asking for the limit at once would reserve that much for every small message.
    while more := stream.read(min(len(start) + USUAL_BYTES, MAX_READ_BYTES - len(start))):
        start += more
    return start


def _decompressor(kind: str, file: io.BufferedReader, name: str) -> Any:
    if kind in _LIBRARIES:
        return import_module(_LIBRARIES[kind]).open(file)
    try:
        import lz4.frame
    except ImportError as error:
        raise UnavailableError(
            f"{name} is compressed with LZ4, which needs the extra nbspam[lz4]",
            "add it with 'pipx inject nbspam lz4' or 'pip install lz4'",
        ) from error
    return _DovecotLz4(file) if file.peek().startswith(b"Dovecot") else lz4.frame.open(file)


class _Checked(io.RawIOBase):
    """Gives one error for damage, of which each library complains in ways of its own."""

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
    """Dovecot's own framing: the largest block's size, then LZ4 blocks, each after its length."""

    def __init__(self, file: io.BufferedReader) -> None:
        self._file = file
        self._block = io.BytesIO()
        self._block_bytes = 0

    def read1(self, size: int) -> bytes:
        import lz4.block

        if not self._block_bytes:
            self._exactly(len(_DOVECOT_LZ4))
            self._block_bytes = self._length()
        while not (data := self._block.read(size)) and self._file.peek():
            packed = self._exactly(self._length())
            self._block = io.BytesIO(lz4.block.decompress(packed, self._block_bytes))
        return data

    def _length(self) -> int:
        length = int.from_bytes(self._exactly(4))
        if not 0 < length <= _MAX_LZ4_BLOCK_BYTES:
            raise ValueError(f"a block of {length} bytes")
        return length

    def _exactly(self, size: int) -> bytes:
        data = self._file.read(size)
        if len(data) < size:
            raise EOFError
        return data
