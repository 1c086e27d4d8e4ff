"""The peak memory of `train` and `refit` on 15,000 messages. See docs/speed.md."""

import argparse
import tempfile
from pathlib import Path

from benchmarks import common
from benchmarks.common import NBSPAM
from benchmarks.measure import run

MESSAGES = 15_000
# The first repeats many bodies. The second repeats few, and so has more different features.
MIXTURES = (("trec06p",), ("spamassassin", "enron1", "linux-hams", "campaigns", "household"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path, help="the folder that holds them")
    folder = parser.parse_args().corpora
    rows = []
    for names in MIXTURES:
        mail = [entry for name in names for entry in common.read_index(folder / name / "index")]
        with tempfile.TemporaryDirectory() as scratch:
            index = common.write_index(Path(scratch, "index"), mail[:MESSAGES])
            # One job is how a refit runs when it starts by itself.
            options = ["--jobs", 1, "-m", Path(scratch, "model.joblib")]
            costs = [run([NBSPAM, "train", index, *options]), run([NBSPAM, "refit", *options])]
        size = f"{len(mail[:MESSAGES]):,}"
        rows.append([", ".join(names), size, *(f"{cost.memory:.0f}" for cost in costs)])
    common.print_table("Peak MB, in one process", ["Mail", "Messages", "train", "refit"], rows)


if __name__ == "__main__":
    main()
