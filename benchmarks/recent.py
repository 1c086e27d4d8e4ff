"""Speed on recent mail, which is mostly heavy HTML, beside bogofilter. See docs/speed.md."""

import argparse
import os
import tempfile
from pathlib import Path

from benchmarks import common
from benchmarks.speed import Bench, prepare

CORPORA = ("campaigns", "household")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path, help=f"the folder with {' and '.join(CORPORA)}")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    mail = [e for name in CORPORA for e in common.read_index(arguments.corpora / name / "index")]
    common.need("bogofilter")
    prepare()
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    with tempfile.TemporaryDirectory() as scratch:
        # There is so little of it that all is both learned and classified.
        for part in ("train", "test"):
            common.write_index(Path(scratch, f"{part}.index"), mail)
        bench = Bench(Path(scratch), Path(scratch))
        for _ in range(arguments.rounds):
            bench.peer_round()
        bench.report(
            f"{len(mail)} recent messages on one core, median of {arguments.rounds} rounds"
        )


if __name__ == "__main__":
    main()
