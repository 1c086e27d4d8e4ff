"""What `nbspam sort` prints."""

import os
import re
import sys
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from typing import TYPE_CHECKING

from nbspam.accounts.config import Account
from nbspam.cli.output import render, terminal
from nbspam.cli.output.render import Form
from nbspam.mail.identity import id_of
from nbspam.mailboxes.roles import Role, Roles
from nbspam.mailboxes.urls import is_url
from nbspam.sorting.outcome import Event, Settings, Tally
from nbspam.sorting.readiness import Readiness
from nbspam.util.grouping import Progress
from nbspam.util.times import iso_time
from nbspam.util.wording import counted, plural, printable

if TYPE_CHECKING:
    from nbspam.api.refitting import Refit
    from nbspam.training.metrics import Rate

_COLUMNS = "action folder to from subject date score label id why account".split()
_ADDRESS = re.compile(r"(?<!\S)[^\s@]+@\S*\w")
_FOLDERS_NAMED = 8
_LINE_EVERY = 2000  # Where no progress bar can be drawn, a line is printed per so many messages.
_ROLES = {
    "Inbox": [Role.INBOX],
    "Learns spam from": [Role.JUNK, Role.SPAM],
    "Suspects": [Role.SUSPECTS],
    "Learns wanted mail from": [Role.FILED, Role.ALL],
    "Learns whom you write to from": [Role.SENT],
    "Leaves alone": [Role.TRASH, Role.LEFT_OUT, Role.VIEW],
}


class Screen:
    """The output of one command, which several accounts may share."""

    def __init__(self, form: Form, is_timed: bool = False, is_shared: bool = False) -> None:
        self.form, self.is_text = form, form == "text"
        self.is_timed, self.is_shared = is_timed, is_shared
        self.turn = threading.Lock()  # It is held while a line is written.
        self.rows: list[Mapping[str, object]] = []
        self.has_news = False

    def finish(self) -> None:
        """Print the CSV, which is one table for all accounts."""
        if self.form == "csv" and (self.has_news or self.rows):
            render.csv_table(self.rows, _COLUMNS)

    def shut(self) -> None:
        """Stop all threads from writing, since Python aborts if one is writing as it exits."""
        self.turn.acquire(timeout=2)


class Display:
    """The `Listener` that prints one account's runs. In a pipe, an idle run prints nothing."""

    def __init__(self, settings: Settings, screen: Screen, account: Account) -> None:
        self.is_watched = bool(sys.stdout and sys.stdout.isatty())
        self._settings, self._screen, self._account = settings, screen, account
        self._is_first = False
        self._held: list[Event] | None = None  # Events wait here while a progress bar is shown.
        self._expected: Mapping[str, Rate] | None = None  # The first fit's rates, for the summary.

    def prefix(self) -> str:
        """Return what starts each line: the time for a watcher, and the account's name."""
        if not (self._screen.is_timed or self._screen.is_shared):
            return ""
        name = self._account.name or _short_name(self._account.address)
        when = f"{datetime.now():%Y-%m-%d %H:%M:%S} " if self._screen.is_timed else ""
        return f"{when}{name}: "

    def note(self, text: str) -> None:
        text = self.prefix() + text
        if self._account.options.get("debug"):  # The user may send this log to others.
            text = _ADDRESS.sub("(address)", text)
        with self._screen.turn:
            terminal.notes([text])

    def _line(self, text: str) -> None:
        with self._screen.turn:
            terminal.line(self.prefix() + text)

    def _record(self, fields: dict[str, object]) -> None:
        """Print a line of JSON, or keep a row for the CSV table."""
        if self._account.name or self._screen.is_timed:
            fields["account"] = self._account.name or self._account.mailbox
        if self._screen.is_timed:
            fields["time"] = iso_time(time.time())
        if self._screen.form == "csv":
            self._screen.rows.append(fields)
        else:
            with self._screen.turn:
                render.json_line(fields)

    def found(self, folders: Roles) -> None:
        self._is_first = True
        for role, names in folders_by_role(folders).items():
            if len(names) > _FOLDERS_NAMED:
                names[_FOLDERS_NAMED - 1 :] = [f"and {len(names) - _FOLDERS_NAMED + 1} more"]
            self.note(f"{role}: {', '.join(names)}")

    @contextmanager
    def progress(self, label: str, total: int) -> Iterator[Progress]:
        if self._screen.is_timed or not (sys.stderr and sys.stderr.isatty()):
            yield self._progress_in_lines(label, total)
            return
        is_text = self._screen.is_text
        held = self._held = [] if is_text else None
        label = printable(self.prefix() + label)
        try:
            with terminal.progress(label, lambda: total, is_text or not self.is_watched) as advance:
                yield advance
        finally:
            self._held = None
            for event in held or []:
                self.event(event)

    def _progress_in_lines(self, label: str, total: int) -> Progress:
        done = 0
        step = max(total // 5, _LINE_EVERY)

        def advance(messages: int) -> None:
            nonlocal done
            if done // step < (done + messages) // step:
                self.note(f"{label}: {min(done + messages, total):,} of {total:,}")
            done += messages

        return advance

    def trained(self, refit: "Refit", readiness: Readiness) -> None:
        say = self._line if self._screen.is_text else self.note
        model, settings = refit.classifier.model, self._settings
        say(f"Trained on {counted(model.counts.messages)}.")
        # Without enough recent ham, the rates on held-out mail say nothing about new mail.
        if not refit.held_out or readiness.is_learning:
            return
        cutoffs = model.cutoffs.overridden(None, settings.spam_cutoff)
        self._expected = rates = refit.held_out.rates(cutoffs)
        caught, lost = rates["spam_caught"].rate, rates["ham_lost"]
        spam, ham = refit.held_out.between(settings.suspect_cutoff, cutoffs.spam)
        if settings.suspects:
            out = (caught or 0) + (spam.rate or 0)
            say(
                f"Expect {out:.0%} of spam to leave the inbox: {caught:.0%} for "
                f"Junk, and {spam.rate:.0%} for the suspects."
            )
        else:
            say(f"Expect {caught:.0%} of spam to go to Junk, which gets only what is beyond doubt.")
        suspected = f", and {ham.hits:,} to the suspects" if settings.suspects else ""
        say(
            f"In a test on your {lost.total:,} newest wanted messages, {lost.hits:,} would have "
            f"gone to Junk{suspected}."
        )
        if not (settings.suspects or settings.learn_only):
            self.note(
                f"With --suspects Suspects, another {spam.rate:.0%} of spam, and {ham.rate:.1%} of "
                "wanted mail, would leave the inbox for that folder."
            )

    def event(self, event: Event) -> None:
        if not self._screen.is_text:
            self._record(_event_fields(event))
        elif event.action != "learned" or event.rescued:
            if self._held is None:
                self._line(_sentence(event, self._settings.dry_run))
            else:
                self._held.append(event)

    def finish(self, tally: Tally) -> None:
        is_first, self._is_first = self._is_first, False
        expected, self._expected = self._expected, None
        if tally.would_make:
            self.note(f"Would make the folder {tally.would_make}, for the suspects.")
        if not tally.had_work and not self.is_watched:
            return
        self._screen.has_news = True
        # Cron mails whatever is printed, and that mail would be judged in its turn.
        is_worth_telling = _has_changes(tally) or is_first or self.is_watched
        if self._screen.form == "json":
            self._record(summary_fields(tally, expected, self._settings.dry_run))
        elif self._screen.is_text and is_worth_telling:
            self._line(_summary_sentence(tally, self._settings))
        if tally.advice:
            if is_worth_telling:
                self.note(tally.advice)
        elif is_first and not expected and tally.would_suspect:
            self.note(
                f"With --suspects Suspects, {tally.would_suspect:,} more of these would have "
                "left the inbox, for a folder of their own."
            )


def _short_name(address: str) -> str:
    """Return an account's host, or the name of a Maildir's own folder."""
    if is_url(address):
        return address.rpartition("@")[2].rstrip("/")
    return os.path.basename(os.path.abspath(address))


def folders_by_role(folders: Roles) -> dict[str, list[str]]:
    """Return the names of the folders that have each role, by the user's name for that role."""
    return {
        title: names
        for title, roles in _ROLES.items()
        if (names := sorted(folder.name for folder, role in folders.items() if role in roles))
    }


def _sentence(event: Event, is_dry: bool) -> str:
    """Return the line that tells of one moved or rescued message."""
    if event.rescued:
        what = f"rescued to {event.folder}"
    else:
        verb = "moved" if event.action == "suspected" else event.action
        what = f"{'would move' if is_dry else verb} to {event.to}"
        what += f"  {terminal.number(event.score, '.4f')}"
    sender, subject = event.summary.sender, event.summary.subject
    why = f"  ({event.why})" if event.why else ""
    return f"{what}  {terminal.cut(sender, 50)}  {terminal.cut(subject, 50)}{why}"


def _has_changes(tally: Tally) -> bool:
    moves = tally.moved + tally.suspected + tally.restored + tally.returned
    return bool(moves or tally.learned or tally.withdrawn or tally.digested or tally.swept)


def _summary_sentence(tally: Tally, settings: Settings) -> str:
    parts = []
    if learned := tally.learned - tally.not_counted:
        parts.append(f"Learned {counted(dict(sorted(learned.items())))}.")
    if tally.set_aside:
        parts.append(f"Set aside {tally.set_aside:,} that may be misfiled (see nbspam audit).")
    if tally.withdrawn:
        parts.append(
            f"Unlearned {plural(tally.withdrawn, 'message')}, since a folder changed role."
        )
    if judged := tally.verdicts.total():
        parts.append(f"Judged {judged:,} new.")
    if settings.sweep:
        parts.append(f"Swept through {plural(tally.swept, 'message')} in the inbox.")
    moves = {
        "to Junk": tally.moved,
        "to the suspects": tally.suspected,
        "back to the inbox": tally.returned,
    }
    stayed = {
        "unsure": tally.verdicts["unsure"],
        "trusted": tally.trusted,
        "ham": tally.verdicts["ham"],
    }
    for verb, counts in (("Moved", moves), ("Left in the inbox", stayed)):
        if some := {name: count for name, count in counts.items() if count}:
            parts.append(f"{verb} {counted(some)}.")
    if tally.out_of_junk:
        parts.append(f"Of those moved, {tally.out_of_junk:,} came out of Junk.")
    if tally.digested:
        parts.append(f"Listed {plural(tally.digested, 'suspect')} in a digest in the inbox.")
    if settings.undo or tally.restored:
        parts.append(f"Put back {tally.restored:,}.")
    if settings.undo and tally.restored:
        parts.append("They will not be moved again. An undo does not say that they are wanted.")
    text = " ".join(parts) or "Nothing new."
    return f"{text} (Dry run: nothing was changed.)" if settings.dry_run else text


def summary_fields(
    tally: Tally, expected: "Mapping[str, Rate] | None", is_dry: bool
) -> dict[str, object]:
    """Return the JSON object that sums up a run."""
    counts = (
        "moved suspected blocked returned would_suspect trusted rescued restored unreadable "
        "set_aside withdrawn out_of_junk arrived_read digested swept"
    )
    return {
        "action": "summary",
        "judged": tally.verdicts.total(),
        "unsure": tally.verdicts["unsure"],
        **{name: getattr(tally, name) for name in counts.split()},
        "learned": tally.learned.total(),
        "learned_ham": tally.learned.total() - tally.learned["spam"],
        "learned_spam": tally.learned["spam"],
        "refitted": tally.refitted,
        "ready": not tally.lacks,
        "lacks": tally.lacks,
        "learning": bool(tally.advice),
        "expected": expected and {name: rate._asdict() for name, rate in expected.items()},
        "dry_run": is_dry,
    }


def _event_fields(event: Event) -> dict[str, object]:
    """Return the JSON object for one moved or learned message."""
    fields: dict[str, object] = {"action": event.action, "folder": event.folder}
    if event.label:
        return fields | event.summary.as_json() | {"label": event.label}
    fields |= {"to": event.to, **event.summary.as_json(), "score": event.score}
    return fields | {"id": id_of(event.identity), "why": event.why}
