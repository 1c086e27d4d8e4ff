"""Keep `nbspam sort --watch` running: a systemd user unit, a launchd agent, or a line for cron."""

import os
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from nbspam.errors import CannotWriteError, UnavailableError
from nbspam.store import writing
from nbspam.store.reading import xdg_folder

# A service starts with almost no environment. It needs these variables to find the model, the
# keychain and the desktop.
_VARIABLES = """PATH NBSPAM_MODEL XDG_CONFIG_HOME XDG_DATA_HOME XDG_STATE_HOME XDG_RUNTIME_DIR
    GNUPGHOME PASSWORD_STORE_DIR""".split()
_SIGNATURE = "Written by nbspam setup"
_LABEL = "nbspam.sort"
_WAIT_SECONDS = 120
# After `launchctl bootout`, `bootstrap` fails with this status until the old agent has gone.
# launchd kills an agent 20 seconds after asking it to stop, so the retries last longer than that.
_LAUNCHD_BUSY = 5
_START_ATTEMPTS = 30
_RETRY_SECONDS = 1
_UNIT = """\
# {signature}
[Unit]
Description=nbspam: move spam out of the inbox

[Service]
ExecStart={command}
{environment}
Restart=on-failure
RestartSec=60
SuccessExitStatus=143

[Install]
WantedBy=default.target
"""


class SortService(NamedTuple):
    """The service that sorts the accounts of one settings file."""

    kind: str
    path: str  # Where the unit or agent file goes.
    text: str  # That file's contents.
    config: str  # The settings file's path, quoted as it is in `text`.
    start: Sequence[str]  # The commands that start it. The next two fields are commands too.
    restart: str
    stop: str
    hints: Sequence[str]
    busy_status: int | None = None  # If starting fails with this exit status, it is tried again.

    def is_installed(self) -> bool:
        """Return whether the service's file exists, and was written by setup for these settings."""
        with suppress(OSError), open(self.path, "rb") as file:
            text = os.fsdecode(file.read())
            return _SIGNATURE in text and self.config in text
        return False

    def install(self) -> None:
        """Write the service's file, and start the service now and at every login."""
        if os.path.lexists(self.path) and not self.is_installed():
            raise CannotWriteError(
                f"{self.path} was not written by setup for these settings, so it is left alone",
                "move it away, and run nbspam setup again with --service",
            )
        if self.is_installed():
            with suppress(UnavailableError):  # The service may not be running.
                _call(self.stop)
        with writing.locked(self.path) as draft:
            draft.save(os.fsencode(self.text))
        for command in self.start:
            _call(command, retry_on=self.busy_status)

    def reload(self) -> None:
        """Restart the service, so that it reads the settings again."""
        _call(self.restart)

    def uninstall(self) -> None:
        """Stop the service, and remove its file even if that fails."""
        try:
            _call(self.stop)
        finally:
            writing.remove(self.path)


def for_this_machine(config: str) -> SortService | None:
    """Return the service for the settings file `config`, or None if this system has only cron."""
    if sys.platform == "darwin":
        return launchd(config)
    return systemd(config) if shutil.which("systemctl") else None


def systemd(config: str) -> SortService:
    """Describe a systemd user unit."""
    program, *arguments = _command(config)
    # systemd expands $NAME in arguments, but not in the program's path.
    words = [program, *(argument.replace("$", "$$") for argument in arguments), "--watch"]
    assignments = [_quoted(f"{name}={value}") for name, value in _environment()]
    text = _UNIT.format(
        signature=_SIGNATURE,
        command=" ".join(_quoted(word) for word in words),
        environment="\n".join(f"Environment={assignment}" for assignment in assignments),
    )
    control = "systemctl --user"
    return SortService(
        "systemd user unit",
        os.path.join(xdg_folder("XDG_CONFIG_HOME", "~/.config"), "systemd/user/nbspam.service"),
        text,
        _quoted(config.replace("$", "$$")),
        start=[f"{control} daemon-reload", f"{control} enable --now nbspam.service"],
        restart=f"{control} restart nbspam.service",
        stop=f"{control} disable --now nbspam.service",
        hints=[
            "Its log: journalctl --user -u nbspam",
            "To keep it on while you are logged out: loginctl enable-linger",
        ],
    )


def launchd(config: str) -> SortService:
    """Describe a launchd agent for macOS."""
    # These are imported here to speed up a cold start on other systems.
    import plistlib
    from xml.sax.saxutils import escape

    path = os.path.expanduser(f"~/Library/LaunchAgents/{_LABEL}.plist")
    log = os.path.expanduser("~/Library/Logs/nbspam.log")
    agent = {
        "Comment": _SIGNATURE,
        "Label": _LABEL,
        "ProgramArguments": [*_command(config), "--watch"],
        "EnvironmentVariables": dict(_environment()),
        "RunAtLoad": True,
        "KeepAlive": {"SuccessfulExit": False},
        "ThrottleInterval": 60,
        "StandardOutPath": log,
        "StandardErrorPath": log,
    }
    domain = f"gui/{os.getuid()}"
    return SortService(
        "launchd agent",
        path,
        plistlib.dumps(agent).decode(),
        f">{escape(config)}<",
        start=[shlex.join(["launchctl", "bootstrap", domain, path])],
        restart=f"launchctl kickstart -k {domain}/{_LABEL}",
        stop=f"launchctl bootout {domain}/{_LABEL}",
        hints=[f"Its log: {log}"],
        busy_status=_LAUNCHD_BUSY,
    )


def cron_line(config: str) -> str:
    """Return a line for crontab. The command's output goes to syslog, since cron would mail it."""
    settings = [f"{name}={shlex.quote(value)}" for name, value in _environment() if name != "PATH"]
    command = " ".join([*settings, shlex.join(_command(config))]).replace("%", r"\%")
    return f"*/5 * * * * {command} 2>&1 | logger -t nbspam"


def _command(config: str) -> list[str]:
    is_program = os.path.basename(sys.argv[0]) == "nbspam"
    program = [os.path.abspath(sys.argv[0])] if is_program else [sys.executable, "-Pm", "nbspam"]
    return [*program, "sort", "--config", config]


def _environment() -> list[tuple[str, str]]:
    variables = {name: os.environ[name] for name in _VARIABLES if os.environ.get(name)}
    if model := variables.get("NBSPAM_MODEL"):
        variables["NBSPAM_MODEL"] = os.path.abspath(os.path.expanduser(model))
    return list(variables.items())


def _quoted(word: str) -> str:
    """Quote a word for a systemd unit file."""
    for special, escaped in (("\\", r"\\"), ('"', r"\""), ("\n", r"\n"), ("%", "%%")):
        word = word.replace(special, escaped)
    return f'"{word}"'


def _call(command: str, retry_on: int | None = None) -> None:
    """Run a command, again for a while if its exit status is `retry_on`.

    Raises `UnavailableError` if it does not succeed.
    """
    for attempt in range(1, _START_ATTEMPTS + 1):
        try:
            subprocess.run(
                shlex.split(command),
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_WAIT_SECONDS,
                check=True,
            )
            return
        except (OSError, subprocess.SubprocessError) as error:
            is_busy = (
                isinstance(error, subprocess.CalledProcessError) and error.returncode == retry_on
            )
            if not is_busy or attempt == _START_ATTEMPTS:
                reason = " ".join(os.fsdecode(getattr(error, "stderr", None) or str(error)).split())
                raise UnavailableError(
                    f"'{command}' failed: {reason.rstrip('.')}", "try it by itself"
                ) from error
        time.sleep(_RETRY_SECONDS)
