"""Connect, show each folder's role and what a run would do, and make the folder for suspects."""

from collections import defaultdict
from contextlib import closing
from typing import Any

from nbspam.accounts.commands import CommandError
from nbspam.accounts.config import Account
from nbspam.cli import dialogue
from nbspam.cli.commands.setup import questions
from nbspam.cli.login import Login
from nbspam.cli.output import sort_display, terminal
from nbspam.cli.output.sort_display import Display, Screen
from nbspam.cli.sort_jobs import settings_of
from nbspam.errors import UnavailableError, UsageError
from nbspam.labels import SPAM
from nbspam.mailboxes import LoginRefusedError, Mailbox
from nbspam.mailboxes.roles import MissingFolderError, Role, Roles
from nbspam.sorting import run
from nbspam.sorting.outcome import Event, Tally
from nbspam.util.wording import plural

# The first real run downloads all this mail again, and providers limit a day's downloads.
_NEWEST = 1000
_EXAMPLES = 5
_TRIES = 3


class _Trial(Display):
    """A listener that keeps the moves and notes of a dry run, so that they can be summed up."""

    def __init__(self, account: Account) -> None:
        super().__init__(settings_of(account), Screen("text"), account)
        self.moves: list[Event] = []
        self.notes: list[str] = []

    def note(self, text: str) -> None:
        self.notes.append(text)

    def found(self, folders: Roles) -> None:
        pass

    def trained(self, refit: object, readiness: object) -> None:
        pass

    def event(self, event: Event) -> None:
        if event.to:
            self.moves.append(event)


def show(account: Account, login: Login, has_yet_to_choose: bool) -> tuple[Account, dict[str, Any]]:
    """Show what a run would do.

    `has_yet_to_choose` says that the user has yet to be asked about the folder for suspects.
    Returns the account, with any settings that had to be put right, and the fields for --json.
    """
    account, mailbox = _connect(account, login)
    with closing(mailbox):
        account, folders = _find_folders(account, mailbox)
        dialogue.say("")
        for role, names in sort_display.folders_by_role(folders).items():
            dialogue.explain(f"{role}: {', '.join(names)}")
        settings, trial = settings_of(account), _Trial(account)
        trial_settings = settings._replace(
            dry_run=True, newest=min(settings.newest, _NEWEST), sweep_sample=_NEWEST
        )
        tally = run.sort(mailbox, account.model, trial_settings, trial)
    _tell_learning(tally, is_cut_short=settings.newest > _NEWEST)
    _tell_moves(trial.moves, folders, has_yet_to_choose)
    if tally.advice:
        dialogue.explain("", tally.advice)
    dialogue.explain(*trial.notes)
    return account, {
        "folders": {folder.name: role.value for folder, role in folders.items()},
        "old_spam": tally.old_spam,
        "preview": sort_display.summary_fields(tally, None, is_dry=True),
    }


def make_suspects(account: Account, login: Login) -> Account:
    """Make the folder for suspects, if one is wanted. If it is refused, ask for another name."""
    while (name := account.options.get("suspects")) and not account.options.get("learn_only"):
        try:
            with closing(login.open(account, _note)) as mailbox:
                folders = run.roles_of(mailbox, account.model, settings_of(account))
                if Role.SUSPECTS not in folders.values():
                    made = mailbox.create(name)
                    dialogue.say(f"Made the folder {made.name}.")
            break
        except (UnavailableError, UsageError) as error:
            if not dialogue.may_ask():
                raise
            dialogue.explain(f"That did not work: {error}.")
            account = questions.with_suspects(account)
    return account


def _note(text: str) -> None:
    terminal.notes([text])


def _connect(account: Account, login: Login) -> tuple[Account, Mailbox]:
    """Open the mailbox. There are only a few tries, since wrong passwords can lock an account."""
    tries = _TRIES if dialogue.may_ask() else 1
    while True:
        dialogue.say("", f"Opening {terminal.short_path(account.address)}")
        try:
            return account, login.open(account, _note)
        except (LoginRefusedError, CommandError) as error:
            tries -= 1
            if not tries:
                raise
            dialogue.explain(f"That did not work: {error}.")
            login.typed = ""
            account = questions.choose_password_command(account)


def _find_folders(account: Account, mailbox: Mailbox) -> tuple[Account, Roles]:
    while True:
        try:
            return account, run.roles_of(mailbox, account.model, settings_of(account))
        except MissingFolderError as error:
            if not dialogue.may_ask():
                raise
            dialogue.explain(f"A folder is missing: {error}.")
            answer = dialogue.ask(f"Which is the {error.role} folder?", f"--{error.role}")
            account = account.overridden(
                {error.role: [answer] if error.role == "inbox" else answer}
            )


def _tell_learning(tally: Tally, is_cut_short: bool) -> None:
    dialogue.say("", "This was a trial, and nothing has been changed. A real run would:")
    learned = tally.learned - tally.not_counted
    what = f"{plural(learned.total() - learned[SPAM], 'wanted message')} and {learned[SPAM]:,} spam"
    dialogue.say(f"  learn from {what}" if learned else "  learn nothing new")
    if is_cut_short and max(tally.learned.values(), default=0) >= _NEWEST:
        dialogue.say("  learn from older mail too, which the trial did not read")
    if tally.set_aside:
        dialogue.say(f"  not learn from {tally.set_aside:,} that seem to be in the wrong folder")
    if tally.readiness and tally.readiness.worst_place != Role.INBOX:
        dialogue.say(f"  check {plural(tally.verdicts.total(), 'new message')} in your inbox")


def _tell_moves(moves: list[Event], folders: Roles, has_yet_to_choose: bool) -> None:
    """List the moves, by where they come from and go to."""
    roles = {folder.name: role for folder, role in folders.items()}
    by_folders = defaultdict(list)
    for event in sorted(moves, key=lambda event: (event.action, event.score or 0)):
        by_folders[event.folder, event.to].append(event)
    for (source, target), events in by_folders.items():
        if roles.get(source) == Role.JUNK:
            line = f"take {len(events):,} that you may want out of {source}, to {target}"
        else:
            kind = {"moved": " spam", "suspected": " doubtful"}.get(events[0].action, "")
            line = f"move {len(events):,}{kind} from {source} to {target}"
        if has_yet_to_choose and events[0].action == "suspected":
            line += ", if you want that folder"
        dialogue.say(f"  {line}:")
        rows = terminal.aligned(map(_cells, events[:_EXAMPLES]), "<")
        dialogue.say(*(f"    {row}" for row in rows))
        if len(events) > _EXAMPLES:
            dialogue.say(f"    and {len(events) - _EXAMPLES:,} more")
    if moves:
        dialogue.say("Scores run from 0 (surely wanted) to 1 (surely spam). The lowest are shown.")


def _cells(event: Event) -> list[str]:
    sender, subject, _ = event.summary
    return [
        terminal.number(event.score, ".2f"),
        terminal.cut(sender, 28),
        terminal.cut(subject, 38),
    ]
