"""Open a model as it is, or as one user sees it."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from nbspam.api import classifier
from nbspam.api.classifier import Classifier, StrPath
from nbspam.errors import UsageError


def load_user(
    users: StrPath,
    user: str,
    path: StrPath | None = None,
    ham_cutoff: float | None = None,
    spam_cutoff: float | None = None,
) -> Classifier:
    """Open the site's model with `user`'s corrections from the folder `users`, if there are any."""
    from nbspam.store import layers  # here, so that those who have no users do not wait for it

    layer = layers.load(users, user)
    return classifier.load(path, ham_cutoff, spam_cutoff).with_layer(layer)


@contextmanager
def edit_user(users: StrPath, user: str, path: StrPath | None = None) -> Iterator[Classifier]:
    """Change one user's corrections. They are saved if the block ends well."""
    from nbspam.store import layers

    site = classifier.load(path)
    with layers.editing(users, user) as layer:
        yield site.with_layer(layer)


def load(
    path: StrPath | None = None,
    ham_cutoff: float | None = None,
    spam_cutoff: float | None = None,
    users: StrPath | None = None,
    user: str | None = None,
) -> Classifier:
    """`load_user` if a user is named, and otherwise `nbspam.load`."""
    if named := _named(users, user):
        return load_user(*named, path, ham_cutoff, spam_cutoff)
    return classifier.load(path, ham_cutoff, spam_cutoff)


def edit(
    path: StrPath | None = None,
    create: bool = False,
    users: StrPath | None = None,
    user: str | None = None,
) -> AbstractContextManager[Classifier]:
    """`edit_user` if a user is named, and otherwise `nbspam.edit`."""
    if named := _named(users, user):
        return edit_user(*named, path)
    return classifier.edit(path, create)


def _named(users: StrPath | None, user: str | None) -> tuple[StrPath, str] | None:
    if users is None and user is None:
        return None
    if users is None or user is None:
        raise UsageError("--users DIR and --user NAME go together", "give both, or neither")
    return users, user
