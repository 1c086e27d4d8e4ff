"""`train` and `refit` write the model with joblib, and `learn` does without it."""

import subprocess
import sys

import pytest

from tests.support import SAMPLE

SCRIPT = """
import sys
from nbspam.cli import app

def watch(frame, event, _):
    if event == "call" and frame.f_code.co_name == "dump":
        writers.add(frame.f_globals["__name__"])

writers = set()
sys.setprofile(watch)
assert app.run(sys.argv[1:]) == 0
sys.setprofile(None)
print("joblib.numpy_pickle" in writers, "joblib" in sys.modules)
"""


@pytest.mark.parametrize(
    ("command", "uses_joblib"),
    [
        (["train", SAMPLE / "labelled", "-k", "1", "--no-refine"], True),
        (["refit", "--no-refine"], True),
        (["learn", "--spam", SAMPLE / "new" / "prize.eml"], False),
    ],
    ids=["train", "refit", "learn"],
)
def test_which_commands_write_with_joblib(command, uses_joblib, model):
    arguments = [sys.executable, "-c", SCRIPT, *command, "-m", model]
    output = subprocess.run(arguments, capture_output=True, text=True, check=True).stdout
    assert output.splitlines()[-1] == f"{uses_joblib} {uses_joblib}"
