"""Reading one response's body within the limits of size, time and memory."""

from __future__ import annotations

import asyncio
import math
import re
from collections.abc import Callable

from aiohttp import ClientPayloadError, StreamReader

from nutchscrapy.config import Config
from nutchscrapy.net import decompress
from nutchscrapy.net.budget import FREE_BYTES, ByteBudget
from nutchscrapy.net.connections import Answer, unread
from nutchscrapy.status import DATA_LOST

SIZE_LIMIT = "http.content.limit"
TIME_LIMIT = "http.time.limit"
_LAST_WORDS = re.compile(rb"(?i)(?:</(?:html|rss|feed|urlset)>|%%EOF)(?:\s|<!--[^>]*>)*+\Z")
_TAIL_BYTES = 2048
_GIB = 1024**3
_DECODED_PIECES_AT_ONCE = 16
# Seconds past the deadline, so that a dripping body is cut rather than lost.
_GRACE = 2.0


class Transfer:
    """The clock and the memory account of one request."""

    __slots__ = ("_budget", "_chunks", "_deadline", "_silence", "_size", "alarm", "forgives", "truncated")

    def __init__(self, config: Config, budget: ByteBudget, now: float, seconds: float) -> None:
        self._budget = budget
        self._silence = config.http_timeout / 1000
        self._deadline = now + seconds if seconds > 0 else math.inf
        self._size = 0
        self._chunks: list[bytes] = []
        self.alarm = asyncio.timeout_at(min(now + self._silence, self._deadline))
        self.truncated: str | None = None
        # Whether a body that ends early is kept, as a browser shows it.
        self.forgives = False

    def close(self) -> None:
        self._budget.release(self)

    async def read(
        self,
        answer: Answer,
        limit: int,
        is_last: Callable[[bytes], bool] | None = None,
        *,
        keeps: bool = True,
    ) -> bytes:
        """The body as sent. One that is too large, or is still flowing when time is up, is cut.

        `is_last` sees each chunk, and may end the download with it.
        """
        loop, content = asyncio.get_running_loop(), answer.content
        chunks, size = self._chunks, 0
        while not content.at_eof():
            if not content.is_eof():
                self._wind(loop.time())
            try:
                is_late = self.forgives and chunks and not content.is_eof() and looks_whole(chunks[-1])
                chunk = await (self._rest(content) if is_late else content.readany())
            except ClientPayloadError:
                chunks.append(rest := unread(content)[: limit - size] if keeps else b"")
                if not (self.forgives and size + len(rest)):
                    raise
                self.truncated = DATA_LOST
                answer.connection.close()
                break
            if keeps:
                chunks.append(chunk)
            size += len(chunk)
            if is_last and chunk and is_last(chunk):
                answer.connection.close()
                break
            if size > limit or (not content.is_eof() and loop.time() > self._deadline):
                self.truncated = SIZE_LIMIT if size > limit else TIME_LIMIT
                answer.connection.close()
                break
            if keeps and not self._holds(len(chunk)):
                await self._wait()
        self._chunks = []
        body = _joined(chunks, size - limit) if chunks else b""
        surplus = b"" if answer.head.chunked else answer.protocol.surplus
        is_in_doubt = answer.protocol.was_reset or (surplus.strip() and not surplus.startswith(b"HTTP/"))
        if is_in_doubt and self.forgives and not (self.truncated or looks_whole(body)):
            self.truncated = DATA_LOST
            return (body + surplus)[:limit]
        return body

    async def _rest(self, content: StreamReader) -> bytes:
        """A server that has promised too many bytes may keep the connection open after the last one."""
        try:
            async with asyncio.timeout(self._silence / 4):
                return await content.readany()
        except TimeoutError:
            raise ClientPayloadError from None

    def received(self) -> bytes:
        """What had arrived when `read` failed."""
        return b"".join(self._chunks)

    async def decode(self, body: bytes, content_encoding: bytes, limit: int) -> bytes:
        self.alarm.reschedule(None)
        for encoding in decompress.layers(content_encoding):
            decoded = await self._undo(encoding, body, limit, has_turn=False)
            if decoded is None:
                await self._wait()
                decoded = await self._undo(encoding, body, limit, has_turn=True)
            body = decoded or b""
        return body

    async def _undo(self, encoding: bytes, body: bytes, limit: int, *, has_turn: bool) -> bytes | None:
        """None for a long job that lacks the turn: a decoder's window is too large to keep while waiting."""
        chunks, size = [], 0
        try:
            for count, piece in enumerate(decompress.pieces(encoding, body), 1):
                chunks.append(piece)
                size += len(piece)
                if size > limit:
                    self.truncated = SIZE_LIMIT
                    break
                if count % _DECODED_PIECES_AT_ONCE == 0:
                    if not has_turn:
                        return None
                    await asyncio.sleep(0)
                    if asyncio.get_running_loop().time() > self._deadline + _GRACE:
                        self.truncated = TIME_LIMIT
                        break
        except decompress.CutShortError:
            if not (self.truncated or (self.forgives and size)):
                raise
            self.truncated = self.truncated or DATA_LOST
        else:
            if self.truncated == DATA_LOST and decompress.marks_its_end(encoding, body):
                self.truncated = None
        return _joined(chunks, size - limit) if self._holds(size) or has_turn else None

    def _holds(self, size: int) -> bool:
        self._size += size
        return self._size <= FREE_BYTES or self._budget.try_to_hold(self, size)

    async def _wait(self) -> None:
        # Waiting for memory is our doing, not the server's, so the clock stops.
        loop = asyncio.get_running_loop()
        self.alarm.reschedule(None)
        began = loop.time()
        await self._budget.wait(self)
        self._deadline += loop.time() - began

    def _wind(self, now: float) -> None:
        due = min(now + self._silence, self._deadline + _GRACE)
        if abs(due - (self.alarm.when() or 0)) > min(self._silence / 20, _GRACE / 2):
            self.alarm.reschedule(due)


def body_limit(config: Config) -> int:
    return config.content_limit if config.content_limit >= 0 else _GIB


def looks_whole(body: bytes) -> bool:
    """Whether it ends as a page, a feed or a PDF does."""
    tail = body[-_TAIL_BYTES:].rstrip()
    return tail.endswith((b">", b"F")) and bool(_LAST_WORDS.search(tail))


def _joined(chunks: list[bytes], excess: int) -> bytes:
    # Cutting the last chunk, not the whole, spares a copy of the largest bodies.
    if excess > 0:
        chunks[-1] = chunks[-1][:-excess]
    return b"".join(chunks)
