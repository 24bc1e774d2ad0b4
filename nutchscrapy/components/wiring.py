"""How the components that Scrapy builds find their crawl's fetcher."""

from __future__ import annotations

from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from scrapy.exceptions import NotConfigured

if TYPE_CHECKING:
    from scrapy.crawler import Crawler

    from nutchscrapy.fetch.fetcher import Fetcher

_FETCHERS: WeakKeyDictionary[Crawler, Fetcher] = WeakKeyDictionary()


def attach(crawler: Crawler, fetcher: Fetcher) -> None:
    _FETCHERS[crawler] = fetcher


def detach(crawler: Crawler) -> None:
    _FETCHERS.pop(crawler, None)


def fetcher_of(crawler: Crawler) -> Fetcher:
    try:
        return _FETCHERS[crawler]
    except KeyError:
        raise NotConfigured("this component works only for a nutchscrapy spider") from None
