"""Migrate the journal of an earlier release to today's tables.

Releases 1.1, 1.2 and 2.0 wrote schemas 1, 2 and 4. No journal has schema 3. The tables of `sort`
are migrated by the modules `old_sort_state` and `sort_state`.
"""

import json
import os
from collections.abc import Callable

from nbspam.model.origin import origin_of
from nbspam.store.database import Database
from nbspam.store.migrations import old_sort_state, sort_state
from nbspam.store.migrations.models import migrated_choices

_FROM_SCHEMA_1_TO_2 = """
ALTER TABLE lessons ADD COLUMN origin TEXT NOT NULL DEFAULT '';
ALTER TABLE lessons ADD COLUMN relabelled INTEGER NOT NULL DEFAULT 0;
ALTER TABLE lessons ADD COLUMN implied INTEGER NOT NULL DEFAULT 0;
ALTER TABLE lessons ADD COLUMN aside INTEGER NOT NULL DEFAULT 0;
UPDATE lessons SET relabelled = 1 WHERE features != entry;
INSERT INTO settings VALUES ('held_back', '[]')
"""
# Schemas 1 and 2 erased a forgotten message in two steps, so a killed writer may have left some.
_FINISH_ERASING = """
DELETE FROM lessons WHERE (identity, features) IN (SELECT identity, features FROM to_erase);
DELETE FROM features WHERE id IN (SELECT features FROM to_erase);
UPDATE settings SET value = 1 WHERE name = 'needs_vacuum' AND EXISTS (SELECT 1 FROM to_erase);
DELETE FROM settings WHERE name IN ('tokenizer', 'saved_entry', 'erased_entry');
DROP TABLE to_erase
"""
_EXAMPLE_COLUMNS_OF_SCHEMA_2 = """
identity, entry, features, label, teacher, time, source, sender, subject, date, origin, verdict,
score, relabelled, implied, aside, ended, confirmed_by, confirmed_time
"""


def migrate_journal(
    journal: Database, example_tables: str, salted: Callable[[bytes], bytes]
) -> None:
    """Bring a journal of an earlier schema up to date. Call this inside a transaction.

    `example_tables` is the SQL that creates today's tables of training examples, and `salted` is
    the journal's salted hash function.
    """
    version = journal.value("PRAGMA user_version")
    if version == 1:
        journal.run_script(_FROM_SCHEMA_1_TO_2)
    if version <= 2:
        _migrate_settings(journal)
        journal.run_script(_FINISH_ERASING)
        _rebuild_examples(journal, example_tables, salted)
        old_sort_state.rebuild_tables(journal, version, salted)
    else:
        sort_state.extend_tables(journal)
    _fill_in_origins(journal)
    sort_state.start_history(journal, salted)


def _migrate_settings(journal: Database) -> None:
    """Write the settings that schemas 1 and 2 lacked, or held in another form."""
    old = dict(journal.execute("SELECT name, value FROM settings"))
    _, words_only = json.loads(old["tokenizer"])
    new = {
        "words_only": words_only,
        "choices": migrated_choices(old["choices"], words_only),
        "revision": os.urandom(16).hex(),
        "training": "",
        "look_wrong": 0,
    }
    journal.execute_many("REPLACE INTO settings VALUES (?, ?)", new.items())


def _rebuild_examples(
    journal: Database, example_tables: str, salted: Callable[[bytes], bytes]
) -> None:
    """Move the training examples of schema 2 into today's table."""
    columns = _EXAMPLE_COLUMNS_OF_SCHEMA_2
    rows = journal.execute(f"SELECT {columns} FROM lessons")
    journal.execute("DROP TABLE lessons")
    journal.run_script(example_tables)
    placeholders = ", ".join("?" for _ in columns.split(","))
    journal.execute_many(
        f"INSERT INTO lessons (filed, salted, {columns}) VALUES (0, ?, {placeholders})",
        ([salted(identity), identity, *rest] for identity, *rest in rows),
    )


def _fill_in_origins(journal: Database) -> None:
    """Give an origin to the examples from schema 1, which kept only the From field."""
    rows = journal.execute("SELECT entry, sender FROM lessons WHERE origin = ''")
    journal.execute_many(
        "UPDATE lessons SET origin = ? WHERE entry = ?",
        ([origin_of({b"from": [sender.encode()]}).encode(), row_id] for row_id, sender in rows),
    )
