"""A private Dovecot on loopback. It needs root, and handles mail as `nobody`."""

import os
import pwd
import shutil
import signal
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from tests.hooks.programs import call, free_port, is_listening, require, running, wait_until

PASSWORD = "corr3ct-h0rse"
_CONFIGURATION = """
base_dir = {root}/run
state_dir = {root}/state
log_path = {root}/log
protocols = imap
listen = 127.0.0.1, 127.0.0.2
ssl = no
auth_mechanisms = plain
auth_failure_delay = 0
auth_username_chars =
mail_location = maildir:~/Maildir
mail_fsync = never
mail_max_userip_connections = 100
mailbox_idle_check_interval = 1s
first_valid_uid = 1
passdb {{
  driver = static
  args = nodelay=y password={password}
}}
userdb {{
  driver = static
  args = uid={user.pw_uid} gid={user.pw_gid} home={root}/mail/%n
}}
service imap-login {{
  chroot =
  service_count = 0
  inet_listener imap {{
    port = {port}
  }}
  inet_listener imaps {{
    port = {tls_port}
  }}
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
namespace inbox {{
  inbox = yes
  mailbox Quarantäne {{
    special_use = \\Junk
  }}
  mailbox Everything {{
    special_use = \\All
  }}
}}
"""


class Server(NamedTuple):
    root: Path
    port: int
    tls_port: int

    @property
    def certificate(self):
        return self.root / "certificate.pem"


@contextmanager
def serving(capabilities=None, tls=False, more=""):
    """`capabilities` are all that it owns up to, beside IMAP4rev1."""
    program = require("dovecot")
    with tempfile.TemporaryDirectory() as folder:
        server = Server(Path(folder), free_port(), free_port() if tls else 0)
        root, user = server.root, pwd.getpwnam("nobody")
        root.chmod(0o755)
        (root / "mail").mkdir()
        shutil.chown(root / "mail", user.pw_uid, user.pw_gid)
        text = _CONFIGURATION.format(**server._asdict(), user=user, password=PASSWORD)
        if capabilities is not None:
            text += f"imap_capability = IMAP4rev1 {capabilities}\n"
        if tls:
            _make_certificate(server)
            text += f"ssl = yes\nssl_cert = <{server.certificate}\nssl_key = <{root}/key.pem\n"
        (root / "dovecot.conf").write_text(text + more.replace("ROOT", folder))
        with running([program, "-F", "-c", root / "dovecot.conf"]) as process:
            wait_until(lambda: is_listening(server.port), process)
            yield server
            _stop_at_once(process)


def _stop_at_once(process):
    """Dovecot would wait some seconds for its children."""
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    process.kill()
    for child in children:
        with suppress(ProcessLookupError):
            os.kill(int(child), signal.SIGKILL)


def _make_certificate(server):
    options = "-x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    files = ["-keyout", server.root / "key.pem", "-out", server.certificate]
    call([require("openssl"), "req", *options.split(), *names, *files], check=True)
