"""`nbspam explain`, which shows why one message got its verdict."""

import os
from itertools import islice
from typing import TYPE_CHECKING

import click

import nbspam
from nbspam.analysis.rows import flat
from nbspam.cli import options
from nbspam.cli.options import FROM_0, flag, value
from nbspam.cli.output import render, terminal
from nbspam.cli.output.explanation import (
    CorrectedMessage,
    print_shares,
    print_summary,
    print_textbook,
)
from nbspam.errors import MissingInputError, UsageError
from nbspam.labels import HAM, SPAM
from nbspam.mail.identity import Preview, id_of, preview_of
from nbspam.model.corrections import BY_MODEL, Shift
from nbspam.model.explanation import Explanation
from nbspam.sorting.reasons import Why
from nbspam.sources.inputs import Inputs
from nbspam.sources.memory import Readable
from nbspam.sources.scan import Item, Scan
from nbspam.store import reading

# The journal needs sqlite3, which explaining a file should not wait for. So the functions that read
# the journal import it themselves.
if TYPE_CHECKING:
    from nbspam.store.judged import Judged, Kept


@click.command()
@options.mail_or_text
@options.model
@options.config
@options.user
@options.cutoffs
@flag("--textbook", "Also show the table of naive Bayes weights.")
@value(
    "--top N",
    "Tokens named in each table. Default: 20. JSON and CSV have them all.",
    FROM_0,
    default=20,
)
@options.json_or_csv
def explain(
    inputs: Readable,
    model: str | None,
    config: str | None,
    users: str | None,
    user: str | None,
    ham_cutoff: float | None,
    spam_cutoff: float | None,
    textbook: bool,
    top: int,
) -> None:
    """Show what decided one message's score.

    Give a file, or an id from `review` or `audit`. A few lines say why. Then comes a table of the
    tokens' shares, which add up to the score's log odds.

    \b
    Example:
      nbspam explain id:3f9a61c07b2e
      nbspam explain message.eml --top 10
      nbspam explain --text "win a prize" --textbook
    """
    judged = None
    if source := _message_id_in(inputs):
        model, kept, judged = _look_up(source, model, config)
        classifier = nbspam.load_user(users, user, model, ham_cutoff, spam_cutoff)
        explanation = classifier.explain(kept)
        preview = Preview(kept.record.summary.sender, kept.record.summary.subject)
    else:
        classifier = nbspam.load_user(users, user, model, ham_cutoff, spam_cutoff)
        item = _only_message_in(inputs)
        source, message = item.source, classifier.model.tokenizer.parse(item.content)
        explanation, preview = classifier.explain(message), preview_of(message)
    model_path = reading.model_path(model)
    corrected = [_message_behind(shift, model_path) for shift in explanation.shifts]

    fields = _json_fields(source, explanation, preview, corrected)
    if judged:
        why = Why(judged.why).in_words(judged.entry)
        fields["sorted"] = {"score": judged.score, "folder": judged.folder, "why": why}

    def print_text(_: object) -> None:
        result, labels = explanation.result, list(classifier.model.counts.columns)
        terminal.line(f"verdict {result.verdict}, score {terminal.number(result.score, '.6f')}")
        terminal.caption(preview, indent=0)
        if judged:
            then = terminal.number(judged.score, ".4f")
            terminal.line(f"It scored {then} when sorted, and went to {judged.folder}: {why}.")
        print_summary(explanation, corrected, classifier.cutoffs, model)
        if explanation.shares:
            print_shares(explanation, labels, top)
        # A model with no spam label has no score, so the naive Bayes table is its only account.
        if textbook or result.score is None:
            print_textbook(explanation, labels, top)

    rows = [flat(row) for row in explanation.table()]
    columns = list(dict.fromkeys(name for row in rows for name in row))
    render.show(fields, print_text, rows, columns)


def _json_fields(
    source: str, explanation: Explanation, preview: Preview, corrected: list[CorrectedMessage]
) -> dict[str, object]:
    fields = {
        "source": source,
        **explanation.result._asdict(),
        **explanation._asdict(),
        **preview.fields(),
    }
    del fields["result"], fields["shifts"]
    fields["corrections"] = [
        {
            "label": message.label,
            "from": message.sender,
            "subject": message.subject,
            "id": message.id,
        }
        for message in corrected
    ]
    return fields


def _too_many_messages() -> UsageError:
    return UsageError("explain takes one message, and was given several", "name one file or id")


def _only_message_in(inputs: Readable) -> Item:
    scan = Scan()
    item, *more = islice(inputs.read(scan), 2)
    if more:
        raise _too_many_messages()
    terminal.notes(scan.notes())
    return item


def _message_id_in(inputs: Readable) -> str | None:
    """Return the id that was given in place of a path, if there is one."""
    paths = [str(path) for path in inputs.paths] if isinstance(inputs, Inputs) else []
    ids = [path for path in paths if path.lower().startswith("id:") and not os.path.exists(path)]
    if ids and len(paths) > 1:
        raise _too_many_messages()
    return ids[0] if ids else None


def _message_behind(shift: Shift, model: str) -> CorrectedMessage:
    """Return the message that a correction was made from, as far as it can be named."""
    from nbspam.learning.feedback import example_behind
    from nbspam.store import journal_files

    correction = shift.ruling.correction
    label = SPAM if correction.is_spam else HAM
    if shift.what != BY_MODEL:
        return CorrectedMessage(label, correction.origin.address, is_users=True)
    for _, journal in journal_files.journals([model]):
        if example := example_behind(journal, correction.key):
            return CorrectedMessage(label, example.sender, example.subject, id_of(example.identity))
    return CorrectedMessage(label, correction.origin.address)


def _look_up(
    message_id: str, model: str | None, config: str | None
) -> "tuple[str, Kept, Judged | None]":
    """Return the model whose journal has a message, the message, and what `sort` did with it."""
    from nbspam.cli.feedback_targets import Targets
    from nbspam.store import journal_files, judged

    for path, journal in journal_files.journals(Targets(model, config).paths()):
        if found := judged.with_id(journal, message_id):
            return path, *found
    raise MissingInputError(
        f"no message has {message_id}",
        f"ids are kept for {judged.KEPT_DAYS} days, and nbspam review --all lists them",
    )
