"""Every use of Scrapy's private names. pyproject.toml caps Scrapy at the minor release that has them."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Callable
from functools import cache, lru_cache
from time import monotonic
from typing import TYPE_CHECKING, Any
from urllib.parse import urljoin

from pydispatch import dispatcher
from scrapy import Spider, signals
from scrapy.core.downloader import Downloader, Slot
from twisted.internet.defer import Deferred

if TYPE_CHECKING:
    from collections.abc import Awaitable

    from scrapy import Request
    from scrapy.core.engine import ExecutionEngine
    from scrapy.crawler import Crawler
    from scrapy.extensions.feedexport import FeedExporter, FeedSlot
    from scrapy.extensions.postprocessing import PostProcessingManager
    from scrapy.http import Response
    from scrapy.signalmanager import SignalManager

# The meta key by which Scrapy knows a download slot that the spider did not choose.
CHOSEN_SLOT = "_download_slot_stamp"
_REMEMBERED_URLS = 16_384
# Such a link takes no more than the scheme and the host from its base.
_NAMES_ITS_PATH, _SITE = re.compile(r"(https?://|/)\w"), re.compile(r"https?://[^/?#]+")


class DownloaderBase(Downloader):
    """Offers a subclass two hooks, and spares a request that has already waited a second queue."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        if not self.middleware._max_active_size:
            # With no limit to keep, it would still weigh each response at every middleware.
            vars(self.middleware)["_count_response_size"] = lambda response, request: None
        _skip_unheard_signals(crawler.signals)

    def fetch(self, request: Request, spider: Spider | None = None) -> Deferred[Response | Request]:
        if self.middleware._max_active_size:
            return super().fetch(request)
        self.active.add(request)
        fetching = asyncio.create_task(self.middleware.download_async(self._enqueue_request, request))
        fetching.add_done_callback(lambda _: self.active.remove(request))
        return Deferred.fromFuture(fetching)

    def has_waited(self, request: Request) -> bool:
        """Whether the scheduler has kept all the delays that the request's slot would."""
        raise NotImplementedError

    async def transfer(self, download: Callable[[], Awaitable[Response]]) -> Response:
        """Runs around the handler."""
        raise NotImplementedError

    async def _enqueue_request(self, request: Request) -> Response:
        if not (self._accepting_requests and self.has_waited(request)) or "_delay_deadline" in request.meta:
            return await super()._enqueue_request(request)
        _, slot = self._get_slot(request)
        slot.active.add(request)
        self.signals.send_catch_log(
            signals.request_reached_downloader, request=request, spider=self.crawler.spider
        )
        slot.transferring.add(request)
        slot.lastseen = monotonic()
        try:
            return await self._download(slot, request)
        finally:
            slot.active.remove(request)

    async def _download(self, slot: Slot, request: Request) -> Response:
        return await self.transfer(lambda: Downloader._download(self, slot, request))


def _skip_unheard_signals(manager: SignalManager) -> None:
    """A request sends five signals, and finding that one has no listener takes half as long as calling it."""
    send, sender = manager.send_catch_log, id(manager.sender)

    def send_if_heard(signal: object, **arguments: Any) -> list[tuple[Any, Any]]:
        heard = dispatcher.connections.get(sender, ())
        if signal in heard or dispatcher.Any in heard or id(dispatcher.Any) in dispatcher.connections:
            return send(signal, **arguments)
        return send(signal, **arguments) if "sender" in arguments else []

    vars(manager)["send_catch_log"] = send_if_heard


def poll_scheduler(engine: ExecutionEngine) -> None:
    """The only public way to wake the engine is to schedule a request."""
    if engine.running and engine._slot:
        engine._slot.nextcall.schedule()


def send_next_request(engine: ExecutionEngine) -> None:
    """For an engine that is not running yet."""
    engine._start_scheduled_request()


def intercept_results(engine: ExecutionEngine, take: Callable[[Any, Request], Any]) -> None:
    """Have the engine give each scheduled request's response or failure to `take`, not to the scraper."""
    vars(engine.scraper)["enqueue_scrape"] = take


async def scrape(engine: ExecutionEngine, result: Any, request: Request) -> None:
    """Run the spider middlewares, the callback and the item pipelines to their end."""
    scraping = type(engine.scraper).enqueue_scrape(engine.scraper, result, request)
    await scraping.asFuture(asyncio.get_running_loop())


async def process_item(engine: ExecutionEngine, item: Any) -> None:
    await engine.scraper.start_itemproc_async(item, response=None)


def wrap_callbacks(engine: ExecutionEngine, wrap: Callable[[Any], Any]) -> None:
    """`wrap` takes the function that calls a callback or an errback, and returns the one to use."""
    vars(engine.scraper)["call_spider_async"] = wrap(engine.scraper.call_spider_async)


def wrap_pipelines(engine: ExecutionEngine, wrap: Callable[[Awaitable[Any]], Awaitable[Any]]) -> None:
    """`wrap` takes an item's way through the pipelines, and returns what to await in its place."""
    if process := getattr(engine.scraper.itemproc, "process_item_async", None):
        vars(engine.scraper.itemproc)["process_item_async"] = lambda item: wrap(process(item))


def listeners(crawler: Crawler, signal: object) -> list[object]:
    """The objects, or functions, that are connected to a signal."""
    receivers = dispatcher.liveReceivers(dispatcher.getAllReceivers(crawler, signal))
    return [getattr(each, "__self__", each) for each in receivers]


def overrides_default_callback(kind: type[Spider]) -> bool:
    return kind.parse is not Spider.parse or kind._parse is not Spider._parse


def request_robots_txt(spider: Any) -> None:
    """A SitemapSpider would rather wait for `robots_parsed`, which is not sent."""
    if spider._obey_robotstxt:
        spider._obey_robotstxt = False
        spider.crawler.signals.disconnect(spider._robots_parsed, signals.robots_parsed)


def on_skipped_feed(exporter: FeedExporter, listener: Callable[[FeedSlot], None]) -> None:
    """Scrapy only logs that it will not write a feed."""
    skip = exporter._skip

    def skip_and_tell(slot: FeedSlot) -> None:
        skip(slot)
        listener(slot)

    vars(exporter)["_skip"] = skip_and_tell


def is_exporting(slot: FeedSlot) -> bool:
    return slot._exporting


def restart_postprocessing(manager: PostProcessingManager) -> None:
    manager.head_plugin = manager._get_head_plugin()


@cache
def remember_links() -> None:
    """Scrapy resolves and quotes a link anew on every page that has it: a fifth of a CrawlSpider's work."""
    from scrapy.http import request
    from scrapy.linkextractors import lxmlhtml

    for module in (request, lxmlhtml):
        vars(module)["safe_url_string"] = lru_cache(_REMEMBERED_URLS)(vars(module)["safe_url_string"])
    join = lru_cache(_REMEMBERED_URLS)(urljoin)

    def join_to_site(base: str, link: str) -> str:
        site = _SITE.match(base) if _NAMES_ITS_PATH.match(link) else None
        return join(site[0], link) if site else urljoin(base, link)

    vars(lxmlhtml)["urljoin"] = join_to_site


def keep_suffix_list_offline() -> None:
    """Scrapy's cookie middleware would download the public suffix list at the first cookie."""
    from scrapy.downloadermiddlewares import cookies
    from tldextract import TLDExtract

    cookies._split_domain = TLDExtract(suffix_list_urls=(), cache_dir=None, include_psl_private_domains=True)
