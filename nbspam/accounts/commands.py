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
    """Run a shell command, and return the first line that it prints.

    With a terminal the command may prompt the user, and has no time limit. Raises `CommandError` if
    it fails or prints nothing.
    """
    printed = _output("the --password-command", command, stdin=None if has_terminal else b"")
    if secret := os.fsdecode(printed).partition("\n")[0].removesuffix("\r"):
        return secret
    raise CommandError("the --password-command printed nothing", "try it by itself")


def raise_alarm(text: str, notify_command: str | None) -> bool:
    """Show `text` as a desktop notification, and pass it to the user's `notify_command`.

    Returns False if there is no way to tell the user. Raises `CommandError` if their command fails
    and the desktop has not shown the text either.
    """
    is_shown = False
    if sys.platform == "darwin":
        desktop = ["osascript", "-e", _APPLESCRIPT, text]
    else:
        # notify-send interprets markup and backslashes, and the text may quote a server.
        plain = html.escape(text, quote=False).replace("\\", "\\\\")
        desktop = ["notify-send", "--urgency=critical", "--", "nbspam", plain]
    if shutil.which(desktop[0]):
        with suppress(CommandError):  # It fails if nobody is logged in to the desktop.
            _output(desktop[0], desktop, b"")
            is_shown = True
    if notify_command:
        try:
            _output("the --notify-command", notify_command, os.fsencode(f"{text}\n"))
        except CommandError:
            if not is_shown:
                raise
    return is_shown or bool(notify_command)


def _output(name: str, command: str | Sequence[str], stdin: bytes | None) -> bytes:
    """Run a command for a minute at most, and return its output. Errors call it `name`.

    If `stdin` is None, the command shares this process's terminal and has no time limit.
    """
    is_detached = stdin is not None
    with subprocess.Popen(
        command,
        shell=isinstance(command, str),
        stdin=subprocess.PIPE if is_detached else None,
        stdout=subprocess.PIPE,
        start_new_session=is_detached,  # This lets a timeout kill its children too.
    ) as process:
        try:
            printed, _ = process.communicate(stdin, _PATIENCE_SECONDS if is_detached else None)
        except subprocess.TimeoutExpired:
            raise CommandError(
                f"{name} did not finish within a minute",
                "it may be waiting for you, as to unlock a keychain",
            ) from None
        finally:
            if is_detached and process.returncode is None:
                with suppress(OSError):
                    os.killpg(process.pid, signal.SIGKILL)
    if process.returncode:
        raise CommandError(f"{name} exited with {process.returncode}", "try it by itself")
    return printed
