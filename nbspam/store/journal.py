"""What a model was taught. docs/formats.md describes the tables.

Every change to what is counted gives the journal a new revision. A lesson keeps its label: it ends
when another takes its place, and is kept so that the other can be taken back.
"""

import json
import time
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from nbspam.errors import NbspamError
from nbspam.model.corrections import contradicts
from nbspam.model.origin import Origin
from nbspam.store import records
from nbspam.store.database import quoted
from nbspam.store.records import (
    TRAIN,
    LatestLabel,
    MessageRecord,
    NewExample,
    Outcome,
    TrainingExample,
)
from nbspam.store.schema import EXAMPLE_SETTINGS, JournalFile, new_id
from nbspam.tokenizer import Features

IN_FORCE = "ended IS NULL"
COUNTED = f"{IN_FORCE} AND NOT aside"
# The columns of the table `lessons`, in the order of the fields of `TrainingExample`.
_COLUMNS = (
    "entry, identity, features, label, teacher, time, source, sender, subject, date, origin, "
    "verdict, score, relabelled, implied, aside, filed"
)
_UNCONFIRMED = "coalesce(confirmed_by, teacher) = teacher"  # by any other teacher
# Past so many changes it is quicker to count everything again than to apply them one by one.
MOST_CHANGES = 2000
_RUNS_KEPT = 100  # for `undo`


class Changes:
    """How the counted lessons of one revision differ from those of an earlier one."""

    def __init__(self, since: str = "") -> None:
        self.since = self.until = since
        self.started: set[int] = set()  # their entries
        self.stopped: Counter[tuple[str, bytes]] = Counter()  # their labels and packed features


class Journal(JournalFile):
    """The lessons of one model. `store.pairing` opens its file, which has `sort`'s tables too."""

    def __init__(self, path: str = "", wait_seconds: float | None = None) -> None:
        super().__init__(path, wait_seconds)
        self._changes = Changes()
        self._confirmed: dict[int, list[object]] | None = None  # inside `undoable`

    def find(self, identity: bytes) -> LatestLabel | None:
        """Who last taught or forgot a message, when, and as what."""
        rows = self.execute(
            "SELECT label, coalesce(confirmed_by, teacher), coalesce(confirmed_time, time), "
            f"implied, aside FROM lessons WHERE identity = ? AND {IN_FORCE} ORDER BY entry DESC",
            [identity],
        ) or self.execute(
            "SELECT NULL, teacher, time, 0, 0 FROM forgotten WHERE mark = ?",
            [self.salted(identity)],
        )
        if not rows:
            return None
        label, by, when, implicit, excluded = rows[0]
        return LatestLabel(label, by, when, bool(implicit), bool(excluded))

    def examples(
        self, where: str = IN_FORCE, values: Sequence[object] = ()
    ) -> list[TrainingExample]:
        """Lessons in the order taught; by default, all that have not ended."""
        rows = self.execute(f"SELECT {_COLUMNS} FROM lessons WHERE {where}", values)
        return sorted(map(TrainingExample._make, rows))

    def copies(self, identity: bytes) -> list[TrainingExample]:
        """The lessons in force about a message. Only training gives it more than one."""
        return self.examples(f"identity = ? AND {IN_FORCE}", [identity])

    def set_aside(self) -> list[TrainingExample]:
        """The lessons that are in force, but are not counted."""
        return self.examples(f"{IN_FORCE} AND aside")

    def changes_since(self, revision: str) -> Changes | None:
        """What a model of that revision lacks. None unless this object made all of it, lately."""
        changes = self._changes
        self._changes = Changes(now := self.revision)
        if revision == now:
            return Changes(now)
        return changes if (changes.since, changes.until) == (revision, now) else None

    def identities(self, prefix: bytes = b"", where: str = IN_FORCE) -> list[bytes]:
        """The identities of the messages held, as far as they start with `prefix`."""
        rows = self.execute(
            f"SELECT DISTINCT identity FROM lessons WHERE identity BETWEEN ? AND ? AND {where}",
            [prefix, prefix + b"\xff" * 16],
        )
        return [identity for (identity,) in rows]

    def messages(self) -> dict[str, int]:
        """How many are counted under each label."""
        count = f"SELECT label, count(*) FROM lessons WHERE {COUNTED} GROUP BY label"
        return dict(self.execute(count))

    def has_corrections(self) -> bool:
        """Whether it holds more or less than it was trained on."""
        taught = f"SELECT 1 FROM lessons WHERE teacher != ? AND {IN_FORCE} LIMIT 1"
        return bool(self.get("untrained") or self.value(taught, [TRAIN]))

    def packed(self, lessons: Iterable[TrainingExample]) -> Iterator[bytes]:
        """Each lesson's features, for `unpack`."""
        for lesson in lessons:
            yield self.value("SELECT packed FROM features WHERE id = ?", [lesson.features])

    def unpack(self, packed: Any) -> Features:
        """Stored features, unpacked. This touches no file, so a worker may call it."""
        return self.decoded(records.unpack, packed)

    def features(self, lesson: TrainingExample) -> Features:
        """What was counted for a lesson."""
        return self.unpack(next(self.packed([lesson])))

    def origin(self, lesson: TrainingExample) -> Origin:
        return self.decoded(lambda text: Origin.decode(text, lesson.sender), lesson.origin)

    def record(self, lesson: TrainingExample) -> MessageRecord:
        """A lesson's message, as it was taught."""
        packed, origin = next(self.packed([lesson])), self.origin(lesson).encode()
        self.unpack(packed)  # to name any damage here
        return MessageRecord(lesson.identity, lesson.summary, lesson.source, packed, origin)

    def take_over(self, other: "Journal", whole: bool) -> None:
        """Hold the lessons of `other` in place of these, and if `whole` all else that it has."""
        for table in self.tables() if whole else ("features", "lessons", "learn_runs"):
            self.execute(f"DELETE FROM {quoted(table)}")
            self.insert(table, other.rows(table))
        self.set(**{name: other.get(name) for name in EXAMPLE_SETTINGS}, training=new_id())
        if not whole:
            salted = [(self.salted(each), each) for each in self.identities(where="TRUE")]
            self.execute_many("UPDATE lessons SET salted = ? WHERE identity = ?", salted)

    def learn(self, by: str, messages: Sequence[NewExample]) -> list[Outcome]:
        """Hold each message under its label. All teachers come through here.

        An implied lesson changes no deliberate one. If the model's score disputes it, it is set
        aside until a refit looks at it again. In training, every copy of a message counts.
        """
        new = [(each.record, self._lesson(each, by)) for each in messages]
        with self.transaction():
            if by != TRAIN:
                return [self._teach_one(*each) for each in new]
            self._add(new)
            return ["learned"] * len(new)

    def _lesson(self, teaching: NewExample, by: str) -> TrainingExample:
        """A lesson that is taught now, and has no entry yet."""
        record, label, verdict, score, implicit, filed = teaching
        excluded = implicit and (contradicts(score, label) or record.source in self.held_back)
        shown = record.source, *record.summary, record.origin
        taught = 0, record.identity, 0, label, by, time.time()
        return TrainingExample(
            *taught, *shown, verdict, score, implicit=implicit, excluded=excluded, filed=filed
        )

    def _teach_one(self, record: MessageRecord, new: TrainingExample) -> Outcome:
        """A message that is held already keeps the features that it had."""
        if not (copies := self.copies(new.identity)):
            self._add([(record, new)])
            return "learned"
        if new.implicit and not all(copy.implicit for copy in copies):
            return "known"
        # To teach on purpose what the model holds, and still gets wrong, is a correction.
        is_wrong = new.verdict not in (None, new.label)
        for copy in copies:
            if copy.label != new.label or (not new.implicit and (copy.implicit or is_wrong)):
                self._replace(copy, new._replace(source=new.source or copy.source))
        if self._confirmed is not None:
            for entry, *before in self.execute(
                "SELECT entry, confirmed_by, confirmed_time, filed FROM lessons "
                f"WHERE identity = ? AND {IN_FORCE}",
                [new.identity],
            ):
                self._confirmed.setdefault(entry, before)
        self.execute(
            "UPDATE lessons SET confirmed_by = ?1, confirmed_time = ?2, "
            "source = CASE WHEN teacher = ?1 AND ?3 != '' THEN ?3 ELSE source END, filed = ?5 "
            f"WHERE identity = ?4 AND {IN_FORCE}",
            [new.learned_by, new.time, new.source, new.identity, new.filed],
        )
        if any(copy.label != new.label for copy in copies):
            return "moved"
        return "learned" if copies[0].excluded and not new.implicit else "known"

    def withdraw(
        self,
        by: str,
        *,
        salted: Collection[bytes] = (),
        source: str | None = None,
        only_implicit: bool = False,
    ) -> int:
        """Take back what `by` alone taught of some messages, or from a source. Gives how many.

        What another teacher had said of them before stands again.
        """
        own = f"teacher = ? AND {_UNCONFIRMED} AND implied >= ? AND {IN_FORCE}"
        wanted: list[tuple[str, object]] = [("salted", each) for each in salted]
        withdrawn = set()
        with self.transaction():
            for column, value in wanted + [("source", source)] * (source is not None):
                for lesson in self.examples(f"{column} = ? AND {own}", [value, by, only_implicit]):
                    withdrawn.add(lesson.identity)
                    others = "identity = ? AND features = ? AND teacher != ?"
                    if earlier := self.examples(others, [lesson.identity, lesson.features, by]):
                        self._replace(lesson, earlier[-1])
                    else:
                        self.erase([lesson])
        return len(withdrawn)

    @contextmanager
    def undoable(self, started: float) -> Iterator[None]:
        """What is taught in the block becomes one run, which `undo` can take back."""
        first, self._confirmed = self.last_entry + 1, {}
        yield
        confirmed, self._confirmed = self._confirmed, None
        if (last := self.last_entry) >= first:
            earlier = [[*before, entry] for entry, before in confirmed.items() if entry < first]
            self.insert("learn_runs", [(first, last, started, time.time(), json.dumps(earlier))])
            kept = "SELECT first FROM learn_runs ORDER BY first DESC LIMIT ?"
            self.execute(f"DELETE FROM learn_runs WHERE first NOT IN ({kept})", [_RUNS_KEPT])

    def last_run(self) -> float:
        """When the run that `undo` would take back was started, or 0 if there is none."""
        return self.value("SELECT started FROM learn_runs ORDER BY first DESC LIMIT 1") or 0

    def undo(self) -> list[TrainingExample]:
        """Take back the latest run, and give its lessons, the last first.

        A message that another teacher has spoken of since then is left as it is.
        """
        [run] = self.execute("SELECT * FROM learn_runs ORDER BY first DESC LIMIT 1")
        (first, last, _, ended, confirmed), undone = run, []
        for entry in range(last, first - 1, -1):
            for lesson in self.examples(f"entry = ? AND {_UNCONFIRMED} AND {IN_FORCE}", [entry]):
                self.execute("DELETE FROM lessons WHERE entry = ?", [entry])
                self.execute("DELETE FROM features WHERE id = ?", [entry])
                self.execute("UPDATE lessons SET ended = NULL WHERE ended = ?", [entry])
                undone.append(lesson)
        self.execute_many(
            "UPDATE lessons SET confirmed_by = ?, confirmed_time = ?, filed = ? "
            "WHERE entry = ? AND confirmed_time <= ?",
            [[*row, ended] for row in self.decoded(json.loads, confirmed)],
        )
        self.execute("DELETE FROM learn_runs WHERE first = ?", [first])
        self.set(revision=new_id(), last_entry=self.last_entry + len(undone), needs_vacuum=1)
        return undone

    def rename_source(self, old: str, new: str) -> None:
        """Follow a folder that has another name, or whose mailbox has another address."""
        self.execute("UPDATE lessons SET source = ? WHERE source = ?", [new, old])
        self.set(held_back=json.dumps([new if each == old else each for each in self.held_back]))

    def reconsider(self, excluded: dict[int, bool], held_back: list[str]) -> None:
        """Record a refit's finding: for each lesson's entry, whether it is to be set aside."""
        self.set(held_back=json.dumps(held_back))
        rows = self.execute(f"SELECT entry, aside FROM lessons WHERE {IN_FORCE} AND implied")
        if turning := [[entry] for entry, was in rows if excluded.get(entry, was) != was]:
            self.execute_many("UPDATE lessons SET aside = NOT aside WHERE entry = ?", turning)
            self.set(revision=new_id(), last_entry=self.last_entry + 1)

    def erase(self, lessons: Sequence[TrainingExample]) -> None:
        """Delete lessons in force, with their messages and the lessons that they replaced."""
        if not lessons:
            return
        self._revise(1, stopped=lessons)
        self.execute_many(
            "DELETE FROM lessons WHERE identity = ? AND features = ?",
            [(lesson.identity, lesson.features) for lesson in lessons],
        )
        self.execute_many("DELETE FROM features WHERE id = ?", [[it.features] for it in lessons])
        self.set(needs_vacuum=1)

    def forget(self, identity: bytes, by: str) -> bool:
        """Erase a message, and remember by its salted identity that this was asked for."""
        copies = self.copies(identity)
        if self.examples("identity = ? AND teacher = ?", [identity, TRAIN]):
            self.set(untrained=1)
        self.erase(copies)
        self.execute(
            "INSERT INTO forgotten VALUES (?1, ?2, ?3, ?4) "
            "ON CONFLICT (mark) DO UPDATE SET teacher = ?2, time = ?3, was_held = was_held OR ?4",
            [self.salted(identity), by, time.time(), bool(copies)],
        )
        return bool(copies)

    def compact(self) -> None:
        """Rewrite the file after an erasure. Call it outside any transaction.

        SQLite zeroes what it deletes, but not the stale copies left where it once moved a row.
        """
        with suppress(NbspamError):  # if it fails, as for room, the next writer will try
            if self.get("needs_vacuum"):
                self.execute("VACUUM")
                self.set(needs_vacuum=0)

    def _add(self, new: Sequence[tuple[MessageRecord, TrainingExample]]) -> None:
        numbered = list(enumerate(new, self._revise(len(new))))
        self.execute_many(
            "INSERT INTO features VALUES (?, ?)",
            [(entry, record.packed) for entry, (record, _) in numbered],
        )
        self._insert([lesson._replace(entry=at, features=at) for at, (_, lesson) in numbered])

    def _replace(self, old: TrainingExample, new: TrainingExample) -> None:
        entry = self._revise(1, stopped=[old])
        self.execute("UPDATE lessons SET ended = ? WHERE entry = ?", [entry, old.entry])
        relabelled = old.label != new.label
        self._insert([new._replace(entry=entry, features=old.features, relabelled=relabelled)])

    def _revise(self, entries: int, stopped: Sequence[TrainingExample] = ()) -> int:
        """Begin a new revision, in which some lessons stop. Gives the first of its `entries`."""
        changes, first = self._changes, self.last_entry + 1
        if changes.until != self.revision:  # another writer came between, or a rollback
            changes = self._changes = Changes(self.revision)
        changes.until = new_id()
        self.set(revision=changes.until, last_entry=first + entries - 1)
        for lesson in stopped:
            if lesson.entry in changes.started:
                changes.started.remove(lesson.entry)
            elif not lesson.excluded and len(changes.stopped) <= MOST_CHANGES:
                changes.stopped[lesson.label, next(self.packed([lesson]))] += 1
        if len(changes.stopped) > MOST_CHANGES:
            self._changes = Changes()
        return first

    def _insert(self, lessons: Sequence[TrainingExample]) -> None:
        rows = [(*each, self.salted(each.identity), None, None, None) for each in lessons]
        self.insert("lessons", rows)
        self._changes.started.update(each.entry for each in lessons if not each.excluded)
