"""Connect, show each folder's role and what a run would do, and make the folder for suspects."""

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
from nbspam.mailboxes import LoginRefusedError, Mailbox
from nbspam.mailboxes.roles import MissingFolderError, Role, Roles
from nbspam.sorting import run
from nbspam.sorting.outcome import Event, Tally
from nbspam.util.wording import counted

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


def show(account: Account, login: Login) -> tuple[Account, dict[str, Any]]:
    """Show what a run would do.

    Returns the account, with any settings that had to be put right, and the fields for --json.
    """
    account, mailbox = _connect(account, login)
    with closing(mailbox):
        account, folders = _find_folders(account, mailbox)
        dialogue.say("")
        for role, names in sort_display.folders_by_role(folders).items():
            dialogue.explain(f"{role}: {', '.join(names)}")
        settings, trial = settings_of(account), _Trial(account)
        trial_settings = settings._replace(dry_run=True, newest=min(settings.newest, _NEWEST))
        tally = run.sort(mailbox, account.model, trial_settings, trial)
    _sum_up(tally, trial.moves, is_cut_short=settings.newest > _NEWEST)
    dialogue.explain(*trial.notes)
    return account, {
        "folders": {folder.name: role.value for folder, role in folders.items()},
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


def _sum_up(tally: Tally, moves: list[Event], is_cut_short: bool) -> None:
    dialogue.say("", "Nothing has been changed. A run now would:")
    learned = counted(dict(sorted((tally.learned - tally.not_counted).items()))) or "nothing new"
    if is_cut_short and max(tally.learned.values(), default=0) >= _NEWEST:
        learned += ", and older mail that this trial passed over"
    dialogue.say(f"  learn {learned}")
    if tally.set_aside:
        dialogue.say(f"  set aside {tally.set_aside:,} that may be misfiled")
    if tally.readiness and tally.readiness.worst_place != Role.INBOX:
        dialogue.say(f"  judge {tally.verdicts.total():,} unread in the inbox")
    by_action = sorted(moves, key=lambda event: event.action)
    for folder in dict.fromkeys(event.to for event in by_action):
        going = [event for event in moves if event.to == folder]
        going.sort(key=lambda event: event.score or 0)
        order = ", least sure first" if len(going) > 1 else ""
        dialogue.say(f"  move {len(going):,} to {folder}{order}:")
        rows = terminal.aligned(map(_cells, going[:_EXAMPLES]), "<")
        dialogue.say(*(f"    {row}" for row in rows))
        if len(going) > _EXAMPLES:
            dialogue.say(f"    and {len(going) - _EXAMPLES:,} more")
    if tally.advice:
        dialogue.explain(tally.advice)


def _cells(event: Event) -> list[str]:
    sender, subject, _ = event.summary
    return [
        terminal.number(event.score, ".3f"),
        terminal.cut(sender, 28),
        terminal.cut(subject, 38),
    ]
