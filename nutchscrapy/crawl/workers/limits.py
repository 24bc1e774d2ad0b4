"""Scrapy's CLOSESPIDER_ limits, counted over all workers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from time import monotonic
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from scrapy.crawler import Crawler
    from scrapy.settings import BaseSettings

NAMES = ("ERRORCOUNT", "ITEMCOUNT", "PAGECOUNT", "PAGECOUNT_NO_ITEM", "TIMEOUT", "TIMEOUT_NO_ITEM")
_STATS = {
    "PAGECOUNT": "response_received_count",
    "ITEMCOUNT": "item_scraped_count",
    "ERRORCOUNT": "spider_exceptions/count",
}


def limits_in(settings: BaseSettings) -> dict[str, float]:
    return {name: most for name in NAMES if (most := settings.getfloat(f"CLOSESPIDER_{name}")) > 0}


class Meter:
    """What one process has used up."""

    def __init__(self, crawler: Crawler, *, counts_items: bool = True) -> None:
        self._crawler = crawler
        self._read = {name: 0 for name in _STATS if counts_items or name != "ITEMCOUNT"}

    @property
    def has_news(self) -> bool:
        return self._counts() != self._read

    def take(self) -> dict[str, int]:
        """Since the last call."""
        before, self._read = self._read, self._counts()
        return {name: count - before[name] for name, count in self._read.items()}

    def _counts(self) -> dict[str, int]:
        return {name: self._crawler.stats.get_value(_STATS[name], 0) for name in self._read}


class Limits:
    def __init__(self, most: Mapping[str, float], used: Mapping[str, int] = {}) -> None:
        self._most = most
        # Seconds and counts, by the name of their limit.
        self.used: Counter[str] = Counter(used)
        self._counted_until = monotonic()

    def add(self, news: Mapping[str, int]) -> None:
        seconds = int(monotonic() - self._counted_until)
        self._counted_until += seconds
        self.used.update(news, TIMEOUT=seconds, TIMEOUT_NO_ITEM=seconds, PAGECOUNT_NO_ITEM=news["PAGECOUNT"])
        if news.get("ITEMCOUNT"):
            self.used["TIMEOUT_NO_ITEM"] = self.used["PAGECOUNT_NO_ITEM"] = 0

    def reached(self) -> str | None:
        """The reason that Scrapy would give for closing."""
        reached = (name for name, most in self._most.items() if self.used[name] >= most)
        return next((f"closespider_{name.lower()}" for name in reached), None)
