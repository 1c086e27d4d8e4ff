"""Notice when a model trained on mail is given bare texts, or the other way round."""

from collections.abc import Callable
from typing import NamedTuple

from nbspam.mail.identity import Preview
from nbspam.model.model import Model

# Nearly all real mail has a Date field, and no text from a table has.
_MIN_SHARE_WITH_DATE = 0.9


class Mismatch(NamedTuple):
    """A kind of input that a model was not trained on."""

    applies_to: Callable[[Preview], bool]
    note: str


_MAIL = Mismatch(
    lambda preview: bool(preview.sender),
    "This is mail, but the model was trained on texts without mail headers, so its verdicts are "
    "unreliable. Train a model on mail like this: nbspam train --ham PATH --spam PATH -m FILE",
)
_BARE_TEXT = Mismatch(
    lambda preview: not preview.sender and not preview.subject,
    "This is text without mail headers, but the model was trained on mail, so its verdicts are "
    "unreliable. Give whole messages, or train a model on such texts: nbspam train TABLE -m FILE",
)


def mismatch_for(model: Model) -> Mismatch | None:
    """Return the kind of input that a model has not seen, or None if it may have seen both.

    A model of words alone reads no headers, so nothing shows what it was trained on.
    """
    counts = model.counts
    messages = sum(counts.messages.values())
    if model.tokenizer.words_only or not messages:
        return None
    with_date = sum(sum(found) for found in counts.in_rows(counts.rows([b"has:date"])).values())
    if with_date >= _MIN_SHARE_WITH_DATE * messages:
        return _BARE_TEXT
    if not with_date and b"\nfrom:" not in counts.vocabulary.blob:
        return _MAIL
    return None
