"""Responses that are kept in memory for a while, so that a server is not asked for them twice."""

from __future__ import annotations

from collections.abc import Hashable
from time import monotonic
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from scrapy.http import Response

_MOST_BYTES = 32 * 1024 * 1024
_BYTES_BESIDE_BODY = 2048


class ResponseCache:
    """When it is full, the oldest response goes."""

    def __init__(self, seconds: float) -> None:
        self._seconds, self._size = seconds, 0
        self._entries: dict[Hashable, tuple[Response, float]] = {}

    def get(self, key: Hashable) -> Response | None:
        response, expiry = self._entries.get(key, (None, 0))
        return response if expiry > monotonic() else None

    def pop(self, key: Hashable) -> Response | None:
        response = self.get(key)
        if key in self._entries:
            self._size -= len(self._entries.pop(key)[0].body) + _BYTES_BESIDE_BODY
        return response

    def put(self, key: Hashable, response: Response) -> None:
        self.pop(key)
        self._entries[key] = response, monotonic() + self._seconds
        self._size += len(response.body) + _BYTES_BESIDE_BODY
        while self._size > _MOST_BYTES:
            self.pop(next(iter(self._entries)))
