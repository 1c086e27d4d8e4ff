"""Migrate the tables of `sort` from schemas 1 and 2, which were laid out quite differently.

The old tables are read and dropped, today's are created, and each old row is translated.
"""

import re
from collections import namedtuple
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from nbspam.store.database import Database, quoted
from nbspam.store.sort_tables import SORT_TABLES
from nbspam.util.times import DAY

# The rows of the old tables. Copies of schema 1 are translated to schema 2 first.
_CopyOfSchema1 = namedtuple(
    "_CopyOfSchema1",
    "id folder role key arrived placed size unread found backlog stage identity route synced "
    "origin since moved run score gone mailbox changed retry",
)
_Copy = namedtuple(
    "_Copy",
    "id folder role key arrived placed size found facts gone identity route bound run score rule "
    "owed mailbox changed retry",
)
_Folder = namedtuple("_Folder", "id mailbox name role validity is_listed")
_Mailbox = namedtuple("_Mailbox", "id address last_moving_run")
_Judged = namedtuple(
    "_Judged",
    "identity account time sender subject date score verdict place folder sentence wanted "
    "source packed origin unused wrapped head",
)

# Schema 2 held these facts about a copy as the bits of one number, from the lowest bit up.
_FACTS = """read answered marked_junk marked_not_junk backlog by_user rescued copied_out by_sort
    suspected_first put_back mark_overruled opened deleted gone out_of_view old also_elsewhere
    also_junked discarded fetched passed_over judged unsure doubted blocked moving undoing asked
    left_behind""".split()
# The first four are the bits of today's column `marks`.
_MARKS = _FACTS[:4]
# Schema 1 held a copy's stage and its origin as indexes into these lists.
_STAGES = "new skipped unjudged resting settling owing done moving copied".split()
_FACTS_OF_ORIGINS = ["", "by_user", "by_sort", "by_user rescued", "put_back", "by_user copied_out"]
# Schema 2 held the reason for a move as a sentence. Today's tables hold a code.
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
# A copy that fell under one of these rules of schema 2 gave feedback. "done" is for schema 1.
_RULES_WITH_FEEDBACK = {
    "deleted suspect",
    "deleted doubted",
    "passed over",
    "caught",
    "junked",
    "new, marked junk",
    "marked junk",
    "rescued",
    "answered suspect",
    "answered",
    "answered, filed",
    "read",
    "filed",
    "done",
}


def rebuild_tables(journal: Database, version: int, salted: Callable[[bytes], bytes]) -> None:
    """Replace the tables of `sort` in a journal of schema 1 or 2 with today's."""
    # `sort` upgraded its own tables only when it next ran, so they may be older than the journal.
    if "sort_addresses" in journal.tables():
        people = _take(journal, "sort_addresses", "mark, nullif(is_own, 0), 1, NULL")
        folder_rows = _take(journal, "sort_folders", "id, mailbox, name, role, validity, 1")
        copies = [_from_schema_1(_CopyOfSchema1(*row)) for row in _take(journal, "sort_copies")]
    else:
        people = _take(journal, "sort_people", "salted, own, written, dismissed")
        folder_rows = _take(journal, "sort_folders", ", ".join(_Folder._fields))
        copies = [_with_named_facts(_Copy(*row)) for row in _take(journal, "sort_copies")]
    folders = [_Folder(*row) for row in folder_rows]
    mailbox_rows = _take(journal, "sort_mailboxes", ", ".join(_Mailbox._fields))
    mailboxes = [_Mailbox(*row) for row in mailbox_rows]
    judged = [_Judged(*row) for row in _take(journal, "sort_judged")]
    moves = _take(journal, "sort_moves")
    sender_rules = _take(journal, "sort_lists")

    journal.run_script(SORT_TABLES)
    last_run = max((max(copy.found, copy.gone, copy.run) for copy in copies), default=0)
    folder_ids = {(folder.mailbox, folder.role): folder.id for folder in folders}
    mailbox_ids = {mailbox.address.decode(errors="replace"): mailbox.id for mailbox in mailboxes}
    _insert(
        journal, "sort_mailboxes", [row._asdict() | {"last_run": last_run} for row in mailboxes]
    )
    _insert(journal, "sort_folders", [row._asdict() | {"first_name": b""} for row in folders])
    _insert(journal, "sort_copies", [_copy_row(copy, folder_ids, last_run) for copy in copies])
    _insert(
        journal,
        "sort_judged",
        [_judged_row(row, mailbox_ids) for row in judged if row.account in mailbox_ids],
    )
    # Schema 1 could list an address twice. The row that says it is the user's own must win.
    own_addresses_last = sorted(people, key=lambda row: bool(row[1]))
    journal.execute_many("REPLACE INTO sort_people VALUES (?, ?, ?, ?)", own_addresses_last)
    journal.insert("sort_moves", moves)
    journal.insert("sort_lists", sender_rules)

    _mark_unseen_feedback_implicit(journal, version, copies, salted)
    _mark_filed_examples(journal, mailboxes, folders)


def _take(journal: Database, table: str, columns: str = "*") -> list[Any]:
    """Drop a table, if it exists, and return its rows."""
    if table not in journal.tables():
        return []
    rows = journal.execute(f"SELECT {columns} FROM {table}")
    journal.execute(f"DROP TABLE {table}")
    return rows


def _insert(journal: Database, table: str, rows: Iterable[Mapping[str, object]]) -> None:
    for row in rows:
        columns = ", ".join(quoted(name) for name in row)
        placeholders = ", ".join("?" for _ in row)
        statement = f"INSERT INTO {table} ({columns}) VALUES ({placeholders})"
        journal.execute(statement, list(row.values()))


def _mark_filed_examples(
    journal: Database, mailboxes: list[_Mailbox], folders: list[_Folder]
) -> None:
    """Set the column `filed` of the implicit ham that came from an ordinary folder."""
    addresses = {mailbox.id: mailbox.address for mailbox in mailboxes}
    for folder in folders:
        if folder.role in ("filed", "all"):
            source = addresses[folder.mailbox] + b"/" + folder.name
            journal.execute(
                "UPDATE lessons SET filed = 1 "
                "WHERE teacher = 'sort' AND label != 'spam' AND implied AND source = ?",
                [source.decode(errors="backslashreplace")],
            )


def _mark_unseen_feedback_implicit(
    journal: Database, version: int, copies: list[_Copy], salted: Callable[[bytes], bytes]
) -> None:
    """Make feedback implicit where `sort` took it for explicit without seeing the user give it."""
    # These sets hold pairs of a salted identity and whether the feedback says spam.
    seen: set[tuple[bytes, bool]] = set()
    unseen: set[tuple[bytes, bool]] = set()
    for copy in copies:
        facts = copy.facts
        if copy.role in ("junk", "spam") or facts & {"marked_junk", "deleted"}:
            if "by_user" in facts and not facts & {"deleted", "backlog"}:
                seen.add((copy.identity, True))
            else:
                unseen.add((copy.identity, True))
        if "answered" in facts or ("rescued" in facts and "backlog" not in facts):
            seen.add((copy.identity, False))
        elif "rescued" in facts:  # Renaming a folder looked like a rescue of all its mail.
            unseen.add((copy.identity, False))

    for row_id, identity, label, is_relabelled in journal.execute(
        "SELECT entry, identity, label, relabelled FROM lessons "
        "WHERE teacher = 'sort' AND coalesce(confirmed_by, teacher) = 'sort' AND NOT implied"
    ):
        feedback = salted(identity), label == "spam"
        # Schema 1 had no implicit feedback, and did not record that a message was answered.
        was_only_read = version == 1 and label == "ham" and not is_relabelled
        if feedback not in seen and (feedback in unseen or was_only_read):
            journal.execute("UPDATE lessons SET implied = 1 WHERE entry = ?", [row_id])


def _with_named_facts(copy: _Copy) -> _Copy:
    """Return a copy of schema 2 with its facts as a set of names, instead of bits."""
    return copy._replace(facts={fact for bit, fact in enumerate(_FACTS) if copy.facts >> bit & 1})


def _from_schema_1(old: _CopyOfSchema1) -> _Copy:
    """Translate a copy to schema 2. Schema 1 took all mail outside the inbox to be read."""
    stage = _STAGES[old.stage]
    in_inbox = old.role == "inbox"
    holds = {
        "read": not old.unread,
        "opened": (in_inbox and not old.unread) or stage in ("settling", "owing", "done"),
        "backlog": old.backlog or (stage == "skipped" and old.unread),
        "passed_over": stage == "skipped" and not old.unread,
        "judged": in_inbox and stage in ("resting", "settling", "done"),
        "undoing": stage in ("moving", "copied") and not in_inbox,
        "left_behind": stage == "copied",
    }
    facts = {fact for fact in holds if holds[fact]}
    facts.update(_FACTS_OF_ORIGINS[int(old.origin)].split())
    target = "junk" if in_inbox else "inbox"
    return _Copy(
        id=old.id,
        folder=old.folder,
        role=old.role,
        key=old.key,
        arrived=old.arrived,
        placed=old.since if "by_sort" in facts else old.moved or old.placed,
        size=old.size,
        found=old.found,
        facts=facts,
        gone=old.gone,
        identity=old.identity,
        route=old.route,
        bound=target if stage == "moving" else None,
        run=old.since if "undoing" in facts else old.run,
        score=old.score,
        rule="done" if stage in ("done", "skipped") and not old.unread else "",
        owed=(old.since or old.found) if stage in ("new", "settling", "owing") else None,
        mailbox=old.mailbox,
        changed=old.changed,
        retry=old.retry,
    )


def _copy_row(
    old: _Copy, folder_ids: Mapping[tuple[int, str], int], last_run: float
) -> dict[str, object]:
    """Translate a copy of schema 2 to a row of today's table."""
    facts = old.facts
    # Bounces are recognised by the Message-IDs of sent mail. Those were not kept, so the last
    # week's sent mail is read again.
    is_recently_sent = old.role == "sent" and old.arrived > last_run - 7 * DAY
    is_done = old.owed is None and old.rule in _RULES_WITH_FEEDBACK and not is_recently_sent
    is_waiting = old.changed or old.rule in ("not fetched", "sent") or is_recently_sent
    home = folder_ids.get((old.mailbox, "inbox"), 0) if "by_sort" in facts else 0
    left = folder_ids.get((old.mailbox, "suspects"), 0) if "suspected_first" in facts else home
    unchanged = (
        "id mailbox folder role arrived placed size found gone identity route score bound run retry"
    )
    return {name: getattr(old, name) for name in unchanged.split()} | {
        "key": None if "out_of_view" in facts and old.gone else old.key,
        "marks": sum(1 << bit for bit, mark in enumerate(_MARKS) if mark in facts),
        "came": _arrival(old),
        "was_opened": "opened" in facts,
        "word": _user_label(old),
        "why": _reason(old),
        "is_copied": "left_behind" in facts,
        "left": left,
        "home": home,
        "taught": _feedback(old) if is_done else None,
        "changed": old.owed or (old.found if is_waiting else None),
        "is_listed": False,
    }


def _is_junked(old: _Copy) -> bool:
    is_marked = "marked_junk" in old.facts and "mark_overruled" not in old.facts
    return old.role in ("junk", "spam") or is_marked


def _arrival(old: _Copy) -> str:
    if old.facts & {"by_sort", "put_back"}:
        return "by_sort"
    if "backlog" in old.facts:
        return "backlog"
    return "by_user" if "by_user" in old.facts else "delivered"


def _user_label(old: _Copy) -> str | None:
    if _arrival(old) != "by_user":
        return None
    if _is_junked(old):
        return "spam"
    return "ham" if old.facts & {"rescued", "copied_out", "mark_overruled"} else None


def _reason(old: _Copy) -> str | None:
    facts = old.facts
    moved_to = old.role if _arrival(old) == "by_sort" else None
    if facts & {"put_back", "undoing"}:
        return "undone"
    if "asked" in facts:
        return "asked"
    if "blocked" in facts:
        return "blocked"
    if "junk" in (old.bound, moved_to):
        return "spam"
    if "suspects" in (old.bound, moved_to) or {"unsure", "doubted"} <= facts:
        return "suspect"
    was_spared = "judged" in facts and "doubted" not in facts and (old.score or 0) > 0.1
    if "unsure" in facts or was_spared:
        return "kept"
    return "ham" if facts & {"judged", "doubted"} else None


def _feedback(old: _Copy) -> str | None:
    if old.rule.startswith("deleted"):
        return "deleted"
    if old.role == "sent":
        return "sent"
    if _user_label(old) == "spam":
        return "junked"
    if _is_junked(old):
        return "caught" if _arrival(old) == "by_sort" else "in_junk"
    if _user_label(old) == "ham":
        return "rescued"
    if "answered" in old.facts:
        return "answered"
    if old.role == "inbox" and "read" in old.facts:
        return "read"
    return "filed" if old.role in ("filed", "all") else None


def _judged_row(old: _Judged, mailbox_ids: Mapping[str, int]) -> dict[str, object]:
    """Translate a judged message of schema 2 to a row of today's table."""
    code, match = next(
        (code, match)
        for pattern, code in _CODE_OF_SENTENCE.items()
        if (match := re.fullmatch(pattern, old.sentence))
    )
    unchanged = (
        "identity time sender subject date score verdict place folder source packed origin "
        "wrapped head"
    )
    return {name: getattr(old, name) for name in unchanged.split()} | {
        "mailbox": mailbox_ids[old.account],
        "why": code,
        "entry": "".join(match.groups()),
        "is_asked": old.wanted is not None,
    }
