"""Time and memory on ten varied copies of a corpus. See docs/speed.md."""

import argparse
import os
import random
import re
import tempfile
from pathlib import Path

import nbspam
from benchmarks import common
from benchmarks.common import NBSPAM, Entry
from benchmarks.measure import run

ENVELOPE = b"From bench@example.org Mon Jan  5 10:00:00 2026\n"
# Swapping these respells most words, and leaves markup, encodings and boundaries much as they were.
LETTERS = b"cfgjkmquvwxyz"
PLAIN_WORD = re.compile(rb"(?<= )[a-z]{5,}(?= )")


def varied(raw: bytes, table: bytes) -> bytes:
    """The message with the longer words of its body respelled."""
    head, gap, body = raw.partition(b"\n\n")
    return head + gap + PLAIN_WORD.sub(lambda word: word[0].translate(table), body)


def multiply(entries: list[Entry], copies: int, folder: Path) -> None:
    """Write the copies as files with an index, and as one mbox."""
    listed = []
    with open(folder / "all.mbox", "wb") as box:
        for copy in range(copies):
            table = bytes.maketrans(
                LETTERS, bytes(random.Random(copy).sample(LETTERS, len(LETTERS)))
            )
            (folder / str(copy)).mkdir()
            for number, (label, path) in enumerate(entries):
                raw = varied(path.read_bytes(), table)
                listed.append(Entry(label, folder / str(copy) / str(number)))
                listed[-1].path.write_bytes(raw)
                body = re.sub(rb"\AFrom .*\n", b"", raw).replace(b"\nFrom ", b"\n>From ")
                box.write(ENVELOPE + body + b"\n\n")
    common.write_index(folder / "index", listed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="a folder with an index")
    parser.add_argument("--copies", type=int, default=10)
    arguments = parser.parse_args()
    index = arguments.corpus / "index"
    entries = common.read_index(index)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        multiply(entries, arguments.copies, folder)
        os.sync()
        small, large = folder / "small.joblib", folder / "large.joblib"
        jobs = [
            ("train", 1, "files", [index], small),
            ("train", arguments.copies, "files", [folder / "index"], large),
            ("classify", 1, "files", [index], small),
            ("classify", arguments.copies, "mbox", [folder / "all.mbox"], small),
        ]
        rows, base = [], {}
        for command, copies, form, inputs, model in jobs:
            cost = run([NBSPAM, command, *inputs, "-m", model])
            ratio = cost.cpu / base.setdefault(command, cost.cpu)
            size = [f"{copies * len(entries):,}", f"{nbspam.load(model).info().tokens:,}"]
            rows.append(
                [command, form, *size, f"{ratio:.1f}", f"{cost.cpu:.0f}", f"{cost.memory:.0f}"]
            )
    header = ["Work", "From", "Messages", "Tokens", "CPU ratio", "CPU seconds", "Peak MB"]
    common.print_table("Scale", header, rows)


if __name__ == "__main__":
    main()
