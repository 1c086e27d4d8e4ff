"""Whether there is enough mail to give verdicts, to calibrate the score, or to fit it again.

Each function takes `messages`, which maps a label to its number of training messages.
"""

from collections.abc import Mapping

from nbspam.labels import HAM, SPAM

# With less spam than this, or less of everything else, every verdict is unsure.
LEAST_MESSAGES = 10
# Verdicts are firm once each label has this many messages.
ENOUGH_MESSAGES = 200
# A refit is due after this share of the mail has changed, or this many messages. The same share of
# the spam is enough, since many people start with thousands of ham and a few dozen spam.
_DUE_SHARE = 0.1
_DUE_MESSAGES = 500
_LEAST_DUE_SPAM = 5


def lacking(messages: Mapping[str, int], least: int = LEAST_MESSAGES) -> dict[str, int]:
    """Return how many more ham and spam are needed. Every label but spam counts as ham.

    >>> lacking({"ham": 40, "spam": 3})
    {'spam': 7}
    """
    spam = messages.get(SPAM, 0)
    held = {HAM: sum(messages.values()) - spam, SPAM: spam}
    return {label: least - count for label, count in held.items() if count < least}


def can_judge(messages: Mapping[str, int]) -> bool:
    """Return whether a model can give verdicts other than unsure."""
    if SPAM in messages:
        return not lacking(messages)
    # A model with no spam label only names the likeliest label, which takes one message.
    return any(messages.values())


def can_validate(messages: Mapping[str, int], least: int = LEAST_MESSAGES) -> bool:
    """Return whether spam and ham, or else any two labels, have `least` messages each."""
    if messages.get(SPAM):
        return not lacking(messages, least)
    return sum(count >= least for count in messages.values()) >= 2


def is_refit_due(
    messages: Mapping[str, int], changes: int, new_spam: int, was_fitted: bool
) -> bool:
    """Return whether a refit would help.

    `changes` is how many training examples were added or removed since the last fit, and `new_spam`
    is how many more spam there are than at that fit.
    """
    if changes <= 0 or not can_validate(messages):
        return False
    return (
        not was_fitted
        or changes >= min(sum(messages.values()) * _DUE_SHARE, _DUE_MESSAGES)
        or new_spam >= max(messages.get(SPAM, 0) * _DUE_SHARE, _LEAST_DUE_SPAM)
    )
