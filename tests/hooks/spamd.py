"""`nbspam serve` and the spamc command that reaches it, both as the recipes give them."""

import shlex
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from tests.hooks.programs import free_port, is_listening, require, running, wait_until
from tests.hooks.recipes import MODEL, PROGRAM, snippet
from tests.support import NBSPAM


class Pair(NamedTuple):
    server: list[str]
    client: list[str]
    address: int | Path


def unix(model):
    socket = model.with_name("socket")
    paths = {PROGRAM: NBSPAM, MODEL: model, "/run/nbspam/socket": socket}
    unit = snippet("/etc/systemd/system/nbspam.service", paths).replace("\\\n", "")
    (server,) = [line for line in unit.splitlines() if line.startswith("ExecStart=")]
    _, client = snippet("Over the Unix socket", paths).splitlines()
    return _pair(server.removeprefix("ExecStart="), client, socket)


def tcp(model):
    port = free_port()
    text = snippet("Over loopback TCP", {PROGRAM: NBSPAM, MODEL: model, "7830": port})
    _, server, client = text.splitlines()
    return _pair(server.removesuffix("&"), client, port)


def _pair(server, client, address):
    name, *options = shlex.split(client.removesuffix("< message.eml"))
    return Pair(shlex.split(server), [require(name), *options], address)


@contextmanager
def serving(pair):
    with running(pair.server) as process:
        wait_until(lambda: is_listening(pair.address), process)
        yield pair.client
