"""Where Scrapy's duplicate filter and a crawldb's one record for each URL would disagree."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING
from urllib.parse import parse_qsl

from scrapy.exceptions import IgnoreRequest

from nutchscrapy.components.compatibility import SCRAPYS_META
from nutchscrapy.components.requests import FILTERED_HOPS

if TYPE_CHECKING:
    from scrapy import Request
    from scrapy.crawler import Crawler

_MOST_URLS = 200_000


class Duplicate(IgnoreRequest):
    """A redirect has led to a request that Scrapy's filter would drop."""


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


class DuplicateFilter:
    """For the requests that are fetched at once. The crawldb merges those that are stored."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._fingerprints: set[bytes] = set()
        # By a URL's hash. It is not both stored and fetched at once: the later request is a duplicate.
        self._is_stored: dict[int, bool] = {}
        self._spellings: dict[int, str] = {}

    def url_to_store(self, request: Request) -> str | None:
        url = self._first_spelling(request.url)
        return url if self._goes_one_way(url, is_stored=True) else None

    def is_new(self, request: Request) -> bool:
        if request.dont_filter or request.meta.pop("skip_dupefilter_once", False):
            return True
        is_get = request.method == "GET" and not request.body
        if is_get and not self._goes_one_way(self._first_spelling(request.url), is_stored=False):
            return False
        fingerprint = self._crawler.request_fingerprinter.fingerprint(request)
        is_new = fingerprint not in self._fingerprints
        self._fingerprints.add(fingerprint)
        return is_new

    def check_redirect(self, request: Request) -> None:
        hops = request.meta.get("redirect_times", 0)
        if hops > request.meta.get(FILTERED_HOPS, hops):
            request.meta[FILTERED_HOPS] = hops
            if not self.is_new(request):
                raise Duplicate

    def forget(self) -> None:
        self._fingerprints.clear()
        self._is_stored.clear()

    def _goes_one_way(self, url: str, *, is_stored: bool) -> bool:
        if len(self._is_stored) >= _MOST_URLS:
            self._is_stored.clear()
        return self._is_stored.setdefault(hash(url.partition("#")[0]), is_stored) is is_stored

    def _first_spelling(self, url: str) -> str:
        """To Scrapy, the order and the escaping of a query's parameters make no other URL."""
        if "?" not in url:
            return url
        if len(self._spellings) >= _MOST_URLS:
            self._spellings.clear()
        path, _, query = url.partition("#")[0].partition("?")
        parameters = sorted(parse_qsl(query, keep_blank_values=True, encoding="latin-1"))
        return self._spellings.setdefault(hash((path, *parameters)), url)


def _address(request: Request) -> str:
    url = request.url.partition("#")[0]
    return url if url.count("/") > 2 else url + "/"


def _purpose(request: Request) -> str:
    meta = request.meta.items()
    own = {key: value for key, value in meta if key not in SCRAPYS_META and not str(key).startswith("_")}
    return f"{getattr(request.callback, '__name__', 'parse')} {request.cb_kwargs!r} {own!r}"
