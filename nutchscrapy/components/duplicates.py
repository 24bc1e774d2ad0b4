"""Where Scrapy's duplicate filter and a crawldb's one record for each URL would disagree."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING
from urllib.parse import parse_qsl

from nutchscrapy.components.compatibility import SCRAPYS_META

if TYPE_CHECKING:
    from scrapy import Request

_MOST_SPELLINGS = 200_000


class StartRequests:
    """Scrapy does not remember a request with `dont_filter`, such as a start URL's. So it fetches that URL
    again for another callback or other arguments, which the URL's one record cannot hold."""

    def __init__(self) -> None:
        self._purposes: dict[str, tuple[str, list[str] | None]] = {}

    def add(self, request: Request) -> None:
        if request.dont_filter:
            first = sys.intern(_purpose(request)), request.meta.get("redirect_urls")
            self._purposes.setdefault(_address(request), first)

    def has_other(self, request: Request) -> bool:
        if (first := self._purposes.get(_address(request))) is None:
            return False
        purpose, came_from = first
        # Two start URLs that redirect to one page each reach their callback.
        is_another_start = request.dont_filter and request.meta.get("redirect_urls") != came_from
        return is_another_start or purpose != _purpose(request)


class Spellings:
    """To Scrapy, the order and the escaping of a query's parameters make no other URL."""

    def __init__(self) -> None:
        self._first: dict[int, str] = {}

    def first(self, url: str) -> str:
        if "?" not in url:
            return url
        if len(self._first) >= _MOST_SPELLINGS:
            self._first.clear()
        path, _, query = url.partition("#")[0].partition("?")
        parameters = sorted(parse_qsl(query, keep_blank_values=True, encoding="latin-1"))
        return self._first.setdefault(hash((path, *parameters)), url)


class Ways:
    """A URL is not both stored and fetched at once: the later request is a duplicate."""

    def __init__(self) -> None:
        self._is_stored: dict[int, bool] = {}

    def admits(self, url: str, *, is_stored: bool) -> bool:
        if len(self._is_stored) >= _MOST_SPELLINGS:
            self.clear()
        return self._is_stored.setdefault(hash(url.partition("#")[0]), is_stored) is is_stored

    def clear(self) -> None:
        self._is_stored.clear()


def _address(request: Request) -> str:
    url = request.url.partition("#")[0]
    return url if url.count("/") > 2 else url + "/"


def _purpose(request: Request) -> str:
    meta = request.meta.items()
    own = {key: value for key, value in meta if key not in SCRAPYS_META and not str(key).startswith("_")}
    return f"{getattr(request.callback, '__name__', 'parse')} {request.cb_kwargs!r} {own!r}"
