"""The training examples of one model. docs/formats.md describes the tables.

A row never changes its label. Relabelling a message adds a new row and marks the old one as ended,
so that `undo` can bring the old one back. A row that has not ended is "in force", and it is
"counted" in the model unless it is excluded as label noise. Every change to the counted rows gives
the journal a new, random revision.

The SQL keeps the names under which it was released: the table `lessons` holds the examples, and
its columns `entry`, `teacher`, `implied` and `aside` are the fields `row_id`, `learned_by`,
`implicit` and `excluded` of `TrainingExample`.
"""

import json
import time
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from nbspam.errors import NbspamError
from nbspam.model.corrections import contradicts
from nbspam.model.gtube import is_gtube
from nbspam.model.model import JournalPlace
from nbspam.model.origin import Origin
from nbspam.store import records
from nbspam.store.database import quoted
from nbspam.store.records import (
    SHARED,
    TRAIN,
    LatestLabel,
    MessageRecord,
    NewExample,
    Outcome,
    TrainingExample,
)
from nbspam.store.schema import EXAMPLE_SETTINGS, JournalFile, new_id
from nbspam.tokenizer import Features

# Conditions for `Journal.examples` and `Journal.identities`.
IN_FORCE = "ended IS NULL"
COUNTED = f"{IN_FORCE} AND NOT aside"
IS_REPORT = f"teacher GLOB '{SHARED}*'"
# Nobody else has given the message the same label since the row was added.
_UNCONFIRMED = "coalesce(confirmed_by, teacher) = teacher"
# The columns of the table `lessons`, in the order of the fields of `TrainingExample`.
_COLUMNS = (
    "entry, identity, features, label, teacher, time, source, sender, subject, date, origin, "
    "verdict, score, relabelled, implied, aside, filed"
)
# With more changes than this, counting the whole model again is faster than applying each one.
MOST_CHANGES = 2000
_UNDOABLE_RUNS = 100


class Changes:
    """How the counted examples of the revision `until` differ from those of `since`."""

    def __init__(self, since: str = "") -> None:
        self.since = self.until = since
        self.added: set[int] = set()  # row ids
        # The rows may have been erased, so each is kept as its label and its packed features.
        self.removed: Counter[tuple[str, bytes]] = Counter()


class Journal(JournalFile):
    """The training examples of one model. `store.journal_files` opens a saved journal.

    >>> from nbspam.tokenizer import Tokenizer
    >>> with Journal().start(Tokenizer()) as journal:
    ...     record = records.read("win a prize", journal.tokenizer)
    ...     journal.learn("api", [NewExample(record, "ham"), NewExample(record, "spam")])
    ...     journal.messages()
    ['learned', 'moved']
    {'spam': 1}
    """

    def __init__(self, path: str = "", wait_seconds: float | None = None) -> None:
        super().__init__(path, wait_seconds)
        self._changes = Changes()
        # Inside `undoable`: for each row that the run has confirmed, the values that it had before.
        self._before_confirming: dict[int, list[object]] | None = None

    # Reading

    def find(self, identity: bytes) -> LatestLabel | None:
        """Return who last learned or forgot a message, when, and under which label."""
        rows = self.execute(
            "SELECT label, coalesce(confirmed_by, teacher), coalesce(confirmed_time, time), "
            f"implied, aside FROM lessons WHERE identity = ? AND {IN_FORCE} ORDER BY entry DESC",
            [identity],
        )
        if rows:
            label, by, when, implicit, excluded = rows[0]
            return LatestLabel(label, by, when, bool(implicit), bool(excluded))
        rows = self.execute(
            "SELECT teacher, time FROM forgotten WHERE mark = ?", [self.salted(identity)]
        )
        if rows:
            by, when = rows[0]
            return LatestLabel(None, by, when)
        return None

    def examples(
        self, where: str = IN_FORCE, values: Sequence[object] = ()
    ) -> list[TrainingExample]:
        """Return the examples that meet an SQL condition, oldest first."""
        rows = self.execute(f"SELECT {_COLUMNS} FROM lessons WHERE {where}", values)
        return sorted(TrainingExample(*row) for row in rows)

    def copies(self, identity: bytes) -> list[TrainingExample]:
        """Return a message's examples in force. `train` and shared reports can add several."""
        return self.examples(f"identity = ? AND {IN_FORCE}", [identity])

    def set_aside(self) -> list[TrainingExample]:
        """Return the examples that are in force, but are excluded from training as label noise.

        Users' reports are left out, because most of those only wait for another user to agree.
        """
        return self.examples(f"{IN_FORCE} AND aside AND NOT {IS_REPORT}")

    def reports_since(self, row_id: int) -> int:
        """Return how many reports a server's users have shared after the row with this id."""
        count = f"SELECT count(*) FROM lessons WHERE entry > ? AND {IS_REPORT}"
        return int(self.value(count, [row_id]))

    def identities(self, prefix: bytes = b"", where: str = IN_FORCE) -> list[bytes]:
        """Return the identities that start with `prefix`, of the examples that meet `where`."""
        rows = self.execute(
            f"SELECT DISTINCT identity FROM lessons WHERE identity BETWEEN ? AND ? AND {where}",
            [prefix, prefix + b"\xff" * 16],
        )
        return [identity for (identity,) in rows]

    def messages(self, where: str = COUNTED) -> dict[str, int]:
        """Return the number of examples of each label, by default of the counted ones."""
        count = f"SELECT label, count(*) FROM lessons WHERE {where} GROUP BY label"
        return dict(self.execute(count))

    def has_corrections(self) -> bool:
        """Return whether anything has been learned or forgotten since `train`."""
        learned_later = f"SELECT 1 FROM lessons WHERE teacher != ? AND {IN_FORCE} LIMIT 1"
        return bool(self.get("untrained") or self.value(learned_later, [TRAIN]))

    def place(self, fitted_row_id: int) -> JournalPlace:
        """Return what a model notes about this journal once it holds all the counted examples."""
        return JournalPlace(self.get("id"), self.last_row_id, fitted_row_id, self.revision)

    def packed_features(self, example: TrainingExample) -> Any:
        """Return an example's features as they are stored, for `unpack`."""
        return self.value("SELECT packed FROM features WHERE id = ?", [example.features_id])

    def unpack(self, packed: Any) -> Features:
        """Unpack stored features. This touches no file, so a worker process may call it."""
        return self.decoded(records.unpack, packed)

    def features(self, example: TrainingExample) -> Features:
        """Return the features that were counted for an example."""
        return self.unpack(self.packed_features(example))

    def origin(self, example: TrainingExample) -> Origin:
        """Return the sender and mailing list of an example's message."""
        return self.decoded(Origin.decode, example.origin)

    def record(self, example: TrainingExample) -> MessageRecord:
        """Return an example's message, as it was when it was first learned."""
        packed, origin = self.packed_features(example), self.origin(example).encode()
        self.unpack(packed)  # so that any damage is reported here, as this journal's
        return MessageRecord(example.identity, example.summary, example.source, packed, origin)

    def pop_changes(self, since: str) -> Changes | None:
        """Return the changes after the revision `since`, and start to collect them afresh.

        Changes are collected in memory. The result is None if they are not all known: another
        writer made some, or there were more than `MOST_CHANGES`.
        """
        changes, now = self._changes, self.revision
        self._changes = Changes(now)
        if since == now:
            return Changes(now)
        return changes if (changes.since, changes.until) == (since, now) else None

    # Learning

    def learn(self, by: str, messages: Sequence[NewExample]) -> list[Outcome]:
        """Store each message under its label, and return what that did to it.

        `by` says who gave the labels. If it is `TRAIN` or a user who shares a report, every copy of
        a message gets a row, and otherwise a message is counted once. Implicit feedback never
        overrides explicit feedback. If it is a report, or the model's score contradicts it, it is
        excluded until the next refit decides again. The GTUBE test message is ignored as "known".
        """
        new = [(message.record, self._new_example(message, by)) for message in messages]
        with self.transaction():
            if by != TRAIN and not by.startswith(SHARED):
                return [self._learn_one(record, example) for record, example in new]
            self._add(new)
            return ["learned"] * len(new)

    def _new_example(self, message: NewExample, by: str) -> TrainingExample:
        """Make the row for a message that is learned now. It gets its ids when it is inserted."""
        record = message.record
        excluded = message.implicit and (
            by.startswith(SHARED)
            or contradicts(message.score, message.label)
            or record.source in self.held_back
        )
        return TrainingExample(
            row_id=0,
            identity=record.identity,
            features_id=0,
            label=message.label,
            learned_by=by,
            time=time.time(),
            source=record.source,
            sender=record.summary.sender,
            subject=record.summary.subject,
            date=record.summary.date,
            origin=record.origin,
            verdict=message.verdict,
            score=message.score,
            implicit=message.implicit,
            excluded=excluded,
            filed=message.filed,
        )

    def _learn_one(self, record: MessageRecord, new: TrainingExample) -> Outcome:
        """Add, relabel or confirm one message. A known message keeps the features that it had."""
        copies = self.copies(new.identity)
        if not copies:
            if is_gtube(self.unpack(record.packed)):
                return "known"
            self._add([(record, new)])
            return "learned"
        if new.implicit and not all(copy.implicit for copy in copies):
            return "known"
        # Explicit feedback gets a row of its own even where the label stays, if it replaces
        # implicit feedback, or if the model still gets the message wrong and so needs a correction.
        was_misclassified = new.verdict not in (None, new.label)
        for copy in copies:
            is_stronger = not new.implicit and (copy.implicit or was_misclassified)
            if copy.label != new.label or is_stronger:
                self._replace(copy, new._replace(source=new.source or copy.source))
        self._confirm(new)
        if any(copy.label != new.label for copy in copies):
            return "moved"
        return "learned" if copies[0].excluded and not new.implicit else "known"

    def _confirm(self, new: TrainingExample) -> None:
        """Note on a message's rows who gave their label last, and when."""
        if self._before_confirming is not None:
            for row_id, *before in self.execute(
                "SELECT entry, confirmed_by, confirmed_time, filed FROM lessons "
                f"WHERE identity = ? AND {IN_FORCE}",
                [new.identity],
            ):
                self._before_confirming.setdefault(row_id, before)
        self.execute(
            "UPDATE lessons SET confirmed_by = ?1, confirmed_time = ?2, "
            "source = CASE WHEN teacher = ?1 AND ?3 != '' THEN ?3 ELSE source END, filed = ?5 "
            f"WHERE identity = ?4 AND {IN_FORCE}",
            [new.learned_by, new.time, new.source, new.identity, new.filed],
        )

    def replace_examples(self, other: "Journal", all_tables: bool) -> None:
        """Replace this journal's examples with those of `other`, or all that it holds."""
        for table in self.tables() if all_tables else ("features", "lessons", "learn_runs"):
            self.execute(f"DELETE FROM {quoted(table)}")
            rows = other.rows(table)
            if table == "lessons" and not all_tables:  # This journal keeps its own salt.
                rows = self._salted_again(rows)
            with self.indexes_rebuilt(table):
                self.insert(table, rows)
        self.set(**{name: other.get(name) for name in EXAMPLE_SETTINGS}, training=new_id())

    def _salted_again(self, rows: Iterable[Sequence[Any]]) -> Iterator[list[Any]]:
        """Yield rows of another journal's table `lessons`, salted as this journal's are."""
        salted = self.salting()
        identity_column = TrainingExample._fields.index("identity")
        salted_column = len(TrainingExample._fields)  # It follows the fields of an example.
        for row in map(list, rows):
            row[salted_column] = salted(row[identity_column])
            yield row

    def rename_source(self, old: str, new: str) -> None:
        """Record that a folder has a new name, or that its mailbox has a new address."""
        self.execute("UPDATE lessons SET source = ? WHERE source = ?", [new, old])
        held_back = [new if source == old else source for source in self.held_back]
        self.set(held_back=json.dumps(held_back))

    def set_excluded(self, excluded: dict[int, bool], held_back: list[str]) -> None:
        """Record which examples a refit has excluded, by row id, and which whole folders."""
        self.set(held_back=json.dumps(held_back))
        rows = self.execute(f"SELECT entry, aside FROM lessons WHERE {IN_FORCE} AND implied")
        changed = [[row_id] for row_id, before in rows if excluded.get(row_id, before) != before]
        if changed:
            self.execute_many("UPDATE lessons SET aside = NOT aside WHERE entry = ?", changed)
            self.set(revision=new_id(), last_entry=self.last_row_id + 1)

    # Taking back

    def withdraw(
        self,
        by: str,
        *,
        salted: Collection[bytes] = (),
        source: str | None = None,
        only_implicit: bool = False,
    ) -> int:
        """Take back examples that `by` added and nobody else confirmed. Return how many messages.

        The examples are chosen by their `salted` identities, by their `source`, or by both. If
        somebody else had labelled a message earlier, that label applies again.
        """
        own = f"teacher = ? AND {_UNCONFIRMED} AND {IN_FORCE}"
        if only_implicit:
            own += " AND implied"
        wanted: list[tuple[str, object]] = [("salted", identity) for identity in salted]
        if source is not None:
            wanted.append(("source", source))
        withdrawn = set()
        with self.transaction():
            for column, value in wanted:
                for example in self.examples(f"{column} = ? AND {own}", [value, by]):
                    withdrawn.add(example.identity)
                    by_others = self.examples(
                        "identity = ? AND features = ? AND teacher != ?",
                        [example.identity, example.features_id, by],
                    )
                    if by_others:
                        self._replace(example, by_others[-1])
                    else:
                        self.erase([example])
        return len(withdrawn)

    @contextmanager
    def undoable(self, started: float) -> Iterator[None]:
        """Record all that is learned in the block as one run, which `undo` can take back."""
        first = self.last_row_id + 1
        self._before_confirming = {}
        yield
        confirmed, self._before_confirming = self._before_confirming, None
        last = self.last_row_id
        if last >= first:
            earlier = [[*before, row_id] for row_id, before in confirmed.items() if row_id < first]
            self.insert("learn_runs", [(first, last, started, time.time(), json.dumps(earlier))])
            kept = "SELECT first FROM learn_runs ORDER BY first DESC LIMIT ?"
            self.execute(f"DELETE FROM learn_runs WHERE first NOT IN ({kept})", [_UNDOABLE_RUNS])

    def last_run(self) -> float:
        """Return when the run that `undo` would take back started, or 0 if there is none."""
        return self.value("SELECT started FROM learn_runs ORDER BY first DESC LIMIT 1") or 0

    def undo(self) -> list[TrainingExample]:
        """Take back the latest run, and return the examples removed, newest first.

        A message that somebody else has labelled since that run is left as it is.
        """
        [(first, last, ended, confirmed)] = self.execute(
            "SELECT first, last, ended, confirmed FROM learn_runs ORDER BY first DESC LIMIT 1"
        )
        undone = []
        for row_id in range(last, first - 1, -1):
            for example in self.examples(f"entry = ? AND {_UNCONFIRMED} AND {IN_FORCE}", [row_id]):
                self.execute("DELETE FROM lessons WHERE entry = ?", [row_id])
                self.execute("DELETE FROM features WHERE id = ?", [row_id])
                self.execute("UPDATE lessons SET ended = NULL WHERE ended = ?", [row_id])
                undone.append(example)
        self.execute_many(
            "UPDATE lessons SET confirmed_by = ?, confirmed_time = ?, filed = ? "
            "WHERE entry = ? AND confirmed_time <= ?",
            [[*row, ended] for row in self.decoded(json.loads, confirmed)],
        )
        self.execute("DELETE FROM learn_runs WHERE first = ?", [first])
        # Each removal takes a row id, because row ids also measure the change since the last fit.
        self.set(revision=new_id(), last_entry=self.last_row_id + len(undone), needs_vacuum=1)
        return undone

    def erase(self, examples: Sequence[TrainingExample]) -> None:
        """Delete examples that are in force, with their features and the rows they replaced."""
        if not examples:
            return
        self._new_revision(1, removed=examples)
        self.execute_many(
            "DELETE FROM lessons WHERE identity = ? AND features = ?",
            [(example.identity, example.features_id) for example in examples],
        )
        self.execute_many(
            "DELETE FROM features WHERE id = ?", [[example.features_id] for example in examples]
        )
        self.set(needs_vacuum=1)

    def forget(self, identity: bytes, by: str) -> bool:
        """Erase a message, and return whether it was held.

        A salted hash of its identity stays, so that `sort` does not learn the message again.
        """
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
        """Rewrite the file if anything has been erased. Call this outside any transaction.

        SQLite zeroes a row that it deletes, but not the stale copies left where it once moved the
        row. If rewriting fails, as on a full disk, `needs_vacuum` stays set for the next writer.
        """
        with suppress(NbspamError):
            if self.get("needs_vacuum"):
                self.execute("VACUUM")
                self.set(needs_vacuum=0)

    # Writing rows

    def _add(self, new: Sequence[tuple[MessageRecord, TrainingExample]]) -> None:
        """Insert messages that have no row yet, with their features."""
        features, examples = [], []
        for row_id, (record, example) in enumerate(new, start=self._new_revision(len(new))):
            features.append((row_id, record.packed))
            examples.append(example._replace(row_id=row_id, features_id=row_id))
        self.execute_many("INSERT INTO features VALUES (?, ?)", features)
        self._insert(examples)

    def _replace(self, old: TrainingExample, new: TrainingExample) -> None:
        """End a row, and insert one in its place that shares its features."""
        row_id = self._new_revision(1, removed=[old])
        self.execute("UPDATE lessons SET ended = ? WHERE entry = ?", [row_id, old.row_id])
        relabelled = old.label != new.label
        new = new._replace(row_id=row_id, features_id=old.features_id, relabelled=relabelled)
        self._insert([new])

    def _new_revision(self, rows: int, removed: Sequence[TrainingExample] = ()) -> int:
        """Start a revision that removes some examples. Reserve `rows` ids, and return the first."""
        changes, first = self._changes, self.last_row_id + 1
        if changes.until != self.revision:  # another writer came between, or a rollback did
            changes = self._changes = Changes(self.revision)
        changes.until = new_id()
        self.set(revision=changes.until, last_entry=first + rows - 1)
        for example in removed:
            if example.row_id in changes.added:
                changes.added.remove(example.row_id)
            elif not example.excluded and len(changes.removed) <= MOST_CHANGES:
                changes.removed[example.label, self.packed_features(example)] += 1
        if len(changes.removed) > MOST_CHANGES:
            self._changes = Changes()
        return first

    def _insert(self, examples: Iterable[TrainingExample]) -> None:
        rows, salted = [], self.salting()
        for example in examples:
            # The last three columns stay empty until the row is ended or confirmed.
            rows.append((*example, salted(example.identity), None, None, None))
            if not example.excluded:
                self._changes.added.add(example.row_id)
        self.insert("lessons", rows)
