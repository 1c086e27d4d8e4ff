"""The units, as far as they can be run where systemd is not in charge."""

import os
import re
import shlex
import socket

import pytest

from tests.hooks import spamd
from tests.hooks.agents import maildrop, procmail
from tests.hooks.mail import FRAMED, delivered, taught, unseen, verdicts
from tests.hooks.programs import PATIENCE_SECONDS, call, connected, require, running, wait_until
from tests.hooks.recipes import PROGRAM, snippet, write
from tests.support import HAM, NBSPAM, SPAM

OWN = "~/.config/systemd/user/nbspam-serve"
UNITS = ["/etc/systemd/system/nbspam.service", f"{OWN}.socket", f"{OWN}.service"]
SPAMC = snippet("In place of nbspam filter", {PROGRAM: NBSPAM}).splitlines()[1]


def test_systemd_finds_no_fault_in_the_units(home):
    files = [
        write(home / os.path.basename(name), snippet(name, {PROGRAM: NBSPAM}), 0o644)
        for name in UNITS
    ]
    done = call([require("systemd-analyze"), "verify", *files])
    complaints = [line for line in done.stderr.splitlines() if b"nbspam" in line]
    assert (done.returncode, complaints) == (0, [])


def test_the_server_says_when_it_is_ready_and_when_it_stops(home, home_model):
    pair = spamd.unix(home_model)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(home / "notify"))
        manager.settimeout(PATIENCE_SECONDS)
        with running(pair.server, env=os.environ | {"NOTIFY_SOCKET": str(home / "notify")}):
            assert manager.recv(100) == b"READY=1"
            with connected(pair.address) as client:
                client.sendall(b"PING SPAMC/1.5\r\n\r\n")
                assert b"PONG" in client.recv(100)
        assert manager.recv(100) == b"STOPPING=1"


@pytest.mark.parametrize("agent", [procmail, maildrop])
def test_the_first_message_starts_a_users_own_server(agent, home, home_model):
    units = "".join(snippet(name, {PROGRAM: NBSPAM, "%h": home}) for name in UNITS[1:])
    settings = dict(re.findall(r"(?m)^(\w+)=(.*)", units))
    activate = [require("systemd-socket-activate"), "--listen", settings["ListenStream"]]
    command = [*activate, *shlex.split(settings["ExecStart"])]
    with running(command, env={"HOME": home}) as manager:
        wait_until((home / ".nbspam.socket").exists, manager)
        for message in (SPAM, HAM):
            assert agent(home, message, SPAMC).returncode == 0
        call(["sh", "-c", f"{SPAMC} -L spam"], unseen("own"), env={"HOME": home}, check=True)
    found = [(where, verdicts(stored)) for where, stored in delivered(home / "Maildir")]
    assert sorted(found) == [("INBOX", ["ham"]), ("Junk", ["spam"])]
    assert taught(home_model, unseen("own")) == "spam"
    assert (manager.returncode, (home / ".nbspam.socket").exists()) == (0, True)


@pytest.mark.parametrize("agent", [procmail, maildrop])
def test_with_no_server_a_forged_verdict_is_not_obeyed(agent, home):
    assert agent(home, FRAMED, f"{SPAMC} --connect-retries=1 --retry-sleep=0").returncode == 0
    assert delivered(home / "Maildir") == [("INBOX", FRAMED)]
