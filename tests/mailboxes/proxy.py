"""A loopback port in front of a real IMAP server, which can refuse commands and alter answers."""

import re
import socket
import threading
from contextlib import contextmanager, suppress

DROP = "(drop the link)"
_LITERAL = re.compile(rb"\{([0-9]+)\}\r\n\Z")


class Link:
    """One connection. `folder` is the one that was last opened, and `said` all commands so far."""

    def __init__(self, client, server):
        self.client, self.server = client, server
        self.folder, self.command, self.said = None, "", []

    def cut(self):
        for end in (self.client, self.server):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)


class Proxy:
    """Each rule is given the link and some text, and returns None to leave it alone.

    A rule in `commands` gets a command without its tag. It may return another command, or a reply
    that starts with OK, NO, BAD or "* BYE", or "" to say nothing at all, or `DROP`.
    A rule in `answers` gets a response of the server, literals and all, and may return another.
    """

    def __init__(self, port):
        self.port = port
        self.commands, self.answers, self.links = [], [], []

    @property
    def said(self):
        return [command for link in self.links for command in link.said]

    def refuse(self, pattern, reply, after=0, times=10**9):
        """Refuse the commands that match. Returns the rule."""
        seen = []

        def rule(link, command):
            if re.search(pattern, f"{command} @{link.folder}"):
                seen.append(command)
                return reply if after < len(seen) <= after + times else None
            return None

        self.commands.insert(0, rule)
        return rule

    def alter(self, pattern, replacement):
        """Alter the responses that match. Returns the rule."""
        self.answers.append(lambda _, text: re.sub(pattern, replacement, text))
        return self.answers[-1]

    def _ask(self, link, line):
        tag, _, command = line.rstrip("\r\n").partition(" ")
        if not command:  # DONE, or a step of AUTHENTICATE
            link.server.sendall(line.encode("latin-1"))
            return True
        link.said.append(command)
        if opened := re.match(r'(?:SELECT|EXAMINE) "?([^"]*)', command):
            link.folder = opened[1]
        for rule in list(self.commands):
            command = command if (other := rule(link, command)) is None else other
            if command.startswith(("* BYE", DROP)):
                link.client.sendall(f"{command}\r\n".encode() * (command != DROP))
                link.cut()
                return False
            if re.match("(OK|NO|BAD) |$", command):
                link.client.sendall(f"{tag} {command}\r\n".encode() * bool(command))
                return False
        link.command = command
        link.server.sendall(f"{tag} {command}\r\n".encode("latin-1"))
        return True

    def _up(self, link):
        with suppress(OSError), link.client.makefile("rb") as lines:
            for line in lines:
                is_passed_on = self._ask(link, line.decode("latin-1"))
                if is_passed_on and (literal := _LITERAL.search(line)):
                    link.server.sendall(lines.read(int(literal[1])))
        link.cut()

    def _down(self, link):
        with suppress(OSError), link.server.makefile("rb") as lines:
            while line := lines.readline():
                response = line
                while literal := _LITERAL.search(line):
                    response += lines.read(int(literal[1])) + (line := lines.readline())
                text = response.decode("latin-1")
                for rule in list(self.answers):
                    text = text if (other := rule(link, text)) is None else other
                link.client.sendall(text.encode("latin-1"))
        link.cut()


@contextmanager
def proxy_to(port):
    threads = []

    def start(target, *arguments):
        threads.append(threading.Thread(target=target, args=arguments, daemon=True))
        threads[-1].start()

    def accept():
        with suppress(OSError):
            while True:
                link = Link(listener.accept()[0], socket.create_connection(("127.0.0.1", port)))
                for end in (link.client, link.server):
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                proxy.links.append(link)
                start(proxy._up, link)
                start(proxy._down, link)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        proxy = Proxy(listener.getsockname()[1])
        start(accept)
        try:
            yield proxy
        finally:
            listener.shutdown(socket.SHUT_RDWR)
            threads[0].join()
            for link in proxy.links:
                link.cut()
            for thread in threads:
                thread.join()
            for link in proxy.links:
                link.client.close()
                link.server.close()
