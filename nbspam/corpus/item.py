"""One message on its way in."""

from typing import NamedTuple


class Item(NamedTuple):
    """`content` is raw mail as bytes, or a bare body as text. `label` may be empty."""

    source: str
    label: str
    content: bytes | str
