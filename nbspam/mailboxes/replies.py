"""What a server's refusal means. Providers invent new ones, so the answer to doubt is to wait."""

import re
from collections.abc import Collection
from enum import Enum, auto
from typing import NamedTuple


class Asked(Enum):
    """What a server was asked for, when it refused."""

    LOGIN = auto()
    ACCOUNT = auto()  # such as the list of folders
    FOLDER = auto()
    MESSAGES = auto()
    CHANGE = auto()  # making a folder, or removing the original of a move


class Fault(Enum):
    """What a refusal means.

    A message or a folder counts as bad only once the server has given another.
    """

    BAD_MESSAGE = auto()
    BAD_FOLDER = auto()
    WAIT = auto()
    ASK_THE_USER = auto()


class _Meaning(NamedTuple):
    requests: Collection[Asked]
    pattern: str
    fault: Fault
    cause: str = ""  # in place of the server's own words
    remedy: str = ""


_ANY, _LOGIN = tuple(Asked), [Asked.LOGIN]
_WAIT, _ASK = Fault.WAIT, Fault.ASK_THE_USER
# The first that fits decides. Codes, in brackets, are those of RFC 5530.
_MEANINGS = [
    _Meaning(
        _LOGIN,
        r"basic auth\w* is disabled|BasicAuthBlocked",
        _ASK,
        "it takes no passwords",
        "use --oauth, with a --password-command that prints an access token",
    ),
    _Meaning(_ANY, r"\[CONTACTADMIN\]", _ASK, "the account is restricted", "ask your provider"),
    _Meaning(
        _LOGIN,
        r"\[(AUTHENTICATIONFAILED|AUTHORIZATIONFAILED|EXPIRED|PRIVACYREQUIRED|WEBALERT)\b",
        _ASK,
    ),
    _Meaning(_ANY, r"\[OVERQUOTA\]|bandwidth", _WAIT, "the account is over a quota"),
    _Meaning(_ANY, r"too many .*(connections|sessions)", _WAIT, "there are too many connections"),
    _Meaning(_ANY, r"\[LIMIT\]|throttl|rate limit|too many", _WAIT, "it wants fewer requests"),
    _Meaning(_ANY, r"but not connected", _WAIT, "the mailbox is not connected, or IMAP is off"),
    _Meaning(_ANY, r"\[(AUTHENTICATIONFAILED|EXPIRED)\]|TokenExpired", _WAIT, "the login expired"),
    _Meaning(_LOGIN, r"\[(UNAVAILABLE|INUSE|SERVERBUG)\]|tempor|later|internal", _WAIT),
    _Meaning(
        _LOGIN,
        r"(log[io]n|authenticat\w+) (has |is )?(fail|error|denied|disabled)|password|credentials"
        r"|no such user|unknown user|invalid (user|login|token)|web ?browser|not enabled for IMAP"
        r"|unsupported auth|mechanism",
        _ASK,
    ),
    _Meaning(
        [Asked.CHANGE], r"\[(NOPERM|CANNOT|ACL)\]|permi[st]|denied|not allowed|read.?only", _ASK
    ),
    _Meaning([Asked.FOLDER], "", Fault.BAD_FOLDER),
    _Meaning([Asked.MESSAGES], "", Fault.BAD_MESSAGE),
    _Meaning(_ANY, "", _WAIT),
]
_LONGEST_REPLY = 200
_LONGEST_WAIT_SECONDS = 3600


class ImapRefusal(Exception):
    """A server's NO, BAD or BYE, or an answer that makes no sense."""

    def __init__(self, request: Asked, reply: str, folder: str = "") -> None:
        # A reply may quote a folder's name, which may hold any of the words above.
        words = (
            re.sub(rf"(?<!\w){re.escape(folder)}(?!\w)", "", reply, count=1) if folder else reply
        )
        meaning = next(
            each
            for each in _MEANINGS
            if request in each.requests and re.search(each.pattern, words, re.IGNORECASE)
        )
        self.fault, self.remedy = meaning.fault, meaning.remedy
        self.is_about_the_account = self.fault in (_WAIT, _ASK)
        asked = re.search(r"(?i)Backoff Time: *([0-9]{1,12}) *milli", reply)
        self.seconds = min(int(asked[1]) / 1000, _LONGEST_WAIT_SECONDS) if asked else 0
        # A reply to a login is never repeated, since it might quote the secret.
        quoted = "".join(filter(str.isprintable, reply))[:_LONGEST_REPLY].rstrip(". ")
        super().__init__(meaning.cause or ("--debug shows why" if request in _LOGIN else quoted))
