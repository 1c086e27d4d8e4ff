"""Paths and helpers that tests share."""

import json
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent
SAMPLE = ROOT / "data" / "sample"
NBSPAM = str(Path(sys.executable).with_name("nbspam"))
SPAM = (SAMPLE / "new" / "prize.eml").read_bytes()
HAM = (SAMPLE / "new" / "meeting.eml").read_bytes()


def run(*arguments, stdin=b"", **options):
    """The installed program, as a process."""
    command = [NBSPAM, *map(str, arguments)]
    return subprocess.run(command, input=stdin, capture_output=True, timeout=120, **options)


def run_json(*arguments, **options):
    """The objects that a successful command prints with --json."""
    done = run(*arguments, "--json", **options)
    assert done.returncode == 0, done.stderr
    return [json.loads(line, parse_constant=_not_json) for line in done.stdout.splitlines()]


def _not_json(constant):
    raise AssertionError(f"{constant} is not JSON")


def assert_refused(done, code, *words):
    """One line on stderr, with these words in it."""
    lines = done.stderr.decode().splitlines()
    assert (done.returncode, len(lines)) == (code, 1), lines
    assert all(str(word) in lines[0] for word in words), lines
