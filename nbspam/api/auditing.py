"""Look over what was taught: what may be under the wrong label, and who taught how much."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from nbspam.errors import BadDataError, UsageError
from nbspam.labels import SPAM, UNSURE
from nbspam.mail.identity import id_of
from nbspam.model.calibration import probability
from nbspam.model.scoring import Scorer
from nbspam.sources import StrPath
from nbspam.sources.memory import Data, as_inputs
from nbspam.sources.scan import Scan
from nbspam.store import journal_files, reading
from nbspam.store.journal import COUNTED
from nbspam.store.records import MessageRecord, NewExample, TrainingExample
from nbspam.tokenizer import Tokenizer
from nbspam.util.grouping import Progress
from nbspam.util.times import DAY

# What `sort` records in its table sort_moves.
_SORT_ACTIONS = ("moved", "rescued", "restored")
_MOVES = "SELECT count(*) FROM sort_moves WHERE action = ? AND at >= ?"
_BY_TEACHER = """
    SELECT teacher, label, count(*), total(relabelled), total(said = label),
           total(said = ?1), total(said NOT IN (label, ?1))
    FROM (SELECT *, CASE WHEN NOT aside THEN verdict END AS said FROM lessons)
    WHERE time >= ?2 GROUP BY teacher, label ORDER BY teacher, label
"""


class AuditRow(NamedTuple):
    """A message that may be misfiled."""

    id: str  # for `learn_id` and `forget_id`
    source: str
    label: str  # as filed
    score: float  # the probability of spam or, if no label is spam, that the label is wrong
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

    def table(self) -> list[dict[str, object]]:
        """A row for each message listed."""
        return [row._asdict() for row in self.rows]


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
    from nbspam.training import corpus  # these import numpy, which a report does not need
    from nbspam.training.fitting import held_out_scores

    if top is not None and top < 1:
        raise UsageError(f"--top cannot be {top}", "give 1 or more")
    scan, excluded = Scan(need_labels=True), []
    messages: list[TrainingExample | MessageRecord] = []
    if inputs is not None:

        def keep(taught: list[NewExample]) -> None:
            messages.extend(each.record._replace(packed=b"") for each in taught)

        items = as_inputs(inputs).read(scan)
        matrix = corpus.from_mail(items, Tokenizer(), keep, False, jobs, progress)
    else:
        model = reading.load(path := reading.model_path(path))
        with journal_files.open_journal(path, model, private=True) as journal:
            if not (lessons := journal.examples(COUNTED)):
                raise BadDataError(f"{journal.path} holds no mail", "name the mail to audit")
            messages += lessons
            matrix = corpus.from_journal(journal, lessons, False, jobs, progress)
            score = Scorer(model).spam_log_odds  # the model has not seen what is set aside
            excluded = [(score(journal.features(it)), it.label, it) for it in journal.set_aside()]
    labels = [matrix.labels[y] for y in matrix.y.tolist()]
    judged = [
        *zip(held_out_scores(matrix, jobs).tolist(), labels, messages, strict=True),
        *excluded,
    ]
    rows: dict[tuple[str, str], AuditRow] = {}  # copies are listed once
    for row in _worst_first(judged):
        if len(rows) == top:
            break
        rows.setdefault((row.id, row.label), row)
    return Audit(list(rows.values()), len(judged), scan.notes(), list(_worst_first(excluded)))


def _worst_first(
    judged: Iterable[tuple[float, str, TrainingExample | MessageRecord]],
) -> Iterator[AuditRow]:
    """Rows for messages, each of which comes after its log odds of spam and its label."""
    for log_odds, label, each in sorted(judged, key=lambda it: it[0] if it[1] == SPAM else -it[0]):
        shown = each.summary.sender, each.summary.subject, each.summary.as_json()["date"]
        yield AuditRow(id_of(each.identity), each.source, label, probability(log_odds), *shown)


class ReportRow(NamedTuple):
    """What one teacher taught under one label. The last three are what the model had said."""

    by: str
    label: str
    taught: int
    relabelled: int  # of those, how many had another label before
    right: int
    unsure: int
    wrong: int


@dataclass
class Report:
    """A journal, summed up. `right`, `unsure` and `wrong` are what a ready model had said."""

    days: float | None
    messages: dict[str, int]  # held now, whenever they were taught
    taught: dict[str, int]
    rows: list[ReportRow]
    forgotten: int
    right: int
    unsure: int
    wrong: int
    moved: int  # to Junk, by `sort`
    rescued: int  # from Junk, by the user
    restored: int  # by `sort --undo`
    set_aside: int  # now: implied lessons that are disputed, and so are not counted
    held_back: list[str]  # folders that are mostly spam


def report(path: StrPath | None = None, days: float | None = None) -> Report:
    """Sum up the last `days` of a model's journal, or all of it."""
    if days is not None and not 0 <= days < float("inf"):
        raise UsageError(f"--days cannot be {days}", "give a number of days, 0 or more")
    since = 0.0 if days is None else time.time() - days * DAY
    path = reading.model_path(path)
    with journal_files.open_journal(path, reading.load(path)) as journal:
        rows = [
            ReportRow(by, label, *map(int, counts))
            for by, label, *counts in journal.execute(_BY_TEACHER, [UNSURE, since])
        ]
        taught: Counter[str] = Counter()
        for row in rows:
            taught[row.label] += row.taught
        return Report(
            days,
            journal.messages(),
            dict(sorted(taught.items())),
            rows,
            journal.value("SELECT count(*) FROM forgotten WHERE was_held AND time >= ?", [since]),
            sum(row.right for row in rows),
            sum(row.unsure for row in rows),
            sum(row.wrong for row in rows),
            **{action: journal.value(_MOVES, [action, since]) for action in _SORT_ACTIONS},
            set_aside=len(journal.set_aside()),
            held_back=journal.held_back,
        )
