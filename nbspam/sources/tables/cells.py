"""Convert the typed cells of a DataFrame, a spreadsheet or JSON to messages and to text."""

import json
import math
from collections.abc import Sequence
from typing import Any

_MAX_BYTES_AS_TEXT = 1000
_MAX_SAMPLE_CHARACTERS = 10_000


def is_mail(value: object) -> bool:
    """Return whether a value is raw mail, or a message from Python's `email` package."""
    return isinstance(value, bytes | bytearray | memoryview) or hasattr(value, "as_bytes")


def is_missing(value: object) -> bool:
    """Return whether a value is None, NaN or missing to pandas, without importing pandas."""
    return not isinstance(value, str) and str(value) in ("None", "nan", "<NA>", "NaT")


def is_nested(value: object) -> bool:
    """Return whether a cell holds a list, array or dict, and not a single value."""
    return isinstance(value, list | dict) or getattr(value, "ndim", 0) > 0


def as_text(value: object) -> str:
    """Return a value as a CSV file would hold it. Raw mail is cut short."""
    if isinstance(value, str):
        return str(value)  # This also converts numpy's subclass of str.
    if isinstance(value, bytes):
        return value[:_MAX_BYTES_AS_TEXT].decode(errors="replace")
    return "" if is_missing(value) else str(value)


def as_sample(value: object) -> str:
    """Return a cell as the text by which columns are chosen. A nested value counts as empty."""
    return "" if is_nested(value) else as_text(value)[:_MAX_SAMPLE_CHARACTERS]


def as_message(cells: Sequence[Any]) -> bytes | str:
    r"""Join the text cells of a row. If the last is raw mail, it is the message by itself.

    >>> as_message(["Lunch", None, 12])
    'Lunch\n12'
    """
    if is_mail(cells[-1]):
        return bytes(cells[-1])
    texts = [as_text(cell) for cell in cells]
    return "\n".join([text for text in texts if text])


def as_scalar(value: Any) -> str | int | float | None:
    """Return a cell as a value that both JSON and CSV can hold. A list or dict becomes JSON."""
    if isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if is_nested(value):
        return json.dumps(value.tolist() if hasattr(value, "tolist") else value, default=str)
    return None if is_missing(value) else as_text(value)
