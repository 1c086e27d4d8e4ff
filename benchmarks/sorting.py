"""How much spam `nbspam sort` moves from a Maildir that a user keeps, and how little ham.

Mail arrives a batch at a time, and a run follows each batch. The user then junks what was missed,
rescues what was lost and reads the rest. Days are taken to pass between batches: --settle is 0.
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks import common, households
from benchmarks.common import Entry


def replay(entries: list[Entry], filed: int, batch: int, jobs: list[str]) -> set[int]:
    """The numbers of the messages that were moved to Junk."""
    with tempfile.TemporaryDirectory() as scratch:
        household = households.Household(Path(scratch), entries, ["--settle", "0", *jobs])
        found = household.live(filed, batch, households.junks)
    return {number for number, folders in found.items() if households.JUNK in folders}


def row(name: str, entries: list[Entry], moved: set[int], first: int) -> list[str]:
    """The shares of spam and of ham that were moved, from message `first` on."""
    cells = [name]
    for label in ("spam", "ham"):
        numbers = {n for n in range(first, len(entries)) if entries[n].label == label}
        hits = len(numbers & moved)
        cells.append(f"{hits:,} of {len(numbers):,} ({hits / max(len(numbers), 1):.2%})")
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="a folder with an index in order of arrival")
    parser.add_argument("--messages", type=int, default=12_000)
    parser.add_argument("--filed", type=int, default=1000, help="before the first run")
    parser.add_argument("--batch", type=int, default=250)
    parser.add_argument("--jobs")
    given = parser.parse_args()
    entries = common.read_index(given.corpus / "index")[: given.messages]
    jobs = ["--jobs", given.jobs] if given.jobs else []

    def rows():
        moved = replay(entries, given.filed, given.batch, jobs)
        yield row(f"{given.filed:,} already filed", entries, moved, given.filed)
        moved = replay(entries, 0, given.batch, jobs)
        yield row("Empty, over the second half", entries, moved, len(entries) // 2)

    common.print_table(
        f"nbspam sort on the first {len(entries):,} of {given.corpus.name}",
        ["Mailbox", "Spam moved", "Ham moved"],
        rows(),
    )


if __name__ == "__main__":
    main()
