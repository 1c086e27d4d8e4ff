"""When a score disputes an implied lesson: one that the user did not give on purpose."""

from nbspam.labels import SPAM

DISPUTED_HAM = 0.2  # from this score up
DISPUTED_SPAM = 0.05  # below this score


def disputes(score: float | None, label: str) -> bool:
    """`score` is from a model that has not seen the message, or None if it could not judge."""
    if score is None:
        return False
    return score < DISPUTED_SPAM if label == SPAM else score >= DISPUTED_HAM
