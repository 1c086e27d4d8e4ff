"""`nbspam serve`."""

import asyncio
import os
import signal
import socket
import threading
from contextlib import AbstractContextManager, suppress
from functools import partial
from typing import Any

import click

import nbspam
from nbspam.accounts import runs
from nbspam.cli import options
from nbspam.cli.options import FROM_1, PATH, flag, value
from nbspam.cli.output import terminal
from nbspam.errors import UsageError
from nbspam.runtime import memory
from nbspam.server import listeners
from nbspam.server.cache import SiteModel
from nbspam.server.connections import Limits, Server
from nbspam.server.protocol import Request
from nbspam.server.requestlog import log_line
from nbspam.server.service import Answer, Service
from nbspam.store import reading, user_corrections
from nbspam.util.times import DAY


def _mode(_context: click.Context, _option: click.Parameter, value: str | None) -> int | None:
    if value is not None and (not value or value.strip("01234567") or int(value, 8) > 0o777):
        raise click.BadParameter("write it in octal, such as 660.")
    return None if value is None else int(value, 8)


@click.command()
@options.model
@value("--socket socket_path PATH", "Listen on this Unix socket.", PATH)
@value("--socket-mode MODE", "Who may connect to it. Default: 600.", callback=_mode)
@value("--listen HOST:PORT", "Or listen on TCP. Default: 127.0.0.1:783.")
@flag("--allow-tell", "Let any client teach (spamc -L).")
@options.users
@value(
    "--log [text|json]",
    "Print a line for each request, on standard output.",
    click.Choice(["text", "json"]),
)
@options.cutoffs
@value(
    "--max-size BYTES",
    "The largest message, as sent and as inflated. Default: 64 MiB.",
    FROM_1,
    default=Limits().max_size,
)
@value("--max-connections N", "Clients served at once.", FROM_1, default=Limits().max_connections)
@value(
    "--timeout SECONDS",
    "How long a client may be idle.",
    click.FloatRange(0, DAY, min_open=True),
    default=Limits().timeout,
)
def serve(
    model: str | None,
    socket_path: str | None,
    socket_mode: int | None,
    listen: str | None,
    allow_tell: bool,
    users: str | None,
    log: str | None,
    **rest: Any,
) -> None:
    """Stay resident, and answer spamc, Exim and other spamd clients.

    Started by a systemd socket unit, it listens on that unit's socket. The model is read again when
    its file changes. With --users and --allow-tell, what a user teaches changes their own verdicts,
    and nobody else's. SIGTERM finishes the requests in flight.

    \b
    Example:
      nbspam serve --socket /run/nbspam/socket --socket-mode 660
      spamc -U /run/nbspam/socket -c < message.eml
    """
    if socket_path and listen:
        raise UsageError("--socket and --listen are two ways to listen", "give one")
    if socket_mode is not None and not socket_path:
        raise UsageError("--socket-mode is for a Unix socket", "add --socket PATH")

    memory.keep_flat()
    folder = None if users is None else user_corrections.checked_folder(users)
    path, limits = reading.model_path(model), Limits._make(map(rest.pop, Limits._fields))
    site = SiteModel(path, partial(nbspam.load, path, **rest), _note)
    server = Server(Service(site, folder, allow_tell, _note), limits, _note, partial(_record, log))
    with runs.held(runs.server_lock(path)):
        asyncio.run(_serve(server, listeners.listening(socket_path, socket_mode, listen)))


async def _serve(server: Server, listening: AbstractContextManager[socket.socket]) -> None:
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    with listening as listener:
        _note(f"listening on {listeners.address(listener)}")
        listeners.notify("READY=1", _note)
        await server.accept_until(stop, listener)
        listeners.notify("STOPPING=1", _note)
    await server.finish()


# Mail is still filtered when a log cannot be written.
def _note(text: str) -> None:
    with suppress(OSError):
        terminal.notes([f"nbspam: {text}"])


def _record(form: str | None, request: Request | None, answer: Answer, seconds: float) -> None:
    if form:
        with suppress(OSError):
            os.write(1, f"{log_line(form, request, answer, seconds)}\n".encode())
