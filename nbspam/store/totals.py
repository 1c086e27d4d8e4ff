"""The sums over a journal that `nbspam report` shows. `since` is in seconds since 1970."""

import os
from collections import Counter
from contextlib import suppress
from glob import escape, glob
from typing import NamedTuple
from urllib.parse import unquote

from nbspam.errors import NbspamError
from nbspam.labels import HAM, SPAM, UNSURE
from nbspam.store import user_corrections
from nbspam.store.journal import COUNTED, IS_REPORT, Journal
from nbspam.store.records import shared_by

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


class UserRow(NamedTuple):
    """What one user of a server has taught, and still holds among their corrections."""

    user: str
    spam: int
    ham: int
    counted: int  # how many of those the site's model is trained on, as shared reports


def users(journal: Journal, model_path: str) -> list[UserRow]:
    """Return a row for each user whose corrections can be read, the most active first."""
    reports = journal.examples(f"{COUNTED} AND {IS_REPORT}")
    counted = Counter(report.learned_by for report in reports)
    paths = []
    with suppress(NbspamError):
        for folder in user_corrections.noted_folders(model_path):
            paths += glob(os.path.join(escape(folder), f"*{user_corrections.SUFFIX}"))
    rows = []
    for path in paths:
        name = os.path.basename(path).removesuffix(user_corrections.SUFFIX)
        user = unquote(name, errors="backslashreplace")  # the reverse of `layer_path`
        with suppress(NbspamError):
            taught = user_corrections.load(path).summary().user_messages
            rows.append(UserRow(user, taught[SPAM], taught[HAM], counted[shared_by(user)]))
    return sorted(rows, key=lambda row: (-row.spam - row.ham, row.user))


def forgotten(journal: Journal, since: float) -> int:
    """Return how many messages the journal had held when they were forgotten."""
    count = "SELECT count(*) FROM forgotten WHERE was_held AND time >= ?"
    return int(journal.value(count, [since]))


def moves(journal: Journal, action: str, since: float) -> int:
    """Return how many messages `sort` has recorded as "moved", "rescued" or "restored"."""
    count = "SELECT count(*) FROM sort_moves WHERE action = ? AND at >= ?"
    return int(journal.value(count, [action, since]))
