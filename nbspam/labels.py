"""The labels that have a meaning, and how labels are spelled."""

import unicodedata
from collections.abc import Collection, Iterable
from typing import NamedTuple

from nbspam.errors import BadDataError

SPAM = "spam"
HAM = "ham"
UNSURE = "unsure"
MAX_LABELS = 100
MAX_LABEL_LENGTH = 64

YES_OR_NO = {
    **dict.fromkeys(["1", "1.0", "true", "yes"], SPAM),
    **dict.fromkeys(["0", "0.0", "false", "no"], HAM),
}
USUAL = frozenset([SPAM, HAM, *YES_OR_NO])


def fold(name: str) -> str:
    """A label without regard to letter case, surrounding space or Unicode form."""
    return unicodedata.normalize("NFC", name.strip().lower())


def checked(name: str, where: str) -> str:
    """The folded label, if it can be one."""
    label = fold(name)
    if label == UNSURE:
        raise BadDataError(f"{where}: 'unsure' is a verdict, not a label", "use another name")
    if not label or len(label) > MAX_LABEL_LENGTH or not label.isprintable():
        raise BadDataError(
            f"{where}: {name[:30]!r} cannot be a label",
            f"use 1 to {MAX_LABEL_LENGTH} printable characters",
        )
    return label


class Meanings(NamedTuple):
    """What the names in an input are read by: a model's labels, and the user's name for spam."""

    known: Collection[str] = ()
    spam: str | None = None

    def synonyms(self, names: Iterable[str], where: str) -> dict[str, str]:
        """The labels that some of an input's `names` stand for.

        Beside the user's name for spam, a lone other name means ham. 0 and 1 mean ham and spam,
        unless the input or the model has other classes such as 2.
        """
        found = set(map(fold, set(names)))
        if self.spam is not None and (SPAM not in found or fold(self.spam) in found):
            others = found - {fold(self.spam)}
            if others == found and len(others) > 1:
                listing = ", ".join(repr(name[:30]) for name in sorted(found)[:10])
                raise BadDataError(
                    f"{where} has no label {self.spam!r}", f"set --spam-label to one of: {listing}"
                )
            return {fold(self.spam): SPAM} | dict.fromkeys(others if len(others) == 1 else (), HAM)
        known = self.known
        if known and ({SPAM, HAM}.isdisjoint(known) or not YES_OR_NO.keys().isdisjoint(known)):
            return {}
        return YES_OR_NO if found <= USUAL else {}


def check_count(count: int) -> None:
    """Refuse a number of labels that can only be a mistake."""
    if count > MAX_LABELS:
        raise BadDataError(
            f"the mail has more than {MAX_LABELS} labels, which is the limit",
            "check --label-column, or the folder given",
        )
