"""One message on its way in."""

from collections.abc import Callable
from typing import NamedTuple

from nbspam.errors import NbspamError


class Item(NamedTuple):
    """`label` may be empty.

    `data` is the content, a function that reads it when wanted, or why it could not be read.
    """

    source: str
    label: str
    data: bytes | str | Callable[[], bytes] | NbspamError

    @property
    def content(self) -> bytes | str:
        """Raw mail as bytes, or a bare body as text."""
        if isinstance(self.data, NbspamError):
            raise self.data
        return self.data() if callable(self.data) else self.data

    @property
    def size(self) -> int:
        """How much it holds in memory."""
        return len(self.data) if isinstance(self.data, bytes | str) else 0
