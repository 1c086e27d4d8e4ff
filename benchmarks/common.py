"""What the benchmarks share: corpora, the peer, and tables."""

import shutil
import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

NBSPAM = str(Path(sys.executable).with_name("nbspam"))
BOGOFILTER_SPAM_CUTOFF = 0.99
BOGOFILTER_HAM_CUTOFF = 0.45


class Entry(NamedTuple):
    """One line of an index."""

    label: str
    path: Path


def read_index(index: Path) -> list[Entry]:
    """The lines of an index, with absolute paths."""
    if not index.is_file():
        sys.exit(f"{index} is missing; see docs/accuracy.md for the corpora")
    pairs = (line.split(None, 1) for line in index.read_text().splitlines() if line.strip())
    folder = index.parent.absolute()
    return [Entry(label.lower(), folder / path) for label, path in pairs]


def write_index(index: Path, entries: Iterable[Entry]) -> Path:
    """Write an index, and return its path."""
    index.write_text("".join(f"{label} {path}\n" for label, path in entries))
    return index


def path_list(entries: Iterable[Entry], label: str | None = None) -> bytes:
    """What `bogofilter -b` reads."""
    return b"".join(bytes(entry.path) + b"\n" for entry in entries if label in (None, entry.label))


def need(*programs: str) -> None:
    """Stop at once if a peer is not installed."""
    if missing := [name for name in programs if not shutil.which(name)]:
        sys.exit(f"install Debian's {' and '.join(missing)} first")


class Bogofilter:
    """bogofilter with its defaults, and its word list in `folder`."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True)
        self.command = ["bogofilter", "-C", "-d", str(folder)]

    def train(self, entries: Sequence[Entry]) -> None:
        """Register ham, then spam."""
        for label, flag in (("ham", "-n"), ("spam", "-s")):
            if paths := path_list(entries, label):
                subprocess.run([*self.command, flag, "-b"], input=paths, check=True)

    def scores(self, entries: Sequence[Entry]) -> list[float]:
        """A score for each file. One that it takes for a mailbox gets its first message's."""
        done = subprocess.run(
            [*self.command, "-TT", "-b"], input=path_list(entries), capture_output=True
        )
        lines = [line.rpartition(" ") for line in done.stdout.decode().splitlines()]
        found = {path: float(score) for path, _, score in reversed(lines)}
        return [found[str(entry.path)] for entry in entries]


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A Markdown table, ready for docs/."""
    print(f"\n{title}\n")
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
