"""Extract the text and links of a message's parts: plain text, HTML pages and documents.

The readers of HTML and of documents are imported only when needed, to speed up a cold start.
"""

import re
from collections.abc import Sequence

from nbspam.mail.message import Part, PartText

_FEW_WORDS = 60
_A_LETTER = re.compile(r"\w")


def read(parts: Sequence[Part]) -> list[PartText]:
    """Return the content of each text part, followed by that of each attached document."""
    contents: list[PartText] = []
    for part in parts:
        if part.text and part.is_page:
            contents.append(_page(part, is_first=not contents))
        elif part.text:
            contents.append(PartText(part.text))
    if files := [part for part in parts if part.document]:
        from nbspam.mail import documents

        words = sum(len(content.text.split(None, _FEW_WORDS)) for content in contents)
        contents += documents.read(files, has_few_words=words <= _FEW_WORDS)
    return contents


def _page(part: Part, is_first: bool) -> PartText:
    from nbspam.mail import html

    page = html.read(part.text)
    # A mail program runs no scripts, so the message's own page is not searched for actions. An
    # attached page is, because it opens in a browser.
    if is_first and not part.filename and _A_LETTER.search(page.text):
        return PartText(page.text, page.links, page.hidden_text)
    from nbspam.mail import actions

    page_actions, targets = actions.detect(part.text)
    return PartText(page.text, page.links + targets, page.hidden_text, page_actions)
