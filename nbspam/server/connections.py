"""Accept clients, read each one's request, send the answer, and limit what a client may use.

The main thread serves every connection, so a client who sends nothing costs only a file descriptor.
Work that may take long is handed to other threads.
"""

import asyncio
import os
import resource
import socket
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from nbspam.errors import explained
from nbspam.mail import budget
from nbspam.server.protocol import Answer, Refusal, Reply, Request, read_head, read_rest
from nbspam.server.service import Service

# The main thread classifies a message that is within these limits, as most real mail is.
_QUICK_BYTES = 128 << 10
_QUICK_STEPS = 15_000
_STACK_BYTES = 1 << 20
_CHUNK_BYTES = 1 << 16

# A request may trickle in, and its reply out, for this many idle timeouts each.
_TIMEOUTS_PER_REQUEST = 4
_POLL_SECONDS = 0.2
# When no connection is free, a client that has kept the server waiting this long is dropped.
_GRACE_SECONDS = 1.0
_SECONDS_TO_FINISH = 10.0
# TELL requests may wait minutes for the model's lock. They have this limit of their own, and do
# not count towards `max_connections`, so that they never shut out mail that is to be classified.
_MAX_WAITING_TELLS = 128

# This takes the request as far as it was read, its answer, and the seconds since the connection.
LogRequest = Callable[[Request | None, Answer, float], None]


class Limits(NamedTuple):
    """The limits that `--max-size`, `--max-connections` and `--timeout` set."""

    max_size: int = 64 << 20
    max_connections: int = 128
    timeout: float = 30


class Server:
    """Serves one request on each connection."""

    def __init__(
        self, service: Service, limits: Limits, note: Callable[[str], None], log_request: LogRequest
    ) -> None:
        self._service = service
        self._limits = limits
        self._note = note
        self._log_request = log_request
        self._tasks: dict[socket.socket, asyncio.Task[None]] = {}
        # The clients that the server is waiting for, to send a request or to take the reply.
        self._waiting_since: dict[socket.socket, float] = {}
        # The clients that are waiting for the answer to a TELL, oldest first.
        self._telling: list[socket.socket] = []
        self._max_open_tells = resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 4
        # A TELL may wait long for a lock, and a large or intricate message takes long to read.
        threading.stack_size(_STACK_BYTES)
        self._tell_threads = ThreadPoolExecutor(4)
        self._slow_threads = ThreadPoolExecutor(2)

    async def accept_until(self, stop: threading.Event, listener: socket.socket) -> None:
        """Accept clients until `stop` is set, and then those who have already connected."""
        listener.setblocking(False)
        while not stop.is_set():
            self._between_requests()
            if not await _is_ready(listener, _POLL_SECONDS):
                continue
            is_full = len(self._tasks) - len(self._telling) >= self._limits.max_connections
            if is_full or not self._accept(listener):
                await self._drop_client_slower_than(_GRACE_SECONDS)
        deadline = time.monotonic() + _GRACE_SECONDS
        while time.monotonic() < deadline and self._accept(listener):
            pass

    async def finish(self) -> None:
        """Finish the requests in flight. A silent client is dropped, but work is never cut off."""
        while self._tasks:
            await self._drop_client_slower_than(_SECONDS_TO_FINISH)

    def _between_requests(self) -> None:
        try:
            self._service.between_requests()
        except Exception as error:  # Classifying goes on, even if no thread can be started.
            self._note(f"background work failed: {explained(error)}")

    def _accept(self, listener: socket.socket) -> bool:
        try:
            client, _ = listener.accept()
        except (BlockingIOError, ConnectionError):
            return False
        except (OSError, MemoryError) as error:  # Most likely there is no descriptor left.
            self._note(f"cannot accept a client: {explained(error)}")
            return False
        client.setblocking(False)
        self._tasks[client] = asyncio.create_task(self._serve(client))
        return True

    async def _drop_client_slower_than(self, seconds: float) -> None:
        """Drop the slowest client if it is that slow, and wait briefly for a connection to end."""
        slowest = min(self._waiting_since, key=self._waiting_since.__getitem__, default=None)
        if slowest and time.monotonic() - self._waiting_since[slowest] > seconds:
            self._tasks[slowest].cancel()
        if tasks := self._tasks.values():
            await asyncio.wait(tasks, timeout=_POLL_SECONDS, return_when=asyncio.FIRST_COMPLETED)
        else:
            await asyncio.sleep(_POLL_SECONDS)

    async def _serve(self, client: socket.socket) -> None:
        try:
            with client, suppress(OSError):  # The client has gone, or is too slow.
                await self._send(client, await self._reply_to(client))
                await self._drain(client)
        except Exception as error:
            self._note(f"dropped a client: {explained(error)}")
        finally:
            del self._tasks[client]
            self._waiting_since.pop(client, None)

    async def _reply_to(self, client: socket.socket) -> Reply:
        start = self._waiting_since[client] = time.monotonic()
        receive = partial(self._receive, client, self._limits.timeout)
        request = None
        try:
            head = await read_head(receive)
            request = head._replace(message=b"")  # This is logged if the rest is refused.
            request = await read_rest(head, receive, self._limits.max_size)
            del self._waiting_since[client]
            if request.verb == "TELL":
                answer = await self._answer_tell(client, request)
            else:
                answer = await self._answer(request)
        except ConnectionError:
            raise
        except TimeoutError:
            answer = Refusal("Timed out", os.EX_TEMPFAIL).answer()
        except Refusal as refusal:
            answer = refusal.answer()
        except Exception as error:
            self._note(f"a request failed: {explained(error)}")
            answer = Refusal("Failed; see the server's log", os.EX_TEMPFAIL).answer()
        self._service.counts.add(request, answer)
        self._log_request(request, answer, time.monotonic() - start)
        return answer.reply

    async def _answer(self, request: Request) -> Answer:
        """Answer on the main thread if that is quick, and otherwise start again on another."""
        answers: list[Answer] = []
        if len(request.message) <= _QUICK_BYTES:
            budget.within(_QUICK_STEPS, lambda: answers.append(self._service.answer(request)))
        if answers:
            return answers[0]
        return await asyncio.wrap_future(self._slow_threads.submit(self._service.answer, request))

    async def _answer_tell(self, client: socket.socket, request: Request) -> Answer:
        """Answer a TELL on another thread. The work goes on even if the client leaves."""
        if len(self._telling) >= _MAX_WAITING_TELLS:
            raise Refusal("Too many TELL requests are waiting", os.EX_TEMPFAIL)
        if len(self._telling) >= self._max_open_tells > 0:
            # Descriptors are scarce. An older client gets no reply, but its message is learned.
            self._telling[-self._max_open_tells].close()
        self._telling.append(client)
        try:
            work = self._tell_threads.submit(self._service.answer, request)
            return await asyncio.wrap_future(work)
        finally:
            self._telling.remove(client)

    async def _send(self, client: socket.socket, reply: Reply) -> None:
        self._waiting_since[client] = time.monotonic()
        if sum(map(len, reply)) < _CHUNK_BYTES:  # One packet avoids a wait for an ACK.
            reply = [b"".join(reply)]
        for whole in reply:
            piece = memoryview(whole)
            while piece:
                try:
                    piece = piece[client.send(piece) :]
                except BlockingIOError:
                    await self._wait_for(client, self._limits.timeout, to_write=True)

    async def _drain(self, client: socket.socket) -> None:
        """Read any unread input, or else closing would reset the connection and lose the reply."""
        client.shutdown(socket.SHUT_WR)
        while await self._receive(client, _GRACE_SECONDS):
            pass

    async def _receive(self, client: socket.socket, seconds: float) -> bytes:
        await self._wait_for(client, seconds)
        return client.recv(_CHUNK_BYTES)

    async def _wait_for(
        self, client: socket.socket, seconds: float, to_write: bool = False
    ) -> None:
        """Wait until a client's socket is ready.

        Raises TimeoutError after `seconds`, or if the whole request or reply has taken too long.
        """
        spent = time.monotonic() - self._waiting_since[client]
        is_overdue = spent > _TIMEOUTS_PER_REQUEST * self._limits.timeout
        if is_overdue or not await _is_ready(client, seconds, to_write):
            raise TimeoutError


async def _is_ready(endpoint: socket.socket, seconds: float, to_write: bool = False) -> bool:
    """Wait until a socket can be read or written, for at most `seconds`."""
    loop = asyncio.get_running_loop()
    ready: asyncio.Future[bool] = loop.create_future()

    def decide(is_ready: bool) -> None:
        if not ready.done():
            ready.set_result(is_ready)

    (loop.add_writer if to_write else loop.add_reader)(endpoint.fileno(), decide, True)
    timer = loop.call_later(seconds, decide, False)
    try:
        return await ready
    finally:
        timer.cancel()
        (loop.remove_writer if to_write else loop.remove_reader)(endpoint.fileno())
