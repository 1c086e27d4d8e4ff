"""`nbspam allow` and `block`."""

import os
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import partial
from typing import Any

import click

import nbspam
from nbspam.accounts import config as settings_file
from nbspam.accounts import hosts
from nbspam.cli import dialogue, options
from nbspam.cli.options import flag
from nbspam.cli.output import render, terminal
from nbspam.errors import UsageError
from nbspam.model.model import Model
from nbspam.model.sender_rules import ALLOW, BLOCK, LIST, parse
from nbspam.store import journal_files, reading
from nbspam.store.schema import SenderRule
from nbspam.util.times import iso_time

_DONE = {ALLOW: "Allowed", BLOCK: "Blocked"}

_RISK = {ALLOW: "lets spam through", BLOCK: "sends wanted mail to Junk"}


_arguments = options.stack(
    click.argument("typed", nargs=-1, metavar="[ADDRESS|@DOMAIN|list:NAME]..."),
    flag("--remove", "Take these entries out."),
    flag("-y --yes", "Do not ask about a whole public provider."),
    options.config,
    options.model,
    options.json,
)


@click.command()
@_arguments
def allow(**given: Any) -> None:
    """Never call a sender's, domain's or list's mail spam.

    Mail that fails authentication is not spared. With no argument, it lists the entries. Where an
    allow and a block both fit, the more exact wins. A list's NAME is its List-Id or its address.

    \b
    Example:
      nbspam allow kim@example.org @bank.example list:garden@lists.example.org
      nbspam allow --remove @bank.example
    """
    _run(ALLOW, **given)


@click.command()
@_arguments
def block(**given: Any) -> None:
    """Call all of a sender's, domain's or list's mail spam.

    Such mail teaches the model nothing, and if `sort` sees you rescue one, it switches the entry
    off. With no argument, it lists the entries. A list's NAME is its List-Id or its address.

    \b
    Example:
      nbspam block offers@shop.example @casino.example
      nbspam block --remove offers@shop.example
    """
    _run(BLOCK, **given)


def _run(
    kind: str, typed: Sequence[str], remove: bool, yes: bool, config: str | None, model: str | None
) -> None:
    """List, add or remove entries of one kind, in every account's model."""
    texts = list(dict.fromkeys(map(parse, typed)))
    models = settings_file.load(config).with_model(model).models
    known = _in_all(models)
    if remove:
        _check_are_there(kind, texts, known)
    else:
        _warn(kind, texts, known, may_ask=not yes)
    for path in models if texts else []:
        _save(path, dict.fromkeys(texts, None if remove else kind))
    if texts and not remove:
        known = _in_all(models)
    action = "removed" if remove else "added" if texts else "listed"
    shown = [known[text] for text in texts] or [it for it in known.values() if it.kind == kind]
    in_text = partial(_print_changes, remove) if texts else partial(_print_table, kind)
    render.show([_fields(action, entry) for entry in shown], lambda _: in_text(shown))


def _fields(action: str, entry: SenderRule) -> dict[str, object]:
    times = {name: getattr(entry, name) for name in ("added", "last_fired", "switched_off")}
    return {
        "action": action,
        "entry": entry.text,
        "kind": entry.kind,
        "on": not entry.switched_off,
        "fired": entry.fired,
        **{name: iso_time(time or None) for name, time in times.items()},
    }


def _in_all(models: Sequence[str]) -> dict[str, SenderRule]:
    """The entries by their text. One that is in several models has their counts together."""
    found: dict[str, SenderRule] = {}
    for entry in (entry for path in models for entry in _in_one(path)):
        other = found.get(entry.text, SenderRule(entry.text, entry.kind, entry.added))
        found[entry.text] = entry._replace(
            fired=entry.fired + other.fired,
            last_fired=max(entry.last_fired or 0, other.last_fired or 0) or None,
            switched_off=entry.switched_off or other.switched_off,
        )
    return found


def _in_one(path: str) -> list[SenderRule]:
    for _, journal in journal_files.journals([path]):
        return journal.all_sender_rules()
    kinds = (reading.load_if_there(path) or Model()).sender_rules
    return [SenderRule(text, kind, 0) for text, kind in kinds.items()]


def _save(path: str, kinds: Mapping[str, str | None]) -> None:
    """Give each entry its kind, or with None take it out."""
    with nbspam.edit(path, create=True) as classifier:
        wanted = {**classifier.model.sender_rules, **kinds}
        classifier.model.sender_rules = {text: kind for text, kind in wanted.items() if kind}
        if classifier.journal:
            classifier.journal.set_sender_rules(kinds)
    if any(kinds.values()) and not os.path.exists(path):
        terminal.notes([f"There is no model at {path} yet. The entries hold once there is."])


def _warn(kind: str, texts: list[str], before: dict[str, SenderRule], may_ask: bool) -> None:
    for text in texts:
        if text.startswith("@") and hosts.is_public(text[1:]):
            terminal.notes([f"Warning: anyone can have an address {text}, so this {_RISK[kind]}."])
            question = f"{kind.title()} them all?"
            if (
                may_ask
                and dialogue.has_terminal()
                and not dialogue.confirm(question, "--yes", False)
            ):
                raise UsageError("nothing was changed", "give single addresses instead")
        if text in before and before[text].kind != kind:
            terminal.notes([f"{text} was {_DONE[before[text].kind].lower()} until now."])


def _check_are_there(kind: str, texts: list[str], before: dict[str, SenderRule]) -> None:
    if not texts:
        raise UsageError("--remove needs an entry", f"nbspam {kind} lists them")
    for text in texts:
        if text not in before:
            raise UsageError(f"there is no entry {text}", f"nbspam {kind} lists them")
        if (other := before[text].kind) != kind:
            raise UsageError(f"{text} is {_DONE[other].lower()}", f"use nbspam {other} --remove")


def _print_changes(were_removed: bool, shown: list[SenderRule]) -> None:
    for entry in shown:
        whom = f"everyone {entry.text}" if entry.text.startswith("@") else entry.text
        if whom.startswith(LIST):
            whom = f"the mailing list {whom.removeprefix(LIST)}"
        terminal.line(f"{'Removed' if were_removed else _DONE[entry.kind]} {whom}.")


def _print_table(kind: str, shown: list[SenderRule]) -> None:
    if not shown:
        terminal.notes(
            [f"Nothing is {_DONE[kind].lower()}. To add a sender: nbspam {kind} ADDRESS"]
        )
        return
    rows = [("entry", "fired", "last fired", "")]
    for entry in shown:
        last = f"{datetime.fromtimestamp(entry.last_fired):%Y-%m-%d}" if entry.last_fired else "-"
        state = "off, since you rescued its mail" if entry.switched_off else ""
        rows.append((entry.text, f"{entry.fired:,}", last, state))
    terminal.table(rows, "<><")
