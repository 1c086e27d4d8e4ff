"""Migrate the tables of `sort` from schema 4, which had no history of senders."""

from collections.abc import Callable

from nbspam.model.origin import Origin
from nbspam.store.database import Database
from nbspam.store.sort_tables import HISTORY_TABLE

_NEW_COLUMNS = """
ALTER TABLE sort_mailboxes ADD COLUMN behind_since REAL NOT NULL DEFAULT 0;
ALTER TABLE sort_copies ADD COLUMN acted REAL DEFAULT 0
"""
# Earlier releases took no notice of mail that lay unread in the inbox.
# Marking it as changed makes the next run add it to the history.
_LOOK_AT_TOLERATED_MAIL = """
UPDATE sort_copies SET changed = min(arrived, placed)
WHERE gone = 0 AND changed IS NULL AND taught IS NULL AND word IS NULL AND role = 'inbox'
"""
# Schema 4 recorded only whether a digest had listed a suspect. It was no later than the last one.
_DATE_LISTINGS = """
UPDATE sort_copies
SET is_listed = (SELECT max(last_digest, 1) FROM sort_mailboxes WHERE sort_mailboxes.id = mailbox)
WHERE is_listed
"""
# The next run of `sort` adds the mail that the model was trained on by itself.
_EXAMPLES_WITH_AN_ACT = """
SELECT salted, coalesce(confirmed_by, teacher) = 'sort', origin, coalesce(confirmed_time, time),
    CASE WHEN label = 'spam' THEN 'junked' WHEN implied AND NOT filed THEN 'opened' ELSE 'kept' END
FROM lessons
WHERE ended IS NULL AND coalesce(confirmed_by, teacher) != 'train'
    AND NOT (implied AND label = 'spam')
    AND source NOT IN (
        SELECT folder.value FROM settings, json_each(settings.value) AS folder
        WHERE settings.name = 'held_back'
    )
"""


def extend_tables(journal: Database) -> None:
    """Add the columns and the table that schema 4 lacked."""
    journal.run_script(f"{_NEW_COLUMNS};{HISTORY_TABLE};{_DATE_LISTINGS}")


def start_history(journal: Database, salted: Callable[[bytes], bytes]) -> None:
    """Fill the history of senders from the training examples, which used to stand in for it."""
    journal.execute("UPDATE sort_copies SET acted = found")
    journal.execute("UPDATE sort_mailboxes SET model_stamp = NULL")  # So the journal is read again.
    journal.execute(_LOOK_AT_TOLERATED_MAIL)
    rows = []
    for message, by_sort, encoded_origin, time, act in journal.execute(_EXAMPLES_WITH_AN_ACT):
        origin = Origin.decode(encoded_origin)
        sender = salted(origin.address.encode())
        rows.append([message, by_sort, sender, origin.authentication, act, time])
    journal.execute_many(
        "REPLACE INTO sort_history (message, by_sort, sender, authentication, act, sequence, "
        "label_time) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?6)",
        rows,
    )
