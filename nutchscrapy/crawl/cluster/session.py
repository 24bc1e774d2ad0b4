"""One process's lease under one leader, and the messages that it exchanges under that lease.

A lease that is lost is never won back: the process drops its work, and enters again under a new id.
"""

from __future__ import annotations

import asyncio
import json
import logging
import queue
import secrets
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib.resources import files
from typing import Any, NamedTuple, Self

from redis import RedisError

from nutchscrapy import clock
from nutchscrapy.crawl.cluster.connection import Connection, RedisOutage
from nutchscrapy.crawl.workers.channel import Channel, Message
from nutchscrapy.errors import NutchError
from nutchscrapy.text import printable

logger = logging.getLogger("nutchscrapy")

_ENTER, _RENEW, _LEAVE = (
    files(__package__).joinpath(f"{name}.lua").read_text() for name in ("enter", "renew", "leave")
)
RENEWALS_PER_LEASE = 10
# We stop this much sooner than Redis would, for clocks that run at different rates and requests on their way.
_MARGIN = 0.1
_MOST_MESSAGES = 500


class Keys(NamedTuple):
    # The crawl's own id, from its storage; and its spider and `dir` as they were typed.
    crawl: str
    name: str

    @property
    def of_name(self) -> str:
        return f"nutchscrapy:name:{self.name}"

    @property
    def of_leader(self) -> str:
        return f"nutchscrapy:{self.crawl}:leader"

    def lease(self, worker: str) -> str:
        return f"nutchscrapy:{self.crawl}:lease:{worker}"

    def inbox(self, worker: str) -> str:
        return f"nutchscrapy:{self.crawl}:inbox:{worker}"

    def own(self, worker: str) -> list[str]:
        return [self.of_leader, self.lease(worker), self.of_name, self.inbox(worker)]


class Session:
    def __init__(
        self, connection: Connection, keys: Keys, seconds: float, me: str, leader: str, asked: float
    ) -> None:
        self._connection, self._keys = connection, keys
        self._seconds, self._tick = seconds, seconds / RENEWALS_PER_LEASE
        self.id, self.leader = me, leader
        self._loop = asyncio.get_running_loop()
        # None ends the sending thread.
        self._outbox: queue.SimpleQueue[tuple[str, str] | None] = queue.SimpleQueue()
        self._channels: dict[str, Channel] = {}
        self._renewed = asked
        self._valid_until = self._renewed + seconds / 2
        # When the leader's lease will end, if Redis last showed it as no longer being renewed.
        self.leader_expires: float | None = None
        # Whether it is over, and whether that came before we chose to leave.
        self._is_over = self.was_lost = False
        # What ended it, if another lease would fare no better.
        self.refusal: NutchError | None = None
        self._sent: asyncio.Future[None] = self._loop.create_future()
        self.ended: asyncio.Future[None] = self._loop.create_future()
        # Called for a process that writes to us for the first time.
        self.on_newcomer: Callable[[str, Channel], None] = lambda name, channel: None

    @classmethod
    async def enter(
        cls, connection: Connection, keys: Keys, seconds: float, *, may_lead: bool
    ) -> Self | None:
        """None if there is no leader, and we may not be it."""
        me, asked = secrets.token_hex(6), clock.steady()
        arguments: list[Any] = [*keys.own(me)[:3], me, int(seconds * 1000), int(may_lead), keys.crawl]
        leader, moment = await connection.call(lambda redis: redis.eval(_ENTER, 3, *arguments))
        _follow(moment, asked)
        return cls(connection, keys, seconds, me, leader.decode(), asked) if leader else None

    def start(self) -> None:
        for work in (self._keep_renewing, self._keep_reading):
            threading.Thread(target=work, name="nutchscrapy-redis", daemon=True).start()
        self._watch_expiry()

    def is_valid(self) -> bool:
        # For good: what was refused in between has left gaps in the work.
        if clock.steady() >= self._valid_until:
            self._is_over = True
        return not self._is_over

    def is_fresh(self) -> bool:
        """Whether Redis has confirmed the lease in its last quarter."""
        return self.is_valid() and clock.steady() - self._renewed < self._seconds / 4

    def channel(self, other: str) -> Channel:
        def send(message: Message) -> None:
            self._outbox.put((self._keys.inbox(other), json.dumps(message)))

        channel = self._channels[other] = Channel(send, lambda: self._forget(other))
        channel.handlers["warn"] = lambda text: logger.warning("%s", printable(text))
        return channel

    def warn_others(self, text: str) -> None:
        """Have the leader, or its members, log a warning. Any thread may call this."""
        for channel in list(self._channels.values()):
            channel.tell("warn", text)

    async def leave(self) -> None:
        """Post what is waiting, and free the lease at once. Only for a process that has fallen silent."""
        self.was_lost = not self.is_valid()
        self._outbox.put(None)
        await asyncio.wait([self._sent, self.ended], return_when=asyncio.FIRST_COMPLETED)
        self._end()
        with suppress(NutchError):
            await self._connection.call(
                lambda redis: redis.eval(_LEAVE, 4, *self._keys.own(self.id), self.id)
            )

    def _end(self) -> None:
        self._is_over = True
        if not self.ended.done():
            self.ended.set_result(None)
            for channel in list(self._channels.values()):
                channel.close()

    def _watch_expiry(self) -> None:
        if self.is_valid():
            self._loop.call_later(self._tick / 4, self._watch_expiry)
        else:
            self._end()

    def _keep_renewing(self) -> None:
        call = 0
        while self.is_valid():
            taken = self._take_outbox(self._tick if call else 0.0)
            call += 1
            self._until_answered(partial(self._renew, call, [each for each in taken if each]))
            if None in taken:
                self._soon(self._sent.set_result, None)
                return

    def _take_outbox(self, seconds: float) -> list[tuple[str, str] | None]:
        taken = []
        with suppress(queue.Empty):
            taken.append(self._outbox.get(timeout=seconds))
            while len(taken) < _MOST_MESSAGES:
                taken.append(self._outbox.get_nowait())
        return taken

    def _renew(self, call: int, messages: list[tuple[str, str]]) -> None:
        # A member watches nobody: its own lease ends with the leader's.
        watched = list(self._channels) if self.id == self.leader else []
        keys = [*self._keys.own(self.id), *map(self._keys.lease, watched), *(inbox for inbox, _ in messages)]
        fixed = [self.id, self.leader, int(self._seconds * 1000), self._keys.crawl, call, len(watched)]
        arguments: list[Any] = [*keys, *fixed, *(text for _, text in messages)]
        asked = clock.steady()
        if (answer := self._connection.redis.eval(_RENEW, len(keys), *arguments)) is None:
            self._is_over = True
            return
        left_ms, moment, gone = answer
        _follow(moment, asked)
        is_silent = left_ms / 1000 < self._seconds / 2
        self.leader_expires = clock.steady() + left_ms / 1000 if is_silent else None
        if self.is_valid():
            self._renewed = asked
            self._valid_until = asked + min(left_ms / 1000, self._seconds) - self._seconds * _MARGIN
        for place in gone:
            self._soon(self._drop, watched[place - 1])

    def _keep_reading(self) -> None:
        redis, inbox, last = self._connection.redis, self._keys.inbox(self.id), b"0"

        def read() -> None:
            nonlocal last
            streams: Any = redis.xread({inbox: last}, block=int(self._tick * 1000))
            for _, entries in streams:
                last = entries[-1][0]
                for _, fields in entries:
                    self._soon(self._deliver, fields[b"from"].decode(), fields[b"message"])
                redis.xdel(inbox, *(entry for entry, _ in entries))

        while self.is_valid():
            self._until_answered(read)

    def _until_answered(self, work: Callable[[], None]) -> None:
        while self.is_valid():
            try:
                work()
                return
            except RedisError as error:
                if not isinstance(known := self._connection.explain(error), RedisOutage):
                    self.refusal, self._is_over = known, True
                logger.debug("%s", known)
                time.sleep(self._tick / 2)

    def _soon(self, callback: Callable[..., None], *arguments: object) -> None:
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(callback, *arguments)

    def _deliver(self, sender: str, text: bytes) -> None:
        if self.ended.done():
            return
        if sender not in self._channels:
            self.on_newcomer(sender, self.channel(sender))
        self._channels[sender].receive(*json.loads(text))

    def _drop(self, other: str) -> None:
        # After a moment, in which the last messages of one that has left in good order arrive.
        if channel := self._channels.get(other):
            self._loop.call_later(self._tick / 4, channel.close)

    def _forget(self, other: str) -> None:
        del self._channels[other]


def _follow(moment: list[bytes], asked: float) -> None:
    clock.follow(int(moment[0]) + int(moment[1]) / 1e6, asked, clock.steady())
