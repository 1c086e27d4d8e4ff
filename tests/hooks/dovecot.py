"""A private Dovecot with the recipe installed. It needs root, and handles mail as `nobody`."""

import imaplib
import os
import pwd
import smtplib
from contextlib import contextmanager, suppress

import psutil

from tests.hooks import portable, spamd
from tests.hooks.programs import (
    PATIENCE_SECONDS,
    call,
    free_port,
    is_listening,
    running,
    wait_until,
)
from tests.hooks.recipes import PROGRAM, USERS, snippet, write

_FILES = [
    "nbspam/deliver.sieve",
    "nbspam/spam.sieve",
    "nbspam/ham.sieve",
    "nbspam/bin/filter",
    "nbspam/bin/learn",
    "nbspam/bin/left-junk",
]
# What differs between releases. A busy machine must not fail a test, so the time limits are long.
_OPENINGS = {
    "2.3": """
mail_location = maildir:~/Maildir
passdb {{
  driver = static
  args = password=test
}}
userdb {{
  driver = static
  args = uid={user.pw_uid} gid={user.pw_gid} home={root}/mail/%n
}}
plugin {{
  sieve_filter_exec_timeout = {patience}s
  sieve_pipe_exec_timeout = {patience}s
}}
""",
    "2.4": """
dovecot_config_version = 2.4.0
dovecot_storage_version = 2.4.0
mail_driver = maildir
mail_home = {root}/mail/%{{user | username}}
mail_path = ~/Maildir
mail_uid = {user.pw_uid}
mail_gid = {user.pw_gid}
passdb static {{
  password = test
}}
userdb static {{
}}
sieve_filter_exec_timeout = {patience}s
sieve_pipe_exec_timeout = {patience}s
# As Debian 13 has it.
protocol lmtp {{
  auth_username_format = %{{user | username | lower}}
}}
""",
}
_CONFIGURATION = """
base_dir = {root}/run
state_dir = {root}/state
log_path = /dev/stderr
protocols = imap lmtp
listen = 127.0.0.1
ssl = no
mail_fsync = never
first_valid_uid = 1
service imap-login {{
  chroot =
  inet_listener imap {{
    port = {port}
  }}
  inet_listener imaps {{
    port = 0
  }}
}}
service anvil {{
  chroot =
}}
namespace inbox {{
  inbox = yes
  mailbox Junk {{
    auto = create
  }}
  mailbox Oubliette {{
    auto = create
    special_use = \\Trash
  }}
}}
!include conf.d/*.conf
"""


class Dovecot:
    def __init__(self, root, program):
        self._program = program
        self.root = root
        self.model = root / "model" / "model.joblib"
        self._port = free_port()
        self._user = pwd.getpwnam("nobody")

    def install(self):
        self.root.chmod(0o755)
        program = portable.install(self.root / "python")
        etc = self.root / "etc"
        paths = self.paths = spamd.paths_beside(self.model) | {
            PROGRAM: program,
            "/etc/dovecot": etc,
            "groups = nbspam": f"groups = {spamd.GROUP}",
            "vmail": self._user.pw_name,
            "timeout 8": f"timeout {PATIENCE_SECONDS}",
            "-t 8": f"-t {PATIENCE_SECONDS}",
        }
        for name in _FILES:
            write(etc / name, snippet(f"/etc/dovecot/{name}", paths), 0o644)
        release = call([self._program, "--version"]).stdout.decode()[:3]
        recipe = snippet(f"/etc/dovecot/conf.d/95-nbspam.conf, for Dovecot {release}", paths)
        write(etc / "conf.d" / "95-nbspam.conf", recipe, 0o644)
        text = (_OPENINGS[release] + _CONFIGURATION).format(
            root=self.root, user=self._user, port=self._port, patience=PATIENCE_SECONDS
        )
        write(etc / "dovecot.conf", text, 0o644)
        finish = snippet("Make the programs executable, and compile the scripts", paths)
        done = call(["sh", "-ec", finish])
        assert (done.returncode, done.stderr) == (0, b""), done.stderr
        self.model.parent.mkdir()
        (self.root / "mail").mkdir()
        etc.chmod(0o755)
        self.hand_over(program.parent, etc / "nbspam", self.model.parent, self.root / "mail")

    def use_scripts(self, kind):
        """`kind` is "shared", or for each user "through the server" or "without the server"."""
        for name in ("filter", "learn"):
            text = snippet(f"bin/{name}, without the server", self.paths)
            if kind == "through the server":
                text = snippet(f"/etc/dovecot/nbspam/bin/{name}", self.paths)
            elif kind == "without the server":
                options = f'--users {self.paths[USERS]} --user "$USER"'
                text = text.replace(str(self.model), f"{self.model} {options}")
            write(self.root / "etc" / "nbspam" / "bin" / name, text, 0o755)

    def hand_over(self, *paths):
        """Give files and folders to the mail user."""
        for top in paths:
            for path in (top, *top.rglob("*")):
                os.lchown(path, self._user.pw_uid, self._user.pw_gid)

    @contextmanager
    def serving(self):
        with running([self._program, "-F", "-c", self.root / "etc" / "dovecot.conf"]) as process:
            wait_until(lambda: is_listening(self.root / "run" / "lmtp"), process)
            wait_until(lambda: is_listening(self._port), process)
            try:
                yield self
            finally:  # asked to stop, it would wait some seconds for its children
                for each in [process, *psutil.Process(process.pid).children(recursive=True)]:
                    with suppress(psutil.NoSuchProcess):
                        each.kill()

    def maildir(self, user):
        return self.root / "mail" / user / "Maildir"

    def deliver(self, user, message):
        socket = str(self.root / "run" / "lmtp")
        with smtplib.LMTP(socket, local_hostname="localhost", timeout=PATIENCE_SECONDS) as lmtp:
            lmtp.sendmail(
                "sender@example.com", [f"{user}@example.org"], message.replace(b"\n", b"\r\n")
            )

    def append(self, user, folder, message):
        with imaplib.IMAP4("127.0.0.1", self._port, timeout=PATIENCE_SECONDS) as imap:
            imap.login(f"{user}@example.org", "test")
            assert imap.append(folder, None, None, message)[0] == "OK"

    def move(self, user, source, target):
        """Move a whole folder, as a mail client would."""
        with imaplib.IMAP4("127.0.0.1", self._port, timeout=PATIENCE_SECONDS) as imap:
            imap.login(f"{user}@example.org", "test")
            assert imap.select(source)[0] == "OK"
            imap.create(target)
            assert imap.uid("MOVE", "1:*", target)[0] == "OK"
