"""The SQLite file under a journal: opening it, transactions, and its failures as advice."""

import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self

from nbspam.errors import BadJournalError, NbspamError, TryAgainError, unwritable

WAIT_SECONDS = 300.0
IN_MEMORY = ":memory:"  # as a path

# A message's features are about 3 KB, and would leave a third of each usual page empty.
_PAGE_BYTES = 16384
_CACHE_KB = 8192
_PRIMARY_CODE = 0xFF
_CANNOT_WRITE = {
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_READONLY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_PERM,
}


class Database:
    """A file that exists, or with no path a private one that goes when it is closed.

    A file keeps SQLite's rollback journal and not a write-ahead log, so that nothing deleted
    lingers beside it, and one file is all that there is to share or back up.
    """

    def __init__(self, path: str = "", wait_seconds: float | None = None) -> None:
        self.path = path
        address = path if path in ("", IN_MEMORY) else f"file:{_escaped(path)}?mode=rw"
        with self._explained():
            self._connection = sqlite3.connect(
                address,
                timeout=WAIT_SECONDS if wait_seconds is None else wait_seconds,
                isolation_level=None,
                check_same_thread=False,
                uri=True,
            )
        self.execute("PRAGMA secure_delete = ON")
        self.execute("PRAGMA trusted_schema = OFF")
        self.execute(f"PRAGMA cache_size = -{_CACHE_KB}")
        if self.is_blank():
            self.execute(f"PRAGMA page_size = {_PAGE_BYTES}")

    def execute(self, statement: str, values: Sequence[object] = ()) -> list[Any]:
        """Run one statement, and give all its rows."""
        with self._explained():
            return self._connection.execute(statement, values).fetchall()

    def execute_many(self, statement: str, rows: Iterable[Sequence[object]]) -> None:
        """Run one statement for each row of values."""
        with self._explained():
            self._connection.executemany(statement, rows)

    def run_script(self, script: str) -> None:
        """Run statements one by one, since `executescript` would commit the transaction."""
        for statement in script.split(";"):
            self.execute(statement)

    def insert(self, table: str, rows: Iterable[Sequence[object]]) -> None:
        """Add whole rows to a table."""
        places = ", ".join("?" for _ in self.execute(f"PRAGMA table_info({quoted(table)})"))
        self.execute_many(f"INSERT INTO {quoted(table)} VALUES ({places})", rows)

    def value(self, statement: str, values: Sequence[object] = ()) -> Any:
        """The first value of the first row, or None."""
        rows = self.execute(statement, values)
        return rows[0][0] if rows else None

    def is_blank(self) -> bool:
        return not self.value("SELECT count(*) FROM sqlite_master")

    def begin(self) -> None:
        """Start to write. Closing without `commit` undoes everything since."""
        self.execute("BEGIN IMMEDIATE")

    def commit(self) -> None:
        """Make what was written since `begin` last."""
        self.execute("COMMIT")

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Make all of a block's writes or none. Inside another transaction, it is part of that."""
        if self._connection.in_transaction:
            yield
            return
        self.begin()
        try:
            yield
            if self._connection.in_transaction:  # unless the block has committed it
                self.commit()
        finally:
            self._connection.rollback()

    def copy_to(self, other: "Database") -> None:
        """Replace all that `other` holds with all that this holds. Not inside a transaction."""
        with other._explained():
            self._connection.backup(other._connection)

    def tables(self) -> list[str]:
        """The tables' names, with SQLite's own last, since filling the others changes those."""
        tables = "SELECT name FROM sqlite_master WHERE type = 'table' ORDER BY name LIKE 'sqlite%'"
        return [name for (name,) in self.execute(tables)]

    def rows(self, table: str) -> Iterator[Any]:
        """A table's rows, one at a time."""
        with self._explained():
            yield from self._connection.execute(f"SELECT * FROM {quoted(table)}")

    def close(self) -> None:
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (), self._connection.serialize()

    def __setstate__(self, data: bytes) -> None:
        self._connection.deserialize(data)

    def damaged(self, cause: object) -> BadJournalError:
        """The error for a file that cannot be understood."""
        return BadJournalError(
            f"{self.path} is damaged, or is not an nbspam journal ({cause})",
            "restore a copy, or start a new one with nbspam train --force",
        )

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.ProgrammingError, sqlite3.IntegrityError):
            raise
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
            raise self._advice(error) from error

    def _advice(self, error: Exception) -> NbspamError:
        code = getattr(error, "sqlite_errorcode", 0)
        if code == sqlite3.SQLITE_READONLY_DBMOVED:
            return TryAgainError(f"{self.path} has just been replaced or removed", "try again")
        if code & _PRIMARY_CODE in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            return TryAgainError(f"another writer is holding {self.path}", "try again")
        if code & _PRIMARY_CODE in _CANNOT_WRITE:
            return unwritable(self.path or "a temporary file (see $TMPDIR)", OSError(str(error)))
        return self.damaged(error)


def _escaped(path: str) -> str:
    return "".join(f"%{byte:02X}" for byte in os.fsencode(os.path.abspath(path)))


def quoted(name: str) -> str:
    """A table's name, as a statement must spell it."""
    return '"{}"'.format(name.replace('"', '""'))
