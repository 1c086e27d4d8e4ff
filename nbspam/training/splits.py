"""Stratified, seeded splits that keep copies of one message on the same side."""

from typing import Literal, NamedTuple

import numpy as np

from nbspam.errors import UsageError
from nbspam.training.arrays import Flags, Floats, Ints

DEFAULT_FOLDS = 5


class Splitting(NamedTuple):
    """How to hold mail out. With neither `validation` nor `folds`, five folds."""

    validation: float | None = None  # one validation part, as a share of all the mail
    folds: int | None = None
    test: float = 0.0
    split: Literal["random", "order"] = "random"  # "order" holds out the last of each label
    seed: int = 0

    def check(self) -> None:
        """Refuse shares and folds that cannot be held out."""
        if self.validation is not None and self.folds is not None:
            raise UsageError("--validation and --folds are two ways to split", "give one")
        if self.folds is not None and self.folds < 2:
            raise UsageError(f"--folds cannot be {self.folds}", "give 2 or more")
        shares = [self.test] if self.validation is None else [self.test, self.validation]
        if not (min(shares) >= 0 and sum(shares) < 1) or self.validation == 0:
            raise UsageError("--validation and --test are shares above 0", "keep their sum below 1")


class Split(NamedTuple):
    """Which messages are held out. Each validation part is scored by all the rest but `test`."""

    validation: list[Flags]
    test: Flags


def split(y: Ints, groups: Ints, how: Splitting) -> Split:
    """Divide messages with labels `y`; those with equal `groups` stay together."""
    place = _places(y, groups, how)
    test = place >= 1 - how.test
    if how.validation is not None:
        return Split([(place >= 1 - how.test - how.validation) & ~test], test)
    folds = how.folds or DEFAULT_FOLDS
    fold = np.floor(place / (1 - how.test) * folds)
    return Split([(fold == each) & ~test for each in np.unique(fold[~test])], test)


def distinct(y: Ints, groups: Ints) -> Ints:
    """How many messages of each label there are, not counting copies."""
    _, firsts = np.unique(groups, return_index=True)
    return np.bincount(y[firsts], minlength=y.max() + 1)


def _places(y: Ints, groups: Ints, how: Splitting) -> Floats:
    """Lay each label's groups along 0 to 1, each as wide as it has messages."""
    _, firsts, group_of, sizes = np.unique(
        groups, return_index=True, return_inverse=True, return_counts=True
    )
    # The legacy generator's stream is frozen, so a seed means the same under every numpy.
    random = np.random.RandomState(how.seed)
    in_order = np.argsort(firsts)
    middles = np.zeros(len(firsts))
    for label in np.unique(y):
        members = in_order[y[firsts[in_order]] == label]
        if how.split == "random":
            members = random.permutation(members)
        middles[members] = (np.cumsum(sizes[members]) - sizes[members] / 2) / sizes[members].sum()
    return middles[group_of]
