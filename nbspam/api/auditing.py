"""Find the mail that is most likely to be under the wrong label."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from nbspam.api import corpus, teaching
from nbspam.api.classifier import StrPath
from nbspam.api.corpus import Progress
from nbspam.errors import BadDataError, UsageError
from nbspam.labels import SPAM
from nbspam.mail.identity import Heading
from nbspam.sources import Data, ReadLog, as_inputs
from nbspam.store import pairing, reading
from nbspam.store.journal import COUNTED
from nbspam.store.lessons import Lesson
from nbspam.store.records import Record
from nbspam.tokenizers import Tokenizer
from nbspam.training.audit import held_out_scores
from nbspam.training.matrix import Matrix
from nbspam.verdict.calibration import probability
from nbspam.verdict.scoring import Scorer

_Message = tuple[bytes, str, Heading]  # identity, source and heading
_Judged = tuple[float, str, _Message]  # with its log odds and label


class AuditRow(NamedTuple):
    """`score` is the probability of spam or, if no label is spam, that the label is wrong."""

    id: str  # for `learn_id` and `forget_id`
    source: str
    label: str  # as filed
    score: float
    sender: str
    subject: str
    date: str | None


@dataclass
class Audit:
    """The messages that look least like their label."""

    rows: list[AuditRow]  # the worst first
    messages: int  # how many were looked at
    notes: list[str]
    set_aside: list[AuditRow]  # every implied lesson that is not counted, the worst first


def audit(
    inputs: Data | None = None,
    path: StrPath | None = None,
    *,
    top: int | None = 20,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> Audit:
    """Judge each message by a model that saw neither it nor its copies.

    Without `inputs`, audit the journal of the model at `path`. With `top=None`, list everything.
    """
    if top is not None and top < 1:
        raise UsageError(f"--top cannot be {top}", "give 1 or more")
    log = ReadLog()
    if inputs is None:
        matrix, messages, aside = _in_journal(reading.model_path(path), jobs, progress)
    else:
        (matrix, messages), aside = _in_mail(inputs, log, jobs, progress), []
    labels = [matrix.labels[y] for y in matrix.y.tolist()]
    judged = [*zip(held_out_scores(matrix, jobs).tolist(), labels, messages, strict=True), *aside]
    rows: dict[tuple[str, str], AuditRow] = {}  # copies are listed once
    for row in _worst_first(judged):
        if len(rows) == top:
            break
        rows.setdefault((row.id, row.label), row)
    return Audit(list(rows.values()), len(judged), log.notes(), list(_worst_first(aside)))


def _worst_first(judged: list[_Judged]) -> Iterator[AuditRow]:
    for log_odds, label, (identity, source, heading) in sorted(
        judged, key=lambda each: each[0] if each[1] == SPAM else -each[0]
    ):
        shown = heading.sender, heading.subject, heading.as_json()["date"]
        yield AuditRow(teaching.id_of(identity), source, label, probability(log_odds), *shown)


def _in_journal(
    path: str, jobs: int | None, progress: Progress | None
) -> tuple[Matrix, list[_Message], list[_Judged]]:
    """What is counted, and what is set aside, which the model itself has not seen."""
    model = reading.load(path)
    with pairing.snapshot(path, model) as journal:
        if not (lessons := journal.lessons(COUNTED)):
            raise BadDataError(f"{journal.path} holds no mail", "name the mail to audit")
        matrix = corpus.from_journal(journal, lessons, False, jobs, progress)
        scorer = Scorer(model)
        aside = [
            (scorer.spam_log_odds(journal.features(each)), each.label, _message(each))
            for each in journal.set_aside()
        ]
    return matrix, list(map(_message, lessons)), aside


def _message(kept: Lesson | Record) -> _Message:
    return kept.identity, kept.source, kept.heading


def _in_mail(
    inputs: Data, log: ReadLog, jobs: int | None, progress: Progress | None
) -> tuple[Matrix, list[_Message]]:
    messages: list[_Message] = []

    def keep(labelled: list[tuple[Record, str]]) -> None:
        messages.extend(_message(record) for record, _ in labelled)

    items = as_inputs(inputs).read(need_labels=True, log=log)
    return corpus.from_mail(items, Tokenizer(), keep, False, jobs, progress)[0], messages
