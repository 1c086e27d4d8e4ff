"""What a part says, on each of several guesses at what its reader sees."""

from collections.abc import Callable, Sequence
from typing import NamedTuple


class View(NamedTuple):
    """Some text in reading order, and the links behind it."""

    text: str = ""
    links: Sequence[str] = ()


class Views(NamedTuple):
    """Each of `sure`, `shown` and `whole` holds the one before."""

    sure: View  # without what only some readers see
    shown: View
    whole: View  # with what seems to be hidden
    hidden: Sequence[View] = ()  # that alone, apart for each way of hiding it
    traits: Sequence[bytes] = ()  # what the part does besides, such as to ask for a password

    def changed(self, change: Callable[[View], View]) -> "Views":
        """With the same change to the first three."""
        shown = change(self.shown)
        sure, whole = (shown if v is self.shown else change(v) for v in (self.sure, self.whole))
        return self._replace(sure=sure, shown=shown, whole=whole)

    def followed_by(self, more: View) -> "Views":
        """With more that is sure to be seen."""
        return self.changed(lambda view: joined([view, more]))


def plainly(view: View) -> Views:
    """Those of a part that hides nothing."""
    return Views(view, view, view)


def joined(views: Sequence[View]) -> View:
    """One after another."""
    if len(views) == 1:
        return views[0]
    links = [link for view in views for link in view.links]
    return View("\n".join([view.text for view in views]), links)
