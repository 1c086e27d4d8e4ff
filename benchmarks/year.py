"""A year of `nbspam sort --digest --drain`, for a user who opens neither Junk nor the suspects.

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
    late: int  # shown after more than a day
    left: int  # all the mail among the suspects on the last day, wanted or not


def keeps_to_the_inbox(label: str, folder: str, draw: float) -> Place:
    """Touches nothing else."""
    return households.junks(label, folder, draw) if folder == INBOX else Place(folder)


def live(filed: list[Entry], new: list[Entry], days: int, runs: int) -> Year:
    """Deliver `new` over so many days and runs."""
    entries = filed + new
    waiting: dict[int, float] = {}  # each wanted suspect, and the day on which it became one
    digests, left, waits = 0, 0, []
    with tempfile.TemporaryDirectory() as scratch:
        options = ["--suspects", "Suspects", "--digest", "--drain", "--jobs", "1"]
        household = Household(Path(scratch), entries, options)
        household.file(len(filed))
        for run in range(runs + 1 + _QUIET_DAYS * runs // days):
            today = household.days_ahead = run * days / runs
            start, end = (len(filed) + len(new) * min(n, runs) // runs for n in (run, run + 1))
            numbers = range(start, end)
            found = household.receive(numbers, keeps_to_the_inbox, households.by_provider)
            for number, folder in found.items():
                if folder == SUSPECTS and entries[number].label == "ham":
                    waiting.setdefault(number, today)
            read = household.read_digests()
            digests += len(read)
            for number in list(waiting):
                name = id_of(identity_of(entries[number].path.read_bytes())).encode()
                if found.get(number) == INBOX or any(name in digest for digest in read):
                    household.rescue(number)
                    waits.append(today - waiting.pop(number))
            if run == runs - 1:
                left = household.count(SUSPECTS)
    late = sum(wait > 1 for wait in waits)
    return Year(digests, len(waits) + len(waiting), len(waits), max(waits, default=0), late, left)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="a folder with an index in order of arrival")
    parser.add_argument("--messages", type=int, default=3000)
    parser.add_argument("--runs", type=int, default=730)
    given = parser.parse_args()
    filed, rest = first_month.split(common.read_index(given.corpus / "index"), 300, 30)
    year = live(filed, rest[: given.messages], 365, given.runs)
    common.print_table(
        f"A year with a digest, on {given.corpus.name}",
        ["Figure", "Value"],
        [
            ["Digests", year.digests],
            ["Wanted suspects", year.suspected],
            ["Shown to the user", year.shown],
            ["Shown after more than a day", year.late],
            ["Longest wait, in days", f"{year.longest_wait:.1f}"],
            ["Among the suspects at the end", year.left],
        ],
    )


if __name__ == "__main__":
    main()
