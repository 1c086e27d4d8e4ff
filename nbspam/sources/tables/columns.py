"""Choose the columns that hold a table's text and its label."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from nbspam import labels
from nbspam.errors import BadDataError
from nbspam.sources.tables import names
from nbspam.sources.tables.label_column import yes_and_no

_MIN_SHARE_OF_LABELS = 0.9
_COLUMNS_LISTED = 20
# Two words, or three letters of a script that is written without spaces, such as Chinese or Thai.
_PROSE = re.compile(r"[^\W\d_]\S{0,30}\s+\S{0,30}[^\W\d_]|[\u0e00-\u109f\u3040-\u9fff]{3}")
_ADDRESS = re.compile(r"(?:[^<>@\n]{0,60}<)?[^\s@]+@[^\s@]+")
_LETTER = re.compile(r"[^\W\d_]")


class ColumnOptions(NamedTuple):
    """What the user has said about a table's columns. Each is given by name, or by number."""

    text: str | Sequence[str] | None = None
    label: str | None = None

    @property
    def text_names(self) -> list[str]:
        """The text columns as a list, which is empty if the user named none."""
        return [self.text] if isinstance(self.text, str) else list(self.text or ())


class Columns:
    """A table's header and first rows, from which its columns are chosen.

    Columns are numbered from 0 here, and from 1 for the user. A method that cannot choose raises
    `BadDataError`. Its remedy is `option_format` with "text", "label" or "keep" in place of `{}`.

    >>> columns = Columns("a.csv", ["email", "comment"], [["kim@example.org", "see you"]])
    >>> columns.find_text([], label=None)
    [1]
    """

    def __init__(
        self,
        table_name: str,
        header: list[str],
        rows: list[list[str]],
        option_format: str = "--{}-column",
    ) -> None:
        self.header = header
        self._table_name = table_name
        self._option_format = option_format
        self._values = [[row[at].strip() for row in rows] for at in range(len(header))]
        self.in_use = [
            at for at, name in enumerate(header) if name.strip() or any(self._values[at])
        ]

    def describe(self, column: int) -> str:
        """Return a column's name in quotes, or its number if it has no name."""
        return repr(self.header[column][:30]) if self.header[column] else str(column + 1)

    def find_requested(self, name: str, role: str) -> int:
        """Return the column that the user gave by its name or number."""
        matches = (
            [at for at in self.in_use if self.header[at] == name]
            or self._named({names.key(name)})
            or [at for at in self.in_use if str(at + 1) == name]
        )
        if len(matches) != 1:
            raise self._refusal(f"has no single column {name!r}", role)
        return matches[0]

    def find_label(self, requested: str | None, required: bool) -> int | None:
        """Return the label column, going by its name and then by its values.

        If no one column stands out, return None, unless a label is `required`.
        """
        if requested:
            return self.find_requested(requested, "label")
        with_labels = [at for at in self.in_use if self._holds_labels(at)]
        named = self._named(names.LABEL)
        candidates = [at for at in named if at in with_labels] or named or with_labels
        # Several columns may say the same, such as `label` with words and `label_num` with digits.
        if len({self._meanings(at) for at in candidates}) == 1:
            return candidates[0]
        if required:
            raise self._refusal("has no column that is clearly the label", "label")
        return None

    def find_text(self, requested: list[str], label: int | None) -> list[int]:
        """Return the text columns: those `requested`, or else any subject and then the body."""
        if requested:
            return [self.find_requested(name, "text") for name in requested]
        subject = [at for at in self._named(names.SUBJECT) if at != label][:1]
        others = [at for at in self.in_use if at != label and at not in subject]
        possible = [at for at in others if not self._mostly(at, _ADDRESS.fullmatch)]
        named = [at for at in self._named(names.TEXT) if at in possible]
        possible = [at for at in possible if at not in self._named(names.PERSON)]
        prose = [at for at in possible if self._mostly(at, _PROSE.search)]

        candidates = [at for at in named if at in prose] or named + prose
        if not candidates:
            if subject and all(value.isascii() for at in possible for value in self._values[at]):
                return subject
            candidates = [at for at in possible if self._mostly(at, _LETTER.search)]
        if len(candidates) != 1:
            raise self._refusal("has no column that is clearly the text", "text")
        return subject + candidates

    def note(self, text: list[int], label: int | None, spam_values: Sequence[str] = ()) -> str:
        """Return the line that tells the user which columns were read, and which value is spam."""
        noun = "column" if len(text) == 1 else "columns"
        listing = " and ".join(self.describe(at) for at in text)
        note = f"{self._table_name}: read the text from {noun} {listing}"
        if label is not None:
            note += f", and the label from column {self.describe(label)}"
        if spam_values:
            note += f", where {' or '.join(spam_values)} is spam"
        return note

    def _named(self, keys: frozenset[str] | set[str]) -> list[int]:
        return [at for at in self.in_use if names.key(self.header[at]) in keys]

    def _mostly(self, column: int, test: Callable[[str], object]) -> bool:
        """Return whether over half of the column's values that are not empty pass a test."""
        values = [value for value in self._values[column] if value]
        return 2 * len([value for value in values if test(value)]) > len(values)

    def _holds_labels(self, column: int) -> bool:
        values = self._values[column]
        usual = [value for value in values if labels.fold(value) in labels.USUAL]
        return len(usual) >= _MIN_SHARE_OF_LABELS * len(values)

    def _meanings(self, column: int) -> tuple[str, ...]:
        synonyms = yes_and_no(self.header[column]) or labels.YES_OR_NO
        folded = [labels.fold(value) for value in self._values[column]]
        return tuple(synonyms.get(value, value) for value in folded)

    def _refusal(self, problem: str, role: str) -> BadDataError:
        listing = ", ".join(self.describe(at) for at in self.in_use[:_COLUMNS_LISTED])
        return BadDataError(
            f"{self._table_name} {problem}",
            f"set {self._option_format.format(role)} to one of: {listing}",
        )
