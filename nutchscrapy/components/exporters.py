"""Scrapy's feed exporters, changed so that no item is lost in silence and crawled text stays text."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from scrapy.exporters import CsvItemExporter
from scrapy.extensions.feedexport import FeedExporter

from nutchscrapy.components.pipeline import SegmentPipeline
from nutchscrapy.components.wiring import fetcher_of
from nutchscrapy.text import spreadsheet_text, without_credentials

if TYPE_CHECKING:
    from scrapy import Spider
    from scrapy.extensions.feedexport import FeedSlot


class CheckedFeedExporter(FeedExporter):
    """Scrapy only logs an item that it cannot write, and goes on as if it had."""

    _unwritten: str | None = None

    def _skip(self, slot: FeedSlot) -> None:
        super()._skip(slot)
        self._unwritten = without_credentials(slot.uri)

    async def item_scraped(self, item: Any, spider: Spider) -> None:
        try:
            await super().item_scraped(item, spider)
            if self._unwritten:
                raise FileExistsError(f"{self._unwritten} already exists")
        except Exception as error:
            reason = f"an item cannot be written to the feed: {error}"
            SegmentPipeline.of(self.crawler).callbacks.fail(reason, report=not isinstance(error, OSError))
            if isinstance(error, OSError):
                fetcher_of(self.crawler).stop(OSError(reason))


class PageCsvExporter(CsvItemExporter):
    def serialize_field(self, field: Any, name: str, value: Any) -> Any:
        cell = super().serialize_field(field, name, value)
        return spreadsheet_text(cell) if isinstance(cell, str) else cell
