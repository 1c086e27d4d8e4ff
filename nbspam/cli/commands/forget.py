"""`nbspam forget`."""

import click

import nbspam
from nbspam.api import teaching
from nbspam.cli import corrections, options, output, render
from nbspam.sources import ReadLog
from nbspam.store import layers, pairing, reading


@click.command("forget")
@options.mail
@corrections.shared_options
def command(
    inputs: nbspam.Inputs,
    model: str | None,
    config: str | None,
    users: str | None,
    user: str | None,
    form: render.Form,
) -> None:
    """Take messages out of your models, their journals and backups, and users' layers.

    A message that none of them holds is counted as unknown. An id from `audit` or `review` may
    stand for a PATH. With -m only that model is changed, and with --user only that user's layer.

    \b
    Example:
      nbspam forget private.eml
    """
    mail, ids = corrections.split_off_ids(inputs, user)
    paths = [reading.model_path(model)] if user else corrections.every_model(model, config)
    reading.check_exists(paths[0])  # before waiting on standard input
    if users is not None and user is None:
        for path in paths:
            layers.note_folder(path, layers.checked_folder(users))
        users = None
    log, by, tally = ReadLog(), corrections.teacher(), {"forgotten": 0, "unknown": 0}
    items = corrections.opened(mail, log, need_labels=False)
    bar = output.progress("Reading mail", total=lambda: mail.total(False) if mail else 0)
    with corrections.editing(paths, False, users, user) as editors, bar as progress:
        journals = [each.journal for each in editors.values() if each.journal]
        if ids and not journals:
            raise pairing.no_journal(paths[0])
        for _, message_id in ids:
            found = (teaching.record_with_id(journal, message_id) for journal in journals)
            record = next(filter(None, found), None)
            were_held = [record and each.forget_record(record, by) for each in editors.values()]
            tally["forgotten" if any(were_held) else "unknown"] += 1
        for item in items:
            were_held = [each.forget(item.content, by) for each in editors.values()]
            tally["forgotten" if any(were_held) else "unknown"] += 1
            progress(1)
    notes = [note for each in editors.values() for note in each.notes]
    corrections.show(tally, form, log.notes() + notes)
