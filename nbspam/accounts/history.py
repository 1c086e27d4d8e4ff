"""What `sort` judged lately, across the accounts and their models."""

import time
from collections.abc import Iterable, Iterator

from nbspam.accounts import config as settings_file
from nbspam.accounts.config import Config
from nbspam.store import judged, pairing, reading
from nbspam.store.journal import SECONDS_PER_DAY, Journal
from nbspam.store.judged import Judged

LEFT_THE_INBOX = ("spam", "suspected", "blocked")


def settings(config: str | None, model: str | None) -> Config:
    """The settings file, with any `-m` in place of its models."""
    found = settings_file.load(config)
    if not model:
        return found
    accounts = {name: each.overridden({"model": model}) for name, each in found.accounts.items()}
    return Config(found.path, {**found.shared, "model": model}, accounts)


def models(config: Config) -> list[str]:
    """The path of each model that an account uses, or else of the one that a new account would."""
    used = dict.fromkeys(account.model for account in config.accounts.values())
    return list(used) or [reading.model_path(config.shared.get("model"))]


def journals(paths: Iterable[str]) -> Iterator[tuple[str, Journal]]:
    """Each of these models that has a journal, and that journal, open until the next."""
    for path in filter(pairing.is_there, paths):
        with pairing.open_journal(path) as journal:
            yield path, journal


def model_with(message_id: str, config: str | None, model: str | None) -> str:
    """The model that `-m` names, else the account's whose journal has this id, else the usual."""
    from nbspam.api.teaching import record_with_id

    for path, journal in journals([] if model else models(settings_file.load(config))):
        if record_with_id(journal, message_id):
            return path
    return reading.model_path(model)


def recent(journal: Journal, days: float) -> list[Judged]:
    """The mail judged in the last days, less what has expired but is not yet erased."""
    return judged.since(journal, time.time() - min(days, judged.KEPT_DAYS) * SECONDS_PER_DAY)


def is_away(message: Judged) -> bool:
    """Whether `sort` took a message out of the inbox, and it has not come back."""
    return message.verdict in LEFT_THE_INBOX and message.place not in ("inbox", "filed")
