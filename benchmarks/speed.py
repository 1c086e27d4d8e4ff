"""Whole-process speed beside bogofilter, taking turns in one run. See docs/speed.md."""

import argparse
import compileall
import os
import random
import shutil
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import nbspam
from benchmarks import common
from benchmarks.common import NBSPAM
from benchmarks.measure import Cost, middle, run
from benchmarks.serving import serving

MESSAGES_PER_ROUND = 15
QUICK_MESSAGES_PER_ROUND = 150
TWENTY_KS = ",".join(f"{10 ** (power / 4 - 4):.3g}" for power in range(20))
VERDICT_CODES = (0, 1, 2)
COMPARISONS = [
    ("train", "bogofilter, training"),
    ("classify", "bogofilter, scoring"),
    ("spamc -c", "bogofilter, one message"),
    ("cold filter", "import click"),
    ("cold filter", "bogofilter, one message"),
    ("learn", "cold filter"),
    ("tune-k, 20 values", "train --no-refine -k 1"),
    ("train --no-refine", "train"),
]


class Bench:
    """The jobs, and what each run of them cost."""

    def __init__(self, corpus: Path, scratch: Path) -> None:
        self.train, self.test = corpus / "train.index", corpus / "test.index"
        self.scratch = scratch
        self.model = scratch / "model.joblib"
        self.bogofilter = ["bogofilter", "-C", "-d", scratch / "words"]
        self.messages = common.read_index(self.test)
        self.costs: dict[str, list[Cost]] = defaultdict(list)
        for label in ("ham", "spam"):
            (scratch / label).write_bytes(common.path_list(common.read_index(self.train), label))
        (scratch / "test").write_bytes(common.path_list(self.messages))
        for entry in [*common.read_index(self.train), *self.messages]:
            entry.path.read_bytes()  # so that whoever goes first does not pay for the disk

    def peer_round(self) -> None:
        """The jobs on the whole corpus that bogofilter does too, once."""
        self._record(
            {
                "bogofilter, training": self._train_bogofilter,
                "train": lambda: run([NBSPAM, "train", self.train, "-m", self.model]),
                "bogofilter, scoring": lambda: run(
                    [*self.bogofilter, "-TT", "-b"], self.scratch / "test", VERDICT_CODES
                ),
                "classify": lambda: run([NBSPAM, "classify", self.test, "-m", self.model]),
            }
        )

    def bulk_round(self) -> None:
        """The other jobs on the whole corpus, once."""
        plain = [NBSPAM, "train", self.train, "--no-refine"]
        other = ["-m", self.scratch / "other.joblib"]
        self._record(
            {
                "train --no-refine": lambda: run([*plain, *other]),
                "train --no-refine -k 1": lambda: run([*plain, "-k", 1, *other]),
                "tune-k, 20 values": lambda: run([NBSPAM, "tune-k", self.train, "-k", TWENTY_KS]),
            }
        )

    def single_round(self, seed: int) -> None:
        """Each job on one message, for a draw of messages."""
        copy = shutil.copy(self.model, self.scratch / "learning.joblib")
        with serving(self.model) as (_, port):
            entries = random.Random(seed).sample(self.messages, QUICK_MESSAGES_PER_ROUND)
            for entry in entries:
                self._quick_jobs(entry.path, port)
        for entry in entries[:MESSAGES_PER_ROUND]:
            self._python_jobs(entry, copy)

    def _quick_jobs(self, path: Path, port: int) -> None:
        spamc = ["spamc", "-x", "-c", "-s", 10**7, "-d", "127.0.0.1", "-p", port]
        self._record(
            {
                "bogofilter, one message": lambda: run(self.bogofilter, path, VERDICT_CODES),
                "spamc -c": lambda: run(spamc, path, (0, 1)),
            }
        )

    def _python_jobs(self, entry: common.Entry, copy: Path) -> None:
        label, path = entry
        self._record(
            {
                "import click": lambda: run([sys.executable, "-c", "import click"]),
                "cold filter": lambda: run([NBSPAM, "filter", "-m", self.model], path),
                "learn": lambda: run([NBSPAM, "learn", f"--{label}", "-", "-m", copy], path),
            }
        )

    def _train_bogofilter(self) -> Cost:
        shutil.rmtree(self.scratch / "words", ignore_errors=True)
        (self.scratch / "words").mkdir()
        ham = run([*self.bogofilter, "-n", "-b"], self.scratch / "ham")
        return ham.then(run([*self.bogofilter, "-s", "-b"], self.scratch / "spam"))

    def _record(self, jobs: dict[str, Callable[[], Cost]]) -> None:
        for name, job in jobs.items():
            self.costs[name].append(job())

    def report(self, title: str) -> None:
        """The medians, and their ratios."""
        rows = []
        for names in [pair for pair in COMPARISONS if set(pair) <= self.costs.keys()]:
            ours, theirs = (middle(self.costs[name]) for name in names)
            memory = " / ".join(f"{c.memory:.0f}" if c.wall > 1 else "-" for c in (ours, theirs))
            ratios = [f"{ours.wall / theirs.wall:.2f}", f"{ours.cpu / theirs.cpu:.2f}"]
            rows.append([*names, *ratios, f"{ours.wall:.3g} / {theirs.wall:.3g}", memory])
        header = ["Work", "Against", "Wall ratio", "CPU ratio", "Seconds", "Peak MB"]
        common.print_table(title, header, rows)


def prepare() -> None:
    """An installed package has its bytecode; a checkout may have been told not to write any."""
    compileall.compile_dir(Path(nbspam.__file__).parent, quiet=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="a folder with train.index and test.index")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--cores", type=int, nargs="+", default=[2, 1])
    arguments = parser.parse_args()
    common.need("bogofilter", "spamc")
    prepare()
    available = sorted(os.sched_getaffinity(0))
    for cores in arguments.cores:
        os.sched_setaffinity(0, available[:cores])
        with tempfile.TemporaryDirectory() as scratch:
            bench = Bench(arguments.corpus, Path(scratch))
            for number in range(arguments.rounds):
                bench.peer_round()
                bench.bulk_round()
                bench.single_round(number)
            bench.report(
                f"On {len(available[:cores])} core(s), median of {arguments.rounds} rounds"
            )


if __name__ == "__main__":
    main()
