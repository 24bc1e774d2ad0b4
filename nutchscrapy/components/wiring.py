"""How the classes that Scrapy builds find the parts of their crawl."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from scrapy.exceptions import NotConfigured

if TYPE_CHECKING:
    from scrapy.crawler import Crawler

    from nutchscrapy.components.callbacks import Callbacks
    from nutchscrapy.components.logins.session import Session
    from nutchscrapy.components.pipeline import PagePipeline
    from nutchscrapy.fetch.fetcher import Fetcher

# The meta key under which a Request carries its task.
TASK = "nutch_task"
# The one for a response that the handler is to give instead of asking for it again.
KEPT_ANSWER = "_nutch_kept_answer"


@dataclass(frozen=True, slots=True)
class Parts:
    """They are made with the spider, which holds them as `_nutch_parts`."""

    fetcher: Fetcher
    callbacks: Callbacks
    pipeline: PagePipeline
    # Set if the crawl logs in.
    session: Session | None


def parts_of(crawler: Crawler) -> Parts:
    parts: Parts | None = getattr(crawler.spider, "_nutch_parts", None)
    if parts is None:
        raise NotConfigured("this component works only for a nutchscrapy spider")
    return parts
