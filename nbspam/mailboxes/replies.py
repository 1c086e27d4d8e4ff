"""Classify a server's refusals. Providers keep inventing new ones, so the default is to wait."""

import re
from collections.abc import Collection
from enum import Enum, auto
from typing import NamedTuple


class RequestKind(Enum):
    """What a server was asked for, when it refused."""

    LOGIN = auto()
    ACCOUNT = auto()  # Something about the whole account, such as the list of folders.
    FOLDER = auto()
    MESSAGES = auto()
    CHANGE = auto()  # Creating a folder, or removing the original of a move.


class RefusalKind(Enum):
    """What a refusal means.

    A message or a folder counts as bad only after the server has delivered some other one.
    """

    BAD_MESSAGE = auto()
    BAD_FOLDER = auto()
    WAIT = auto()
    ASK_THE_USER = auto()


class _Meaning(NamedTuple):
    requests: Collection[RequestKind]
    pattern: str
    kind: RefusalKind
    cause: str = ""  # If this is given, it is shown in place of the server's own words.
    remedy: str = ""


_ANY, _LOGIN = tuple(RequestKind), [RequestKind.LOGIN]
_WAIT, _ASK = RefusalKind.WAIT, RefusalKind.ASK_THE_USER
# The first match decides. The codes in brackets are those of RFC 5530.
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
        [RequestKind.CHANGE],
        r"\[(NOPERM|CANNOT|ACL)\]|permi[st]|denied|not allowed|read.?only",
        _ASK,
    ),
    _Meaning([RequestKind.FOLDER], "", RefusalKind.BAD_FOLDER),
    _Meaning([RequestKind.MESSAGES], "", RefusalKind.BAD_MESSAGE),
    _Meaning(_ANY, "", _WAIT),
]
_MAX_REPLY_LENGTH = 200
_MAX_WAIT_SECONDS = 3600


class ImapRefusal(Exception):
    """A server's NO, BAD or BYE, or a response that cannot be parsed.

    `seconds` is how long the server has asked the client to wait, or 0.
    """

    def __init__(self, request: RequestKind, reply: str, folder: str = "") -> None:
        # A reply may quote the folder's name, which could match any of the patterns above.
        words = reply
        if folder:
            words = re.sub(rf"(?<!\w){re.escape(folder)}(?!\w)", "", reply, count=1)
        meaning = next(
            meaning
            for meaning in _MEANINGS
            if request in meaning.requests and re.search(meaning.pattern, words, re.IGNORECASE)
        )
        self.kind = meaning.kind
        self.remedy = meaning.remedy
        self.is_about_the_account = self.kind in (_WAIT, _ASK)
        backoff = re.search(r"(?i)Backoff Time: *([0-9]{1,12}) *milli", reply)
        self.seconds = min(int(backoff[1]) / 1000, _MAX_WAIT_SECONDS) if backoff else 0
        if meaning.cause:
            text = meaning.cause
        elif request == RequestKind.LOGIN:
            text = "--debug shows why"  # The reply is not shown, since it might quote the secret.
        else:
            text = "".join(filter(str.isprintable, reply))[:_MAX_REPLY_LENGTH].rstrip(". ")
        super().__init__(text)
