"""The names that columns usually have, and what a label column's name says about its values."""

import re

from nbspam.labels import HAM, SPAM

# Each set holds names in the form that `key` returns.
TEXT = frozenset(
    "text message body content comment comments review post tweet email mail sms msg v2 "
    "emailtext emailbody messagetext messagebody commenttext commentbody commentcontent".split()
)
SUBJECT = frozenset("subject emailsubject subjectline betreff objet asunto oggetto".split())
LABEL = frozenset(
    "label labels class category spam isspam ham isham spamham hamspam type target v1 "
    "emailtype".split()
)
# These hold several words in a cell, but are not the message.
PERSON = frozenset("name fullname author user username from to sender".split())

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_WORDS_FOR_SPAM = frozenset("spam isspam junk isjunk phishing phish scam fraud unwanted".split())
_WORDS_FOR_HAM = frozenset(
    "ham isham notspam nonspam nospam approved accepted legit legitimate genuine wanted".split()
)
_NEGATIONS = frozenset("not non no isnt".split())
# These say nothing either way, so the convention applies that the positive class is spam.
_NEUTRAL_WORDS = frozenset(
    "label labels class classification category type target prediction truth verdict "
    "y v num is email mail message msg sms comment".split()
)


def key(name: str) -> str:
    """Return a column's name without regard to letter case, spaces or punctuation.

    >>> key(" E-mail Text")
    'emailtext'
    """
    return re.sub(r"[\W_]", "", name).lower()


def meaning_of_yes(name: str) -> str | None:
    """Return the label that 1, true and yes stand for in a column, or None if that is in doubt.

    >>> [meaning_of_yes(name) for name in ["is_spam", "label", "isHam", "not spam", "status"]]
    ['spam', 'spam', 'ham', 'ham', None]
    """
    words = {word.lower() for word in _WORD.findall(name)}
    says_spam = bool(words & _WORDS_FOR_SPAM)
    says_ham = bool(words & _WORDS_FOR_HAM)
    if says_spam and says_ham:
        return None
    if not says_spam and not says_ham:
        return SPAM if name.isascii() and words <= _NEUTRAL_WORDS else None
    if words & _NEGATIONS:
        return HAM if says_spam else SPAM
    return SPAM if says_spam else HAM
