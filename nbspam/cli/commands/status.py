"""`nbspam status`."""

import os
import time
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import click

from nbspam.accounts import history, services
from nbspam.accounts.config import Account
from nbspam.accounts.runs import Runs
from nbspam.api.summary import summarise
from nbspam.cli import options, output
from nbspam.errors import NbspamError
from nbspam.labels import HAM, SPAM
from nbspam.store import reading
from nbspam.store.judged import Judged
from nbspam.verdict.readiness import ENOUGH_MESSAGES, lacking

Fields = dict[str, Any]

_MANY_SUSPECTS = 5
_HOW_TO_TEACH = {
    SPAM: "put each spam that reaches the inbox in Junk",
    HAM: "keep the mail that you want, in the inbox or any folder",
}
_WEEK = {
    "judged": "judged",
    "moved": "moved to Junk",
    "suspected": "suspected",
    "unsure": "left as unsure",
}


@click.command("status")
@click.option(
    "--stale",
    type=click.FloatRange(0),
    default=24,
    metavar="HOURS",
    help="How recent a last run must be. Default: 24.",
)
@options.config
@options.model
@options.as_json
def command(stale: float, config: str | None, model: str | None, as_json: bool) -> int:
    """Show whether it is running, and what it has done this week.

    It connects nowhere. It exits 0 if every account's last run succeeded and is recent, else 1.

    \b
    Example:
      nbspam status --stale 1
    """
    settings = history.settings(config, model)
    accounts, models = [], []
    for path in history.models(settings):
        known, week = _read(path)
        users = [account for account in settings.accounts.values() if account.model == path]
        accounts += [_account(account, week, stale) for account in users]
        models.append(known | {"advice": _advice(known, users, history.numbers(week))})
    is_well = bool(accounts) and all(account["ok"] for account in accounts)
    if as_json:
        output.json_line({"ok": is_well, "accounts": accounts, "models": models})
    else:
        if not accounts:
            output.line(f"There is no account in {output.short_path(settings.path)}.")
            output.line()
        service = services.for_this_machine(settings.path)
        start = service.restart if service and service.is_installed() else "nbspam sort --watch"
        for account in accounts:
            _print_account(account, stale, start)
        for known in models:
            _print_model(known)
    return 0 if is_well else 1


def _read(path: str) -> tuple[Fields, list[Judged]]:
    """What a model knows, and the week's mail. Trouble with it is part of the answer."""
    known: Fields = {"model": path, "messages": {}, "ready": False, "warnings": [], "error": None}
    week: list[Judged] = []
    try:
        if os.path.exists(path):
            summary = summarise(reading.load(path))
            known.update(messages=summary.messages, ready=summary.ready, warnings=summary.warnings)
        for _, journal in history.journals([path]):
            week = history.recent(journal, days=7)
    except NbspamError as error:
        known["error"] = str(error)
    return known, week


def _account(account: Account, week: list[Judged], stale: float) -> Fields:
    runs = Runs(account)
    latest = runs.latest()
    if latest.run is None:
        state = "never run"
    elif latest.has_failed:
        state = "failing"
    else:
        state = "working" if time.time() - latest.run <= stale * 3600 else "stale"
    mailbox = account.mailbox
    return {
        "name": account.name,
        "address": account.address,
        "model": account.model,
        "ok": state == "working",
        "state": state,
        "last_run": output.iso_time(latest.run),
        "last_success": output.iso_time(latest.success),
        "last_error": latest.error,
        "last_error_time": output.iso_time(latest.failure),
        "watching": runs.is_watched(),
        "week": history.numbers([each for each in week if each.account == mailbox]),
    }


def _advice(known: Fields, accounts: Sequence[Account], week: dict[str, int]) -> str:
    """The one thing that would help most."""
    if not accounts:
        return "Run nbspam setup, to add your mailbox."
    if known["error"]:
        return f"{known['error']}."
    if not os.path.exists(known["model"]):
        return "Run nbspam sort. Its first run learns from your folders."
    for label, count in sorted(lacking(known["messages"]).items(), reverse=True):
        return f"It needs {count} more {label} before it can judge: {_HOW_TO_TEACH[label]}."
    for account in accounts:
        if not (account.options.get("suspects") or account.options.get("learn_only")):
            return (
                "Give doubtful mail a folder, so that it leaves the inbox too: "
                f"nbspam setup {account.name} --suspects Suspects"
            )
    if week["waiting"] >= _MANY_SUSPECTS:
        return (
            f"{week['waiting']:,} suspects are waiting. Move the spam to Junk and the rest to the "
            "inbox: it learns most from these."
        )
    if few := lacking(known["messages"], ENOUGH_MESSAGES):
        label = max(few, key=few.__getitem__)
        return f"About {few[label]} more {label} would make it surer: {_HOW_TO_TEACH[label]}."
    return next(iter(known["warnings"]), "Nothing is lacking. Look at nbspam review now and then.")


def _print_account(account: Fields, stale: float, start: str) -> None:
    week = account["week"]
    state = account["state"].replace("stale", f"no run in the last {stale:g} h")
    output.line(f"{account['name']}: {state}")
    rows = [("address", output.short_path(account["address"]))]
    if account["last_run"]:
        rows.append(("last run", _when(account["last_run"])))
    if account["state"] == "failing":
        rows += [("error", account["last_error"]), ("last success", _when(account["last_success"]))]
    elif account["last_error"]:
        rows.append(("last error", f"{_when(account['last_error_time'])}: {account['last_error']}"))
    remedy = "" if account["ok"] else f"; to start it: {start}"
    rows.append(("watcher", "running" if account["watching"] else f"not running{remedy}"))
    counts = {words: week[name] for name, words in _WEEK.items()}
    rows.append(("this week", output.counted(counts) if week["judged"] else "no mail judged"))
    if week["rescued"] or week["missed"]:
        rows.append(("you", f"rescued {week['rescued']:,}, junked {week['missed']:,} that it left"))
    output.table([(f"  {name}", value) for name, value in rows], "<")
    output.line()


def _print_model(known: Fields) -> None:
    knows = "cannot be read" if known["error"] else output.counted(known["messages"])
    output.line(f"model: {output.short_path(known['model'])}")
    output.table([("  knows", knows or "nothing yet"), ("  next", known["advice"])], "<")


def _when(iso: str | None) -> str:
    if not iso:
        return "never"
    moment = datetime.fromisoformat(iso)
    ago = "just now"
    for unit, seconds in (("minute", 60), ("hour", 3600), ("day", 86400)):
        if (count := int(time.time() - moment.timestamp()) // seconds) > 0:
            ago = f"{count} {unit}{'s' * (count > 1)} ago"
    return f"{moment:%Y-%m-%d %H:%M} ({ago})"
