"""Scrapy's feed exporters, changed so that no item is lost in silence and crawled text stays text."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from scrapy.exporters import CsvItemExporter
from scrapy.extensions.feedexport import FeedExporter

from nutchscrapy.components import scrapy_private
from nutchscrapy.components.wiring import parts_of
from nutchscrapy.text import spreadsheet_text, without_credentials

if TYPE_CHECKING:
    from scrapy import Spider
    from scrapy.crawler import Crawler
    from scrapy.extensions.feedexport import FeedSlot


class CheckedFeedExporter(FeedExporter):
    """Scrapy only logs an item that it cannot write, and goes on as if it had."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._parts = parts_of(crawler)
        self._unwritten: str | None = None
        scrapy_private.on_skipped_feed(self, self._note_unwritten)

    def _note_unwritten(self, slot: FeedSlot) -> None:
        self._unwritten = without_credentials(slot.uri)

    async def item_scraped(self, item: Any, spider: Spider) -> None:
        try:
            await super().item_scraped(item, spider)
            if self._unwritten:
                raise FileExistsError(f"{self._unwritten} already exists")
        except Exception as error:
            reason = f"an item cannot be written to the feed: {error}"
            self._parts.callbacks.fail(reason, report=not isinstance(error, OSError))
            if isinstance(error, OSError):
                self._parts.fetcher.stop.fail(OSError(reason))


class PageCsvExporter(CsvItemExporter):
    def serialize_field(self, field: Any, name: str, value: Any) -> Any:
        cell = super().serialize_field(field, name, value)
        return spreadsheet_text(cell) if isinstance(cell, str) else cell
