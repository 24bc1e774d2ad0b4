"""Calls between the leader and one member, whatever carries them."""

from __future__ import annotations

import asyncio
import inspect
import itertools
from collections.abc import Callable
from typing import Any

from nutchscrapy.errors import NutchError
from nutchscrapy.steps.job import explained

# A call's number (0 if it wants no answer), its name (None for an answer), and its arguments or result.
Message = tuple[int, str | None, Any]
_FAILED = "!"


class ChannelClosed(Exception):
    """The other process has ended, or has lost its lease."""


class Channel:
    def __init__(self, send: Callable[[Message], None], on_close: Callable[[], None] = lambda: None) -> None:
        self._send, self._on_close = send, on_close
        self._numbers = itertools.count(1)
        self._awaited: dict[int, asyncio.Future[Any]] = {}
        self._serving: set[asyncio.Task[None]] = set()
        self.handlers: dict[str, Callable[..., Any]] = {}
        self.closed: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    def tell(self, name: str, *arguments: object) -> None:
        if not self.closed.done():
            self._send((0, name, arguments))

    def ask(self, name: str, *arguments: object) -> asyncio.Future[Any]:
        """The call is sent before this returns, so calls arrive in the order they were made."""
        answer = asyncio.get_running_loop().create_future()
        if self.closed.done():
            answer.set_exception(ChannelClosed())
        else:
            self._awaited[number := next(self._numbers)] = answer
            self._send((number, name, arguments))
        return answer

    def close(self) -> None:
        if not self.closed.done():
            self.closed.set_result(None)
            self._on_close()
            for answer in self._awaited.values():
                if not answer.done():
                    answer.set_exception(ChannelClosed())

    def receive(self, number: int, name: str | None, content: Any) -> None:
        if self.closed.done():
            return
        if name in self.handlers:
            self._serving.add(task := asyncio.create_task(self._serve(number, self.handlers[name], content)))
            task.add_done_callback(self._serving.discard)
        elif name in (None, _FAILED) and (answer := self._awaited.pop(number, None)) and not answer.done():
            if name == _FAILED:
                answer.set_exception(NutchError(content))
            else:
                answer.set_result(content)

    async def _serve(self, number: int, handler: Callable[..., Any], arguments: Any) -> None:
        try:
            result = handler(*arguments)
            answer: Message = (number, None, await result if inspect.isawaitable(result) else result)
        except Exception as error:
            if (known := explained(error)) is None:
                self.close()  # a fault of ours: the other side must not wait, and asyncio logs it here
                raise
            answer = (number, _FAILED, str(known))
        if number and not self.closed.done():
            self._send(answer)
