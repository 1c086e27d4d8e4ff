"""Speed on a table of short texts, beside a scikit-learn script on one core. See docs/speed.md."""

import argparse
import csv
import os
import random
import string
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from benchmarks import common
from benchmarks.common import NBSPAM
from benchmarks.measure import Cost, middle, run
from benchmarks.speed import prepare

PEER = Path(__file__).with_name("sklearn_peer.py")
# For each row of the report: its name for --only, its title, and the peer's job.
ROWS = {
    "classify-words": ("classify --csv, a --words-only model", "peer-classify"),
    "classify": ("classify --csv, the default model", "peer-classify"),
    "train-words": ("train --words-only -k 1 --no-journal", "peer-train"),
    "train": ("train", "peer-train"),
}
# The job that makes the model which each of the other jobs needs.
MODEL_MADE_BY = {
    "classify-words": "train-words",
    "classify": "train",
    "peer-classify": "peer-train",
}
SHARE_WITH_NEW_WORD = 0.3
SHARE_WITH_LINK = 0.03
SHARE_WITH_NON_ASCII = 0.03  # A tenth of the collection's own texts have such characters too.
NON_ASCII = "café Grüße señor привет 谢谢你 😀 👍 “ok” it’s €20".split()


def read_collection(path: Path) -> list[tuple[str, list[str]]]:
    """Return the label and the words of each text in the SMS Spam Collection."""
    if not path.is_file():
        sys.exit(f"{path} is missing; see docs/accuracy.md for the corpora")
    pairs = (line.split("\t", 1) for line in path.read_text(encoding="utf-8").splitlines())
    return [(label, text.split()) for label, text in pairs]


def made_up_texts(collection: list[tuple[str, list[str]]], count: int) -> list[tuple[str, str]]:
    """Return `count` different labelled texts. Each joins halves of two real ones of one label.

    Random words are added so that the vocabulary grows with the table, as a real one does.
    """
    rng = random.Random(0)
    by_label = defaultdict(list)
    for label, words in collection:
        by_label[label].append(words)

    def new_word() -> str:
        return "".join(rng.choices(string.ascii_lowercase, k=rng.randint(4, 9)))

    label_of: dict[str, str] = {}
    while len(label_of) < count:
        label, first = rng.choice(collection)
        second = rng.choice(by_label[label])
        words = first[: (len(first) + 1) // 2] + second[len(second) // 2 :]
        additions = [
            (SHARE_WITH_NEW_WORD, new_word()),
            (SHARE_WITH_LINK, f"https://{new_word()}.example.com/{new_word()}"),
            (SHARE_WITH_NON_ASCII, rng.choice(NON_ASCII)),
        ]
        for share, word in additions:
            if rng.random() < share:
                words.insert(rng.randint(0, len(words)), word)
        label_of.setdefault(" ".join(words), label)
    return [(label, text) for text, label in label_of.items()]


def write_tables(collection: Path, folder: Path, rows: int) -> None:
    """Write train.csv and test.csv, which have no text in common."""
    texts = made_up_texts(read_collection(collection), 2 * rows)
    for name, part in (("train.csv", texts[:rows]), ("test.csv", texts[rows:])):
        with open(folder / name, "w", encoding="utf-8", newline="") as table:
            csv.writer(table).writerows([("label", "text"), *part])


def commands(folder: Path) -> dict[str, list[object]]:
    """Return the command line of each job, for the tables and models in `folder`."""
    train, test = folder / "train.csv", folder / "test.csv"
    words, default, peer = (folder / f"{name}.joblib" for name in ("words", "default", "peer"))
    textbook = ["--words-only", "-k", 1, "--no-journal"]
    return {
        "classify-words": [NBSPAM, "classify", test, "--csv", "-m", words],
        "classify": [NBSPAM, "classify", test, "--csv", "-m", default],
        "train-words": [NBSPAM, "train", train, *textbook, "-m", words],
        "train": [NBSPAM, "train", train, "-m", default],
        "peer-classify": [sys.executable, PEER, "classify", test, peer],
        "peer-train": [sys.executable, PEER, "train", train, peer],
    }


def measure(folder: Path, rows: list[str], rounds: int) -> dict[str, Cost]:
    """Run the jobs of these rows and their peers in turn, and return each job's median cost."""
    command_of = commands(folder)
    jobs = list(dict.fromkeys(job for row in rows for job in (ROWS[row][1], row)))
    for job in jobs:
        if job in MODEL_MADE_BY:
            run(command_of[MODEL_MADE_BY[job]])
    costs = defaultdict(list)
    for _ in range(rounds):
        for job in jobs:
            costs[job].append(run(command_of[job]))
    return {job: middle(job_costs) for job, job_costs in costs.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("collection", type=Path, help="the file SMSSpamCollection")
    parser.add_argument("--only", nargs="+", choices=ROWS, default=list(ROWS), help="rows to run")
    parser.add_argument("--texts", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--keep", type=Path, help="a folder to leave the tables and models in")
    arguments = parser.parse_args()
    prepare()
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        folder.mkdir(exist_ok=True)
        write_tables(arguments.collection, folder, arguments.texts)
        costs = measure(folder, arguments.only, arguments.rounds)

    report = []
    for row in arguments.only:
        title, peer = ROWS[row]
        ours, theirs = costs[row], costs[peer]
        seconds = f"{ours.cpu:.3g} / {theirs.cpu:.3g}"
        memory = f"{ours.memory:.0f} / {theirs.memory:.0f}"
        report.append([title, f"{ours.cpu / theirs.cpu:.2f}", seconds, memory])
    common.print_table(
        f"{arguments.texts:,} short texts on one core, median of {arguments.rounds} rounds",
        ["Work", "CPU ratio to scikit-learn", "CPU seconds", "Peak MB"],
        report,
    )


if __name__ == "__main__":
    main()
