"""What each verb means."""

import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import floor
from typing import NamedTuple

from nbspam import __version__
from nbspam.api.classifier import Classifier, edit
from nbspam.api.refitting import refit_in_background
from nbspam.errors import explained
from nbspam.labels import HAM, SPAM
from nbspam.mail import splice
from nbspam.model import verdict_headers
from nbspam.model.calibration import logit
from nbspam.model.explanation import Share
from nbspam.model.scoring import Result
from nbspam.server.cache import SiteModel, UserCorrectionsCache
from nbspam.server.protocol import Refusal, Reply, Request, reply
from nbspam.store import user_corrections
from nbspam.util.wording import printable

SPAM_POINTS = 5.0
# With the default cut-off, this puts a score of one half near 0 points.
_POINTS_PER_LOG_ODDS = 0.95
# spamc joins the headers that it gets back to whatever follows this in its own copy.
_SPAMC_BODY_START = re.compile(rb"\r\n\r\n|\n\n")
_REPORTED_SHARES = 10
_MAX_TEACHER_LENGTH = 100
# Moving a folder to Junk is a TELL for each message, and each would start a process.
_SECONDS_BETWEEN_REFITS = 60


class Answer(NamedTuple):
    """A reply, and what the log says of it."""

    reply: Reply
    result: Result | None = None
    outcome: str = "ok"


class Service:
    """Answers requests, in any thread. `users` is the folder of the users' layers, if any."""

    def __init__(
        self, site: SiteModel, users: str | None, allow_tell: bool, note: Callable[[str], None]
    ) -> None:
        self._site = site
        self._users = users
        self._allow_tell = allow_tell
        self._note = note
        self._layers = UserCorrectionsCache(note)
        self._is_refit_due = False  # as the last TELL found it
        self._next_refit = 0.0

    def tend(self) -> None:
        """Between requests: keep the model in memory up to date, and start a refit that is due."""
        self._site.tend()
        if self._is_refit_due and time.monotonic() >= self._next_refit:
            self._is_refit_due = False
            self._next_refit = time.monotonic() + _SECONDS_BETWEEN_REFITS
            try:
                refit_in_background(self._site.path, self._note)
            except (OSError, RuntimeError, MemoryError) as error:
                self._note(f"cannot start a refit: {explained(error)}")

    def answer(self, request: Request) -> Answer:
        if request.verb == "PING":
            return Answer([b"SPAMD/1.5 0 PONG\r\n"])
        if request.verb == "SKIP":
            return Answer([])
        if request.verb == "TELL":
            return self._tell(request)
        classifier = self._classifier_for(request.user)
        result = classifier.classify(request.message)
        value = points(result, classifier.cutoffs.spam)
        status = f"Spam: {result.verdict == SPAM} ; {value:.1f} / {SPAM_POINTS}"
        return Answer(reply(request, [status], _body(request, classifier, result, value)), result)

    def _classifier_for(self, user: str) -> Classifier:
        site = self._site.current()
        if self._users and user and (layer := self._layers.get(self._users, user)):
            return site.for_user(layer)
        return site

    def _tell(self, request: Request) -> Answer:
        if not self._allow_tell:
            raise Refusal("TELL is off; start nbspam serve with --allow-tell", os.EX_UNAVAILABLE)
        to_set, to_remove = ("local" in request.headers.get(name, "") for name in ("set", "remove"))
        label = request.headers.get("message-class", "")
        if to_set and (to_remove or label not in (SPAM, HAM)):
            raise Refusal("Set needs a Message-class of spam or ham, and no Remove")
        if not (to_set or to_remove):
            return Answer(reply(request, []), outcome="nothing asked")
        by = f"tell:{printable(request.user)[:_MAX_TEACHER_LENGTH]}" if request.user else "tell"
        with self._editing(request.user) as classifier:
            if to_set:
                outcome = f"{classifier.learn(request.message, label, by)} as {label}"
            else:
                outcome = "forgotten" if classifier.forget(request.message, by) else "unknown"
        for note in classifier.notes:
            self._note(note)
        self._is_refit_due = classifier.refit_due
        did = [f"Did{'Set' if to_set else 'Remove'}: local"] if classifier.changed else []
        return Answer(reply(request, did), outcome=outcome)

    @contextmanager
    def _editing(self, user: str) -> Iterator[Classifier]:
        if not self._users:
            with edit(self._site.path) as site:
                yield site
        elif user:
            with user_corrections.editing(
                user_corrections.layer_path(self._users, user), user
            ) as layer:
                yield self._site.current().for_user(layer)
        else:
            raise Refusal("TELL needs a User, as each user has their own layer", os.EX_NOUSER)


def points(result: Result, spam_cutoff: float) -> float:
    """The score on SpamAssassin's scale. Clients compare it themselves, to one decimal."""
    above_cutoff = logit(result.score or 0) - logit(spam_cutoff)
    value = floor(10 * (SPAM_POINTS + _POINTS_PER_LOG_ODDS * above_cutoff)) / 10
    return max(value, SPAM_POINTS) if result.verdict == SPAM else min(value, SPAM_POINTS - 0.1)


def _body(request: Request, classifier: Classifier, result: Result, value: float) -> Reply | None:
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
    """The tokens that decided, strongest first."""
    rows = [(printable(what), share) for what, share in shares[:_REPORTED_SHARES]]
    if rest := shares[_REPORTED_SHARES:]:
        rows.append((f"({len(rest):,} more)", sum(share for _, share in rest)))
    table = [f"{share:+8.2f}  {what}" for what, share in rows]
    return ["", "Shares of the log odds, + for spam and - for ham:", *table] if rows else []
