"""Find a table's header row, and which columns hold the text and the label."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from nbspam import labels
from nbspam.errors import BadDataError

Row = list[str]

_TEXT_NAMES = frozenset(
    "text message body content email mail sms msg v2 emailtext messagetext messagebody".split()
)
_SUBJECT_NAMES = frozenset("subject emailsubject subjectline betreff objet asunto oggetto".split())
_LABEL_NAMES = frozenset(
    "label labels class category spam isspam spamham hamspam type target v1 emailtype".split()
)
_MISSING_VALUES = ("", "-", "na", "n/a", "#n/a", "nan", "null")
_MAX_ROWS_ABOVE_HEADER = 30
SAMPLE_ROWS = 200


class Layout(NamedTuple):
    """How to read a row. Rows are counted from 0, and empty ones are not counted."""

    header: Row
    first_row: int
    text_columns: list[int]
    label_column: int | None
    text_spills: bool  # unquoted separators in the last column push text into further cells

    def text(self, row: Row, separator: str) -> str:
        """The row's message, with a line for each of its columns."""
        cells = [row[at] for at in self.text_columns]
        if self.text_spills:
            cells[-1] = separator.join([cells[-1], *filter(None, row[self.text_columns[-1] + 1 :])])
        return "\n".join(filter(None, cells))

    def label(self, row: Row) -> str:
        return "" if self.label_column is None else row[self.label_column]


class Wanted(NamedTuple):
    """The columns that the user named, if any, and whether there must be labels."""

    text: str | Sequence[str] | None
    label: str | None
    need_labels: bool

    def texts(self) -> list[str]:
        """The names of the text's columns."""
        return [self.text] if isinstance(self.text, str) else list(self.text or ())


def find(path: str, sample: list[Row], wanted: Wanted) -> Layout:
    """The layout of a table that starts with the rows in `sample`."""
    asked = {_key(name) for name in (*wanted.texts(), wanted.label) if name}
    header, first_row = _header(sample, asked)
    rows = sample[first_row:]
    texts, label = text_and_label(path, header, rows, wanted, "set --{}-column to one of")
    after = texts[-1] + 1
    is_last = not any(header[after:]) and not all(any(row[after:]) for row in rows)
    spills = is_last and texts[-1] > max([label or 0, *texts[:-1]])
    return Layout(header, first_row, texts, label, spills)


def says_spam_or_ham(layout: Layout, row: Row) -> str:
    """What a row plainly says that it is, if anything. A nameless 1 may mean something else."""
    if layout.label_column is None:
        return ""
    is_named = _key(layout.header[layout.label_column]) in _LABEL_NAMES
    label = _meaning(layout.label(row)) if is_named else labels.fold(layout.label(row))
    return label if label in (labels.SPAM, labels.HAM) else ""


def text_and_label(
    table: str, header: Row, rows: list[Row], wanted: Wanted, remedy: str
) -> tuple[list[int], int | None]:
    """Choose the columns: by the names asked for, then by usual names, then by what they hold.

    Unless the text's columns are asked for, a subject is read before the body.

    `remedy` tells the user how to choose, with `{}` for "text" or "label".
    """
    used = [at for at in range(len(header)) if any(row[at].strip() for row in [header, *rows])]
    listing = ", ".join(repr(header[at][:30]) if header[at] else str(at + 1) for at in used[:20])

    def choose(asked: str | None, candidates: list[int], role: str) -> int:
        if asked:
            candidates = [at for at in used if _key(header[at]) == _key(asked)] or [
                at for at in used if str(at + 1) == asked
            ]
        if len(candidates) != 1:
            problem = f"has no single column {asked!r}" if asked else "is not plain to read"
            raise BadDataError(f"{table} {problem}", f"{remedy.format(role)}: {listing}")
        return candidates[0]

    def named(names: frozenset[str]) -> list[int]:
        return [at for at in used if _key(header[at]) in names]

    labelled = [at for at in used if _holds_labels([row[at] for row in rows])]
    by_name = named(_LABEL_NAMES)
    candidates = [at for at in by_name if at in labelled] or by_name or labelled
    if len(candidates) > 1 and all(
        len({_meaning(row[at]) for at in candidates}) == 1 for row in rows
    ):
        candidates = candidates[:1]
    label = None
    if wanted.need_labels or wanted.label or len(candidates) == 1:
        label = choose(wanted.label, candidates, "label")
    if wanted.texts():
        return [choose(name, [], "text") for name in wanted.texts()], label
    subjects = [at for at in named(_SUBJECT_NAMES) if at != label][:1]
    others = [at for at in used if at != label and at not in subjects]
    wordy = [at for at in others if sum(" " in row[at].strip() for row in rows) * 2 > len(rows)]
    bodies = [at for at in named(_TEXT_NAMES) if at != label] or wordy
    # Some scripts have no spaces, so only ASCII can be known not to be a body.
    if subjects and not bodies and all(row[at].isascii() for at in others for row in rows):
        return subjects, label
    return [*subjects, choose(None, bodies or others, "text")], label


class LabelColumn:
    """Turns a column's cells into labels. What one means depends on all the others."""

    def __init__(self, cells: Iterable[str], meanings: labels.Meanings, table: str) -> None:
        names = Counter(map(labels.fold, cells))
        self._synonyms = meanings.synonyms(names, table)
        # A lone odd name among spam and ham is a total or a typo.
        odd = [name for name in names if name not in labels.USUAL and name not in self._synonyms]
        are_lone = names.total() >= 4 * len(odd) and all(names[name] == 1 for name in odd)
        self._strays = {*_MISSING_VALUES, *(odd if are_lone else [])}.difference(meanings.known)

    def label(self, cell: str, where: str) -> str:
        """The label that a cell stands for."""
        if labels.fold(cell) in self._strays:
            raise BadDataError(
                f"{where} has {cell[:30]!r} for a label", "correct it, or remove the row"
            )
        label = labels.checked(cell, where)
        return self._synonyms.get(label, label)


def _header(sample: list[Row], asked: set[str]) -> tuple[Row, int]:
    """The header, all empty if there is none, and the first row of data. Titles are skipped."""
    nameless = [""] * len(sample[0])
    filled = [sum(bool(cell.strip()) for cell in row) for row in sample]
    least = min(Counter(reversed(filled)).most_common(1)[0][0], 2)
    above = None
    for at, row in enumerate(sample[:_MAX_ROWS_ABOVE_HEADER]):
        if filled[at] < least:
            continue
        keys = {_key(cell) for cell in row}
        values = labels.USUAL.intersection(map(labels.fold, row))
        # "spam" is a column's name as well as a label.
        if (
            keys & (_TEXT_NAMES | _SUBJECT_NAMES | asked) - values
            and values <= {labels.SPAM}
            and not _is_data(row, sample[at + 1 :])
        ):
            return row, at + 1
        if values and _is_data(row, sample[at + 1 :]):
            return (nameless if above is None else sample[above]), at
        if values or keys & (_LABEL_NAMES | asked):
            return row, at + 1
        above = at
    return nameless, next(at for at, count in enumerate(filled) if count >= least)


def _is_data(row: Row, later: list[Row]) -> bool:
    """Whether some cell is a label, spelled in the way of those below it."""
    for at, cell in enumerate(map(labels.fold, row)):
        below = {labels.fold(other[at]) for other in later}
        if cell in labels.USUAL and (cell != labels.SPAM or not below & labels.YES_OR_NO.keys()):
            return True
    return False


def _holds_labels(cells: list[str]) -> bool:
    return sum(labels.fold(cell) in labels.USUAL for cell in cells) >= 0.9 * len(cells)


def _meaning(cell: str) -> str:
    return labels.YES_OR_NO.get(labels.fold(cell), labels.fold(cell))


def _key(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()
