import base64
import re
import shutil
import subprocess
import sys

import pytest

from benchmarks.common import Entry, write_index
from benchmarks.padding import padded
from tests.support import ROOT, SAMPLE, words

ENTRIES = [
    Entry(path.parent.name, path)
    for path in sorted(SAMPLE.glob("labelled/*/*"), key=lambda path: path.name)
]


@pytest.mark.skipif(not shutil.which("bogofilter"), reason="bogofilter is not installed")
def test_the_accuracy_benchmark_runs_on_any_folder_of_corpora(tmp_path):
    (tmp_path / "sample").mkdir()
    write_index(tmp_path / "sample" / "train.index", ENTRIES[::3] + ENTRIES[1::3])
    write_index(tmp_path / "sample" / "test.index", ENTRIES[2::3])
    command = [sys.executable, "-m", "benchmarks.accuracy", tmp_path]
    report = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout
    assert re.search(r"\| bogofilter \| [\d.]+ \| 1.00 \|", report)
    assert "\n| 50 |" in report


@pytest.mark.parametrize(
    "raw",
    [
        b"Subject: a\n\nbuy now",
        b"Content-Type: multipart/mixed; boundary=b\n\n--b\nContent-Transfer-Encoding: base64\n\n"
        + base64.b64encode(b"buy now")
        + b"\n--b--\n",
    ],
)
def test_padding_lands_where_it_is_read(raw):
    assert words(padded(raw, "lunch")) == {"buy", "now", "lunch"}
