"""The memory that `nbspam sort --watch` keeps after it has fitted a model. Linux only."""

import argparse
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks import common


def watched(root: Path, model: Path) -> list[str]:
    """A watcher's peak memory, and what it holds once its first run is over."""
    command = [common.NBSPAM, "sort", root, "-m", model, "--watch", "--json", "--jobs", "1"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as watcher:
        next(line for line in watcher.stdout if b'"action": "summary"' in line)
        time.sleep(1.5)
        status = Path(f"/proc/{watcher.pid}/status").read_text().split()
        watcher.terminate()
    return [f"{int(status[status.index(name) + 1]) / 1024:.0f} MB" for name in ("VmHWM:", "VmRSS:")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="a folder with an index")
    parser.add_argument("--messages", type=int, default=11_000)
    given = parser.parse_args()
    *filed, new = common.read_index(given.corpus / "index")[: given.messages + 1]
    with tempfile.TemporaryDirectory() as scratch:
        root, model = Path(scratch, "Maildir"), Path(scratch, "model.joblib")
        for folder in ("", ".Junk", ".Archive"):
            for box in ("cur", "new", "tmp"):
                (root / folder / box).mkdir(parents=True)
        for number, entry in enumerate(filed):
            path = root / (".Junk" if entry.label == "spam" else ".Archive") / f"cur/{number}:2,S"
            os.utime(shutil.copyfile(entry.path, path), (1e9 + number,) * 2)
        rows = [["Has fitted the model", *watched(root, model)]]
        shutil.copyfile(new.path, root / "new" / "1")
        rows.append(["Has only judged a message", *watched(root, model)])
    common.print_table(f"A watcher of {len(filed):,} messages", ["Watcher", "Peak", "Kept"], rows)


if __name__ == "__main__":
    main()
