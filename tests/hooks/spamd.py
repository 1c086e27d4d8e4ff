"""`nbspam serve` and the spamc command that reaches it."""

import shlex
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from tests.hooks.programs import free_port, is_listening, require, running, wait_until
from tests.hooks.recipes import MODEL, PROGRAM, SOCKET, USERS, snippet
from tests.support import NBSPAM

# Stands for the group nbspam. The accounts that the tests run clients as are not in it.
GROUP = "mail"


class Pair(NamedTuple):
    server: list[str]
    client: list[str]
    address: int | Path


def paths_beside(model):
    """The recipes' paths, to those of a site that lives in the model's folder."""
    users, socket = model.with_name("users"), model.with_name("socket")
    return {PROGRAM: NBSPAM, MODEL: model, USERS: users, SOCKET: socket}


def exec_start(unit, model):
    text = snippet(f"/etc/systemd/system/{unit}", paths_beside(model)).replace("\\\n", "")
    (line,) = [line for line in text.splitlines() if line.startswith("ExecStart=")]
    return line.removeprefix("ExecStart=")


def unix(model):
    socket = paths_beside(model)[SOCKET]
    _, client = snippet("In place of nbspam filter", {"$HOME/.nbspam.socket": socket}).splitlines()
    require("spamc")
    return Pair(shlex.split(exec_start("nbspam.service", model)), shlex.split(client), socket)


def tcp(model):
    port = free_port()
    server = [NBSPAM, "serve", "-m", model, "--listen", f"127.0.0.1:{port}", "--allow-tell"]
    client = [require("spamc"), "-x", "-d", "127.0.0.1", "-p", str(port), "-s", "67108864"]
    return Pair(server, client, port)


@contextmanager
def serving(pair, **options):
    with running(pair.server, **options) as process:
        wait_until(lambda: is_listening(pair.address), process)
        yield pair.client
