"""Why a message is where it is. Journals store the codes, and this module has their wording."""

from enum import StrEnum


class Why(StrEnum):
    """A reason: its stored code, and its wording for the user."""

    _words: str

    def __new__(cls, code: str, words: str = "") -> "Why":
        why = str.__new__(cls, code)
        why._value_, why._words = code, words
        return why

    def in_words(self, rule: str = "") -> str:
        """Return the reason as the user reads it. `rule` is the allow or block rule, if any."""
        return self._words.format(rule=rule)

    # What the user has said.
    TAUGHT = "taught", "you have said that it is wanted"
    ALLOWED = "allowed", "you have allowed {rule}"
    BLOCKED = "blocked", "you have blocked {rule}"
    # The sender's history.
    WRITTEN_TO = "written_to", "you have written to them"
    BOUNCE = "bounce", "it is the bounce of a message that you sent"
    REPLY = "reply", "it is a reply to a message that you sent"
    KEPT = "kept", "you have kept their mail"
    REGULAR = "regular", "you often get their mail, and do not junk it"
    JUNKED_SENDER = "junked_sender", "you junked their last two messages"
    # Its score.
    HAM = "ham", "it looks like your wanted mail"
    LIKE_RESCUED = "like_rescued", "like one that you rescued"
    UNSURE = "unsure", "it is a little like spam"
    SUSPECT = "suspect", "it may be spam"
    LIKE_JUNKED = "like_junked", "like one that you junked"
    SPAM = "spam", "it looks like spam"
    # It scores as spam, and is only a suspect.
    KEPT_UNCHECKED = "kept_unchecked", "you have kept their mail, but this is not authenticated"
    REGULAR_UNCHECKED = (
        "regular_unchecked",
        "you often get their mail, but this is not authenticated",
    )
    OPENED = "opened", "it looks like spam, but you have read a message of theirs"
    LEARNING = "learning", "it looks like spam, but the model has seen too little recent ham"
    MARKED_NOT_JUNK = "marked_not_junk", "it is marked as not junk"
    FOREIGN = "foreign", "it is authenticated, and you have kept no mail in its language"
    # It has lain in the inbox, or among the suspects.
    SWEPT = "swept", "it lay in your inbox, and may be spam"
    DRAINED = "drained", "it looks like spam, and a digest listed it two weeks ago"
    # It would have left the inbox, had it been unread.
    ALREADY_READ = "already_read", "it may be spam, but was already marked as read"
    # It was delivered to Junk.
    MISFILED = "misfiled", "it was delivered to Junk, and looks like your wanted mail"
    MISFILED_KNOWN = "misfiled_known", "it was delivered to Junk, and you know its sender"
    LEFT_IN_JUNK = "left_in_junk", "it was delivered to Junk"
    # What the user did next.
    JUNKED = "junked", "you junked it"
    RESCUED = "rescued", "you rescued it"
    UNDONE = "undone", "you undid the move"
    ASKED = "asked", "you asked for it"


ON_REQUEST = (Why.UNDONE, Why.ASKED)
OUT_OF_JUNK = (Why.MISFILED, Why.MISFILED_KNOWN)
