"""What a server's refusal means. Providers invent new ones, so the answer to doubt is to wait."""

import re
from enum import Enum, auto


class Request(Enum):
    """What was refused."""

    LOGIN = auto()
    ACCOUNT = auto()  # such as the list of folders
    FOLDER = auto()
    MESSAGES = auto()
    CHANGE = auto()  # making a folder, or removing the original of a move


class Fault(Enum):
    """The first two hold only once the server has done the same for another message or folder."""

    BAD_MESSAGE = auto()
    BAD_FOLDER = auto()
    WAIT = auto()
    ASK_THE_USER = auto()


_ANY = tuple(Request)
# The first row that fits decides. Codes, in brackets, are those of RFC 5530, and outrank wording.
_MEANINGS = [
    (
        [Request.LOGIN],
        r"\[(AUTHENTICATIONFAILED|AUTHORIZATIONFAILED|EXPIRED|PRIVACYREQUIRED|WEBALERT)\b",
        Fault.ASK_THE_USER,
        "",
    ),
    (_ANY, r"\[OVERQUOTA\]|bandwidth", Fault.WAIT, "the account is over a quota"),
    (_ANY, r"too many .*(connections|sessions)", Fault.WAIT, "there are too many connections"),
    (_ANY, r"\[LIMIT\]|throttl|rate limit|too many", Fault.WAIT, "it is asking for fewer requests"),
    (_ANY, r"but not connected", Fault.WAIT, "the mailbox is not connected, or IMAP is turned off"),
    (_ANY, r"\[(AUTHENTICATIONFAILED|EXPIRED)\]|TokenExpired", Fault.WAIT, "the login has expired"),
    ([Request.LOGIN], r"\[(UNAVAILABLE|INUSE|SERVERBUG)\]|tempor|later|internal", Fault.WAIT, ""),
    (
        [Request.LOGIN],
        r"(log[io]n|authenticat\w+) (has )?(fail|error|denied|disabled)|password|credentials"
        r"|no such user|unknown user|invalid (user|login|token)|web ?browser|not enabled for IMAP"
        r"|BasicAuthBlocked|unsupported auth|mechanism",
        Fault.ASK_THE_USER,
        "",
    ),
    (
        [Request.CHANGE],
        r"\[(NOPERM|CANNOT|ACL)\]|permi[st]|denied|not allowed|read.?only",
        Fault.ASK_THE_USER,
        "",
    ),
    ([Request.FOLDER], "", Fault.BAD_FOLDER, ""),
    ([Request.MESSAGES], "", Fault.BAD_MESSAGE, ""),
    (_ANY, "", Fault.WAIT, ""),
]
_LONGEST_REPLY = 200
_LONGEST_WAIT_SECONDS = 3600


class Refusal(Exception):
    """A server's NO, BAD or BYE, or an answer that makes no sense."""

    def __init__(self, request: Request, reply: str, folder: str = "") -> None:
        # A reply may quote a folder's name, which may hold any of the words above.
        words = (
            re.sub(rf"(?<!\w){re.escape(folder)}(?!\w)", "", reply, count=1) if folder else reply
        )
        self.fault, meaning = next(
            (fault, meaning)
            for requests, pattern, fault, meaning in _MEANINGS
            if request in requests and re.search(pattern, words, re.IGNORECASE)
        )
        asked = re.search(r"(?i)Backoff Time: *([0-9]{1,12}) *milli", reply)
        self.seconds = min(int(asked[1]) / 1000, _LONGEST_WAIT_SECONDS) if asked else 0
        # A reply to a login is never repeated, since it might quote the secret.
        quoted = "".join(filter(str.isprintable, reply))[:_LONGEST_REPLY].rstrip(". ")
        super().__init__(meaning or ("--debug shows why" if request == Request.LOGIN else quoted))
