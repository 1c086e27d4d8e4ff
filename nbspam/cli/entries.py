"""What `allow` and `block` share."""

from collections.abc import Sequence
from datetime import datetime

import click

from nbspam.accounts import history, hosts
from nbspam.cli import asking, options, output
from nbspam.errors import UsageError
from nbspam.sorting import lists
from nbspam.sorting.lists import ALLOW, BLOCK, Entry, Lists
from nbspam.store import pairing

_DONE = {ALLOW: "Allowed", BLOCK: "Blocked"}
_RISK = {ALLOW: "lets spam through", BLOCK: "sends wanted mail to Junk"}

arguments = options.stack(
    click.argument("typed", nargs=-1, metavar="[ADDRESS|@DOMAIN|list:NAME]..."),
    click.option("--remove", is_flag=True, help="Take these entries out."),
    click.option("-y", "--yes", is_flag=True, help="Do not ask about a whole public provider."),
    options.config,
    options.model,
    options.as_json,
)


def run(
    kind: str,
    typed: Sequence[str],
    remove: bool,
    yes: bool,
    config: str | None,
    model: str | None,
    as_json: bool,
) -> None:
    """List, add or remove entries of one kind, in the journal of every account's model."""
    texts = list(dict.fromkeys(map(lists.parse, typed)))
    models = history.models(history.settings(config, model))
    if remove and not texts:
        raise UsageError(f"--remove needs an entry; nbspam {kind} lists them")
    before = _entries(models)
    if remove:
        _remove(kind, texts, before, models)
    elif texts:
        _warn(kind, texts, may_ask=not yes)
        _add(kind, texts, before, models)
    now = before if remove else _entries(models)
    shown = [now[text] for text in texts] or [each for each in now.values() if each.kind == kind]
    if as_json:
        action = "removed" if remove else "added" if texts else "listed"
        for entry in shown:
            output.json_line({"action": action, **_fields(entry)})
    elif texts:
        for text in texts:
            output.line(f"{'Removed' if remove else _DONE[kind]} {_in_words(text)}.")
    elif shown:
        output.table([("entry", "fired", "last fired", ""), *map(_cells, shown)], "<><")
    else:
        output.notes([f"Nothing is {_DONE[kind].lower()}. To add a sender: nbspam {kind} ADDRESS"])


def _entries(models: Sequence[str]) -> dict[str, Entry]:
    found: dict[str, Entry] = {}
    for _, journal in history.journals(models):
        for text, entry in Lists(journal).entries.items():
            if other := found.get(text):
                entry = entry._replace(
                    fired=entry.fired + other.fired,
                    last_fired=max(entry.last_fired or 0, other.last_fired or 0) or None,
                    switched_off=entry.switched_off or other.switched_off,
                )
            found[text] = entry
    return found


def _warn(kind: str, texts: list[str], may_ask: bool) -> None:
    for text in texts:
        if text.startswith("@") and hosts.is_public(text[1:]):
            output.notes([f"Warning: anyone can have an address {text}, so this {_RISK[kind]}."])
            question = f"{kind.title()} them all?"
            if may_ask and asking.has_terminal() and not asking.confirm(question, "--yes", False):
                raise UsageError("nothing was changed; give single addresses instead")


def _add(kind: str, texts: list[str], before: dict[str, Entry], models: Sequence[str]) -> None:
    for text in texts:
        if text in before and before[text].kind != kind:
            output.notes([f"{text} was {_DONE[before[text].kind].lower()} until now."])
    for path in models:
        with pairing.open_to_teach(path) as journal, journal.transaction():
            for text in texts:
                Lists(journal).add(kind, text)


def _remove(kind: str, texts: list[str], before: dict[str, Entry], models: Sequence[str]) -> None:
    for text in texts:
        if text not in before:
            raise UsageError(f"there is no entry {text}; nbspam {kind} lists them")
        if (other := before[text].kind) != kind:
            raise UsageError(f"{text} is {_DONE[other].lower()}; use nbspam {other} --remove")
    for path in filter(pairing.is_there, models):
        with pairing.open_to_teach(path) as journal, journal.transaction():
            entries = Lists(journal)
            for text in entries.entries.keys() & texts:
                entries.remove(text)


def _in_words(text: str) -> str:
    if text.startswith(lists.LIST):
        return f"the mailing list {text.removeprefix(lists.LIST)}"
    return f"everyone {text}" if text.startswith("@") else text


def _fields(entry: Entry) -> dict[str, object]:
    times = {name: getattr(entry, name) for name in ("added", "last_fired", "switched_off")}
    return {
        "entry": entry.text,
        "kind": entry.kind,
        "on": not entry.switched_off,
        "fired": entry.fired,
        **{name: output.iso_time(time) for name, time in times.items()},
    }


def _cells(entry: Entry) -> list[str]:
    last = f"{datetime.fromtimestamp(entry.last_fired):%Y-%m-%d}" if entry.last_fired else "-"
    state = "off, since you rescued its mail" if entry.switched_off else ""
    return [entry.text, f"{entry.fired:,}", last, state]
