"""Convert the tables of an older journal to today's."""

import json
import os
import re
from collections import namedtuple
from collections.abc import Callable
from typing import Any

from nbspam.store.database import Database
from nbspam.store.migrations.models import migrated_choices

_TO_SCHEMA_2 = """
ALTER TABLE lessons ADD COLUMN origin TEXT NOT NULL DEFAULT '';
ALTER TABLE lessons ADD COLUMN relabelled INTEGER NOT NULL DEFAULT 0;
ALTER TABLE lessons ADD COLUMN implied INTEGER NOT NULL DEFAULT 0;
ALTER TABLE lessons ADD COLUMN aside INTEGER NOT NULL DEFAULT 0;
UPDATE lessons SET relabelled = 1 WHERE features != entry;
INSERT INTO settings VALUES ('held_back', '[]')
"""
# What a killed writer had still to erase goes now. The lessons then move to today's table.
_BEFORE_NEW_LESSONS = """
DELETE FROM lessons WHERE (identity, features) IN (SELECT identity, features FROM to_erase);
DELETE FROM features WHERE id IN (SELECT features FROM to_erase);
UPDATE settings SET value = 1 WHERE name = 'needs_vacuum' AND EXISTS (SELECT 1 FROM to_erase);
DELETE FROM settings WHERE name IN ('tokenizer', 'saved_entry', 'erased_entry');
DROP TABLE to_erase
"""
_LESSON_COLUMNS = """entry, identity, features, label, teacher, time, source, sender, subject, date,
    origin, verdict, score, relabelled, implied, aside, 0, identity, ended, confirmed_by,
    confirmed_time"""
_BY_SORT_ALONE = "teacher = 'sort' AND coalesce(confirmed_by, teacher) = 'sort'"

# The bits of `sort_copies.was` in schema 2, from the lowest up.
_FACTS = """read answered marked_junk marked_not_junk backlog by_user rescued copied_out by_sort
    suspected_first put_back mark_overruled opened deleted gone out_of_view old also_elsewhere
    also_junked discarded fetched passed_over judged unsure doubted blocked moving undoing asked
    left_behind""".split()
_Copy1 = namedtuple(
    "_Copy1",
    "id folder role key arrived placed size unread found backlog stage identity route synced "
    "origin since moved run score gone mailbox changed retry",
)
_Copy2 = namedtuple(
    "_Copy2",
    "id folder role key arrived placed size found was gone identity route bound run score rule "
    "owed mailbox changed retry",
)
_STAGES = "new skipped unjudged resting settling owing done moving copied".split()
_ORIGINS = ["", "by_user", "by_sort", "by_user rescued", "put_back", "by_user copied_out"]
_CODE_OF_SENTENCE = {
    "you have said that it is wanted": "taught",
    "you have allowed (.*)": "allowed",
    "you trust (its sender)": "allowed",
    "you have blocked (.*)": "blocked",
    "you have written to them": "written_to",
    "you have kept their mail": "kept",
    "it looks like your wanted mail": "ham",
    "like one that you rescued": "like_rescued",
    "it is a little like spam": "unsure",
    "like one that you junked": "like_junked",
    "it looks like spam": "spam",
    "it is marked as not junk": "marked_not_junk",
    "it is authenticated.*": "foreign",
    "you junked it": "junked",
    "you rescued it": "rescued",
    "you put it back": "undone",
    "you asked for it": "asked",
    ".*": "suspect",
}
# Under these, a copy that owed nothing had been dealt with. "done" stands for those of schema 1.
_TEACHING_RULES = (
    *("deleted suspect", "deleted doubted", "passed over", "caught", "junked", "new, marked junk"),
    *("marked junk", "rescued", "answered suspect", "answered", "answered, filed", "read", "filed"),
    "done",
)
_WEEK = 7 * 86400


def migrate_journal(journal: Database, lesson_tables: str, sort_tables: str) -> None:
    """Inside a transaction, bring a journal of schema 1 or 2 to today's tables, which are given."""
    from hashlib import blake2s

    version = journal.value("PRAGMA user_version")
    if version == 4:
        return
    settings = dict(journal.execute("SELECT * FROM settings"))

    def salted(identity: bytes) -> bytes:
        return blake2s(identity, key=settings["salt"], digest_size=16).digest()

    tables = {name for (name,) in journal.execute("SELECT name FROM sqlite_master")}

    def take(table: str, columns: str = "*") -> list[Any]:
        if table not in tables:
            return []
        rows = journal.execute(f"SELECT {columns} FROM {table}")
        journal.execute(f"DROP TABLE {table}")
        return rows

    if version == 1:
        journal.run_script(_TO_SCHEMA_2)
    journal.run_script(_BEFORE_NEW_LESSONS)
    lessons = take("lessons", _LESSON_COLUMNS)
    journal.run_script(lesson_tables)
    journal.insert("lessons", ([*row[:17], salted(row[17]), *row[18:]] for row in lessons))
    _, words_only = json.loads(settings["tokenizer"])
    new = {"words_only": words_only, "choices": migrated_choices(settings["choices"], words_only)}
    new |= {"revision": os.urandom(16).hex(), "training": "", "look_wrong": 0}
    journal.execute_many("REPLACE INTO settings VALUES (?, ?)", new.items())

    # Sort made its own tables, and upgraded them only when it next ran.
    if "sort_addresses" in tables:
        people = [(*row, 1, None) for row in take("sort_addresses", "mark, nullif(is_own, 0)")]
        folders = take("sort_folders", "id, mailbox, name, role, validity, 1")
        copies = [_copy_of_schema_1(_Copy1(*row)) for row in take("sort_copies")]
    else:
        people = take("sort_people", "salted, own, written, dismissed")
        folders = take("sort_folders", "id, mailbox, name, role, validity, is_listed")
        copies = [_copy_of_schema_2(_Copy2(*row)) for row in take("sort_copies")]
    mailboxes = take("sort_mailboxes", "id, address, last_moving_run")
    judged, moves, entries = take("sort_judged"), take("sort_moves"), take("sort_lists")

    journal.run_script(sort_tables)
    last_run = max((max(each.found, each.gone, each.run) for each in copies), default=0)
    folder_of = {(mailbox, role): number for number, mailbox, _, role, *_ in folders}
    ids = {address.decode(errors="replace"): number for number, address, _ in mailboxes}
    journal.insert("sort_mailboxes", [(*row, last_run, None, None, "", 0, 0) for row in mailboxes])
    journal.insert("sort_folders", [(*row[:5], None, row[5], b"") for row in folders])
    journal.insert("sort_copies", [_copy_row(each, folder_of, last_run) for each in copies])
    journal.insert("sort_judged", [_judged_row(row, ids) for row in judged if row[1] in ids])
    own_last = sorted(people, key=lambda row: bool(row[1]))
    journal.insert("sort_people", list({row[0]: row for row in own_last}.values()))
    journal.insert("sort_moves", moves)
    journal.insert("sort_lists", entries)

    addresses = {number: address for number, address, _ in mailboxes}
    journal.execute_many(
        "UPDATE lessons SET filed = 1 WHERE teacher = 'sort' AND label != 'spam' AND source = ?",
        (
            [(addresses[mailbox] + b"/" + name).decode(errors="backslashreplace")]
            for _, mailbox, name, role, *_ in folders
            if role in ("filed", "all")
        ),
    )
    _mend_lessons(journal, version, copies, salted)
    journal.execute("UPDATE lessons SET filed = 0 WHERE NOT implied")


def _mend_lessons(
    journal: Database, version: int, copies: list[_Copy2], salted: Callable[[bytes], bytes]
) -> None:
    """Make implied what sort had taken for deliberate without seeing the user do it."""
    seen: set[tuple[bytes, bool]] = set()  # a salted identity, and whether the lesson is spam
    unseen = seen.copy()
    for copy in copies:
        was, is_junked = copy.was, copy.role in ("junk", "spam") or "marked_junk" in copy.was
        if is_junked or "deleted" in was:
            is_users = "by_user" in was and "deleted" not in was and "backlog" not in was
            (seen if is_users else unseen).add((copy.identity, True))
        if was & {"rescued", "answered"}:  # a renamed folder seemed to be a rescue of all its mail
            is_users = "answered" in was or "backlog" not in was
            (seen if is_users else unseen).add((copy.identity, False))
    deliberate = f"SELECT entry, identity, label, relabelled FROM lessons WHERE {_BY_SORT_ALONE}"
    implied = [
        [entry]
        for entry, identity, label, is_relabelled in journal.execute(
            f"{deliberate} AND NOT implied"
        )
        if (key := (salted(identity), label == "spam")) not in seen
        # Schema 1 had no implied lessons, and kept no sign of an answer.
        if key in unseen or (version == 1 and label == "ham" and not is_relabelled)
    ]
    journal.execute_many("UPDATE lessons SET implied = 1 WHERE entry = ?", implied)


def _copy_of_schema_2(old: _Copy2) -> _Copy2:
    """A copy of schema 2, with its facts as a set of names."""
    return old._replace(was={fact for bit, fact in enumerate(_FACTS) if old.was >> bit & 1})


def _copy_of_schema_1(old: _Copy1) -> _Copy2:
    """A copy of schema 1 as schema 2 had it. Outside the inbox all mail passed for read."""
    stage, in_inbox = _STAGES[old.stage], old.role == "inbox"
    is_moving = stage in ("moving", "copied")
    holds = {
        "read": not old.unread,
        "opened": (in_inbox and not old.unread) or stage in ("settling", "owing", "done"),
        "backlog": old.backlog or (stage == "skipped" and old.unread),
        "passed_over": stage == "skipped" and not old.unread,
        "judged": in_inbox and stage in ("resting", "settling", "done"),
        "undoing": is_moving and not in_inbox,
        "left_behind": stage == "copied",
    }
    was = {*_ORIGINS[int(old.origin)].split(), *(fact for fact in holds if holds[fact])}
    placed = old.since if "by_sort" in was else old.moved or old.placed
    bound = None if stage != "moving" else "junk" if in_inbox else "inbox"
    run = old.since if "undoing" in was else old.run
    owed = (old.since or old.found) if stage in ("new", "settling", "owing") else None
    where = old.id, old.folder, old.role, old.key, old.arrived, placed, old.size, old.found
    move = old.gone, old.identity, old.route, bound, run, old.score
    rule = "done" if stage in ("done", "skipped") and not old.unread else ""
    return _Copy2._make([*where, was, *move, rule, owed, old.mailbox, old.changed, old.retry])


def _copy_row(old: _Copy2, folder_of: dict[tuple[int, str], int], last_run: float) -> list[Any]:
    was, role = old.was, old.role

    def first(default: str | None = None, **choices: object) -> str | None:
        return next((name for name, fits in choices.items() if fits), default)

    is_junked = role in ("junk", "spam") or ("marked_junk" in was and "mark_overruled" not in was)
    came = first(
        "delivered",
        by_sort=was & {"by_sort", "put_back"},
        backlog="backlog" in was,
        by_user="by_user" in was,
    )
    word = first(
        spam=came == "by_user" and is_junked,
        ham=came == "by_user" and was & {"rescued", "copied_out", "mark_overruled"},
    )
    why = first(
        undone=was & {"put_back", "undoing"},
        asked="asked" in was,
        blocked="blocked" in was,
        spam=old.bound == "junk" or (came == "by_sort" and role == "junk"),
        suspect=old.bound == "suspects"
        or {"unsure", "doubted"} <= was
        or (came == "by_sort" and role == "suspects"),
        kept="unsure" in was
        or ("judged" in was and "doubted" not in was and (old.score or 0) > 0.1),
        ham=was & {"judged", "doubted"},
    )
    sign = first(
        "filed" if role in ("filed", "all") else None,
        deleted=old.rule.startswith("deleted"),
        sent=role == "sent",
        junked=word == "spam",
        caught=is_junked and came == "by_sort",
        in_junk=is_junked,
        rescued=word == "ham",
        answered="answered" in was,
        read=role == "inbox" and "read" in was,
    )
    is_done = old.owed is None and old.rule in _TEACHING_RULES
    # Bounces are known by the Message-IDs of sent mail, which were not kept.
    is_recently_sent = role == "sent" and old.arrived > last_run - _WEEK
    is_waiting = old.changed or old.rule in ("not fetched", "sent") or is_recently_sent
    key = None if "out_of_view" in was and old.gone else old.key
    marks = sum(1 << bit for bit, fact in enumerate(_FACTS[:4]) if fact in was)
    home = folder_of.get((old.mailbox, "inbox"), 0) * ("by_sort" in was)
    left = folder_of.get((old.mailbox, "suspects"), 0) if "suspected_first" in was else home
    return [
        *(old.id, old.mailbox, old.folder, role, key, old.arrived, old.placed, old.size, None),
        *(old.found, marks, came, "opened" in was, old.gone, old.identity, old.route, word, why),
        *(old.score, old.bound, "left_behind" in was, old.run, left, home),
        sign if is_done and not is_recently_sent else None,
        old.owed or (old.found if is_waiting else None),
        False,
        old.retry,
    ]


def _judged_row(old: Any, mailbox_ids: dict[str, int]) -> list[Any]:
    identity, account, *said, sentence, wanted = old[:12]
    why, found = next(
        (code, found)
        for pattern, code in _CODE_OF_SENTENCE.items()
        if (found := re.fullmatch(pattern, sentence))
    )
    entry = "".join(found.groups())
    return [
        identity,
        mailbox_ids[account],
        *said,
        why,
        entry,
        wanted is not None,
        *old[12:15],
        *old[16:],
    ]
