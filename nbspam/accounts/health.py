"""The checks behind `nbspam status`: the health of each account and model, and what to do next."""

import os
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from nbspam.accounts.config import Account, Config
from nbspam.accounts.runs import RunRecord, Runs, is_held, server_lock
from nbspam.api.summary import summarise
from nbspam.errors import NbspamError
from nbspam.labels import HAM, SPAM
from nbspam.mailboxes.roles import Role
from nbspam.model.readiness import ENOUGH_MESSAGES, lacking
from nbspam.sorting.readiness import Readiness, readiness_of
from nbspam.sorting.reasons import Why
from nbspam.sorting.state import State, addresses
from nbspam.store import journal_files, judged, reading
from nbspam.store.journal import Journal
from nbspam.store.judged import Judged
from nbspam.util.times import DAY, HOUR, iso_time

_MANY_SUSPECTS = 5
_HOW_TO_TEACH = {
    SPAM: "put each spam that reaches the inbox in Junk",
    HAM: "keep the mail that you want, in the inbox or any folder",
}


@dataclass
class AccountHealth:
    """How an account is doing, as of its last run. Times are in ISO 8601."""

    name: str
    address: str
    model: str
    ok: bool
    state: str  # "working", "learning", "failing", "stopped", "stale" or "never run"
    needs_you: bool  # The failure will not go away by itself.
    last_run: str | None
    last_success: str | None
    last_error: str | None
    last_error_time: str | None
    watching: bool
    week: dict[str, int]
    suspects: int  # How many messages are in the folder for suspects.
    oldest_suspect: str | None
    mostly_read: bool  # Most new mail has been read by the time that `sort` sees it.


@dataclass
class ModelHealth:
    """How a model is doing. If it cannot be read, `error` says why."""

    model: str
    serving: bool
    saved: str | None = None
    bytes: int = 0
    messages: dict[str, int] = field(default_factory=dict)
    ready: bool = False
    warnings: Sequence[str] = ()
    error: str | None = None
    advice: str = ""


@dataclass
class Health:
    """What `status` reports.

    `ok` means that every account is working or learning. If there are no accounts, it means that
    the model is ready.
    """

    ok: bool
    accounts: list[AccountHealth]
    models: list[ModelHealth]


def check(config: Config, stale_hours: float) -> Health:
    """Check the accounts and models by their files, without connecting or writing anything.

    An account whose last run was more than `stale_hours` ago is not working.
    """
    all_reports, models = [], []
    for path in config.models:
        accounts = [account for account in config.accounts.values() if account.model == path]
        model = ModelHealth(path, is_held(server_lock(path)))
        week: list[Judged] = []
        suspects: dict[str, list[float]] = {}
        readiness = Readiness(lacking({}))
        try:
            fitted_up_to = _read_model(model)
            for _, journal in journal_files.journals([path] if accounts else []):
                week = judged.listed(journal, "time >= ?", time.time() - 7 * DAY)
                suspects = _suspects(journal)
                readiness = readiness_of(journal, fitted_up_to)
        except NbspamError as error:
            model.error = str(error)
        reports = [
            _account(account, week, suspects.get(account.mailbox, []), stale_hours, readiness)
            for account in accounts
        ]
        model.advice = _advice(model, accounts, reports, readiness)
        all_reports += reports
        models.append(model)
    is_well = all(report.ok for report in all_reports) if all_reports else models[0].ready
    return Health(is_well, all_reports, models)


def _read_model(model: ModelHealth) -> int:
    """Fill in what the model's file says. Return the journal's last row at the time of its fit."""
    if not os.path.exists(model.model):
        return 0
    file = os.stat(model.model)
    model.saved, model.bytes = iso_time(file.st_mtime), file.st_size
    loaded = reading.load(model.model)
    summary = summarise(loaded)
    model.messages, model.ready = summary.messages, summary.ready
    model.warnings = summary.warnings
    return loaded.journal.fitted_row_id


def _suspects(journal: Journal) -> dict[str, list[float]]:
    """Return the arrival times of the messages in each mailbox's folder for suspects."""
    states = {address: State(journal, address, time.time()) for address in addresses(journal)}
    return {
        address: [copy.arrived for copy in state.find("role = ? AND gone = 0", Role.SUSPECTS)]
        for address, state in states.items()
    }


def _account(
    account: Account,
    week: list[Judged],
    suspects: list[float],
    stale_hours: float,
    readiness: Readiness,
) -> AccountHealth:
    runs, mailbox = Runs(account), account.mailbox
    latest, is_watched = runs.for_status(), runs.is_watched()
    state = _state(latest, is_watched, stale_hours)
    if state == "working" and readiness.is_learning:
        state = "learning"
    return AccountHealth(
        account.name,
        account.address,
        account.model,
        ok=state in ("working", "learning"),
        state=state,
        needs_you=bool(latest.needs_user_since),
        last_run=iso_time(latest.run),
        last_success=iso_time(latest.success),
        last_error=latest.error,
        last_error_time=iso_time(latest.failure),
        watching=is_watched,
        week=_counts([message for message in week if message.account == mailbox])
        | {"waiting": len(suspects)},
        suspects=len(suspects),
        oldest_suspect=iso_time(min(suspects, default=None)),
        mostly_read=latest.is_mostly_read,
    )


def _state(latest: RunRecord, is_watched: bool, stale_hours: float) -> str:
    if latest.run is None:
        return "never run"
    if latest.has_failed:
        return "failing"
    if latest.runs_since_watcher is not None and not is_watched:
        return "stopped"
    return "working" if time.time() - latest.run <= stale_hours * HOUR else "stale"


def _counts(messages: list[Judged]) -> dict[str, int]:
    """Count what `sort` did with some messages, and what the user then did."""
    verdicts = Counter(message.verdict for message in messages)
    stayed = [message for message in messages if not message.has_left_the_inbox]
    return {
        "judged": len(messages),
        "moved": verdicts["spam"] + verdicts["blocked"],
        "suspected": verdicts["suspected"],
        "unsure": verdicts["unsure"],
        "rescued": sum(message.why == Why.RESCUED for message in messages),
        "missed": sum(message.place == "junk" for message in stayed),
    }


def _advice(
    model: ModelHealth, accounts: list[Account], reports: list[AccountHealth], readiness: Readiness
) -> str:
    """Return the one piece of advice that would help most. `reports` match `accounts`."""
    if model.error:
        return f"{model.error}."
    if not (accounts or model.saved):
        return "Run nbspam setup, to add your mailbox, or nbspam train, to make a model for a hook."
    if not accounts:
        return next(iter(model.warnings), "Nothing is lacking. Correct mistakes with nbspam learn.")
    if not model.saved:
        return "Run nbspam sort. Its first run learns from your folders."
    for label, count in sorted(lacking(model.messages).items(), reverse=True):
        return f"It needs {count} more {label} before it can judge: {_HOW_TO_TEACH[label]}."
    if readiness.is_learning:
        return readiness.advice()
    for account, health in zip(accounts, reports, strict=True):
        if account.options.get("learn_only"):
            continue
        if health.mostly_read and not account.options.get("move_read"):
            return (
                "Most new mail is marked as read before it can be sorted, so it stays in the "
                f"inbox. To move it too: nbspam setup {account.name} --move-read"
            )
        if not account.options.get("suspects"):
            return (
                "Give doubtful mail a folder, so that it leaves the inbox too: "
                f"nbspam setup {account.name} --suspects Suspects"
            )
    if (waiting := sum(report.suspects for report in reports)) >= _MANY_SUSPECTS:
        return (
            f"{waiting:,} suspects are waiting. Move the spam to Junk and the rest to the inbox: "
            "it learns most from these."
        )
    if few := lacking(model.messages, ENOUGH_MESSAGES):
        label = max(few, key=few.__getitem__)
        return f"About {few[label]} more {label} would make it surer: {_HOW_TO_TEACH[label]}."
    return next(iter(model.warnings), "Nothing is lacking. Look at nbspam review now and then.")
