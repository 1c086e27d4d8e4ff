"""Recent mail: one household's, and wanted mail of kinds never seen. See docs/accuracy.md."""

import argparse
import random
import tempfile
from pathlib import Path
from statistics import mean

import numpy as np

from benchmarks import attacks, common
from benchmarks.common import Entry
from benchmarks.filters import FILTERS, Filters, Outcome

OLD_MAIL = {"ham": 1500, "spam": 500}
FOLDS = 5
SHUFFLES = 3


def _entries(folder: Path, label: str) -> list[Entry]:
    return [Entry(label, path.absolute()) for path in sorted(folder.glob("*.eml"))]


def cross_validate(mail: list[Entry], scratch: Path) -> None:
    """Each message is judged once for each shuffle, and padded in the first."""
    pooled: dict[str, list[Outcome]] = {name: [] for name in FILTERS}
    padded = attacks.Tally()
    for seed in range(SHUFFLES):
        shuffled, folds = random.Random(seed).sample(mail, len(mail)), []
        for test in (shuffled[fold::FOLDS] for fold in range(FOLDS)):
            train = [entry for entry in mail if entry not in test]
            filters = Filters(train, scratch)
            folds.append(filters.run(test))
            if not seed:
                padded.update(attacks.measure(filters, train, test))
        for name, outcomes in pooled.items():
            columns = zip(*(fold[name] for fold in folds), strict=True)
            outcomes.append(Outcome(*map(np.concatenate, columns)))
    rows = [
        [
            name,
            " / ".join(f"{each.error():.2f}" for each in outcomes),
            " / ".join(str(each.lost()) for each in outcomes),
            f"{mean(each.caught() for each in outcomes):.0%}",
        ]
        for name, outcomes in pooled.items()
    ]
    header = ["", "Ranking error in percent", "Ham called spam", "Spam caught"]
    common.print_table(f"The household, cross-validated {SHUFFLES} times", header, rows)
    attacks.report({"household": padded})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds the corpora that docs/accuracy.md names")
    folder = parser.parse_args().folder
    common.need("bogofilter")
    needed = ("spamassassin", "household", "campaigns", "linux-hams", "recent-spam", "recent-ham")
    if missing := [name for name in needed if not (folder / name).exists()]:
        print(f"\n{folder} lacks {', '.join(missing)}: the trials on recent mail are left out.")
        return
    index, household, campaigns, posts = (
        common.read_index(folder / name / "index") for name in needed[:4]
    )
    spam = _entries(folder / "recent-spam", "spam")
    notices, parcels = (
        _entries(folder / "recent-ham" / it, "ham") for it in ("notices", "parcels")
    )
    old = [e for y, n in OLD_MAIL.items() for e in [e for e in index if e.label == y][:n]]
    trials = {
        "household": (household, campaigns + notices + parcels),
        "linux-hams": (posts, campaigns + notices + parcels),
        "spamassassin and parcels": (old + parcels, notices),
        "spamassassin and notices": (old + notices, parcels),
    }
    with tempfile.TemporaryDirectory() as scratch:
        rows = []
        for title, (known, unseen) in trials.items():
            for half in (0, 1):
                filters = Filters(known + spam[half::2], Path(scratch))
                found = filters.run(unseen + spam[1 - half :: 2])
                cells = [f"{found[name].lost()}, {found[name].caught():.0%}" for name in FILTERS]
                rows.append([title, len(unseen), *cells])
        header = ["Trained on half of the recent spam, and", "Unseen ham", *FILTERS]
        common.print_table("Ham called spam, recent spam caught", header, rows)
        cross_validate(household, Path(scratch))


if __name__ == "__main__":
    main()
