"""Keeps one list, dict or item the same object for all the stored Requests that were given it."""

from __future__ import annotations

import secrets
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from nutchscrapy.components.compatibility import SCRAPYS_META

if TYPE_CHECKING:
    from scrapy import Request

_MOST_VALUES = 100_000
_IMMUTABLE = (str, int, float, bytes, tuple, frozenset, type(None))


def mutable_values(request: Request) -> Iterator[tuple[str, Any, Any]]:
    """Each with the attribute that holds it, and its key there."""
    for place, values in (("meta", request.meta), ("cb_kwargs", request.cb_kwargs)):
        for key, value in values.items():
            if not isinstance(value, _IMMUTABLE) and isinstance(key, str) and not _is_scrapys(place, key):
                yield place, key, value


def _is_scrapys(place: str, key: str) -> bool:
    return place == "meta" and (key in SCRAPYS_META or key.startswith(("_nutch", "nutch_")))


class SharedValues:
    """A stored Request holds a copy of such a value, and a token that stands for the object itself."""

    def __init__(self) -> None:
        self._values: dict[str, Any] = {}
        self._tokens: dict[int, str] = {}

    def note(self, requests: Iterable[Request]) -> None:
        """Give a token to each value that several of them hold."""
        held = [value for request in requests for _, _, value in mutable_values(request)]
        holders = Counter(map(id, held))
        for value in held:
            if holders[id(value)] > 1 and id(value) not in self._tokens:
                self._keep(secrets.token_hex(8), value)

    def tokens_of(self, request: Request) -> list[tuple[str, str, str]]:
        values = mutable_values(request) if self._tokens else ()
        return [(place, key, token) for place, key, value in values if (token := self._tokens.get(id(value)))]

    def restore(self, stored: dict[str, Any], tokens: Iterable[tuple[str, str, str]]) -> None:
        """In a process that lacks the object, the first copy to be read becomes it."""
        for place, key, token in tokens:
            if token not in self._values:
                self._keep(token, stored[place][key])
            stored[place][key] = self._values[token]

    def _keep(self, token: str, value: Any) -> None:
        if len(self._values) >= _MOST_VALUES:
            del self._tokens[id(self._values.pop(next(iter(self._values))))]
        self._values[token], self._tokens[id(value)] = value, token
