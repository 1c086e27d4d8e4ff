"""`nbspam status`."""

import time
from datetime import datetime
from typing import Any

import click

from nbspam.accounts import config as settings_file
from nbspam.accounts import health, services
from nbspam.accounts.health import AccountHealth, Health, ModelHealth
from nbspam.cli import options
from nbspam.cli.options import AMOUNT, PATH, value
from nbspam.cli.output import render, terminal
from nbspam.errors import UnavailableError, UsageError
from nbspam.server import monitoring
from nbspam.util.times import DAY, HOUR
from nbspam.util.wording import counted, plural

# The week's counts to print, by their names in the JSON.
_WEEK = {
    "judged": "judged",
    "moved": "moved to Junk",
    "suspected": "suspected",
    "unsure": "left as unsure",
}


@click.command()
@value("--stale HOURS", "How recent a last run must be.", AMOUNT, default=24)
@value("--socket socket_path PATH", "Check only the server at this Unix socket.", PATH)
@value("--server host HOST:PORT", "Check only the server at this TCP address.")
@options.config
@options.model
@options.json
def status(
    stale: float, socket_path: str | None, host: str | None, config: str | None, model: str | None
) -> int:
    """Show whether nbspam is working, and what it has done this week.

    It exits 0 if every account is working or still learning, or if there is none and the model is
    ready. Otherwise it exits 1. It does not connect to your mailboxes.

    With --socket or --server, it asks `nbspam serve` for its counts, and exits 0 if that answers.

    \b
    Example:
      nbspam status --stale 1
      nbspam status --socket /run/nbspam/socket --json
    """
    if socket_path is not None or host is not None:
        return _check_server(socket_path, host)
    settings = settings_file.load(config).with_model(model)
    report = health.check(settings, stale)
    service = services.for_this_machine(settings.path)
    start = service.restart if service and service.is_installed() else "nbspam sort --watch"
    render.show(report, lambda _: _print(report, stale, start))
    return 0 if report.ok else 1


def _check_server(socket_path: str | None, host: str | None) -> int:
    if socket_path and host:
        raise UsageError("--socket and --server are two ways to reach a server", "give one")
    server: dict[str, Any] = {"address": socket_path or host, "error": None}
    try:
        server |= monitoring.ask(socket_path, host)
    except UnavailableError as error:
        server["error"] = str(error)
    is_ok = server["error"] is None
    render.show({"ok": is_ok, "server": server}, lambda _: _print_server(server))
    return 0 if is_ok else 1


def _print_server(server: dict[str, Any]) -> None:
    if server["error"]:
        _print_block(f"{server['address']}: not answering", {"error": server["error"]})
        return
    knows = counted(server["messages"])
    if not server["ready"]:
        knows += ", which is too little, so every verdict is unsure"
    verbs = f" ({counted(server['verbs'])})" if server["verbs"] else ""
    rows = {
        "version": server["version"],
        "started": _when(server["started"]),
        "knows": knows,
        "requests": f"{server['requests']:,}{verbs}",
        "verdicts": counted(server["verdicts"]),
        "errors": f"{server['errors']:,}",
    }
    _print_block(f"{server['address']}: answering", rows)


def _print(report: Health, stale: float, start: str) -> None:
    """Print the report as text. `start` is the command that would start a watcher."""
    states = {"stale": f"no run in the last {stale:g} h", "stopped": "its watcher has stopped"}
    for account in report.accounts:
        state = states.get(account.state, account.state)
        if account.needs_you:
            state += ", and needs you"
        _print_block(f"{account.name}: {state}", _account_rows(account, start))
        terminal.line()
    for model in report.models:
        rows = _model_rows(model, is_for_hooks=not report.accounts)
        _print_block(f"model: {terminal.short_path(model.model)}", rows)


def _print_block(title: str, rows: dict[str, object]) -> None:
    terminal.line(title)
    terminal.table([(f"  {name}", value) for name, value in rows.items()], "<")


def _account_rows(account: AccountHealth, start: str) -> dict[str, object]:
    rows: dict[str, object] = {"address": terminal.short_path(account.address)}
    if account.last_run:
        rows["last run"] = _when(account.last_run)
    if account.state == "failing":
        rows |= {"error": account.last_error, "last success": _when(account.last_success)}
    elif account.last_error:
        rows["last error"] = f"{_when(account.last_error_time)}: {account.last_error}"
    remedy = "" if account.ok else f"; to start it: {start}"
    rows["watcher"] = "running" if account.watching else f"not running{remedy}"
    week = account.week
    counts = {words: week[name] for name, words in _WEEK.items()}
    rows["this week"] = counted(counts) if week["judged"] else "no mail judged"
    if week["rescued"] or week["missed"]:
        rows["you"] = f"rescued {week['rescued']:,}, junked {week['missed']:,} that it left"
    if account.suspects:
        rows["suspects"] = f"{account.suspects:,}, the oldest from {_when(account.oldest_suspect)}"
    return rows


def _model_rows(model: ModelHealth, is_for_hooks: bool) -> dict[str, object]:
    knows = "cannot be read" if model.error else counted(model.messages)
    rows: dict[str, object] = {"knows": knows or "nothing yet"}
    if model.saved:
        rows["saved"] = f"{_when(model.saved)}, {model.bytes / 1e6:,.2f} MB"
    if model.serving or (model.saved and is_for_hooks):
        rows["server"] = "running" if model.serving else "not running"
    return rows | {"next": model.advice}


def _when(iso: str | None) -> str:
    """Format a time, as in "2026-01-05 10:00 (3 hours ago)"."""
    if not iso:
        return "never"
    moment = datetime.fromisoformat(iso)
    ago = "just now"
    for unit, seconds in (("minute", 60), ("hour", HOUR), ("day", DAY)):
        if (count := int(time.time() - moment.timestamp()) // seconds) > 0:
            ago = f"{plural(count, unit)} ago"
    return f"{moment:%Y-%m-%d %H:%M} ({ago})"
