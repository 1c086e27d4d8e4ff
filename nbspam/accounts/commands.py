"""Run other programs for an account: to get its password, and to raise an alarm."""

import html
import os
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress

from nbspam.errors import NbspamError

_PATIENCE_SECONDS = 60
_APPLESCRIPT = 'on run text_\ndisplay notification (item 1 of text_) with title "nbspam"\nend run'
_HEXADECIMAL = re.compile(rb"(?:[0-9a-fA-F]{2})+\n?")
_KEYCHAIN_OPTION = re.compile(r"(\bsecurity find-(?:generic|internet)-password\b.* -)w")
_ENCODED_PASSWORD = re.compile(rb"(?m)^password: 0x((?:[0-9a-fA-F]{2})+)")


class CommandError(NbspamError):
    """A command that the user has named did not work."""

    exit_code = 77


def password_from(command: str, has_terminal: bool) -> str:
    """Run a shell command, and return the first line that it prints.

    With a terminal the command may prompt the user, and has no time limit. Raises `CommandError` if
    it fails or prints nothing.
    """
    stdin = None if has_terminal else b""
    printed = _output("the --password-command", command, stdin)
    if _HEXADECIMAL.fullmatch(printed):
        printed = _decoded_by_keychain(command, stdin) or printed
    if secret := os.fsdecode(printed).partition("\n")[0].removesuffix("\r"):
        return secret
    raise CommandError("the --password-command printed nothing", "try it by itself")


def _decoded_by_keychain(command: str, stdin: bytes | None) -> bytes | None:
    """Return the real password if `command` is macOS's `security`, and it printed hexadecimal.

    With -w, `security` prints a password that is not ASCII in hexadecimal, which looks just like a
    password made of those digits. With -g it marks the difference, so ask it again that way.
    """
    asking_with_g, is_keychain = _KEYCHAIN_OPTION.subn(r"\1g", command, count=1)
    if not is_keychain:
        return None
    printed = _output("the --password-command", f"exec 2>&1; {asking_with_g}", stdin)
    encoded = _ENCODED_PASSWORD.search(printed)
    return bytes.fromhex(encoded[1].decode()) if encoded else None


def raise_alarm(text: str, notify_command: str | None) -> bool:
    """Show `text` as a desktop notification, and pass it to the user's `notify_command`.

    Returns whether the alarm is known to have been delivered. Raises `CommandError` if the user's
    command fails and the desktop is not known to have shown the text.
    """
    is_shown = _notify_desktop(text)
    if notify_command:
        try:
            _output("the --notify-command", notify_command, os.fsencode(f"{text}\n"))
        except CommandError:
            if not is_shown:
                raise
    return is_shown or bool(notify_command)


def _notify_desktop(text: str) -> bool:
    """Try to show a desktop notification, and return whether it is known to have been shown."""
    if sys.platform == "darwin":
        command = ["osascript", "-e", _APPLESCRIPT, text]
    else:
        # notify-send interprets markup and backslashes, and the text may quote a server.
        plain = html.escape(text, quote=False).replace("\\", "\\\\")
        command = ["notify-send", "--urgency=critical", "--", "nbspam", plain]
    if not shutil.which(command[0]):
        return False
    try:
        _output(command[0], command, b"")
    except CommandError:  # It fails if nobody is logged in to the desktop.
        return False
    # osascript exits with 0 even if macOS suppresses the notification, so that proves nothing.
    return command[0] != "osascript"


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
