"""Open a model as it is, or as one user sees it."""

from collections.abc import Iterator
from contextlib import contextmanager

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
    if named := user_named(users, user):
        return load_user(*named, path, ham_cutoff, spam_cutoff)
    return classifier.load(path, ham_cutoff, spam_cutoff)


def user_named(users: StrPath | None, user: str | None) -> tuple[StrPath, str] | None:
    """The two, unless neither is given."""
    if users is None and user is None:
        return None
    if users is None or user is None:
        raise UsageError("--users DIR and --user NAME go together", "give both, or neither")
    return users, user
