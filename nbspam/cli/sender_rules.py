"""List, add and remove allow and block rules. `nbspam allow` and `nbspam block` share this code."""

import os
import shlex
from collections.abc import Mapping, Sequence
from datetime import datetime

import click

import nbspam
from nbspam.accounts import config as settings_file
from nbspam.accounts import hosts
from nbspam.cli import dialogue, options
from nbspam.cli.options import flag
from nbspam.cli.output import render, terminal
from nbspam.errors import UsageError
from nbspam.model.model import Model
from nbspam.model.sender_rules import ALLOW, BLOCK, LIST, as_spelled_in, parse
from nbspam.sources import contacts
from nbspam.store import journal_files, reading
from nbspam.store.schema import SenderRule
from nbspam.util.times import iso_time
from nbspam.util.wording import plural, printable

# None of these is a top-level domain.
_FILE_EXTENSIONS = (".vcf", ".vcard", ".csv", ".tsv", ".txt", ".ldif", ".xlsx", ".abbu")
_PAST_TENSE = {ALLOW: "allowed", BLOCK: "blocked"}
_RISK = {ALLOW: "lets spam through", BLOCK: "sends wanted mail to Junk"}

arguments = options.stack(
    click.argument("senders", nargs=-1, metavar="[ADDRESS|@DOMAIN|list:NAME]..."),
    flag("--remove", "Remove these rules."),
    flag("-y --yes", "Do not ask before adding a rule for a whole public provider."),
    options.config,
    options.model,
    options.json,
)


def run(
    kind: str,
    senders: Sequence[str],
    *,
    remove: bool,
    yes: bool,
    config: str | None,
    model: str | None,
) -> None:
    """List, add or remove rules in every account's model. `kind` is ALLOW or BLOCK."""
    if not remove:
        _refuse_file_names(senders)
    typed = [parse(sender) for sender in senders]
    models = settings_file.load(config).with_model(model).models
    rules = _merged_rules(models)
    patterns = list(dict.fromkeys(as_spelled_in([*typed, *rules], typed)))
    if remove:
        _check_rules_exist(kind, patterns, rules)
        _save(models, dict.fromkeys(patterns, None))
        _show_changes("removed", [rules[pattern] for pattern in patterns])
    elif patterns:
        _warn_before_adding(kind, patterns, rules, may_ask=not yes)
        _save(models, dict.fromkeys(patterns, kind))
        rules = _merged_rules(models)
        _show_changes("added", [rules[pattern] for pattern in patterns])
    else:
        listed = [rule for rule in rules.values() if rule.kind == kind]
        records = [_json_fields("listed", rule) for rule in listed]
        render.show(records, lambda _: _print_table(kind, listed))


def _refuse_file_names(senders: Sequence[str]) -> None:
    """Refuse the name of an address book, which would otherwise pass for a domain."""
    for sender in senders:
        if sender.lower().endswith(_FILE_EXTENSIONS):
            raise UsageError(
                f"{sender} looks like a file, and not a sender",
                f"to allow the contacts in it: nbspam allow --from {shlex.quote(sender)}",
            )


def allow_contacts(
    paths: Sequence[str], *, remove: bool, config: str | None, model: str | None
) -> None:
    """Add or remove an allow rule for each address in some exported address books."""
    addresses = []
    for path in paths:
        address_book = contacts.read(path)
        addresses += address_book.addresses
        _note_skipped(address_book.invalid, f"not valid in {path}")
    settings = settings_file.load(config).with_model(model)
    rules = _merged_rules(settings.models)
    addresses = list(dict.fromkeys(as_spelled_in([*addresses, *rules], addresses)))
    kinds = {address: rules[address].kind for address in addresses if address in rules}

    if remove:
        changed = [address for address in addresses if kinds.get(address) == ALLOW]
        _save(settings.models, dict.fromkeys(changed, None))
        action, summary = "removed", f"Removed {plural(len(changed), 'rule')}."
    else:
        logins = {account.login.lower() for account in settings.accounts.values()}
        own = [address for address in addresses if address in logins]
        blocked = [address for address in addresses if kinds.get(address) == BLOCK]
        _note_skipped(own, "your own, which spam forges")
        _note_skipped(blocked, "blocked")
        skipped = logins | kinds.keys()
        changed = [address for address in addresses if address not in skipped]
        _save(settings.models, dict.fromkeys(changed, ALLOW))
        rules = _merged_rules(settings.models)
        action, summary = "added", f"Allowed {_count_of_addresses(len(changed))}."
        if already_allowed := len(kinds) - len(blocked):
            summary += f" Already allowed: {already_allowed:,}."
    records = [_json_fields(action, rules[address]) for address in changed]
    render.show(records, lambda _: terminal.line(summary))


def _note_skipped(addresses: list[str], reason: str) -> None:
    if addresses:
        examples = ", ".join(printable(address[:80]) for address in addresses[:3])
        more = ", ..." if len(addresses) > 3 else ""
        count = _count_of_addresses(len(addresses))
        terminal.notes([f"Skipped {count} ({reason}): {examples}{more}"])


def _count_of_addresses(count: int) -> str:
    return "1 address" if count == 1 else f"{count:,} addresses"


def _merged_rules(models: Sequence[str]) -> dict[str, SenderRule]:
    """Return the rules by pattern. A rule that is in several models has its counts added up."""
    merged: dict[str, SenderRule] = {}
    for path in models:
        for rule in _rules_of_model(path):
            earlier = merged.get(rule.text, SenderRule(rule.text, rule.kind, rule.added))
            merged[rule.text] = rule._replace(
                fired=rule.fired + earlier.fired,
                last_fired=max(rule.last_fired or 0, earlier.last_fired or 0) or None,
                switched_off=rule.switched_off or earlier.switched_off,
            )
    return merged


def _rules_of_model(path: str) -> list[SenderRule]:
    """Read the rules from the journal, which also has their statistics, or else from the model."""
    for _, journal in journal_files.journals([path]):
        return journal.all_sender_rules()
    kinds = (reading.load_if_there(path) or Model()).sender_rules
    return [SenderRule(pattern, kind, added=0) for pattern, kind in kinds.items()]


def _save(models: Sequence[str], changes: Mapping[str, str | None]) -> None:
    """Apply `changes`, which map a pattern to its new kind, or to None to remove its rule."""
    for path in models:
        with nbspam.edit(path, create=True) as classifier:
            kinds = {**classifier.model.sender_rules, **changes}
            classifier.model.sender_rules = {text: kind for text, kind in kinds.items() if kind}
            if classifier.journal:
                classifier.journal.set_sender_rules(changes)
        if any(changes.values()) and not os.path.exists(path):
            terminal.notes(
                [f"There is no model at {path} yet. The rules will apply once there is."]
            )


def _warn_before_adding(
    kind: str, patterns: list[str], rules: dict[str, SenderRule], may_ask: bool
) -> None:
    for pattern in patterns:
        if pattern.startswith("@") and hosts.is_public(pattern[1:]):
            warning = f"Warning: anyone can have an address {pattern}, so this {_RISK[kind]}."
            terminal.notes([warning])
            should_ask = may_ask and dialogue.has_terminal()
            if should_ask and not dialogue.confirm(f"{kind.title()} them all?", "--yes", False):
                raise UsageError("nothing was changed", "give single addresses instead")
        if pattern in rules and rules[pattern].kind != kind:
            terminal.notes([f"{pattern} was {_PAST_TENSE[rules[pattern].kind]} until now."])


def _check_rules_exist(kind: str, patterns: list[str], rules: dict[str, SenderRule]) -> None:
    if not patterns:
        raise UsageError("--remove needs a rule to remove", f"nbspam {kind} lists them")
    for pattern in patterns:
        if pattern not in rules:
            raise UsageError(f"there is no rule for {pattern}", f"nbspam {kind} lists them")
        if (other := rules[pattern].kind) != kind:
            raise UsageError(f"{pattern} is {_PAST_TENSE[other]}", f"use nbspam {other} --remove")


def _json_fields(action: str, rule: SenderRule) -> dict[str, object]:
    return {
        "action": action,
        "entry": rule.text,
        "kind": rule.kind,
        "on": not rule.switched_off,
        "fired": rule.fired,
        "added": iso_time(rule.added or None),
        "last_fired": iso_time(rule.last_fired or None),
        "switched_off": iso_time(rule.switched_off or None),
    }


def _show_changes(action: str, rules: list[SenderRule]) -> None:
    records = [_json_fields(action, rule) for rule in rules]
    render.show(records, lambda _: _print_changes(action, rules))


def _print_changes(action: str, rules: list[SenderRule]) -> None:
    for rule in rules:
        if rule.text.startswith("@"):
            whom = f"everyone {rule.text}"
        elif rule.text.startswith(LIST):
            whom = f"the mailing list {rule.text.removeprefix(LIST)}"
        else:
            whom = rule.text
        verb = "removed" if action == "removed" else _PAST_TENSE[rule.kind]
        terminal.line(f"{verb.title()} {whom}.")


def _print_table(kind: str, rules: list[SenderRule]) -> None:
    if not rules:
        terminal.notes([f"Nothing is {_PAST_TENSE[kind]}. To add a sender: nbspam {kind} ADDRESS"])
        return
    rows = [("rule", "fired", "last fired", "")]
    for rule in rules:
        last = f"{datetime.fromtimestamp(rule.last_fired):%Y-%m-%d}" if rule.last_fired else "-"
        state = "off, since you rescued its mail" if rule.switched_off else ""
        rows.append((rule.text, f"{rule.fired:,}", last, state))
    terminal.table(rows, "<><")
