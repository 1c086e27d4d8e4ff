"""The program among closed streams, signals and stray requests for help."""

import os
import signal
import subprocess
import sys

import pytest

from tests.support import NBSPAM, SAMPLE, SPAM, assert_refused, confined, run, run_json


def closing(*descriptors):
    return {"preexec_fn": lambda: [os.close(each) for each in descriptors]}


@pytest.mark.parametrize(
    "line",
    [
        "filter -m -h",
        "filter --model --help",
        "filter --spam-cutoff -h",
        "filter -m MODEL -h",
        "filter -hm MODEL",
        "filter -m MODEL -- --help",
        "filter --help",
        "filter --version",
        "-h filter",
        "--version filter",
        "-m -h filter",
    ],
)
def test_help_never_takes_the_place_of_mail(line, sample_model):
    arguments = [sample_model if word == "MODEL" else word for word in line.split()]
    done = run(*arguments, stdin=SPAM)
    assert_refused(done, 75)
    assert done.stdout == SPAM


def test_help_is_given_when_no_mail_comes():
    silent, held_open = os.pipe()
    for options, stdin in [(["-m", "x"], subprocess.DEVNULL), ([], silent)]:
        command = [NBSPAM, "filter", *options, "-h"]
        done = subprocess.run(command, stdin=stdin, capture_output=True, check=True, timeout=60)
        assert b"Example:" in done.stdout
    os.close(silent)
    os.close(held_open)


@pytest.mark.parametrize("name", ["-h", "--spam-flag"])
def test_a_users_name_may_look_like_an_option(name, sample_model, tmp_path):
    done = run("filter", "--user", name, "-m", sample_model, "--users", tmp_path, stdin=SPAM)
    assert (done.returncode, done.stdout.splitlines()[0]) == (0, b"X-Nbspam-Verdict: spam")
    assert b"X-Spam-Flag" not in done.stdout


@pytest.mark.parametrize(
    ("name", "code"), [("classify", 74), ("tokenize", 74), ("info", 74), ("filter", 75)]
)
def test_a_result_with_nowhere_to_go_is_an_error(name, code, sample_model):
    done = run(name, "-m", sample_model, stdin=SPAM, **closing(1))
    assert_refused(done, code, "standard output is closed")


def test_under_any_limit_on_memory_training_works_or_says_so(tmp_path):
    command = [NBSPAM, "train", SAMPLE / "labelled", "-m", tmp_path / "model"]
    # Each step is smaller than a buffer of OpenBLAS, so that each buffer is once the last straw.
    for megabytes in range(60, 600, 24):
        done = subprocess.run(command, capture_output=True, timeout=60, **confined(megabytes))
        if done.returncode == 0:
            break
        assert_refused(done, 75, "out of memory")
    assert done.returncode == 0
    assert megabytes > 60


# The commands without the check for room, so that it is the loader of libraries that fails.
TRAINS_WITH_NO_ROOM_FOR_A_LIBRARY = """
import resource, sys
import psutil
from nbspam.cli import app

size = psutil.Process().memory_info().vms + (24 << 20)
resource.setrlimit(resource.RLIMIT_AS, (size, size))
sys.exit(app.run(["train", *sys.argv[1:]]))
"""


def test_too_little_memory_to_load_a_library_is_not_called_a_bug():
    command = [sys.executable, "-c", TRAINS_WITH_NO_ROOM_FOR_A_LIBRARY, SAMPLE / "labelled"]
    assert_refused(subprocess.run(command, capture_output=True, timeout=60), 75, "out of memory")


FITS_WHEN_MAIL_HAS_FILLED_MEMORY = """
import resource
import numpy as np, psutil
from nbspam.training.calibrate import logistic_regression

x = np.random.default_rng(0).normal(size=(5000, 8))
size = psutil.Process().memory_info().vms + (8 << 20)
resource.setrlimit(resource.RLIMIT_AS, (size, size))
assert logistic_regression(x, x[:, 3] > 0, np.zeros(8), 1).argmax() == 3
"""


def test_a_fit_needs_no_new_buffer_once_mail_has_filled_memory():
    subprocess.run([sys.executable, "-c", FITS_WHEN_MAIL_HAS_FILLED_MEMORY], check=True, timeout=60)


def test_work_is_still_done_with_the_streams_closed(model):
    new = SAMPLE / "new"
    assert (
        run("learn", "--spam", new / "prize.eml", "-m", model, **closing(0, 1, 2)).returncode == 0
    )
    assert run_json("info", "-m", model)[0]["added"] == 1
    done = run("classify", "--exit-code", new / "meeting.eml", "-m", model, **closing(1))
    assert (done.returncode, done.stderr) == (1, b"")


# The program, with Ctrl-C pressed as a module is imported, which may turn it into another error.
INTERRUPTED = """
import signal, sys

class Finder:
    def find_spec(self, name, *_):
        if name == {module!r}:
            try:
                signal.raise_signal(signal.SIGINT)
            except KeyboardInterrupt:
                raise {error}

signal.signal(signal.SIGINT, signal.default_int_handler)
sys.meta_path.insert(0, Finder())
from nbspam.cli import main
main()
"""


@pytest.mark.parametrize(
    ("module", "error"), [("click", ""), ("nbspam.cli.options", ""), ("numpy", "ImportError")]
)
def test_ctrl_c_during_start_up_is_quiet(module, error):
    program = INTERRUPTED.format(module=module, error=error)
    command = [sys.executable, "-c", program, "train", SAMPLE / "labelled"]
    done = subprocess.run(command, capture_output=True)
    assert (done.returncode, done.stderr) == (128 + signal.SIGINT, b"")
