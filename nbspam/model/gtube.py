"""GTUBE, SpamAssassin's standard test message, which shows that a filter is connected and working.

Every model calls it spam, and no model learns from it.
"""

from nbspam.labels import SPAM
from nbspam.model.scoring import Result
from nbspam.tokenizer import Features

TEST_STRING = "XJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X"
NAME = "GTUBE"  # A result has this in place of an allow or block rule.
# It is recognised by its tokens, because a journal keeps those and not the text.
_RAREST_TOKEN = b"c4jdbqadn1"
_TOKENS = {_RAREST_TOKEN, b"xjs", b"nsbn3", b"2idnen", b"gtube", b"34x"}


def is_gtube(features: Features) -> bool:
    """Return whether a message has the test string in its body.

    >>> from nbspam.tokenizer import Tokenizer
    >>> is_gtube(Tokenizer().features(TEST_STRING)), is_gtube(Tokenizer().features("GTUBE"))
    (True, False)
    """
    return features.body.find(_RAREST_TOKEN) >= 0 and _TOKENS.issubset(features.body.split())


def as_spam(result: Result) -> Result:
    """Return the result for the test message. The values of naive Bayes stay as they are."""
    return result._replace(verdict=SPAM, score=1.0, entry=NAME)
