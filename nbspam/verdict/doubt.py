"""When a score disputes an implied lesson: one that the user did not give on purpose."""

from nbspam.labels import SPAM

# An implied lesson that is this likely to be wrong is set aside.
MOST_DOUBT = 0.2


def disputes(score: float | None, label: str) -> bool:
    """A quick ruling, which stands until the next refit weighs all the lessons together.

    `score` is from a model that has not seen the message, or None if it could not judge.
    """
    return score is not None and abs(score - (label == SPAM)) >= MOST_DOUBT
