"""`nbspam classify`."""

import sys
from collections.abc import Iterable
from functools import partial
from itertools import islice
from typing import NamedTuple

import click

import nbspam
from nbspam import labels
from nbspam.api import users as personal
from nbspam.api.captions import Caption, classify_with_captions
from nbspam.api.frames import flat
from nbspam.api.tokens import for_each
from nbspam.cli import options, output, render
from nbspam.cli import users as user_options
from nbspam.cli.streaming import Run
from nbspam.errors import UsageError
from nbspam.labels import SPAM, UNSURE
from nbspam.sources import Readable


class _Judged(NamedTuple):
    source: str
    result: nbspam.Result
    caption: Caption

    def as_json(self) -> dict[str, object]:
        return {"source": self.source, **self.result._asdict(), **self.caption.fields()}


@click.command("classify")
@options.mail_or_text
@options.model
@user_options.options
@options.cutoffs
@click.option(
    "--only", multiple=True, metavar="VERDICT", help="List only this verdict. May be repeated."
)
@click.option("--exit-code", is_flag=True, help="For one message: 0 spam, 1 not spam, 2 unsure.")
@options.jobs
@options.text_json_or_csv
def command(
    inputs: Readable,
    model: str | None,
    users: str | None,
    user: str | None,
    spam_cutoff: float | None,
    ham_cutoff: float | None,
    only: tuple[str, ...],
    exit_code: bool,
    jobs: int | None,
    form: render.Form,
) -> int:
    """Give a verdict for each message, in input order.

    A PATH is a message, mbox, folder, index or table. With none, or '-', read standard input.
    What cannot be read is named, and the rest is finished before the command exits with the error.

    \b
    Example:
      nbspam classify ~/Maildir --only unsure
      nbspam classify --text "win a prize"
    """
    classifier = personal.load(model, ham_cutoff, spam_cutoff, users=users, user=user)
    known = list(classifier.model.counts.columns)
    wanted = _wanted(only, [*known, UNSURE])
    run = Run("Classifying", inputs)
    judge = partial(classify_with_captions, classifier)
    found = for_each(
        judge, inputs, False, jobs, classifier.expect_many, on_error=run.report, log=run.log
    )
    judged: Iterable[_Judged] = (_Judged(source, *both) for source, _, both in run.follow(found))
    code = 0
    if exit_code:
        judged = list(islice(judged, 2))
        if len(judged) > 1:
            raise UsageError("--exit-code speaks for one message", "give one, or read --json")
        code = {SPAM: 0, UNSURE: 2}.get(judged[0].result.verdict, 1) if judged else 0
    shown = (each for each in judged if not wanted or each.result.verdict in wanted)
    blank = _Judged("", nbspam.Result("", None, None, None, dict.fromkeys(known)), Caption())
    render.show(shown, form, _print_table, columns=list(flat(blank.as_json())))
    return run.exit_code or code


def _wanted(only: Iterable[str], verdicts: list[str]) -> set[str]:
    wanted = set(map(labels.fold, only))
    if unknown := wanted.difference(verdicts):
        raise UsageError(
            f"this model has no verdict {min(unknown)!r}",
            f"give --only one of {', '.join(verdicts)}",
        )
    return wanted


def _print_table(judged: Iterable[_Judged]) -> None:
    for done, (source, result, caption) in enumerate(judged):
        if not done:
            output.line(f"{'verdict':8} {'score':>8}  source")
        why = f"  ({result.entry})" if result.entry else ""
        output.line(f"{result.verdict:8} {output.number(result.score, '.6f'):>8}  {source}{why}")
        if sys.stdout.isatty():  # a pipe gets one line for each message
            output.caption(caption, indent=19)
