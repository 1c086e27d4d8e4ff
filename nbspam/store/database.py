"""A thin wrapper of SQLite: connections, transactions, and errors that say what to do."""

import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self

from nbspam.errors import BadJournalError, NbspamError, TryAgainError, unwritable

WAIT_SECONDS = 300.0
IN_MEMORY = ":memory:"  # the path of a database that has no file

# A message's features take about 3 KB, which would leave a third of each default page empty.
_PAGE_BYTES = 16384
_CACHE_KB = 8192
_PRIMARY_CODE = 0xFF  # the bits of an extended result code that give its kind
_CANNOT_WRITE = {
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_READONLY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_PERM,
}


class Database:
    """A connection to the existing file `path`, or with no path to a private temporary database.

    A statement waits up to `wait_seconds` for another writer, and then raises TryAgainError.
    SQLite's other failures are raised as CannotWriteError or BadJournalError.

    The file uses SQLite's rollback journal and not a write-ahead log. So deleted rows do not linger
    in a second file, and there is only one file to share or back up.
    """

    def __init__(self, path: str = "", wait_seconds: float | None = None) -> None:
        self.path = path
        address = path if path in ("", IN_MEMORY) else f"file:{_escaped(path)}?mode=rw"
        with self._translating_errors():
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
        """Run one statement, and return all its rows."""
        with self._translating_errors():
            return self._connection.execute(statement, values).fetchall()

    def execute_many(self, statement: str, rows: Iterable[Sequence[object]]) -> None:
        """Run one statement for each row of values."""
        with self._translating_errors():
            self._connection.executemany(statement, rows)

    def run_script(self, script: str) -> None:
        """Run several statements. Unlike `executescript`, this does not commit the transaction."""
        for statement in script.split(";"):
            self.execute(statement)

    def insert(self, table: str, rows: Iterable[Sequence[object]]) -> None:
        """Add whole rows to a table."""
        places = ", ".join("?" for _ in self.execute(f"PRAGMA table_info({quoted(table)})"))
        self.execute_many(f"INSERT INTO {quoted(table)} VALUES ({places})", rows)

    def value(self, statement: str, values: Sequence[object] = ()) -> Any:
        """Run one statement, and return the first value of its first row, or None."""
        rows = self.execute(statement, values)
        return rows[0][0] if rows else None

    def is_blank(self) -> bool:
        """Return whether the database has no tables."""
        return not self.value("SELECT count(*) FROM sqlite_master")

    def begin(self) -> None:
        """Start a transaction that writes. Closing without `commit` rolls it back."""
        self.execute("BEGIN IMMEDIATE")

    def commit(self) -> None:
        """Commit the transaction that `begin` started."""
        self.execute("COMMIT")

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Commit all of a block's writes or none. An enclosing transaction takes them over."""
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

    @contextmanager
    def indexes_rebuilt(self, table: str) -> Iterator[None]:
        """Inside a transaction, drop a table's indexes for a block that inserts many rows.

        Sorting the rows once afterwards is faster than updating each index for each row.
        """
        indexes = self.execute(
            "SELECT name, sql FROM sqlite_master WHERE type = 'index' AND tbl_name = ? "
            "AND sql IS NOT NULL",
            [table],
        )
        for name, _ in indexes:
            self.execute(f"DROP INDEX {quoted(name)}")
        yield
        for _, statement in indexes:
            self.execute(statement)

    def copy_to(self, other: "Database") -> None:
        """Overwrite `other` with a copy of this database. Call this outside any transaction."""
        with other._translating_errors():
            self._connection.backup(other._connection)

    def tables(self) -> list[str]:
        """Return the tables' names. SQLite's own come last, since filling the rest changes them."""
        tables = "SELECT name FROM sqlite_master WHERE type = 'table' ORDER BY name LIKE 'sqlite%'"
        return [name for (name,) in self.execute(tables)]

    def rows(self, table: str) -> Iterator[Any]:
        """Yield a table's rows, one at a time."""
        with self._translating_errors():
            yield from self._connection.execute(f"SELECT * FROM {quoted(table)}")

    def close(self) -> None:
        """Close the connection, and roll back anything that is not committed."""
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[object, ...]:
        """Pickle the contents, so that a `Classifier` can be pickled with its journal."""
        return type(self), (), self._connection.serialize()

    def __setstate__(self, data: bytes) -> None:
        self._connection.deserialize(data)

    def damaged(self, cause: object) -> BadJournalError:
        """Return the error for a file that cannot be understood."""
        return BadJournalError(
            f"{self.path} is damaged, or is not an nbspam journal ({cause})",
            "restore a copy, or start a new one with nbspam train --force",
        )

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.ProgrammingError, sqlite3.IntegrityError):
            raise  # a bug in nbspam, which the user cannot remedy
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
            raise self._translated(error) from error

    def _translated(self, error: Exception) -> NbspamError:
        code = getattr(error, "sqlite_errorcode", 0)
        if code == sqlite3.SQLITE_READONLY_DBMOVED:
            return TryAgainError(f"{self.path} has just been replaced or removed", "try again")
        if code & _PRIMARY_CODE in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            return TryAgainError(f"another writer is holding {self.path}", "try again")
        if code & _PRIMARY_CODE in _CANNOT_WRITE:
            return unwritable(self.path or "a temporary file (see $TMPDIR)", OSError(str(error)))
        return self.damaged(error)


def _escaped(path: str) -> str:
    """Percent-encode a path for a `file:` URI."""
    return "".join(f"%{byte:02X}" for byte in os.fsencode(os.path.abspath(path)))


def quoted(name: str) -> str:
    """Quote the name of a table or column for use in a statement."""
    return '"{}"'.format(name.replace('"', '""'))
