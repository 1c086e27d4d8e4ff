"""A log of the conversation with a server, redacted so that it can go in a public bug report.

A server may quote anything in a reply, so only words that are known to be harmless are kept.
Each other word becomes w1, w2 and so on, which still shows where two are the same.
"""

import re
import time
from collections.abc import Callable, Iterable

_HARMLESS = frozenset(
    """
    ok no bad bye preauth capability id login logout authenticate plain xoauth2 starttls list
    namespace status select examine search fetch uid store copy move expunge create subscribe idle
    append done noop myrights exists recent flags permanentflags uidvalidity uidnext highestmodseq
    messages unseen seen unanswered answered unflagged flagged undeleted deleted draft keyword all
    internaldate savedate rfc822 size body peek header silent nil name nbspam version vendor
    noselect nonexistent noinferiors haschildren hasnochildren marked unmarked important forwarded
    inbox junk notjunk nonjunk spam bulk sent trash drafts archive starred gmail google mail items
    calendar contacts tasks notes journal sync issues outbox suspects dovecot cyrus courier gimap
    microsoft exchange yahoo modseq digest imap imap4 imap4rev1 ssl tls oauth
    a access account address again allowed already an and application are argument at attempt
    authenticated authentication available back backoff bandwidth be been blocked browser busy but
    by can cannot client closed closing command commands complete completed connected connection
    connections contact could credentials data denied disabled disconnected do does doesn down
    enabled error exceeded exist expired failed failure fetched folder for found from has have help
    here hit idling in information internal invalid ip is it later limit limits locked log logged
    logging mailbox maintenance many maximum message milliseconds more msecs need not number
    occurred of on only open or out over password permission please quota rate read ready refer
    request requests required resource retry s seconds secs server service session shutting
    simultaneous some specific state still success successful suggested supported system t
    temporarily temporary terminated the this throttled time timeout to token too try unavailable
    unknown unsafe unsupported use user valid via wait was web with write wrong you your
    """.split()
)
_LONGEST_LINE = 1000
# Email and IP addresses are hidden, dates and numbers are kept, and words are looked up above.
_PIECE = re.compile(
    r"""
      (?P<hidden> [^\s"<(]+@[^\s">)]+ | \b[0-9]+(?:\.[0-9]+){3}\b | \w*::[\w:]+ | (?:\w+:){7}\w+ )
    | (?P<kept> "[ 0-9]+-\w{3}-[0-9]{4}\ [0-9:]+\ [-+][0-9]{4}" | \b[0-9]+\b )
    | \w+ | [^ -~]
    """,
    re.VERBOSE,
)
# The start of a line that the protocol fixes: tag, status and code, or a list of capabilities.
_FIXED = re.compile(
    r"(?:\*|\+|[A-P]+[0-9]+) (?:(?:OK \[)?CAPABILITY [\w =+/.-]*|(?:OK|NO|BAD|BYE) \[[A-Z-]+)?",
    re.ASCII,
)
_QUOTED = re.compile(r'(?<!DATE )"(?:[^"\\]|\\.)*"?|(?P<date>"[^"]*")')


class Transcript:
    """Passes each line to `write`, without the `private` strings and without any mail."""

    def __init__(self, write: Callable[[str], None], private: Iterable[str]) -> None:
        self._write = write
        self._private = sorted(filter(None, private), key=len, reverse=True)
        self._names: dict[str, str] = {}
        self._is_logging_in = False
        self._is_mail_next = False

    def sent(self, data: bytes) -> None:
        """Log what was sent to the server."""
        line = data.decode(errors="replace").strip()
        is_mail = self._is_mail_next
        # A line that ends in {SIZE} announces a literal, which is how a message is uploaded.
        self._is_mail_next = bool(re.search(r"\{[0-9]+\}$", line))
        if is_mail or not line:
            return
        if login := re.match(r"\w+ (LOGIN|AUTHENTICATE \w+)", line):
            self._is_logging_in = True
            line = login[0] + " ..."
        elif self._is_logging_in:
            line = "..."
        self._log("C", line)

    def received(self, data: bytes) -> None:
        """Log a line that came from the server."""
        line = data[: 100 * _LONGEST_LINE].decode(errors="replace").strip()
        if not line.startswith(("+", "*")):
            self._is_logging_in = False
        if re.match(r"\* [0-9]+ FETCH", line, re.IGNORECASE) or not data[:1].strip():
            # A short message may come in quotes.
            line = _QUOTED.sub(lambda match: match["date"] or '"..."', line)
        self._log("S", line if data else "(connection closed)")

    def _log(self, speaker: str, line: str) -> None:
        for private in self._private:
            line = re.sub(re.escape(private), "...", line, flags=re.IGNORECASE)
        start = fixed.end() if (fixed := _FIXED.match(line)) else 0
        rest = _PIECE.sub(self._redacted, line[start:_LONGEST_LINE])
        more = " ..." if len(line) > _LONGEST_LINE else ""
        self._write(f"{time.strftime('%H:%M:%S')} {speaker}: {line[:start]}{rest}{more}")

    def _redacted(self, piece: re.Match[str]) -> str:
        if piece["hidden"]:
            return "..."
        if piece["kept"] or piece[0].lower() in _HARMLESS:
            return piece[0]
        return self._names.setdefault(piece[0], f"w{len(self._names) + 1}")
