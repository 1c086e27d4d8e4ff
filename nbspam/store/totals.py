"""The sums over a journal that `nbspam report` shows. `since` is in seconds since 1970."""

from typing import NamedTuple

from nbspam.labels import UNSURE
from nbspam.store.journal import Journal

# An excluded example may have the wrong label, so it says nothing of whether the model was right.
_BY_SOURCE_AND_LABEL = """
    SELECT teacher, label, count(*), total(relabelled), total(said = label),
           total(said = ?1), total(said NOT IN (label, ?1))
    FROM (SELECT *, CASE WHEN NOT aside THEN verdict END AS said FROM lessons)
    WHERE time >= ?2 GROUP BY teacher, label ORDER BY teacher, label
"""


class ReportRow(NamedTuple):
    """The examples of one label that came from one source of feedback."""

    by: str
    label: str
    taught: int
    relabelled: int  # how many of those had another label before
    # How the model had classified them just before it learned them, if it was ready.
    right: int
    unsure: int
    wrong: int


def learned(journal: Journal, since: float) -> list[ReportRow]:
    """Return a row for each source of feedback and each label."""
    rows = journal.execute(_BY_SOURCE_AND_LABEL, [UNSURE, since])
    return [
        ReportRow(by, label, taught, int(relabelled), int(right), int(unsure), int(wrong))
        for by, label, taught, relabelled, right, unsure, wrong in rows
    ]


def forgotten(journal: Journal, since: float) -> int:
    """Return how many messages the journal had held when they were forgotten."""
    count = "SELECT count(*) FROM forgotten WHERE was_held AND time >= ?"
    return int(journal.value(count, [since]))


def moves(journal: Journal, action: str, since: float) -> int:
    """Return how many messages `sort` has recorded as "moved", "rescued" or "restored"."""
    count = "SELECT count(*) FROM sort_moves WHERE action = ? AND at >= ?"
    return int(journal.value(count, [action, since]))
