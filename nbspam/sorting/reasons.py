"""Why a message is where it is. Journals hold the codes, and only this module has their words."""

from enum import StrEnum, auto


class Why(StrEnum):
    # What the user has said.
    TAUGHT = auto()
    ALLOWED = auto()
    BLOCKED = auto()
    # Who sent it.
    WRITTEN_TO = auto()
    BOUNCE = auto()
    KEPT = auto()
    # Its score.
    HAM = auto()
    LIKE_RESCUED = auto()
    UNSURE = auto()
    SUSPECT = auto()
    LIKE_JUNKED = auto()
    SPAM = auto()
    # It scores as spam, and is only a suspect.
    KEPT_UNCHECKED = auto()
    MARKED_NOT_JUNK = auto()
    FOREIGN = auto()
    # It would have left the inbox, had it been unread.
    ALREADY_READ = auto()
    # It was delivered to Junk.
    MISFILED = auto()
    MISFILED_KNOWN = auto()
    LEFT_IN_JUNK = auto()
    # What the user did next.
    JUNKED = auto()
    RESCUED = auto()
    UNDONE = auto()
    ASKED = auto()


ON_REQUEST = (Why.UNDONE, Why.ASKED)
OUT_OF_JUNK = (Why.MISFILED, Why.MISFILED_KNOWN)

_WORDS = {
    Why.TAUGHT: "you have said that it is wanted",
    Why.ALLOWED: "you have allowed {entry}",
    Why.BLOCKED: "you have blocked {entry}",
    Why.WRITTEN_TO: "you have written to them",
    Why.BOUNCE: "it is the bounce of a message that you sent",
    Why.KEPT: "you have kept their mail",
    Why.HAM: "it looks like your wanted mail",
    Why.LIKE_RESCUED: "like one that you rescued",
    Why.UNSURE: "it is a little like spam",
    Why.SUSPECT: "it may be spam",
    Why.LIKE_JUNKED: "like one that you junked",
    Why.SPAM: "it looks like spam",
    Why.KEPT_UNCHECKED: "you have kept their mail, but this is not authenticated",
    Why.MARKED_NOT_JUNK: "it is marked as not junk",
    Why.FOREIGN: "it is authenticated, and you have kept no mail in its language",
    Why.ALREADY_READ: "it may be spam, but was already marked as read",
    Why.MISFILED: "it was delivered to Junk, and looks like your wanted mail",
    Why.MISFILED_KNOWN: "it was delivered to Junk, and you know its sender",
    Why.LEFT_IN_JUNK: "it was delivered to Junk",
    Why.JUNKED: "you junked it",
    Why.RESCUED: "you rescued it",
    Why.UNDONE: "you put it back",
    Why.ASKED: "you asked for it",
}


def in_words(why: str, entry: str = "") -> str:
    """A reason as the user reads it. `entry` is the allow or block entry that decided."""
    return _WORDS[Why(why)].format(entry=entry)
