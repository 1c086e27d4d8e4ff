"""The text and links of each part of a message, whether it is plain, a page or a document."""

import re
from collections.abc import Sequence

from nbspam.mail.message import Part, PartText

_FEW_WORDS = 60
_A_LETTER = re.compile(r"\w")


def read(parts: Sequence[Part]) -> list[PartText]:
    """The text of each part that has any, and then of each document."""
    found = [
        _page(part, is_first=not at) if part.is_page else PartText(part.text)
        for at, part in enumerate(part for part in parts if part.text)
    ]
    if files := [part for part in parts if part.document]:
        from nbspam.mail import documents  # slow to import, like `html` and `actions`

        words = sum(len(each.text.split(None, _FEW_WORDS)) for each in found)
        found += documents.read(files, has_few_words=words <= _FEW_WORDS)
    return found


def _page(part: Part, is_first: bool) -> PartText:
    from nbspam.mail import html

    page = html.read(part.text)
    # A mail program runs no script, but the browser that opens an attached page does.
    if is_first and not part.filename and _A_LETTER.search(page.text):
        return PartText(page.text, page.links, page.hidden_text)
    from nbspam.mail import actions

    done, targets = actions.of(part.text)
    return PartText(page.text, page.links + targets, page.hidden_text, done)
