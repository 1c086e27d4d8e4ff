"""A year of `nbspam sort --digest`, for a user who opens neither Junk nor the suspects.

Their provider junks 80% of spam and 10% of ham. They junk the spam that reaches the inbox, and
rescue the wanted mail that a digest lists.
"""

import argparse
import tempfile
from pathlib import Path
from typing import NamedTuple

from benchmarks import common, first_month, households
from benchmarks.common import Entry
from benchmarks.households import INBOX, SUSPECTS, Household, Place
from nbspam.mail.identity import id_of, identity_of

_QUIET_DAYS = 8  # at the end, so that the last digest falls due


class Year(NamedTuple):
    """What became of the wanted mail that was a suspect."""

    digests: int
    suspected: int
    shown: int  # in a digest, or back in the inbox without one
    longest_wait: float  # in days


def keeps_to_the_inbox(label: str, folder: str, draw: float) -> Place:
    """Touches nothing else."""
    return households.junks(label, folder, draw) if folder == INBOX else Place(folder)


def live(filed: list[Entry], new: list[Entry], days: int, runs: int) -> Year:
    """Deliver `new` over so many days and runs."""
    entries, batch = filed + new, -(-len(new) // runs)
    waiting: dict[int, float] = {}  # each wanted suspect, and the day on which it became one
    digests, waits = 0, []
    with tempfile.TemporaryDirectory() as scratch:
        options = ["--suspects", "Suspects", "--digest", "--jobs", "1"]
        household = Household(Path(scratch), entries, options)
        household.file(len(filed))
        for run in range(runs + 1 + _QUIET_DAYS * runs // days):
            today = household.days_ahead = run * days / runs
            start = min(len(filed) + run * batch, len(entries))
            numbers = range(start, min(start + batch, len(entries)))
            found = household.receive(numbers, keeps_to_the_inbox, households.by_provider)
            for number, folder in found.items():
                if folder == SUSPECTS and entries[number].label == "ham":
                    waiting[number] = today
            read = household.read_digests()
            digests += len(read)
            for number in list(waiting):
                name = id_of(identity_of(entries[number].path.read_bytes())).encode()
                if found.get(number) == INBOX or any(name in digest for digest in read):
                    household.rescue(number)
                    waits.append(today - waiting.pop(number))
    return Year(digests, len(waits) + len(waiting), len(waits), max(waits, default=0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="a folder with an index in order of arrival")
    parser.add_argument("--messages", type=int, default=3000)
    parser.add_argument("--runs", type=int, default=122)
    given = parser.parse_args()
    filed, rest = first_month.split(common.read_index(given.corpus / "index"), 300, 30)
    year = live(filed, rest[: given.messages], 365, given.runs)
    common.print_table(
        f"A year with a digest, on {given.corpus.name}",
        ["Digests", "Wanted suspects", "Shown to the user", "Longest wait, in days"],
        [[*map(str, year[:3]), f"{year.longest_wait:.0f}"]],
    )


if __name__ == "__main__":
    main()
