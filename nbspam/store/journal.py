"""What a model was taught. docs/learning.md describes the tables.

Every change to what is counted takes the next entry number. A lesson keeps its label: it ends at
the entry that moves or forgets its message. So a model that notes its last entry can be told what
it lacks.
"""

import json
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from nbspam import labels
from nbspam.store import records
from nbspam.store.lessons import NOT_ASKED, TRAIN, Outcome, Said, Taught
from nbspam.store.lessons import Lesson as Lesson
from nbspam.store.records import Record
from nbspam.store.schema import JournalFile
from nbspam.tokenizers import Features
from nbspam.verdict import doubt
from nbspam.verdict.origin import Origin

SECONDS_PER_DAY = 86400

STANDING = "ended IS NULL"
COUNTED = f"{STANDING} AND NOT aside"
# `turned` is the entry that last set a lesson aside, or took it back in.
_COUNTED_THEN = "+entry <= ?1 AND (ended IS NULL OR ended > ?1) AND aside = (turned > ?1)"
_CHANGED_SINCE = """entry IN (
    SELECT entry FROM lessons WHERE entry > ?1 UNION ALL SELECT entry FROM lessons WHERE ended > ?1
    UNION ALL SELECT entry FROM lessons WHERE turned > 0 AND turned > ?1
)"""
_COLUMNS = ", ".join(Lesson._fields)


class Journal(JournalFile):
    """Get one that has a file from `store.pairing`. Other code may keep its own tables in it."""

    def find(self, identity: bytes) -> Taught | None:
        """Who last taught or forgot a message, when, and as what."""
        rows = self.execute(
            "SELECT label, coalesce(confirmed_by, teacher), coalesce(confirmed_time, time), "
            f"implied, aside FROM lessons WHERE identity = ? AND {STANDING} ORDER BY entry DESC",
            [identity],
        ) or self.execute(
            "SELECT NULL, teacher, time, 0, 0 FROM forgotten WHERE mark = ?",
            [self.salted(identity)],
        )
        if not rows:
            return None
        label, by, when, implied, aside = rows[0]
        return Taught(label, by, when, bool(implied), bool(aside))

    def lessons(self, where: str = STANDING, values: Sequence[object] = ()) -> list[Lesson]:
        """Lessons in the order taught; by default, all that have not ended."""
        rows = self.execute(f"SELECT {_COLUMNS} FROM lessons WHERE {where}", values)
        return sorted(map(Lesson._make, rows))

    def copies(self, identity: bytes) -> list[Lesson]:
        """The standing lessons about a message. Only training gives it more than one."""
        return self.lessons(f"identity = ? AND {STANDING}", [identity])

    def set_aside(self) -> list[Lesson]:
        """The standing lessons that are not counted."""
        return self.lessons(f"{STANDING} AND aside")

    def changes(self, since: int) -> tuple[list[Lesson], list[Lesson]]:
        """The lessons that have stopped counting after an entry, and those that have started."""
        stopped = f"{_CHANGED_SINCE} AND {_COUNTED_THEN} AND NOT ({COUNTED})"
        started = f"{_CHANGED_SINCE} AND {COUNTED} AND NOT ({_COUNTED_THEN})"
        return self.lessons(stopped, [since]), self.lessons(started, [since])

    def identities(self, prefix: bytes = b"", where: str = STANDING) -> list[bytes]:
        """Those of the messages held that start with `prefix`."""
        rows = self.execute(
            f"SELECT DISTINCT identity FROM lessons WHERE identity BETWEEN ? AND ? AND {where}",
            [prefix, prefix + b"\xff" * 16],
        )
        return [identity for (identity,) in rows]

    def messages(self, entry: int | None = None) -> dict[str, int]:
        """How many are counted under each label: now, or as of an earlier entry."""
        count = f"SELECT label, count(*) FROM lessons WHERE {_COUNTED_THEN} GROUP BY label"
        return dict(self.execute(count, [self.last_entry if entry is None else entry]))

    def has_corrections(self) -> bool:
        """Whether it holds more or less than it was trained on."""
        taught = f"SELECT 1 FROM lessons WHERE teacher != ? AND {STANDING} LIMIT 1"
        return bool(self.get("untrained") or self.value(taught, [TRAIN]))

    def packed(self, lessons: Iterable[Lesson]) -> Iterator[bytes]:
        """Each lesson's features, for `unpack`."""
        for lesson in lessons:
            yield self.value("SELECT packed FROM features WHERE id = ?", [lesson.features])

    def unpack(self, packed: Any) -> Features:
        """Touches no file, so a worker may call it."""
        return self.decoded(records.unpack, packed)

    def features(self, lesson: Lesson) -> Features:
        """What was counted for a lesson."""
        return self.unpack(next(self.packed([lesson])))

    def origin(self, lesson: Lesson) -> Origin:
        """A lesson's sender and list."""
        return self.decoded(lambda text: Origin.decode(text, lesson.sender), lesson.origin)

    def record(self, lesson: Lesson) -> Record:
        """A lesson's message, as it was taught."""
        packed, origin = next(self.packed([lesson])), self.origin(lesson).encode()
        self.unpack(packed)  # to name any damage here
        return Record(lesson.identity, lesson.heading, lesson.source, packed, origin)

    def add_trained(self, labelled: Sequence[tuple[Record, str]]) -> None:
        """Record mail for training, in which every copy of a message counts."""
        with self.transaction():
            self._add([(record, _lesson(record, label, TRAIN)) for record, label in labelled])

    def teach(
        self,
        record: Record,
        label: str,
        by: str,
        said: Said = NOT_ASKED,
        implied: bool = False,
        filed: bool = False,
    ) -> Outcome:
        """Hold a message under `label`. One that is held already keeps the features that it had.

        An implied lesson changes no deliberate one. If what the model `said` disputes it, it is
        set aside until a refit looks at it again.
        """
        label = labels.checked(label, "learn")
        aside = implied and (doubt.disputes(said.score, label) or record.source in self.held_back)
        new = _lesson(record, label, by, said)._replace(implied=implied, aside=aside, filed=filed)
        with self.transaction():
            if not (copies := self.copies(record.identity)):
                self._add([(record, new)])
                return "learned"
            if implied and not all(copy.implied for copy in copies):
                return "known"
            # To teach on purpose what the model holds, and still gets wrong, is a correction.
            is_wrong = said.verdict not in (None, label)
            for copy in copies:
                if copy.label != label or (not implied and (copy.implied or is_wrong)):
                    self._replace(copy, new._replace(source=record.source or copy.source))
            self.execute(
                "UPDATE lessons SET confirmed_by = ?1, confirmed_time = ?2, "
                "source = CASE WHEN teacher = ?1 AND ?3 != '' THEN ?3 ELSE source END, filed = ?5 "
                f"WHERE identity = ?4 AND {STANDING}",
                [by, new.time, record.source, record.identity, filed],
            )
        if any(copy.label != label for copy in copies):
            return "moved"
        return "learned" if copies[0].aside and not implied else "known"

    def withdraw(
        self,
        by: str,
        *,
        salted: Collection[bytes] = (),
        source: str | None = None,
        only_implied: bool = False,
    ) -> int:
        """Take back what `by` alone taught of some messages, or from a source. Gives how many.

        What another teacher had said of them before stands again.
        """
        salted, withdrawn = set(salted), set()
        with self.transaction():
            own = (
                f"teacher = ?1 AND coalesce(confirmed_by, ?1) = ?1 AND implied >= ?2 AND {STANDING}"
            )
            for lesson in self.lessons(own, [by, only_implied]):
                if lesson.source == source or (salted and self.salted(lesson.identity) in salted):
                    withdrawn.add(lesson.identity)
                    others = "identity = ? AND features = ? AND teacher != ?"
                    if earlier := self.lessons(others, [lesson.identity, lesson.features, by]):
                        self._replace(lesson, earlier[-1])
                    else:
                        self.drop([lesson])
        return len(withdrawn)

    def rename_source(self, old: str, new: str) -> None:
        """A folder has another name, or its mailbox another address."""
        self.execute("UPDATE lessons SET source = ? WHERE source = ?", [new, old])
        self.set(held_back=json.dumps([new if each == old else each for each in self.held_back]))

    def reconsider(self, aside: dict[int, bool], held_back: list[str]) -> None:
        """Record a refit's finding: for each lesson's entry, whether it is to be set aside."""
        self.set(held_back=json.dumps(held_back))
        rows = self.execute(
            f"SELECT entry, aside, turned FROM lessons WHERE {STANDING} AND implied"
        )
        if turning := {at: turned for at, was, turned in rows if aside.get(at, was) != was}:
            # Only a lesson's last turn is kept, so a model older than the one before cannot follow.
            self.set(erased_entry=max(self.get("erased_entry"), *turning.values()))
            entry = self._take_entries(1)
            self.execute_many(
                "UPDATE lessons SET aside = NOT aside, turned = ? WHERE entry = ?",
                [(entry, at) for at in turning],
            )

    def drop(self, lessons: Sequence[Lesson]) -> None:
        """End lessons. Their messages stay until `settle`, for a model that still counts them."""
        if lessons:
            entry = self._take_entries(1)
            self.execute_many(
                "UPDATE lessons SET ended = ? WHERE entry = ?",
                [(entry, lesson.entry) for lesson in lessons],
            )
            self.execute_many(
                "REPLACE INTO to_erase VALUES (?, ?)",
                [(lesson.features, lesson.identity) for lesson in lessons],
            )

    def forget(self, identity: bytes, by: str) -> bool:
        """Drop a message, and remember by its salted identity that this was asked for."""
        copies = self.copies(identity)
        self.drop(copies)
        if self.lessons("identity = ? AND teacher = ?", [identity, TRAIN]):
            self.set(untrained=1)
        self.execute(
            "INSERT INTO forgotten VALUES (?1, ?2, ?3, ?4) "
            "ON CONFLICT (mark) DO UPDATE SET teacher = ?2, time = ?3, was_held = was_held OR ?4",
            [self.salted(identity), by, time.time(), bool(copies)],
        )
        return bool(copies)

    def settle(self) -> None:
        """Erase what was kept only in case the model was not saved. Call it once that is done."""
        if not self.value("SELECT 1 FROM to_erase") and self.get("replaces") is None:
            return
        dropped = "(identity, features) IN (SELECT identity, features FROM to_erase)"
        with self.transaction():
            latest = self.value(f"SELECT max(ended) FROM lessons WHERE {dropped}") or 0
            self.set(erased_entry=max(latest, self.get("erased_entry")), replaces=None)
            self.execute(f"DELETE FROM lessons WHERE {dropped}")
            self.execute("DELETE FROM features WHERE id IN (SELECT features FROM to_erase)")
            self.execute("DELETE FROM to_erase")
            if latest:
                self.set(needs_vacuum=1)

    def compact(self) -> None:
        """Rewrite the file after an erasure. Call it outside any transaction.

        SQLite zeroes what it deletes, but not the stale copies left where it once moved a row.
        """
        if self.get("needs_vacuum"):
            self.execute("VACUUM")
            self.set(needs_vacuum=0)

    def _add(self, new: Sequence[tuple[Record, Lesson]]) -> None:
        numbered = list(enumerate(new, self._take_entries(len(new))))
        self.execute_many(
            "INSERT INTO features VALUES (?, ?)",
            [(entry, record.packed) for entry, (record, _) in numbered],
        )
        self._insert(lesson._replace(entry=at, features=at) for at, (_, lesson) in numbered)

    def _replace(self, old: Lesson, new: Lesson) -> None:
        entry = self._take_entries(1)
        self.execute("UPDATE lessons SET ended = ? WHERE entry = ?", [entry, old.entry])
        relabelled = old.label != new.label
        self._insert([new._replace(entry=entry, features=old.features, relabelled=relabelled)])

    def _take_entries(self, count: int) -> int:
        last = self.last_entry
        self.set(last_entry=last + count)
        return last + 1

    def _insert(self, lessons: Iterable[Lesson]) -> None:
        places = ", ".join("?" * len(Lesson._fields))
        self.execute_many(f"INSERT INTO lessons ({_COLUMNS}) VALUES ({places})", lessons)


def _lesson(record: Record, label: str, by: str, said: Said = NOT_ASKED) -> Lesson:
    """One that is taught now, and has no entry yet."""
    shown = record.source, *record.heading, record.origin
    return Lesson(0, record.identity, 0, label, by, time.time(), *shown, *said)
