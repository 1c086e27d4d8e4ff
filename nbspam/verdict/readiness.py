"""Whether there is enough mail to give verdicts."""

from collections.abc import Mapping

from nbspam.labels import HAM, SPAM

# With less spam than this, or less of everything else, every verdict is unsure.
LEAST_MESSAGES = 10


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
