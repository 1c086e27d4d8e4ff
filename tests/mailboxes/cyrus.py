"""A private Cyrus on loopback. It needs root, and handles mail as `nobody`.

Debian cannot install it beside Dovecot, so `unpack-cyrus.sh` puts it in build/cyrus.
"""

import os
import pwd
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from imapclient import IMAPClient

from tests.hooks.programs import free_port, is_listening, running, wait_until
from tests.mailboxes.dovecot import PASSWORD, Server
from tests.mailboxes.users import ImapUser
from tests.support import ROOT

_UNPACKED = ROOT / "build" / "cyrus" / "usr" / "lib"
_CONFIGURATION = """
configdirectory: {root}/state
defaultpartition: default
partition-default: {root}/mail
cyrus_user: nobody
admins: admin
allowplaintext: yes
sasl_pwcheck_method: alwaystrue
sasl_mech_list: PLAIN
virtdomains: userid
autocreate_quota: 0
unixhierarchysep: no
altnamespace: yes
imapidlepoll: 1
"""
_SERVICES = """
SERVICES {{
  imap cmd="{root}/lib/cyrus/bin/imapd -C {root}/imapd.conf" listen="127.0.0.1:{port}"
}}
"""


@contextmanager
def serving():
    if not _UNPACKED.exists():
        pytest.skip("Cyrus has not been unpacked")
    with tempfile.TemporaryDirectory() as folder:
        server = Server(Path(folder), free_port(), 0)
        root, user = server.root, pwd.getpwnam("nobody")
        shutil.copytree(_UNPACKED, root / "lib", symlinks=True)  # to where nobody may read it
        for name in ("mail", "state/db", "state/socket", "state/proc"):
            (root / name).mkdir(parents=True)
        (root / "imapd.conf").write_text(_CONFIGURATION.format(root=root))
        (root / "cyrus.conf").write_text(_SERVICES.format(**server._asdict()))
        for path in (root, *root.rglob("*")):
            os.lchown(path, user.pw_uid, user.pw_gid)
        files = ["-C", root / "imapd.conf", "-M", root / "cyrus.conf", "-p", root / "pid"]
        [libraries] = root.glob("lib/*-linux-*")
        options = {"env": {"LD_LIBRARY_PATH": libraries}, "user": user.pw_uid, "group": user.pw_gid}
        with running([root / "lib/cyrus/bin/master", *files], **options) as process:
            wait_until(lambda: is_listening(server.port), process)
            yield server


class CyrusUser(ImapUser):
    def renumber(self, folder):
        """Make it again, as a restore does. The inbox can go only with the whole account."""
        saved = {}
        for name in self.folders if folder == "INBOX" else [folder]:
            self.client.select_folder(name)
            items = ["BODY.PEEK[]", "FLAGS", "INTERNALDATE"]
            saved[name] = self.client.fetch(self.client.search(), items).values()
        self.client.logout()
        with IMAPClient("127.0.0.1", self.server.port, ssl=False) as admin:
            admin.login("admin", PASSWORD)
            name = f"user.{self.name}"
            name = name if folder == "INBOX" else name.replace("@", f".{folder}@")
            admin.setacl(name, "admin", "lrswipkxtea")
            admin.delete_folder(name)
        self._log_in()
        for name, messages in saved.items():
            if name != "INBOX":
                self.client.create_folder(name)
            for each in messages:
                flags = [flag for flag in each[b"FLAGS"] if flag != rb"\Recent"]
                self.client.append(name, each[b"BODY[]"], flags, each[b"INTERNALDATE"])
