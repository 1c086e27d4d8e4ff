"""Run other programs for an account: to get its password, and to raise an alarm."""

import html
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress

from nbspam.errors import NbspamError

_PATIENCE_SECONDS = 60
_APPLESCRIPT = 'on run text_\ndisplay notification (item 1 of text_) with title "nbspam"\nend run'


class CommandError(NbspamError):
    """A command that the user has named did not work."""

    exit_code = 77


def password_from(command: str, has_terminal: bool) -> str:
    """The first line that a command prints. On a terminal it may ask questions, and take long."""
    printed = _output("the --password-command", command, None if has_terminal else b"")
    if secret := os.fsdecode(printed).partition("\n")[0].removesuffix("\r"):
        return secret
    raise CommandError("the --password-command printed nothing", "try it by itself")


def raise_alarm(text: str, notify_command: str | None) -> bool:
    """Tell the user by the desktop, and by their own command. False if there is neither.

    Raises `CommandError` if their command fails and the desktop has not shown the text.
    """
    is_shown = False
    if sys.platform == "darwin":
        desktop = ["osascript", "-e", _APPLESCRIPT, text]
    else:  # which reads markup and backslashes, and the text may quote a server
        plain = html.escape(text, quote=False).replace("\\", "\\\\")
        desktop = ["notify-send", "--urgency=critical", "--", "nbspam", plain]
    if shutil.which(desktop[0]):
        with suppress(CommandError):  # nobody is logged in
            _output(desktop[0], desktop, b"")
            is_shown = True
    if notify_command:
        with suppress(*[CommandError] * is_shown):
            _output("the --notify-command", notify_command, os.fsencode(f"{text}\n"))
    return is_shown or bool(notify_command)


def _output(name: str, command: str | Sequence[str], given: bytes | None) -> bytes:
    """Run a command on the input `given`, for a minute at most. With None it has the terminal."""
    is_alone = given is not None
    with subprocess.Popen(
        command,
        shell=isinstance(command, str),
        stdin=subprocess.PIPE if is_alone else None,
        stdout=subprocess.PIPE,
        start_new_session=is_alone,  # so that all that it has started can be ended with it
    ) as process:
        try:
            printed, _ = process.communicate(given, _PATIENCE_SECONDS if is_alone else None)
        except subprocess.TimeoutExpired:
            raise CommandError(
                f"{name} did not finish within a minute",
                "it may be waiting for you, as to unlock a keychain",
            ) from None
        finally:
            if is_alone and process.returncode is None:
                with suppress(OSError):
                    os.killpg(process.pid, signal.SIGKILL)
    if process.returncode:
        raise CommandError(f"{name} exited with {process.returncode}", "try it by itself")
    return printed
