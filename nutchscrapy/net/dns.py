"""Name look-ups that never block fetching, with a cache that expires and remembers failures."""

from __future__ import annotations

import asyncio
import math
import socket
import threading
import time
from collections import OrderedDict
from contextlib import suppress
from queue import SimpleQueue

from aiohttp.abc import AbstractResolver, ResolveResult
from aiohttp.helpers import is_ip_address

from nutchscrapy.net.guard import Guard

_LIFETIME = 300.0
_FAILURE_LIFETIME = 60.0
_CACHED_NAMES = 50_000
_THREADS = 64

# A name's addresses, or the error that it has none.
_Answer = list[str] | OSError


class Resolver(AbstractResolver):
    """Asks the system, so that hosts files, search domains and VPNs work as for any other program."""

    def __init__(self) -> None:
        self._answers: OrderedDict[str, tuple[float, asyncio.Future[_Answer]]] = OrderedDict()
        self._questions: SimpleQueue[tuple[str, asyncio.Future[_Answer]] | None] = SimpleQueue()
        self._threads = self._unanswered = 0
        # When a name was last found, on the monotonic clock.
        self.last_success = -math.inf

    async def addresses(self, host: str) -> list[str]:
        if is_ip_address(host.strip("[]")):
            return [host.strip("[]")]
        expires, future = self._answers.get(host, (0.0, None))
        if future is None or expires < time.monotonic():
            future = self._ask(host)
        answer = await asyncio.shield(future)
        if isinstance(answer, OSError):
            raise type(answer)(*answer.args)
        return answer

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        return [
            ResolveResult(
                hostname=host,
                host=address,
                port=port,
                family=socket.AF_INET6 if ":" in address else socket.AF_INET,
                proto=0,
                flags=socket.AI_NUMERICHOST | socket.AI_NUMERICSERV,
            )
            for address in await self.addresses(host)
        ]

    async def close(self) -> None:
        for _ in range(self._threads):
            self._questions.put(None)
        self._threads = 0

    def _ask(self, host: str) -> asyncio.Future[_Answer]:
        future: asyncio.Future[_Answer] = asyncio.get_running_loop().create_future()
        self._answers[host] = (time.monotonic() + _LIFETIME, future)
        self._answers.move_to_end(host)
        if len(self._answers) > _CACHED_NAMES:
            self._answers.popitem(last=False)
        self._unanswered += 1
        self._questions.put((host, future))
        if self._threads < min(self._unanswered, _THREADS):
            self._threads += 1
            # Daemons, unlike an executor's threads: a look-up that hangs must not delay the exit.
            threading.Thread(target=self._look_up, name="nutchscrapy-dns", daemon=True).start()
        return future

    def _look_up(self) -> None:
        while question := self._questions.get():
            host, future = question
            answer: _Answer
            try:
                found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
                answer = list(dict.fromkeys(str(entry[4][0]) for entry in found))
            except OSError as error:
                answer = error
            except UnicodeError:
                answer = socket.gaierror(socket.EAI_NONAME, "not a valid host name")
            with suppress(RuntimeError):  # the loop has closed
                future.get_loop().call_soon_threadsafe(self._answered, host, future, answer)

    def _answered(self, host: str, future: asyncio.Future[_Answer], answer: _Answer) -> None:
        self._unanswered -= 1
        future.set_result(answer)
        if not isinstance(answer, OSError):
            self.last_success = time.monotonic()
        elif host in self._answers:
            is_final = isinstance(answer, socket.gaierror) and answer.errno != socket.EAI_AGAIN
            lifetime = _FAILURE_LIFETIME if is_final else 0.0
            self._answers[host] = (time.monotonic() + lifetime, future)


class PublicAddresses(AbstractResolver):
    """Leaves out a name's private addresses, so that a public one's failure is not taken for a refusal."""

    def __init__(self, resolver: Resolver, guard: Guard) -> None:
        self._resolver, self._guard = resolver, guard

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        found = await self._resolver.resolve(host, port, family)
        # With no public address, one of the others is left for the guard to refuse.
        return [each for each in found if not self._guard.is_private(each["host"])] or found[:1]

    async def close(self) -> None:
        """The resolver is the fetcher's to close."""
