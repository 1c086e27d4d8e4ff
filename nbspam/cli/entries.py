"""What `allow` and `block` share."""

import os
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

import click

import nbspam
from nbspam.accounts import history, hosts
from nbspam.cli import asking, options, output, render
from nbspam.entries import ALLOW, BLOCK, LIST
from nbspam.errors import UsageError
from nbspam.sorting.lists import Entry, Lists, parse
from nbspam.store import pairing
from nbspam.times import iso_time

_DONE = {ALLOW: "Allowed", BLOCK: "Blocked"}
_RISK = {ALLOW: "lets spam through", BLOCK: "sends wanted mail to Junk"}

arguments = options.stack(
    click.argument("typed", nargs=-1, metavar="[ADDRESS|@DOMAIN|list:NAME]..."),
    click.option("--remove", is_flag=True, help="Take these entries out."),
    click.option("-y", "--yes", is_flag=True, help="Do not ask about a whole public provider."),
    options.config,
    options.model,
    options.text_or_json,
)


class _Shown(NamedTuple):
    action: str  # "listed", "added" or "removed"
    entry: Entry

    def as_json(self) -> dict[str, object]:
        entry = self.entry
        times = {name: getattr(entry, name) for name in ("added", "last_fired", "switched_off")}
        return {
            "action": self.action,
            "entry": entry.text,
            "kind": entry.kind,
            "on": not entry.switched_off,
            "fired": entry.fired,
            **{name: iso_time(time or None) for name, time in times.items()},
        }


def run(
    kind: str,
    typed: Sequence[str],
    remove: bool,
    yes: bool,
    config: str | None,
    model: str | None,
    form: render.Form,
) -> None:
    """List, add or remove entries of one kind, in every account's model."""
    texts = list(dict.fromkeys(map(parse, typed)))
    models = history.models(history.settings(config, model))
    before = _in_all(models)
    if remove:
        _check_are_there(kind, texts, before)
        for path in models:
            _remove(path, texts)
        render.show([_Shown("removed", before[text]) for text in texts], form, _print_changes)
    elif texts:
        _warn(kind, texts, before, may_ask=not yes)
        for path in models:
            _add(path, kind, texts)
        now = _in_all(models)
        render.show([_Shown("added", now[text]) for text in texts], form, _print_changes)
    elif listed := [_Shown("listed", entry) for entry in before.values() if entry.kind == kind]:
        render.show(listed, form, _print_table)
    elif form == "text":
        output.notes([f"Nothing is {_DONE[kind].lower()}. To add a sender: nbspam {kind} ADDRESS"])


def _in_all(models: Sequence[str]) -> dict[str, Entry]:
    """The entries by their text. One that is in several models has their counts together."""
    found: dict[str, Entry] = {}
    for entry in (entry for path in models for entry in _in_one(path)):
        other = found.get(entry.text, Entry(entry.text, entry.kind, entry.added))
        found[entry.text] = entry._replace(
            fired=entry.fired + other.fired,
            last_fired=max(entry.last_fired or 0, other.last_fired or 0) or None,
            switched_off=entry.switched_off or other.switched_off,
        )
    return found


def _in_one(path: str) -> Iterator[Entry]:
    if pairing.is_there(path):
        for _, journal in history.journals([path]):
            yield from Lists(journal).entries.values()
    elif os.path.exists(path):
        yield from (Entry(text, kind, 0) for text, kind in nbspam.load(path).model.entries.items())


def _add(path: str, kind: str, texts: list[str]) -> None:
    with nbspam.edit(path, create=True) as classifier:
        classifier.model.entries |= dict.fromkeys(texts, kind)
        if classifier.journal:
            stored = Lists(classifier.journal)
            for text in texts:
                stored.add(kind, text)
    if not os.path.exists(path):
        output.notes([f"There is no model at {path} yet. The entries hold once there is."])


def _remove(path: str, texts: list[str]) -> None:
    with nbspam.edit(path, create=True) as classifier:
        for text in texts:
            classifier.model.entries.pop(text, None)
        if classifier.journal:
            stored = Lists(classifier.journal)
            for text in texts:
                stored.remove(text)


def _warn(kind: str, texts: list[str], before: dict[str, Entry], may_ask: bool) -> None:
    for text in texts:
        if text.startswith("@") and hosts.is_public(text[1:]):
            output.notes([f"Warning: anyone can have an address {text}, so this {_RISK[kind]}."])
            question = f"{kind.title()} them all?"
            if may_ask and asking.has_terminal() and not asking.confirm(question, "--yes", False):
                raise UsageError("nothing was changed", "give single addresses instead")
        if text in before and before[text].kind != kind:
            output.notes([f"{text} was {_DONE[before[text].kind].lower()} until now."])


def _check_are_there(kind: str, texts: list[str], before: dict[str, Entry]) -> None:
    if not texts:
        raise UsageError("--remove needs an entry", f"nbspam {kind} lists them")
    for text in texts:
        if text not in before:
            raise UsageError(f"there is no entry {text}", f"nbspam {kind} lists them")
        if (other := before[text].kind) != kind:
            raise UsageError(f"{text} is {_DONE[other].lower()}", f"use nbspam {other} --remove")


def _print_changes(shown: list[_Shown]) -> None:
    for action, entry in shown:
        whom = f"everyone {entry.text}" if entry.text.startswith("@") else entry.text
        if whom.startswith(LIST):
            whom = f"the mailing list {whom.removeprefix(LIST)}"
        output.line(f"{'Removed' if action == 'removed' else _DONE[entry.kind]} {whom}.")


def _print_table(shown: list[_Shown]) -> None:
    rows = [("entry", "fired", "last fired", "")]
    for _, entry in shown:
        last = f"{datetime.fromtimestamp(entry.last_fired):%Y-%m-%d}" if entry.last_fired else "-"
        state = "off, since you rescued its mail" if entry.switched_off else ""
        rows.append((entry.text, f"{entry.fired:,}", last, state))
    output.table(rows, "<><")
