import os
import signal
import subprocess
import sys

import psutil
import pytest

from nbspam.errors import BadDataError
from nbspam.runtime import parallel
from nbspam.sources.scan import Item
from tests.support import NBSPAM, assert_refused, run, synthetic, write_table


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return write_table(tmp_path_factory.mktemp("pool") / "mail.csv", synthetic(5000))


def test_results_are_the_same_with_any_number_of_workers(table, tmp_path):
    found = set()
    for jobs in (1, 3):
        model = tmp_path / f"{jobs}.joblib"
        # With a journal, the model would hold its random id.
        run("train", table, "--refine", "--no-journal", "-j", jobs, "-m", model, check=True)
        verdicts = run("classify", table, "--json", "-j", jobs, "-m", model, check=True).stdout
        assert verdicts.count(b"\n") == 5000
        found.add((model.read_bytes(), verdicts))
    assert len(found) == 1


# In a process of its own, since other tests may have left threads in this one.
PRINTS_WHERE_JOBS_RUN = """
import os, threading
from nbspam.runtime import parallel
from nbspam.sources.scan import Item

def job(size):
    processes = parallel.map_batches(lambda _: os.getpid(), [Item("", "", "")] * size, 100, jobs=2)
    print("here" if os.getpid() in set(processes) else "pool")

for size in (1000, 5000, 5000, 5000):
    job(size)
threading.Thread(target=threading.Event().wait, daemon=True).start()
job(5000)
"""


def test_only_a_large_job_starts_a_pool_and_never_beside_another_thread():
    printed = subprocess.check_output([sys.executable, "-c", PRINTS_WHERE_JOBS_RUN], text=True)
    assert printed.split() == ["here", "pool", "pool", "pool", "here"]


def test_a_slow_consumer_holds_the_reading_back():
    items = iter([Item("", "", "")] * 500_000)
    results = parallel.map_batches(len, items, 100, jobs=2)
    next(results)
    results.close()
    assert len(list(items)) > 400_000


def test_a_missing_file_is_named_even_while_workers_run(tmp_path):
    (tmp_path / "a").write_text("text")
    (tmp_path / "index").write_text("ham a\n" * 9000 + "spam gone\n")
    assert_refused(run("train", tmp_path / "index", "-j", 2), 66, "line 9001", "gone")


@pytest.mark.parametrize(
    ("stop", "code"),
    [
        (lambda parent, _: os.killpg(parent, signal.SIGINT), 130),
        (lambda parent, _: os.kill(parent, signal.SIGTERM), 143),
        (lambda parent, _: os.kill(parent, signal.SIGKILL), -9),
        (lambda _, worker: os.kill(worker, signal.SIGKILL), 75),
    ],
)
def test_no_process_is_left_behind(stop, code, tmp_path):
    (tmp_path / "a").write_text("text")
    (tmp_path / "index").write_text("ham a\n" * 300_000)
    command = [NBSPAM, "tokenize", "--json", "-j", "2", tmp_path / "index"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}

    def own_group_that_hears_ctrl_c():
        os.setsid()
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(command, preexec_fn=own_group_that_hears_ctrl_c, **pipes) as process:
        for _ in range(100):
            process.stdout.readline()
        children = psutil.Process(process.pid).children()
        assert len(children) == 2
        stop(process.pid, children[0].pid)
        # The workers hold these pipes too, so they close only when every process has ended.
        _, errors = process.communicate(timeout=60)
    assert process.returncode == code
    assert len(errors.splitlines()) == (code == 75)


def test_results_keep_their_order_and_a_workers_error_is_raised():
    def numbers(batch):
        if batch[0].source == "9000":
            raise BadDataError("unreadable")
        return [int(item.source) for item in batch]

    items = [Item(str(number), "", "") for number in range(9001)]
    batches = parallel.map_batches(numbers, items[:-1], 10, jobs=3)
    assert [number for batch in batches for number in batch] == list(range(9000))
    with pytest.raises(BadDataError, match="unreadable"):
        list(parallel.map_batches(numbers, items, 10, jobs=3))


# The program, but that a worker writes half of its first result and then sends a signal.
DIES_WHILE_WRITING = """
import os, signal, time
from multiprocessing.connection import Connection
from nbspam.cli import main

def write_half(pipe, data):
    os.write(pipe.fileno(), len(data).to_bytes(4, "big") + data[: len(data) // 2])
    {stop}
    time.sleep(100)

os.register_at_fork(after_in_child=lambda: setattr(Connection, "_send_bytes", write_half))
main()
"""


@pytest.mark.parametrize(
    ("stop", "codes"),
    [
        ("os.kill(os.getpid(), signal.SIGKILL)", {75}),
        ("os.kill(os.getpid(), signal.SIGTERM)", {75}),
        ("os.killpg(0, signal.SIGTERM)", {143, -15}),
    ],
)
def test_a_worker_that_dies_while_writing_hangs_nothing(stop, codes, table, tmp_path):
    program = DIES_WHILE_WRITING.format(stop=stop)
    command = [sys.executable, "-c", program, "train", table, "-j", "2", "-m", tmp_path / "model"]
    done = subprocess.run(command, capture_output=True, start_new_session=True, timeout=60)
    assert done.returncode in codes
    assert done.stderr.count(b"\n") == done.stderr.count(b"killed") == (done.returncode == 75)
    assert not (tmp_path / "model").exists()
