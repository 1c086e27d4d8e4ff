"""What macOS's own programs do differently. They are played by stand-ins."""

import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from nbspam.accounts import commands, services
from nbspam.errors import UnavailableError
from tests.accounts.conftest import stand_in
from tests.support import assert_refused, run


def test_osascript_does_not_count_as_a_delivered_alarm(home, monkeypatch):
    monkeypatch.setattr(commands, "sys", SimpleNamespace(platform="darwin"))
    assert not commands.raise_alarm("trouble", None)
    assert (home / "desktop.log").read_text().endswith(" trouble\n")
    with pytest.raises(commands.CommandError, match="--notify-command exited with 3"):
        commands.raise_alarm("trouble", "exit 3")
    assert commands.raise_alarm("trouble", "cat > ~/alarms")
    assert (home / "alarms").read_text() == "trouble\n"


def launchctl_that_fails(times, status):
    stand_in(
        "launchctl",
        'echo "$1" >> ~/services.log; [ "$1" = bootstrap ] || exit 0\n'
        f"[ $(grep -c bootstrap ~/services.log) -gt {times} ] && exit 0\n"
        f'echo "Bootstrap failed: {status}" >&2; exit {status}',
    )


def launchctl_calls():
    return (Path.home() / "services.log").read_text().split()


def test_an_agent_is_started_once_the_old_one_has_gone(home, monkeypatch):
    monkeypatch.setattr(services, "_RETRY_SECONDS", 0)
    agent = services.launchd("/config.toml")
    agent.install()
    (home / "services.log").unlink()
    launchctl_that_fails(times=3, status=5)
    agent.install()
    assert launchctl_calls() == ["bootout", *["bootstrap"] * 4]


@pytest.mark.parametrize(("status", "attempts"), [(5, 30), (1, 1)])
def test_a_lasting_failure_to_start_is_reported(monkeypatch, status, attempts):
    monkeypatch.setattr(services, "_RETRY_SECONDS", 0)
    launchctl_that_fails(times=1000, status=status)
    with pytest.raises(UnavailableError, match=f"Bootstrap failed: {status}"):
        services.launchd("/config.toml").install()
    assert len(launchctl_calls()) == attempts


@pytest.mark.parametrize(
    ("password", "with_w", "with_g"),
    [
        ("café", "636166c3a9", r'0x636166C3A9  "caf\303\251"'),
        ("636166c3a9", "636166c3a9", '"636166c3a9"'),
        ("0x41", "0x41", '"0x41"'),
    ],
)
def test_a_keychain_password_is_decoded_only_if_it_was_encoded(capfd, password, with_w, with_g):
    stand_in(
        "security",
        f'case "$*" in *-w) echo {with_w};; '
        f"*-g) echo 'class: \"genp\"'; printf '%s\\n' 'password: {with_g}' >&2;; esac",
    )
    command = "security find-generic-password -s nbspam -a kim-w@example.org -w"
    assert commands.password_from(command, has_terminal=False) == password
    assert capfd.readouterr() == ("", "")


def test_another_commands_hexadecimal_password_is_left_alone(home):
    command = "echo run >> ~/runs; echo 636166c3a9"
    assert commands.password_from(command, has_terminal=False) == "636166c3a9"
    assert (home / "runs").read_text() == "run\n"


def test_a_python_without_root_certificates_says_so(server, model, tmp_path, monkeypatch):
    (tmp_path / "empty").mkdir()
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "missing.pem"))
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path / "empty"))
    monkeypatch.setenv("NBSPAM_PASSWORD", "never sent")
    sort = ["sort", f"imaps://kim@127.0.0.1:{server.tls_port}", "-m", model]
    assert_refused(run(*sort), 76, "no root certificates", "ca-certificates")
    on_macos = SimpleNamespace(platform="darwin", version_info=sys.version_info)
    monkeypatch.setattr("nbspam.mailboxes.connection.sys", on_macos)
    assert_refused(run(*sort), 76, "no root certificates", "Install Certificates.command")
    (tmp_path / "empty" / "00000000.0").touch()
    assert_refused(run(*sort), 76, "is not trusted")
