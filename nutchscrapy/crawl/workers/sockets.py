"""A channel over a socket pair that only a process and its child hold."""

from __future__ import annotations

import asyncio
import pickle
import socket
import struct
from contextlib import suppress
from typing import Any

from nutchscrapy.crawl.workers.channel import Channel

_LENGTH = struct.Struct("<Q")


def read_first_frame(end: socket.socket) -> Any:
    """Before there is an event loop. It reads no byte of the frames that follow."""
    (length,) = _LENGTH.unpack(end.recv(_LENGTH.size, socket.MSG_WAITALL))
    return pickle.loads(end.recv(length, socket.MSG_WAITALL))


class SocketChannel(Channel):
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        super().__init__(self.send_frame, writer.close)
        self._reader, self._writer = reader, writer
        self._listening = asyncio.create_task(self._listen())

    def send_frame(self, message: object) -> None:
        if not self._writer.is_closing():
            data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
            self._writer.write(_LENGTH.pack(len(data)) + data)

    async def _listen(self) -> None:
        try:
            with suppress(asyncio.IncompleteReadError, ConnectionError):
                while True:
                    (length,) = _LENGTH.unpack(await self._reader.readexactly(_LENGTH.size))
                    self.receive(*pickle.loads(await self._reader.readexactly(length)))
        finally:
            self.close()
