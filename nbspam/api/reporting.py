"""Sum up a journal: what was taught, by whom, and how often the model had been wrong."""

import time
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from nbspam.api.classifier import StrPath
from nbspam.errors import UsageError
from nbspam.labels import UNSURE
from nbspam.store import pairing, reading
from nbspam.store.journal import SECONDS_PER_DAY

# What `sort` records in its table sort_moves.
_SORT_ACTIONS = ("moved", "rescued", "restored")
_MOVES = "SELECT count(*) FROM sort_moves WHERE action = ? AND at >= ?"
_BY_TEACHER = """
    SELECT teacher, label, count(*), total(relabelled), total(said = label),
           total(said = ?1), total(said NOT IN (label, ?1))
    FROM (SELECT *, CASE WHEN NOT aside THEN verdict END AS said FROM lessons)
    WHERE time >= ?2 GROUP BY teacher, label ORDER BY teacher, label
"""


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
    """`right`, `unsure` and `wrong` are of counted lessons that a ready model was taught."""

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
    since = 0.0 if days is None else time.time() - days * SECONDS_PER_DAY
    path = reading.model_path(path)
    with pairing.open_journal(path, reading.load(path)) as journal:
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
