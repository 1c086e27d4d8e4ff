"""Wall time, CPU time and peak memory of whole processes, with all their children."""

import os
import subprocess
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import NamedTuple

import psutil

_SAMPLE_SECONDS = 0.1


class Cost(NamedTuple):
    """Seconds, seconds and megabytes."""

    wall: float
    cpu: float
    memory: float

    def then(self, other: "Cost") -> "Cost":
        """The cost of this and then the other."""
        return Cost(self.wall + other.wall, self.cpu + other.cpu, max(self.memory, other.memory))


def middle(costs: Sequence[Cost]) -> Cost:
    """The median of each measure."""
    return Cost(*map(median, zip(*costs, strict=True)))


def run(command: Sequence[object], stdin: Path | None = None, ok: Sequence[int] = (0,)) -> Cost:
    """Run to the end. Memory is the sum of each process's peak; 0 if it ended too soon."""
    peaks: dict[int, float] = {}
    ended = threading.Event()

    def watch() -> None:
        while not ended.wait(_SAMPLE_SECONDS):
            with suppress(psutil.Error, OSError, StopIteration):
                for each in [parent := psutil.Process(process.pid), *parent.children(True)]:
                    peaks[each.pid] = peak_megabytes(each.pid)

    with open(stdin or os.devnull, "rb") as source:
        start = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)),
            stdin=source,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        threading.Thread(target=watch).start()
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - start
    ended.set()
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in ok:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return Cost(wall, usage.ru_utime + usage.ru_stime, sum(peaks.values()))


def peak_megabytes(pid: int) -> float:
    """The most that a running process has had resident. Linux only."""
    with open(f"/proc/{pid}/status") as status:
        return int(next(line for line in status if line.startswith("VmHWM")).split()[1]) / 1024
