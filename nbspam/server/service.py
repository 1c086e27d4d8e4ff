"""Answer each verb of the protocol."""

import json
import os
import re
from collections.abc import Callable
from math import floor

from nbspam import __version__
from nbspam.api.classifier import Classifier
from nbspam.labels import SPAM
from nbspam.mail import splice
from nbspam.model import verdict_headers
from nbspam.model.calibration import logit
from nbspam.model.explanation import Share
from nbspam.model.scoring import Result
from nbspam.server.cache import SiteModel, UserCorrectionsCache
from nbspam.server.monitoring import Counts
from nbspam.server.protocol import Answer, Refusal, Reply, Request, reply
from nbspam.server.teaching import Teaching
from nbspam.util.wording import printable

SPAM_POINTS = 5.0
# With the default cut-off, this puts a score of one half near 0 points.
_POINTS_PER_LOG_ODDS = 0.95
# After HEADERS, spamc appends its own copy of the body, which it takes to start after this pattern.
_SPAMC_BODY_START = re.compile(rb"\r\n\r\n|\n\n")
_REPORTED_SHARES = 10


class Service:
    """Answers requests, in any thread.

    `users` is the folder of the users' corrections, if there is one. Without `teaching`, TELL is
    refused. `note` writes a line to the server's log.
    """

    def __init__(
        self,
        site: SiteModel,
        users: str | None,
        teaching: Teaching | None,
        note: Callable[[str], None],
    ) -> None:
        self.counts = Counts()
        self._site = site
        self._users = users
        self._teaching = teaching
        self._corrections = UserCorrectionsCache(note)

    def between_requests(self) -> None:
        """Keep the model in memory up to date, and start any background work that is due."""
        self._site.refresh()
        if self._teaching:
            self._teaching.start_background_work()

    def answer(self, request: Request) -> Answer:
        """Answer a request. Raises `Refusal` if it is not allowed, or makes no sense."""
        if request.verb == "PING":
            return Answer([b"SPAMD/1.5 0 PONG\r\n"])
        if request.verb == "SKIP":
            return Answer([])
        if request.verb == "STATS":
            return Answer(reply(request, [], [json.dumps(self._statistics()).encode()]))
        if request.verb == "TELL":
            if not self._teaching:
                reason = "TELL is off; start nbspam serve with --allow-tell"
                raise Refusal(reason, os.EX_UNAVAILABLE)
            return self._teaching.tell(request)
        classifier = self._classifier_for(request.user)
        result = classifier.classify(request.message)
        value = points(result, classifier.cutoffs.spam)
        status = f"Spam: {result.verdict == SPAM} ; {value:.1f} / {SPAM_POINTS}"
        return Answer(reply(request, [status], _body(request, classifier, result, value)), result)

    def _classifier_for(self, user: str) -> Classifier:
        site = self._site.current()
        if self._users and user and (corrections := self._corrections.get(self._users, user)):
            return site.for_user(corrections)
        return site

    def _statistics(self) -> dict[str, object]:
        summary = self._site.current().info()
        return {
            "version": __version__,
            "messages": summary.messages,
            "ready": summary.ready,
            **self.counts.as_json(),
        }


def points(result: Result, spam_cutoff: float) -> float:
    """Convert a score to SpamAssassin's scale, on which spam has 5.0 points or more.

    Some clients compare the points themselves, to one decimal, so they always match the verdict.
    """
    above_cutoff = logit(result.score or 0) - logit(spam_cutoff)
    value = floor(10 * (SPAM_POINTS + _POINTS_PER_LOG_ODDS * above_cutoff)) / 10
    return max(value, SPAM_POINTS) if result.verdict == SPAM else min(value, SPAM_POINTS - 0.1)


def _body(request: Request, classifier: Classifier, result: Result, value: float) -> Reply | None:
    """Return the body of the reply, if its verb has one. `value` is the result's points."""
    is_spam = result.verdict == SPAM
    symbol = f"NBSPAM_{verdict_headers.three_way(result).upper()}"
    if request.verb == "CHECK":
        return None
    if request.verb == "SYMBOLS":
        return [symbol.encode()]
    lines = verdict_headers.header_lines(result, spam_flag=True)
    if request.verb.startswith("REPORT"):
        if request.verb == "REPORT_IFSPAM" and not is_spam:
            return []
        if result.score is not None and len(classifier.model.counts.columns) > 1:
            lines += _reasons(classifier.explain(request.message).shares)
        return [f"{line}\n".encode() for line in lines]

    lines += [
        f"X-Spam-Status: {'Yes' if is_spam else 'No'}, score={value:.1f} "
        f"required={SPAM_POINTS} tests={symbol}",
        f"X-Spam-Level: {'*' * int(value)}",
        f"X-Spam-Checker-Version: nbspam {__version__}",
    ]
    raw = request.message
    if request.verb == "HEADERS" and (body_start := _SPAMC_BODY_START.search(raw)):
        raw = raw[: body_start.end()]
    return splice.with_headers(splice.without_verdicts(raw, spamd_too=True), lines)


def _reasons(shares: list[Share]) -> list[str]:
    """Return the lines of a report that list the most influential tokens, strongest first."""
    rows = [(printable(what), share) for what, share in shares[:_REPORTED_SHARES]]
    if rest := shares[_REPORTED_SHARES:]:
        rows.append((f"({len(rest):,} more)", sum(share for _, share in rest)))
    table = [f"{share:+8.2f}  {what}" for what, share in rows]
    return ["", "Shares of the log odds, + for spam and - for ham:", *table] if rows else []
