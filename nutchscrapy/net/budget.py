"""A bound on the bytes of large bodies that are in memory at once."""

from __future__ import annotations

import asyncio

MIB = 1024 * 1024
# Every response may hold this much, so that ordinary pages never wait for large ones.
FREE_BYTES = MIB // 2
_SHARED_BYTES = 64 * MIB


class ByteBudget:
    """Once the shared bytes are spent, large bodies grow one at a time, while the writer keeps up."""

    def __init__(self) -> None:
        self.writer_has_room = asyncio.Event()
        self.writer_has_room.set()
        self._used = 0
        self._held: dict[object, int] = {}
        self._turn = asyncio.Lock()
        self._owner: object | None = None

    def try_to_hold(self, holder: object, size: int) -> bool:
        """Count `size` more bytes; False means that the holder must `wait` before it takes more."""
        self._held[holder] = self._held.get(holder, 0) + size
        self._used += size
        return self._owner is holder or (self._used <= _SHARED_BYTES and self.writer_has_room.is_set())

    async def wait(self, holder: object) -> None:
        """Take the one turn to grow without bound."""
        if self._owner is not holder:
            await self._turn.acquire()
            self._owner = holder
        await self.writer_has_room.wait()

    def release(self, holder: object) -> None:
        self._used -= self._held.pop(holder, 0)
        if self._owner is holder:
            self._owner = None
            self._turn.release()
