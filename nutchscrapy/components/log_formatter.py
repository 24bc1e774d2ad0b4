"""Names a page's item in the log by its URL. Its text is long, and may be behind a login."""

from __future__ import annotations

from typing import Any

from scrapy.logformatter import LogFormatter, LogFormatterResult


class PageLogFormatter(LogFormatter):
    def scraped(self, item: Any, *args: Any, **kwargs: Any) -> LogFormatterResult:
        return super().scraped(_brief(item), *args, **kwargs)

    def dropped(self, item: Any, *args: Any, **kwargs: Any) -> LogFormatterResult:
        return super().dropped(_brief(item), *args, **kwargs)

    def item_error(self, item: Any, *args: Any, **kwargs: Any) -> LogFormatterResult:
        return super().item_error(_brief(item), *args, **kwargs)


def _brief(item: Any) -> Any:
    return {"url": item["url"]} if isinstance(item, dict) and item.keys() >= {"url", "fetch_time"} else item
