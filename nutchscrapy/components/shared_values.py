"""Gives a stored Request's callback the very list, dict or item that the Request was given."""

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
# Begins the token of a value that several Requests were given together.
_SEVERAL = "+"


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
        # For each token that this process has made, how many of its Requests are yet to be answered.
        self._holders: Counter[str] = Counter()

    def note(self, requests: Iterable[Request]) -> None:
        held = [value for request in requests for _, _, value in mutable_values(request)]
        counts = Counter(map(id, held))
        for key, value in {id(value): value for value in held}.items():
            if key not in self._tokens:
                self._keep(token := _SEVERAL * (counts[key] > 1) + secrets.token_hex(8), value)
                self._holders[token] = counts[key]
            elif self._tokens[key] in self._holders:
                self._holders[self._tokens[key]] += counts[key]

    def tokens_of(self, request: Request) -> list[tuple[str, str, str]]:
        values = mutable_values(request) if self._tokens else ()
        return [(place, key, token) for place, key, value in values if (token := self._tokens.get(id(value)))]

    def restore(self, stored: dict[str, Any], tokens: Iterable[tuple[str, str, str]]) -> None:
        """In a process that lacks the object, the first copy to be read becomes it."""
        for place, key, token in tokens:
            if token in self._values:
                stored[place][key] = self._values[token]
            elif token.startswith(_SEVERAL):
                self._keep(token, stored[place][key])

    def release(self, tokens: Iterable[tuple[str, str, str]]) -> None:
        """Their Request's callback has ended."""
        for _, _, token in tokens:
            if self._holders[token] == 1:
                self._forget(token)
            elif token in self._holders:
                self._holders[token] -= 1

    def _keep(self, token: str, value: Any) -> None:
        if len(self._values) >= _MOST_VALUES:
            self._forget(next(iter(self._values)))
        self._values[token], self._tokens[id(value)] = value, token

    def _forget(self, token: str) -> None:
        del self._tokens[id(self._values.pop(token))], self._holders[token]
