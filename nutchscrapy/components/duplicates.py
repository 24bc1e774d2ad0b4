"""Where Scrapy's duplicate filter and a crawldb's one record for each URL would disagree."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from scrapy import Request

_MOST_SPELLINGS = 200_000


class StartRequests:
    """Scrapy does not remember a request with `dont_filter`, such as a start URL's. So it fetches that URL
    again for another callback or other arguments, which the URL's one record cannot hold."""

    def __init__(self) -> None:
        self._purposes: dict[str, str] = {}

    def add(self, request: Request) -> None:
        if request.dont_filter:
            self._purposes.setdefault(_address(request), sys.intern(_purpose(request)))

    def has_other(self, request: Request) -> bool:
        first = self._purposes.get(_address(request))
        return first is not None and first != _purpose(request)


class Spellings:
    """To Scrapy, the order of a query's parameters makes no other URL."""

    def __init__(self) -> None:
        self._first: dict[int, str] = {}

    def first(self, url: str) -> str:
        if "&" not in url:
            return url
        if len(self._first) >= _MOST_SPELLINGS:
            self._first.clear()
        path, _, query = url.partition("#")[0].partition("?")
        return self._first.setdefault(hash((path, *sorted(query.split("&")))), url)


def _address(request: Request) -> str:
    url = request.url.partition("#")[0]
    return url if url.count("/") > 2 else url + "/"


def _purpose(request: Request) -> str:
    return f"{getattr(request.callback, '__name__', 'parse')} {request.cb_kwargs!r}"
