"""Whether there is enough mail to give verdicts, to fit scores, or to fit them again."""

from collections.abc import Mapping

from nbspam.labels import HAM, SPAM

# With less spam than this, or less of everything else, every verdict is unsure.
LEAST_MESSAGES = 10
# Of each label, for firm verdicts.
ENOUGH_MESSAGES = 200
# A refit is due after this share of the mail has changed, or this many messages. The same share of
# the spam is enough, since many people start with thousands of ham and a few dozen spam.
_DUE_SHARE = 0.1
_DUE_MESSAGES = 500
_LEAST_DUE_SPAM = 5


def lacking(messages: Mapping[str, int], least: int = LEAST_MESSAGES) -> dict[str, int]:
    """How many more ham and spam are needed. Every label but spam counts as ham."""
    spam = messages.get(SPAM, 0)
    held = {HAM: sum(messages.values()) - spam, SPAM: spam}
    return {label: least - count for label, count in held.items() if count < least}


def can_judge(messages: Mapping[str, int]) -> bool:
    """A model with no spam label only names the likeliest label, which takes one message."""
    return not lacking(messages) if SPAM in messages else any(messages.values())


def can_validate(messages: Mapping[str, int], least: int = LEAST_MESSAGES) -> bool:
    """Whether spam and the rest, or else the two largest labels, have `least` messages each."""
    if messages.get(SPAM):
        return not lacking(messages, least)
    return sum(count >= least for count in messages.values()) >= 2


def is_refit_due(
    messages: Mapping[str, int], changes: int, new_spam: int, was_fitted: bool
) -> bool:
    """Whether a refit would help. `changes` and `new_spam` count the lessons since the last fit."""
    if changes <= 0 or not can_validate(messages):
        return False
    return (
        not was_fitted
        or changes >= min(sum(messages.values()) * _DUE_SHARE, _DUE_MESSAGES)
        or new_spam >= max(messages.get(SPAM, 0) * _DUE_SHARE, _LEAST_DUE_SPAM)
    )
