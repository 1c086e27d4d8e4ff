"""Stratified, seeded splits that keep the copies of a message on the same side."""

from typing import NamedTuple

import numpy as np

from nbspam.training.arrays import Flags, Floats, Ints
from nbspam.training.options import DEFAULT_FOLDS, Splitting


class Split(NamedTuple):
    """Which messages are held out, as a flag for each message.

    Each validation part is scored by a model of the messages that are in neither it nor `test`.
    """

    validation: list[Flags]
    test: Flags


def split(y: Ints, groups: Ints, splitting: Splitting) -> Split:
    """Divide the messages whose labels are `y`. Copies have the same value in `groups`."""
    position = _positions(y, groups, splitting)
    test_start = 1 - splitting.test
    test = position >= test_start
    if splitting.validation is not None:
        return Split([(position >= test_start - splitting.validation) & ~test], test)
    fold_of = np.floor(position / test_start * (splitting.folds or DEFAULT_FOLDS))
    return Split([(fold_of == fold) & ~test for fold in np.unique(fold_of[~test])], test)


def distinct(y: Ints, groups: Ints) -> Ints:
    """Return how many messages each label has, not counting copies."""
    _, first_copies = np.unique(groups, return_index=True)
    return np.bincount(y[first_copies], minlength=y.max() + 1)


def _positions(y: Ints, groups: Ints, splitting: Splitting) -> Floats:
    """Give each message a position from 0 to 1, so that any interval is a stratified sample.

    Each label's groups of copies are laid along that line, each as wide as it has messages. A
    message's position is the middle of its group.
    """
    _, first_copies, group_of, sizes = np.unique(
        groups, return_index=True, return_inverse=True, return_counts=True
    )
    # The legacy generator's stream is frozen, so a seed means the same under every numpy.
    random = np.random.RandomState(splitting.seed)
    in_input_order = np.argsort(first_copies)
    middles = np.zeros(len(first_copies))
    for label in np.unique(y):
        members = in_input_order[y[first_copies[in_input_order]] == label]
        if splitting.split == "random":
            members = random.permutation(members)
        widths = sizes[members]
        middles[members] = (np.cumsum(widths) - widths / 2) / widths.sum()
    return middles[group_of]
