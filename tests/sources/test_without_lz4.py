"""Where lz4 is not installed, each reader that meets such mail names the extra."""

import subprocess
import sys

import pytest

from tests.sources.support import A, put
from tests.support import assert_refused

PROGRAM = "import sys; sys.modules['lz4'] = None; from nbspam.cli import main; main()"
# The first bytes are all that can be read without it.
STARTS = {"lz4": b"\x04\x22\x4d\x18...", "dovecot lz4": b"Dovecot-LZ4\r..."}


def run_without_lz4(folder, *arguments, stdin=b""):
    command = [sys.executable, "-c", PROGRAM, *map(str, arguments)]
    return subprocess.run(command, input=stdin, capture_output=True, cwd=folder, timeout=120)


@pytest.mark.parametrize(
    ("command", "packer"),
    [
        ("tokenize message", "lz4"),
        ("tokenize table.csv.lz4", "lz4"),
        ("tokenize Maildir", "dovecot lz4"),
        ("tokenize index", "dovecot lz4"),
        ("tokenize -", "dovecot lz4"),
        ("tokenize - --mbox", "lz4"),
        ("learn --spam Maildir", "dovecot lz4"),
    ],
)
def test_a_command_names_the_extra(command, packer, tmp_path):
    put(tmp_path, dict.fromkeys(["message", "table.csv.lz4", "Maildir/cur/1"], STARTS[packer]))
    put(tmp_path, {"index": b"ham message"})
    done = run_without_lz4(tmp_path, *command.split(), stdin=STARTS[packer])
    assert_refused(done, 69, "nbspam[lz4]", "pipx inject")


def test_sort_names_the_extra_and_reads_the_rest(tmp_path):
    files = {"cur/1:2,S": A, ".Junk/cur/2:2,S": STARTS["dovecot lz4"]}
    put(tmp_path / "Maildir", files)
    done = run_without_lz4(tmp_path, "sort", "Maildir", "--settle", 0, "--json")
    assert done.returncode == 0
    assert b"nbspam[lz4]" in done.stderr
    assert b'"learned_ham": 1' in done.stdout
    assert b'"unreadable": 1' in done.stdout
