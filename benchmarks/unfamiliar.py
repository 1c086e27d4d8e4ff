"""Wanted mail of a kind that training never saw, beside recent spam. See docs/accuracy.md."""

import argparse
import tempfile
from pathlib import Path

from benchmarks import common
from benchmarks.accuracy import JUDGES, Filters
from benchmarks.common import Entry

OLD_MAIL = {"ham": 1500, "spam": 500}


def _entries(folder: Path, label: str) -> list[Entry]:
    return [Entry(label, path.absolute()) for path in sorted(folder.glob("*.eml"))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds spamassassin, recent-spam and recent-ham")
    folder = parser.parse_args().folder
    common.need("bogofilter")
    spam = _entries(folder / "recent-spam", "spam")
    kinds = {each.name: _entries(each, "ham") for each in sorted(folder.glob("recent-ham/*/"))}
    if not spam or len(kinds) < 2:
        print(f"\n{folder} lacks recent-spam or two kinds of recent-ham: that trial is left out.")
        return
    index = common.read_index(folder / "spamassassin" / "index")
    old = [e for y, n in OLD_MAIL.items() for e in [e for e in index if e.label == y][:n]]
    rows = []
    for unseen, ham in kinds.items():
        seen = [entry for kind, entries in kinds.items() if kind != unseen for entry in entries]
        with tempfile.TemporaryDirectory() as scratch:
            outcomes = Filters(old + spam[::2] + seen, Path(scratch)).run(ham + spam[1::2])
        cells = [f"{outcomes[name].lost()}, {outcomes[name].caught():.0%}" for name in JUDGES]
        rows.append([f"{len(ham)} {unseen}", *cells])
    common.print_table("Ham called spam, spam caught", ["Never seen", *JUDGES], rows)


if __name__ == "__main__":
    main()
