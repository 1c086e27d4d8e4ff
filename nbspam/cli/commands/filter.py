"""The options and help of `nbspam filter`. The work is in `cli.filtering`, which needs no click."""

from typing import Any

import click

from nbspam.cli import options
from nbspam.cli.app import usage_error
from nbspam.cli.options import flag
from nbspam.errors import UsageError


@click.command()
@options.model
@options.user
@options.cutoffs
@flag("--spam-flag", "Also add 'X-Spam-Flag: YES' to spam.")
@flag("--fail-open", "On failure exit 0, for hosts that would bounce.", expose_value=False)
def filter(**_: Any) -> None:
    """Copy a message from stdin to stdout, adding verdict headers.

    Every verdict exits 0. On any failure the message comes out unchanged, and the exit code is 75.

    \b
    Example:
      nbspam filter -m /var/lib/nbspam/model.joblib < message.eml
    """


def parse_filter(arguments: list[str]) -> dict[str, Any]:
    """Parse a whole command line, and return its options by name.

    The result leaves out --fail-open, because that option must also work when parsing fails.
    """
    if arguments[0] != "filter":
        raise UsageError("options follow the command's name", "write 'nbspam filter -m FILE'")
    try:
        return filter.make_context("nbspam filter", arguments[1:], help_option_names=[]).params
    except click.UsageError as error:
        if getattr(error, "option_name", None) in ("-h", "--help"):
            raise UsageError(
                "help would take the place of the mail on standard input",
                "leave the option out, or run 'nbspam filter --help < /dev/null'",
            ) from error
        raise usage_error(error) from error
