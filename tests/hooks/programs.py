"""Find, start and stop other people's programs."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager, suppress

import pytest

# Only so that a hang fails.
PATIENCE_SECONDS = 120


def require(name):
    """A program's path, or a skipped test."""
    path = shutil.which(name, path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin"]))
    return path or pytest.skip(f"{name} is not installed")


def call(command, stdin=b"", **options):
    return subprocess.run(
        list(map(str, command)),
        input=stdin,
        capture_output=True,
        timeout=PATIENCE_SECONDS,
        **options,
    )


@contextmanager
def running(command, **options):
    with subprocess.Popen(list(map(str, command)), **options) as process:
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(PATIENCE_SECONDS)
            finally:
                process.kill()


def wait_until(condition, process):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        code = process.poll()
        if condition():
            return
        assert code is None, f"{process.args} exited with {code}"
        assert time.monotonic() < deadline, f"{process.args} is stuck"
        time.sleep(0.02)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def connected(address):
    """`address` is a loopback port, or the path of a Unix socket."""
    is_port = isinstance(address, int)
    with socket.socket(socket.AF_INET if is_port else socket.AF_UNIX) as connection:
        connection.settimeout(PATIENCE_SECONDS)
        connection.connect(("127.0.0.1", address) if is_port else str(address))
        yield connection


def is_listening(address):
    with suppress(OSError), connected(address):
        return True
    return False
