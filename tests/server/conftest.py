"""`nbspam serve` as a process, and a client for it."""

import socket
import subprocess
from contextlib import ExitStack

import pytest

from tests.support import NBSPAM


class Running:
    def __init__(self, process):
        self.process = process
        self.first_lines = [process.stderr.readline()]
        if b"no model" in self.first_lines[0]:
            self.first_lines.append(process.stderr.readline())
        assert b"listening" in self.first_lines[-1]

    def connect(self):
        client = socket.socket(socket.AF_UNIX)
        client.settimeout(60)
        client.connect("socket")
        return client

    def ask(self, verb, message=b"", headers=b"", version=b"1.5"):
        head = b"%s SPAMC/%s\r\n%sContent-length: %d\r\n\r\n" % (
            verb,
            version,
            headers,
            len(message),
        )
        with self.connect() as client:
            client.sendall(head + message)
            return client.makefile("rb").read()

    def verdict(self, message, user=None):
        reply = self.ask(b"SYMBOLS", message, b"" if user is None else b"User: %s\r\n" % user)
        return reply.rpartition(b"_")[2].decode().lower()

    def tell(self, message, user, label):
        fields = b"User: %s\r\nMessage-class: %s\r\nSet: local\r\n" % (user, label)
        return self.ask(b"TELL", message, fields)


@pytest.fixture
def serve(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # a socket's path must be short
    with ExitStack() as stack:

        def start(*options, **popen):
            command = [NBSPAM, "serve", "-m", model, "--socket", "socket", *map(str, options)]
            process = stack.enter_context(
                subprocess.Popen(command, stderr=subprocess.PIPE, **popen)
            )
            stack.callback(process.kill)
            return Running(process)

        yield start
