"""A Maildir that mail arrives in, that `nbspam sort` runs on, and that a simulated user keeps."""

import json
import multiprocessing
import os
import random
import shutil
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.common import Entry
from nbspam import cli

INBOX, ARCHIVE, JUNK, SUSPECTS, TRASH = "", ".Archive", ".Junk", ".Suspects", ".Trash"
NEWSLETTER = "newsletter"  # The label of wanted mail that its user never reads.
_DAY = 86400

# A replay is hundreds of runs, and starting Python and SciPy would be half of each.
# SciPy is then loaded before `nbspam` can limit it to one thread, as it always does.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(["nbspam.cli.commands.sort", "nbspam.training.svm"])


class Place(NamedTuple):
    """Where a message is, and whether it has been opened."""

    folder: str
    is_read: bool = False


# Given a message's label, the folder that it is in, and a number drawn for it from 0 to 1.
User = Callable[[str, str, float], Place]


def junks(label: str, folder: str, _: float) -> Place:
    """Junks what was missed, and empties the suspects into Junk."""
    return Place(INBOX, True) if label == "ham" else Place(JUNK, folder == INBOX)


def deletes(label: str, folder: str, draw: float) -> Place:
    """Deletes missed spam and suspects unread, and a fifth of their ham."""
    if label == "ham":
        return Place(TRASH) if folder == INBOX and draw < 0.2 else Place(INBOX, True)
    return Place(JUNK if folder == JUNK else TRASH)


def opens(label: str, folder: str, draw: float) -> Place:
    """Opens half of the missed spam and leaves it; leaves the suspects."""
    return Place(INBOX, True) if label == "ham" else Place(folder, folder == INBOX and draw < 0.5)


def never_opens_junk(label: str, folder: str, draw: float) -> Place:
    """Like `junks`, but leaves all that is in Junk."""
    return Place(JUNK) if folder == JUNK else junks(label, folder, draw)


def leaves_newsletters(label: str, folder: str, draw: float) -> Place:
    """Like `junks`, but leaves newsletters unread, wherever they are."""
    return Place(folder) if label == NEWSLETTER else junks(label, folder, draw)


def deletes_newsletters(label: str, folder: str, draw: float) -> Place:
    """Like `junks`, but deletes newsletters unread, from the inbox and from the suspects."""
    if label == NEWSLETTER:
        return Place(JUNK if folder == JUNK else TRASH)
    return junks(label, folder, draw)


# Given a message's label, its batch's number, and a number drawn for it: where sort first sees it.
Delivery = Callable[[str, int, float], Place]


def to_inbox(label: str, batch: int, draw: float) -> Place:
    """Nothing else filters the mail."""
    return Place(INBOX)


def user_comes_first(label: str, batch: int, draw: float) -> Place:
    """The user reads every second batch, and junks its spam, before sort has seen it."""
    return junks(label, INBOX, draw) if batch % 2 else Place(INBOX)


def by_provider(label: str, batch: int, draw: float) -> Place:
    """The provider junks 80% of spam and 10% of ham."""
    return Place(JUNK if draw < (0.8 if label == "spam" else 0.1) else INBOX)


class Household:
    """Each file's size field holds its message's number, since a move keeps that in the name."""

    def __init__(self, scratch: Path, entries: Sequence[Entry], options: Sequence[str]) -> None:
        self._root = scratch / "Maildir"
        self._entries = entries
        self._command = ["sort", str(self._root), "-m", str(scratch / "model.joblib"), *options]
        self._batches = 0
        self.days_ahead = 0.0  # of the real clock
        self.delivered: dict[int, Place] = {}
        for folder in (INBOX, ARCHIVE, JUNK, TRASH):
            for box in ("cur", "new", "tmp"):
                (self._root / folder / box).mkdir(parents=True)

    def live(
        self, filed: int, batch: int, user: User, delivery: Delivery = to_inbox
    ) -> dict[int, list[str]]:
        """File so many, and deliver the rest. Gives the folders that the user found each one in."""
        self.file(filed)
        found: dict[int, list[str]] = {}
        for start in range(filed, len(self._entries), batch):
            numbers = range(len(self._entries))[start : start + batch]
            for number, folder in self.receive(numbers, user, delivery).items():
                found.setdefault(number, []).append(folder)
        return found

    def file(self, count: int) -> None:
        """Put the first so many where they belong, before sort has ever run."""
        for number, entry in enumerate(self._entries[:count]):
            if entry.label == NEWSLETTER:
                self._deliver(number, Place(INBOX), days_old=60)
            else:
                self._deliver(number, Place(JUNK if entry.label == "spam" else ARCHIVE, True))

    def receive(self, numbers: range, user: User, delivery: Delivery) -> dict[int, str]:
        """Deliver a batch, run sort, and let the user at it. Gives where each was found."""
        for number in numbers:
            label, draw = self._entries[number].label, random.Random(f"to {number}").random()
            self.delivered[number] = delivery(label, self._batches, draw)
            self._deliver(number, self.delivered[number])
        self._batches += 1
        found = self._sort(numbers.start)
        for number, (place, path) in found.items():
            wanted = user(self._entries[number].label, place.folder, random.Random(number).random())
            if wanted != place:
                path.rename(self._path(path.name.partition(":")[0], wanted))
        return {number: place.folder for number, (place, _) in found.items()}

    def rescue(self, number: int) -> None:
        """Move a suspect to the inbox, if it is still one."""
        for path in (self._root / SUSPECTS).glob(f"new/*W={number}"):
            path.rename(self._path(path.name, Place(INBOX, True)))

    def count(self, folder: str) -> int:
        """Return how many messages a folder holds."""
        return len(list((self._root / folder).glob("*/*W=*")))

    def read_digests(self) -> list[bytes]:
        """Those that are unread."""
        paths = list(self._root.glob("new/*nbspam-digest*"))
        return [p.rename(self._path(p.name, Place(INBOX, True))).read_bytes() for p in paths]

    def _deliver(self, number: int, place: Place, days_old: float = 0) -> None:
        path = shutil.copyfile(
            self._entries[number].path, self._path(f"{number}.x,W={number}", place)
        )
        os.utime(path, (time.time() + (self.days_ahead - days_old) * _DAY,) * 2)

    def _path(self, name: str, place: Place) -> Path:
        return self._root / place.folder / (f"cur/{name}:2,S" if place.is_read else f"new/{name}")

    def _sort(self, first_new: int) -> dict[int, tuple[Place, Path]]:
        """Run the command. Gives the mail that is new or that it moved."""
        before = self._unread()
        out, notes = self._root.with_name("out"), self._root.with_name("notes")
        given = [*self._command, "--json"], out, notes, self.days_ahead
        process = _PROCESSES.Process(target=_nbspam, args=given)
        process.start()
        process.join()
        if process.exitcode:
            raise SystemExit(notes.read_text())
        after = self._unread()
        moved = {number for number in before if after[number][0] != before[number][0]}
        actions = [json.loads(line)["action"] for line in out.read_text().splitlines()]
        if len(moved) != sum(map(actions.count, ("moved", "suspected", "returned"))):
            raise SystemExit("sort did not report what it really moved")
        return {n: after[n] for n in sorted(after) if n in moved or n >= first_new}

    def _unread(self) -> dict[int, tuple[Place, Path]]:
        return {
            int(path.name.partition("W=")[2].partition(":")[0]): (Place(folder), path)
            for folder in (INBOX, SUSPECTS, JUNK)
            for path in (self._root / folder).glob("new/*W=*")
        }


def _nbspam(arguments: list[str], out: Path, notes: Path, days_ahead: float) -> None:
    """Be the `nbspam` program."""
    clock = time.time
    time.time = lambda: clock() + days_ahead * _DAY
    for descriptor, path in enumerate([out, notes], 1):
        with path.open("w") as file:
            os.dup2(file.fileno(), descriptor)
    sys.argv[1:] = arguments
    cli.main()
