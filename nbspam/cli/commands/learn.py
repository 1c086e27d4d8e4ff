"""`nbspam learn`."""

import os

import click

import nbspam
from nbspam.api import users as personal
from nbspam.cli import corrections, options
from nbspam.cli import users as user_options
from nbspam.errors import UsageError
from nbspam.store import reading


@click.command("learn")
@options.labelled_mail
@options.model
@options.config
@user_options.options
@options.as_json
def command(
    inputs: nbspam.Inputs,
    model: str | None,
    config: str | None,
    users: str | None,
    user: str | None,
    as_json: bool,
) -> None:
    """Add messages to a saved model, or start one.

    Learning a message again changes nothing, and learning it under another label moves it. A
    PATH of '-' is standard input, and an id from `audit` or `review` may stand for a PATH.

    \b
    Example:
      nbspam learn --spam - < missed.eml
    """
    mail, ids = corrections.split_off_ids(inputs, user)
    path, by = corrections.model_path(model, config, mail, ids), corrections.teacher()
    for label, message_id in ids:
        if not label:
            raise UsageError(f"{message_id} needs a label; put --spam or --ham before it")
    # Whether a table's 0 and 1 are ham and spam depends on the labels that the model has.
    known = list(reading.load(path).counts.messages) if mail.paths and os.path.exists(path) else []
    corrections.apply(
        personal.edit(path, True, users, user),
        mail,
        ids,
        lambda classifier, items: classifier.learn_items(items, by),
        lambda classifier, label, message_id: classifier.learn_id(message_id, label, by),
        ["learned", "moved", "known"],
        as_json,
        need_labels=True,
        known_labels=known,
    )
