"""`nbspam serve`."""

import asyncio
import os
import signal
import socket
import threading
from contextlib import AbstractContextManager, suppress
from functools import partial

import click

from nbspam.accounts import presence
from nbspam.api.classifier import load
from nbspam.cli import options, output
from nbspam.cli import users as user_options
from nbspam.errors import UsageError
from nbspam.server import listeners, memory, requestlog, systemd
from nbspam.server.models import SiteModel
from nbspam.server.protocol import Request
from nbspam.server.service import Answer, Service
from nbspam.server.visits import Limits, Server
from nbspam.store import layers
from nbspam.store.reading import model_path

_DEFAULTS = Limits()


def _mode(_context: click.Context, _option: click.Parameter, value: str | None) -> int | None:
    if value is not None and (not value or value.strip("01234567") or int(value, 8) > 0o777):
        raise click.BadParameter("write it in octal, such as 660.")
    return None if value is None else int(value, 8)


@click.command("serve")
@options.model
@click.option("--socket", "socket_path", type=options.PATH, help="Listen on this Unix socket.")
@click.option(
    "--socket-mode", metavar="MODE", callback=_mode, help="Who may connect to it. Default: 600."
)
@click.option("--listen", metavar="HOST:PORT", help="Or listen on TCP. Default: 127.0.0.1:783.")
@click.option("--allow-tell", is_flag=True, help="Let any client teach (spamc -L).")
@user_options.folder
@click.option(
    "--log",
    "log_form",
    type=click.Choice(["text", "json"]),
    help="Print a line for each request, on standard output.",
)
@options.cutoffs
@click.option(
    "--max-size",
    type=click.IntRange(1),
    default=_DEFAULTS.max_size,
    metavar="BYTES",
    help="The largest message, as sent and as inflated. Default: 64 MiB.",
)
@click.option(
    "--max-connections",
    type=click.IntRange(1),
    default=_DEFAULTS.max_connections,
    metavar="N",
    help=f"Clients served at once. Default: {_DEFAULTS.max_connections}.",
)
@click.option(
    "--timeout",
    type=click.FloatRange(0, 86400, min_open=True),
    default=_DEFAULTS.timeout,
    metavar="SECONDS",
    help=f"How long a client may be idle. Default: {_DEFAULTS.timeout:g}.",
)
def command(
    model: str | None,
    socket_path: str | None,
    socket_mode: int | None,
    listen: str | None,
    allow_tell: bool,
    users: str | None,
    log_form: str | None,
    spam_cutoff: float | None,
    ham_cutoff: float | None,
    max_size: int,
    max_connections: int,
    timeout: float,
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
    folder = None if users is None else layers.checked_folder(users)
    path = model_path(model)
    site = SiteModel(path, partial(load, path, ham_cutoff, spam_cutoff), _note)
    service = Service(site, folder, allow_tell, _note)
    limits = Limits(max_size, max_connections, timeout)
    server = Server(service, limits, _note, partial(_record, log_form))
    with presence.held(presence.of_server(path)):
        asyncio.run(_serve(server, _listening(socket_path, socket_mode, listen)))


def _listening(
    path: str | None, mode: int | None, listen: str | None
) -> AbstractContextManager[socket.socket]:
    if path:
        return listeners.unix(path, 0o600 if mode is None else mode)
    if listen:
        return listeners.tcp(listen)
    return systemd.passed_socket() or listeners.tcp("127.0.0.1:783")


async def _serve(server: Server, listening: AbstractContextManager[socket.socket]) -> None:
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    with listening as listener:
        _note(f"listening on {listeners.address(listener)}")
        systemd.notify("READY=1", _note)
        await server.accept_until(stop, listener)
        systemd.notify("STOPPING=1", _note)
    await server.finish()


# Mail is still filtered when a log cannot be written.
def _note(text: str) -> None:
    with suppress(OSError):
        output.notes([f"nbspam: {text}"])


def _record(form: str | None, request: Request | None, answer: Answer, seconds: float) -> None:
    if form:
        with suppress(OSError):
            os.write(1, f"{requestlog.line(form, request, answer, seconds)}\n".encode())
