import random
import re
import shutil
import subprocess
import sys

import pytest

from benchmarks import attacks
from benchmarks.common import Entry, write_index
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


@pytest.mark.parametrize("form", attacks.FORMS)
def test_padding_is_read_beside_all_of_the_spam(form):
    for raw in (b"Subject: a\n\nbuy it now", b"Content-Type: text/html\n\n<body>buy it now</body>"):
        padded = attacks.FORMS[form](raw, "lunch at the old mill", random.Random(0))
        assert words(padded) == {"buy", "it", "now", "lunch", "at", "the", "old", "mill"}
