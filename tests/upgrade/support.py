"""A user's files, as an earlier release left them."""

import json
import os
import sqlite3
import tarfile
import time
from contextlib import closing
from pathlib import Path

import nbspam
from tests.support import run_json

HOUR = 3600


class Home:
    """The user's files, as if that release had left them in `folder` some hours ago."""

    archive: str
    times: dict[str, list[str]]  # the columns of that release's journal that hold a time

    def __init__(self, folder, moment="at-rest", hours_ago=1):
        with tarfile.open(Path(__file__).with_name(self.archive)) as archive:
            archive.extractall(folder, filter="data")
        self.made = json.loads((folder / "made.json").read_text())
        self.mail = {path.stem: path.read_bytes() for path in (folder / "mail").iterdir()}
        self.maildir, self.model, self.users = (
            folder.resolve() / moment / name for name in ("Maildir", "model.joblib", "users")
        )
        self._transplant(int(time.time() - self.made["time"] - hours_ago * HOUR))

    def _transplant(self, seconds_later):
        """Change the place and the times that are written in the files, and nothing else."""
        for path in self.maildir.rglob("*"):
            os.utime(path, (path.stat().st_mtime + seconds_later,) * 2)
        old, new, model = self.made["maildir"], str(self.maildir), self.model.stat()
        with closing(sqlite3.connect(self.model.with_suffix(".journal"))) as journal, journal:
            for table, columns in self.times.items():
                for name in columns:
                    shift = f"UPDATE {table} SET {name} = {name} + ? WHERE {name} > 0"
                    journal.execute(shift, [seconds_later])
            journal.execute("UPDATE lessons SET source = replace(source, ?, ?)", [old, new])
            if self.archive.startswith("1.2"):
                journal.execute("UPDATE sort_judged SET account = ?", [new])
            [(entry,)] = journal.execute("SELECT value FROM settings WHERE name = 'last_entry'")
            stamp = f"{model.st_ino} {model.st_size} {model.st_mtime_ns} {entry}"
            journal.execute(
                "UPDATE sort_mailboxes SET address = ?, model_stamp = ?", [new.encode(), stamp]
            )

    def sql(self, statement, values=()):
        with closing(sqlite3.connect(self.model.with_suffix(".journal"))) as journal, journal:
            return journal.execute(statement, values).fetchall()

    def run(self, *arguments):
        return run_json(*arguments, "-m", self.model)

    def sort(self, *options):
        """The summary's figures that are not 0. Checks that all the mail is still there."""
        before = sorted(path.read_bytes() for path in self.files())
        printed = self.run("sort", self.maildir, *options)
        assert sorted(path.read_bytes() for path in self.files()) == before
        names = ("moved", "restored", "rescued", "learned_ham", "learned_spam")
        return {name: row[name] for row in printed[-1:] for name in names if row[name]}

    def files(self, folder="**"):
        return [path for box in ("cur", "new") for path in self.maildir.glob(f"{folder}/{box}/*")]

    def inbox(self):
        return self.parts_in(".")

    def parts_in(self, folder):
        there = {path.read_bytes() for path in self.files(folder)}
        return {part for part, raw in self.mail.items() if raw in there}

    def move(self, part, folder):
        [path] = [path for path in self.files() if path.read_bytes() == self.mail[part]]
        path.rename(self.maildir / folder / path.parent.name / path.name)

    def messages(self):
        return self.run("info")[0]["messages"]

    def holds(self, part, label):
        return nbspam.load(self.model).learn(self.mail[part], label) == "known"
