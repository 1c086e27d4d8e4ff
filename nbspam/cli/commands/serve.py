"""`nbspam serve`."""

import asyncio
import os
import signal
import socket
import threading
from contextlib import AbstractContextManager, suppress
from functools import partial

import click

import nbspam
from nbspam.accounts import runs
from nbspam.cli import options
from nbspam.cli.options import FROM_1, PATH, flag, value
from nbspam.cli.output import terminal
from nbspam.errors import UsageError
from nbspam.labels import SPAM
from nbspam.model import updates
from nbspam.runtime import memory
from nbspam.server import listeners
from nbspam.server.cache import SiteModel
from nbspam.server.connections import Limits, Server
from nbspam.server.protocol import Answer, Request
from nbspam.server.requestlog import log_line
from nbspam.server.service import Service
from nbspam.server.teaching import Teaching
from nbspam.store import journal_files, reading, user_corrections
from nbspam.util.times import DAY


def _parse_mode(_context: click.Context, _option: click.Parameter, value: str | None) -> int | None:
    if value is not None and (not value or value.strip("01234567") or int(value, 8) > 0o777):
        raise click.BadParameter("write it in octal, such as 660.")
    return None if value is None else int(value, 8)


@click.command()
@options.model
@value("--socket socket_path PATH", "Listen on this Unix socket.", PATH)
@value("--socket-mode MODE", "Who may connect to it. Default: 600.", callback=_parse_mode)
@value("--listen HOST:PORT", "Or listen on TCP. Default: 127.0.0.1:783.")
@flag("--allow-tell", "Let any client teach (spamc -L). The model need not exist yet.")
@options.users
@flag("--share-reports", "Let what two or more users agree on train the site's model too.")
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
    share_reports: bool,
    log: str | None,
    spam_cutoff: float | None,
    ham_cutoff: float | None,
    max_size: int,
    max_connections: int,
    timeout: float,
) -> None:
    """Run a server for spamc, Exim and other spamd clients.

    If a systemd socket unit starts it, it listens on that unit's socket. The model is read again
    when its file changes. With --users and --allow-tell, what a user teaches changes their own
    verdicts, and nobody else's unless you add --share-reports. SIGTERM finishes the requests in
    flight.

    \b
    Example:
      nbspam serve --socket /run/nbspam/socket --socket-mode 660
      spamc -U /run/nbspam/socket -c < message.eml
    """
    if socket_path and listen:
        raise UsageError("--socket and --listen are two ways to listen", "give one")
    if socket_mode is not None and not socket_path:
        raise UsageError("--socket-mode is for a Unix socket", "add --socket PATH")
    if share_reports and not (allow_tell and users):
        raise UsageError("--share-reports shares what users teach", "add --allow-tell and --users")

    memory.keep_flat()
    folder = None if users is None else user_corrections.checked_folder(users)
    path = reading.model_path(model)
    # A journal without its model means a lost model, which is an error, and not a new site.
    is_new_site = allow_tell and not (os.path.lexists(path) or journal_files.is_there(path))
    site = SiteModel(
        path,
        load=partial(nbspam.load, path, ham_cutoff=ham_cutoff, spam_cutoff=spam_cutoff),
        note=_note,
        until_created=_empty_classifier(path, ham_cutoff, spam_cutoff) if is_new_site else None,
    )
    teaching = Teaching(site, folder, share_reports, _note) if allow_tell else None
    server = Server(
        Service(site, folder, teaching, _note),
        Limits(max_size=max_size, max_connections=max_connections, timeout=timeout),
        note=_note,
        log_request=partial(_log_request, log),
    )
    if is_new_site:
        _note(f"there is no model at {path} yet, so every verdict is unsure until it is trained")
    with runs.held(runs.server_lock(path)):
        asyncio.run(_serve(server, listeners.listening(socket_path, socket_mode, listen)))
        if teaching:
            teaching.finish()


def _empty_classifier(
    path: str, ham_cutoff: float | None, spam_cutoff: float | None
) -> nbspam.Classifier:
    """Return a spam filter that has the labels spam and ham, and no messages."""
    classifier = nbspam.Classifier(path=os.path.abspath(path))
    updates.count(classifier.model, [], SPAM, 0)
    classifier.override_cutoffs(ham_cutoff, spam_cutoff)
    return classifier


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


# These two ignore errors, so that mail is still filtered when a log cannot be written.
def _note(text: str) -> None:
    with suppress(OSError):
        terminal.notes([f"nbspam: {text}"])


def _log_request(form: str | None, request: Request | None, answer: Answer, seconds: float) -> None:
    if form:
        with suppress(OSError):
            os.write(1, f"{log_line(form, request, answer, seconds)}\n".encode())
