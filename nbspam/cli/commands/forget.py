"""`nbspam forget`."""

import click

import nbspam
from nbspam.api import users as personal
from nbspam.cli import corrections, options
from nbspam.cli import users as user_options
from nbspam.store import reading

_OUTCOMES = {True: "forgotten", False: "unknown"}


@click.command("forget")
@options.mail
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
    """Take messages out of a saved model and its journal, whatever their label.

    A message that the model does not hold is counted as unknown. An id from `audit` or `review` may
    stand for a PATH.

    \b
    Example:
      nbspam forget private.eml
    """
    mail, ids = corrections.split_off_ids(inputs, user)
    path, by = corrections.model_path(model, config, mail, ids), corrections.teacher()
    reading.check_exists(path)  # before waiting on standard input
    corrections.apply(
        personal.edit(path, False, users, user),
        mail,
        ids,
        lambda classifier, items: (_OUTCOMES[classifier.forget(it.content, by)] for it in items),
        lambda classifier, _, message_id: _OUTCOMES[classifier.forget_id(message_id, by)],
        list(_OUTCOMES.values()),
        as_json,
        need_labels=False,
    )
