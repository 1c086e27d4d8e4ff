"""What `nbspam status` finds out: how each account and model is, and what would help most."""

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
    state: str  # "working", "failing", "stopped", "stale" or "never run"
    needs_you: bool  # its fault will not pass by itself
    last_run: str | None
    last_success: str | None
    last_error: str | None
    last_error_time: str | None
    watching: bool
    week: dict[str, int]
    suspects: int  # in their folder
    oldest_suspect: str | None
    mostly_read: bool  # new mail, by the time that `sort` sees it


@dataclass
class ModelHealth:
    """How a model is doing. A fault in reading it is part of the answer."""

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
    """What `status` reports. `ok` if every account works, or with none if the model is ready."""

    ok: bool
    accounts: list[AccountHealth]
    models: list[ModelHealth]


def check(config: Config, stale_hours: float) -> Health:
    """Look at the records on disk. Nothing connects, and nothing is written."""
    accounts, models = [], []
    for path in config.models:
        users = [account for account in config.accounts.values() if account.model == path]
        model = ModelHealth(path, is_held(server_lock(path)))
        week: list[Judged] = []
        suspects: dict[str, list[float]] = {}
        try:
            _read_model(model)
            for _, journal in journal_files.journals([path] if users else []):
                week = judged.listed(journal, "time >= ?", time.time() - 7 * DAY)
                suspects = _suspects(journal)
        except NbspamError as error:
            model.error = str(error)
        found = [
            _account(user, week, suspects.get(user.mailbox, []), stale_hours) for user in users
        ]
        model.advice = _advice(model, users, found)
        accounts += found
        models.append(model)
    is_well = all(each.ok for each in accounts) if accounts else models[0].ready
    return Health(is_well, accounts, models)


def _read_model(model: ModelHealth) -> None:
    if os.path.exists(model.model):
        file = os.stat(model.model)
        model.saved, model.bytes = iso_time(file.st_mtime), file.st_size
        summary = summarise(reading.load(model.model))
        model.messages, model.ready = summary.messages, summary.ready
        model.warnings = summary.warnings


def _suspects(journal: Journal) -> dict[str, list[float]]:
    """For each mailbox, when each message that is now in its folder for suspects arrived."""
    states = {address: State(journal, address, time.time()) for address in addresses(journal)}
    return {
        address: [copy.arrived for copy in state.find("role = ? AND gone = 0", Role.SUSPECTS)]
        for address, state in states.items()
    }


def _account(
    account: Account, week: list[Judged], suspects: list[float], stale_hours: float
) -> AccountHealth:
    runs, mailbox = Runs(account), account.mailbox
    latest, is_watched = runs.latest(), runs.is_watched()
    state = _state(latest, is_watched, stale_hours)
    return AccountHealth(
        account.name,
        account.address,
        account.model,
        ok=state == "working",
        state=state,
        needs_you=bool(latest.needs_user_since),
        last_run=iso_time(latest.run),
        last_success=iso_time(latest.success),
        last_error=latest.error,
        last_error_time=iso_time(latest.failure),
        watching=is_watched,
        week=_counts([each for each in week if each.account == mailbox])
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
    """What `sort` did with some messages, and what the user then did."""
    verdicts = Counter(each.verdict for each in messages)
    stayed = [each for each in messages if not each.has_left_the_inbox]
    return {
        "judged": len(messages),
        "moved": verdicts["spam"] + verdicts["blocked"],
        "suspected": verdicts["suspected"],
        "unsure": verdicts["unsure"],
        "rescued": sum(each.why == Why.RESCUED for each in messages),
        "missed": sum(each.place == "junk" for each in stayed),
    }


def _advice(model: ModelHealth, users: list[Account], found: list[AccountHealth]) -> str:
    """The one thing that would help most."""
    if model.error:
        return f"{model.error}."
    if not (users or model.saved):
        return "Run nbspam setup, to add your mailbox, or nbspam train, to make a model for a hook."
    if not users:
        return next(iter(model.warnings), "Nothing is lacking. Correct mistakes with nbspam learn.")
    if not model.saved:
        return "Run nbspam sort. Its first run learns from your folders."
    for label, count in sorted(lacking(model.messages).items(), reverse=True):
        return f"It needs {count} more {label} before it can judge: {_HOW_TO_TEACH[label]}."
    for account, health in zip(users, found, strict=True):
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
    if (waiting := sum(each.suspects for each in found)) >= _MANY_SUSPECTS:
        return (
            f"{waiting:,} suspects are waiting. Move the spam to Junk and the rest to the inbox: "
            "it learns most from these."
        )
    if few := lacking(model.messages, ENOUGH_MESSAGES):
        label = max(few, key=few.__getitem__)
        return f"About {few[label]} more {label} would make it surer: {_HOW_TO_TEACH[label]}."
    return next(iter(model.warnings), "Nothing is lacking. Look at nbspam review now and then.")
