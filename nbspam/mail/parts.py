"""Open each part of a message in its own way, under one budget of work."""

import re
from collections.abc import Sequence

from nbspam.mail.budget import Budget
from nbspam.mail.message import Part
from nbspam.mail.views import View, Views, plainly

_STEPS_A_PART = 50
_FEW_WORDS = 60
_A_LETTER = re.compile(r"\w")


class Opener:
    """Open what is shown first, so that the rest cannot use up its budget."""

    def __init__(self) -> None:
        self._budget = Budget()

    def open(self, parts: Sequence[Part]) -> list[Views]:
        """The views of each part that has text, and then of each document."""
        if self._budget.is_hurried:
            self._budget.spend(sum(map(_steps_for_words, parts)))
        # These modules are slow to import, and plain mail has no use for them.
        if sources := [part.text for part in parts if part.is_page and part.text]:
            from nbspam.mail.page.render import render

            pages = render(sources, self._budget)
        found = [
            _with_actions(part, next(pages), at) if part.is_page else plainly(View(part.text))
            for at, part in enumerate(part for part in parts if part.text)
        ]
        if files := [part for part in parts if part.document]:
            from nbspam.mail import documents

            words = sum(len(views.shown.text.split(None, _FEW_WORDS)) for views in found)
            found += documents.read(files, self._budget, with_pdf=words <= _FEW_WORDS)
        return found


def _steps_for_words(part: Part) -> int:
    """Text beyond ASCII is looked at letter by letter."""
    beyond = 0 if part.text.isascii() else len(part.text) - len(part.text.encode("ascii", "ignore"))
    return _STEPS_A_PART + beyond


def _with_actions(part: Part, views: Views, place: int) -> Views:
    """A mail program runs no script, but the browser that opens an attached page does."""
    is_attached = part.filename or place > 0  # what follows other text needs no name
    if not is_attached and _A_LETTER.search(views.shown.text):
        return views
    from nbspam.mail.page import actions

    traits, links = actions.of(part.text)
    return (views.followed_by(View("", links)) if links else views)._replace(traits=traits)
