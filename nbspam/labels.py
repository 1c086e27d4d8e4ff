"""The names of the standard labels, and the rules for reading labels from input."""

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
    """Return a label in lower case and NFC, without surrounding white space."""
    return unicodedata.normalize("NFC", name.strip().lower())


def checked(name: str, where: str) -> str:
    """Return the folded label, or raise `BadDataError` if the name is not a valid label.

    `where` names the input in the error's message.

    >>> checked(" Spam ", "mail.csv")
    'spam'
    """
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
    """The context that decides which of an input's label names mean spam and ham."""

    known: Collection[str] = ()  # The labels that the model already has.
    spam: str | None = None  # The value of --spam-label.

    def synonyms(self, names: Iterable[str], where: str) -> dict[str, str]:
        """Return a map from folded names to "spam" or "ham". Other names keep their own meaning.

        If the user has named the spam label and the input has just one other, that one means ham.
        Otherwise 1, true and yes mean spam and their opposites mean ham, unless the input or the
        model has other classes, such as 2.

        Raises `BadDataError` if the input has several labels and the user's is not among them.
        `where` names the input in that error.

        >>> Meanings(spam="Junk").synonyms(["junk", "OK"], "mail.csv")
        {'junk': 'spam', 'ok': 'ham'}
        """
        present = {fold(name) for name in set(names)}
        if self.spam is not None and (SPAM not in present or fold(self.spam) in present):
            spam_name = fold(self.spam)
            others = present - {spam_name}
            if spam_name not in present and len(others) > 1:
                listing = ", ".join(repr(name[:30]) for name in sorted(present)[:10])
                raise BadDataError(
                    f"{where} has no label {self.spam!r}", f"set --spam-label to one of: {listing}"
                )
            if len(others) == 1:
                return {spam_name: SPAM, others.pop(): HAM}
            return {spam_name: SPAM}
        model_has_spam_or_ham = SPAM in self.known or HAM in self.known
        model_has_yes_or_no = any(label in YES_OR_NO for label in self.known)
        if self.known and (model_has_yes_or_no or not model_has_spam_or_ham):
            return {}
        return YES_OR_NO if present <= USUAL else {}


def check_count(count: int) -> None:
    """Raise `BadDataError` if there are so many labels that the input must have been misread."""
    if count > MAX_LABELS:
        raise BadDataError(
            f"the mail has more than {MAX_LABELS} labels, which is the limit",
            "check --label-column, or the folder given",
        )
