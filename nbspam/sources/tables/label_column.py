"""Turn the cells of a table's label column into labels."""

import re
from collections import Counter
from collections.abc import Iterable

from nbspam import labels
from nbspam.errors import BadDataError
from nbspam.labels import HAM, SPAM
from nbspam.sources.tables import names

_MISSING_VALUES = ("", "-", "na", "n/a", "#n/a", "nan", "null")
_LONG_ZERO_OR_ONE = re.compile(r"([01])(?:\.00+|(?:\.0*)?e[-+]?0+)")
_YES_IS_HAM = {value: HAM if label == SPAM else SPAM for value, label in labels.YES_OR_NO.items()}


def yes_and_no(column_name: str) -> dict[str, str] | None:
    """Return the label for each spelling of yes and no, or None if the name leaves it in doubt."""
    meaning = names.meaning_of_yes(column_name)
    if meaning is None:
        return None
    return labels.YES_OR_NO if meaning == SPAM else _YES_IS_HAM


class LabelColumn:
    """The meaning of each value in a label column, which depends on all its other values.

    Parameters
    ----------
    cells : iterable of str
        Every cell of the column.
    name : str
        The column's name, or an empty string. It decides whether 1, true and yes mean spam or ham.
    meanings : Meanings
        The model's labels, and any name that the user has given for spam.
    table_name : str
        The table's name, for errors.
    spam_option : str
        How the user can name the value that means spam, for errors.

    Raises
    ------
    BadDataError
        If the values are yes and no, and neither `name` nor the user says which is spam.

    Examples
    --------
    >>> LabelColumn(["1", "0"], "is_ham", labels.Meanings(), "a.csv").label("1", "a.csv row 2")
    'ham'
    """

    def __init__(
        self,
        cells: Iterable[str],
        name: str,
        meanings: labels.Meanings,
        table_name: str,
        spam_option: str = "--spam-label",
    ) -> None:
        counts: Counter[str] = Counter()
        for cell, count in Counter(cells).items():
            counts[_folded(cell)] += count
        self._synonyms = meanings.synonyms(counts, table_name)
        yes_or_no = sorted(counts.keys() & labels.YES_OR_NO.keys())
        if self._synonyms == labels.YES_OR_NO and yes_or_no:
            synonyms = yes_and_no(name)
            if synonyms is None:
                raise BadDataError(
                    f"{table_name} does not say which value of its column {name[:30]!r} is spam",
                    f"set {spam_option} to one of: {', '.join(yes_or_no)}",
                )
            self._synonyms = synonyms
        # The values that stand for spam under another name, to tell the user how they were read.
        self.spam_values = sorted(value for value in counts if self._synonyms.get(value) == SPAM)

        # A few odd values that each occur once, among spam and ham, are totals or typing errors.
        odd = [
            value for value in counts if value not in labels.USUAL and value not in self._synonyms
        ]
        are_errors = counts.total() >= 4 * len(odd) and all(counts[value] == 1 for value in odd)
        invalid = [*_MISSING_VALUES, *odd] if are_errors else _MISSING_VALUES
        self._invalid = set(invalid).difference(meanings.known)

    def label(self, cell: str, where: str) -> str:
        """Return the label that a cell stands for, or raise a `BadDataError` that names `where`."""
        if _folded(cell) in self._invalid:
            raise BadDataError(
                f"{where} has {cell[:30]!r} for a label", "correct it, or remove the row"
            )
        label = labels.checked(_folded(cell), where)
        return self._synonyms.get(label, label)


def _folded(cell: str) -> str:
    """Return a cell as `labels.fold` does, with forms such as 1.00 and 0e+00 as one digit."""
    value = labels.fold(cell)
    number = _LONG_ZERO_OR_ONE.fullmatch(value)
    return number[1] if number else value


def stated_label(cell: str, column_name: str) -> str | None:
    """Return spam or ham if a cell plainly says so. A 1 does only under a label's usual name."""
    value = _folded(cell)
    if names.key(column_name) in names.LABEL:
        value = (yes_and_no(column_name) or {}).get(value, value)
    return value if value in (SPAM, HAM) else None
