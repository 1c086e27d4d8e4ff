"""`nbspam explain`."""

import os
from itertools import islice
from shlex import quote
from typing import TYPE_CHECKING

import click

from nbspam.api import users as personal
from nbspam.api.captions import Caption, caption_of
from nbspam.api.frames import explanation_rows
from nbspam.cli import explaining, options, output, render
from nbspam.cli import users as user_options
from nbspam.cli.explaining import Corrected
from nbspam.errors import MissingInputError, UsageError
from nbspam.labels import HAM, SPAM
from nbspam.sorting import reasons
from nbspam.sources import Inputs, Readable, ReadLog
from nbspam.store import reading
from nbspam.verdict.corrections import BY_MODEL, Shift

if TYPE_CHECKING:
    from nbspam.store.judged import Judged
    from nbspam.store.records import Record

_ONLY_ONE = "explain takes one message, and was given several", "name one file or id"


@click.command("explain")
@options.mail_or_text
@options.model
@options.config
@user_options.options
@options.cutoffs
@click.option(
    "--top",
    type=click.IntRange(0),
    default=20,
    metavar="N",
    help="Tokens named in each table. Default: 20. JSON and CSV have them all.",
)
@options.text_json_or_csv
def command(
    inputs: Readable,
    model: str | None,
    config: str | None,
    users: str | None,
    user: str | None,
    spam_cutoff: float | None,
    ham_cutoff: float | None,
    top: int,
    form: render.Form,
) -> None:
    """Show what decided one message's score.

    Give a file, or an id from `review` or `audit`. A few lines say why. Then come the tokens'
    shares of the score, and the textbook naive Bayes account. Each adds up.

    \b
    Example:
      nbspam explain id:3f9a61c07b2e
      nbspam explain message.eml --top 10
      nbspam explain --text "win a prize"
    """
    message_id, judged = _id_in(inputs), None
    if message_id:
        model, record, judged = _look_up(message_id, config, model)
    classifier = personal.load(model, ham_cutoff, spam_cutoff, users=users, user=user)
    if message_id:
        source, found = message_id, classifier.explain(record)
        caption = Caption(record.heading.sender, record.heading.subject)
    else:
        log = ReadLog()
        item, *more = islice(inputs.read(need_labels=False, log=log), 2)
        if more:
            raise UsageError(*_ONLY_ONE)
        output.notes(log.notes())
        content = item.content
        source, found = item.source, classifier.explain(content)
        caption = caption_of(classifier.model.tokenizer.parse(content))
    corrected = [_behind(each, reading.model_path(model)) for each in found.shifts]
    fields = {"source": source, **found.result._asdict(), **found._asdict(), **caption.fields()}
    del fields["result"], fields["shifts"]
    fields["corrections"] = [
        {"label": it.label, "from": it.sender, "subject": it.subject, "id": it.id}
        for it in corrected
    ]
    if judged:
        why = reasons.in_words(judged.why, judged.entry)
        fields["sorted"] = {"score": judged.score, "folder": judged.folder, "why": why}

    def print_text(_: object) -> None:
        output.line(
            f"verdict {found.result.verdict}, score {output.number(found.result.score, '.6f')}"
        )
        output.caption(caption, indent=0)
        if judged:
            then = output.number(judged.score, ".4f")
            output.line(f"It scored {then} when sorted, and went to {judged.folder}: {why}.")
        cutoffs = classifier.model.cutoffs.overridden(ham_cutoff, spam_cutoff)
        explaining.show_why(found, corrected, cutoffs, f" -m {quote(model)}" if model else "")
        explaining.show_tables(found, list(classifier.model.counts.columns), top)

    rows = explanation_rows(found)
    render.show(fields, form, print_text, rows, list({name: None for row in rows for name in row}))


def _behind(shift: Shift, model: str) -> Corrected:
    """The message that a correction was made from, as far as it can be named."""
    from nbspam.accounts import history
    from nbspam.api.teaching import id_of, lesson_behind

    correction = shift.ruling.correction
    label = SPAM if correction.is_spam else HAM
    if shift.what == BY_MODEL:
        for _, journal in history.journals([model]):
            if record := lesson_behind(journal, correction.key):
                heading = record.heading
                return Corrected(label, heading.sender, heading.subject, id_of(record.identity))
    return Corrected(label, correction.origin.address, is_users=shift.what != BY_MODEL)


def _id_in(inputs: Readable) -> str | None:
    paths = list(map(str, inputs.paths)) if isinstance(inputs, Inputs) else []
    ids = [path for path in paths if path.lower().startswith("id:") and not os.path.exists(path)]
    if ids and len(paths) > 1:
        raise UsageError(*_ONLY_ONE)
    return ids[0] if ids else None


def _look_up(
    message_id: str, config: str | None, model: str | None
) -> "tuple[str, Record, Judged | None]":
    """The model whose journal has the message, the message, and what `sort` did with it."""
    from nbspam.accounts import history
    from nbspam.api.teaching import record_with_id
    from nbspam.store import judged

    for path, journal in history.journals([history.model_with(message_id, config, model)]):
        if record := record_with_id(journal, message_id):
            for row in judged.with_prefix(journal, record.identity):
                if content := judged.content_of(journal, row):
                    return path, content.to_judge, row
            return path, record, None
    raise MissingInputError(
        f"no message has {message_id}",
        f"ids are kept for {judged.KEPT_DAYS} days, and nbspam review --all lists them",
    )
