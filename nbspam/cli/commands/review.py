"""`nbspam review`."""

import shlex
import sys
import time
import unicodedata

import click

from nbspam.accounts import config as settings_file
from nbspam.cli import options
from nbspam.cli.options import AMOUNT, flag, value
from nbspam.cli.output import render, terminal
from nbspam.labels import UNSURE
from nbspam.mail.identity import id_of
from nbspam.sorting.reasons import Why
from nbspam.store import journal_files, judged, reading
from nbspam.store.judged import KEPT_DAYS, Judged
from nbspam.util.times import DAY, iso_time, local_time
from nbspam.util.wording import plural

_USUAL_DAYS = 7
_COLUMNS = "id time account from subject date score verdict place folder why".split()


@click.command()
@click.argument("words", nargs=-1, metavar="[TEXT]")
@value(
    "--days N",
    "How far back to look. Default: 7, and all that is still among the suspects. Other mail "
    f"is kept for {KEPT_DAYS} days.",
    AMOUNT,
)
@flag("--all everything", "Add the mail that is in the inbox.")
@options.config
@options.model
@options.json_or_csv
def review(
    words: list[str], days: float | None, everything: bool, config: str | None, model: str | None
) -> None:
    """List what sort moved, and why.

    The least sure comes first, since that is where wanted mail hides. TEXT searches the senders and
    subjects of all that was judged. In a pipe it prints nothing if there is nothing to show.

    \b
    Example:
      nbspam review
      nbspam review invoice --days 30
      nbspam learn --ham id:3f9a61c07b2e
    """
    settings = settings_file.load(config).with_model(model)
    if model and not journal_files.is_there(path := reading.model_path(model)):
        raise journal_files.no_journal(path)
    names = {account.mailbox: name for name, account in settings.accounts.items()}
    now, looked_back = time.time(), _USUAL_DAYS if days is None else days
    start = now - looked_back * DAY
    messages = []
    for _, journal in journal_files.journals(settings.models):
        for message in judged.unexpired(journal, now):
            is_in_period = message.time >= start or (days is None and message.place == "suspects")
            is_of_interest = everything or words or _is_spammy(message)
            if is_in_period and is_of_interest and _has_words(message, words):
                messages.append(
                    message._replace(account=names.get(message.account, message.account))
                )
    messages.sort(key=_order)

    def print_text(_: object) -> None:
        what = _what_was_listed(bool(words), everything, looked_back)
        if not messages:
            if sys.stdout.isatty():
                terminal.line(f"Nothing {what}.")
            return
        older = sum(message.time < start for message in messages)
        waiting = f", and {older:,} older among the suspects" if older else ""
        terminal.line(f"{plural(len(messages) - older, 'message')} {what}{waiting}.")
        accounts = {*names.values(), *(message.account for message in messages)}
        _print(messages, with_account=len(accounts) > 1)
        _print_remedies(config, model)

    render.show((_fields(message) for message in messages), print_text, columns=_COLUMNS)


def _what_was_listed(is_search: bool, everything: bool, days: float) -> str:
    period = "in the last day" if days == 1 else f"in the last {days:g} days"
    if is_search:
        return f"matched {period}"
    return f"came in {period}" if everything else f"moved or in doubt {period}"


def _is_away(message: Judged) -> bool:
    """Whether `sort` took a message out of the inbox, and it has not come back."""
    return message.has_left_the_inbox and message.place not in ("inbox", "filed")


def _is_spammy(message: Judged) -> bool:
    """Whether a message has left the inbox, or would have if it had been unread."""
    return _is_away(message) or message.why == Why.ALREADY_READ


def _has_words(message: Judged, words: list[str]) -> bool:
    text = _plain(f"{message.summary.sender} {message.summary.subject}")
    return all(_plain(word) in text for word in " ".join(words).split())


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", terminal.visible(text)).casefold()


def _order(message: Judged) -> tuple[int, float]:
    """Order what has left the inbox by rising score, and after it the rest by falling score."""
    score = 1.0 if message.score is None else message.score
    if _is_away(message):
        return 0, score
    return 1 if message.verdict == UNSURE else 2, -score


def _fields(message: Judged) -> dict[str, object]:
    return {
        "id": id_of(message.identity),
        "time": iso_time(message.time),
        "account": message.account,
        **message.summary.as_json(),
        "score": message.score,
        "verdict": message.verdict,
        "place": message.place,
        "folder": message.folder,
        "why": Why(message.why).in_words(message.entry),
    }


def _print(messages: list[Judged], with_account: bool) -> None:
    for message in messages:
        place = "deleted" if message.place == "gone" else f"in {message.folder}"
        if with_account:
            place += f" of {message.account}"
        when = local_time(message.time)
        terminal.line()
        terminal.line(terminal.cut(message.summary.subject or "(no subject)", 78))
        terminal.line(f"  {when}  {terminal.cut(message.summary.sender or '(no sender)', 58)}")
        score = terminal.number(message.score, ".4f")
        why = Why(message.why).in_words(message.entry)
        terminal.line(f"  {id_of(message.identity)}   {score}  {place}: {why}")


def _print_remedies(config: str | None, model: str | None) -> None:
    flags = ""
    if config:
        flags += f" --config {shlex.quote(str(config))}"
    if model:
        flags += f" -m {shlex.quote(str(model))}"
    terminal.line()
    terminal.line("To correct one, move it in your mail program, or give its id:")
    rows = [
        (f"  nbspam learn --ham ID{flags}", "it is wanted (or --spam); the next run moves it"),
        (f"  nbspam explain ID{flags}", "what decided its score"),
    ]
    terminal.table(rows, "<")
