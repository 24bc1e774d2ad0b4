"""From tasks to Scrapy's Requests, and from stored pages to its Responses."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, Any

from scrapy import Request, signals
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Headers, Response, TextResponse
from scrapy.responsetypes import responsetypes
from twisted.python.failure import Failure

from nutchscrapy.components import stored_requests
from nutchscrapy.components.wiring import TASK
from nutchscrapy.errors import InputError
from nutchscrapy.fetch.tasks import Listed, PageTask, Task
from nutchscrapy.status import REQUEST_KEY
from nutchscrapy.text import safe_to_decode

if TYPE_CHECKING:
    from scrapy import Spider
    from scrapy.crawler import Crawler

    from nutchscrapy.fetch.fetcher import Fetcher

# The setting that holds the headers which only the seeds' own sites may see.
SEED_HEADERS = "NUTCHSCRAPY_SEED_HEADERS"
# The frontier follows redirects, retries and keeps the scope; other middlewares must leave that to it.
_META = {"verbatim_url": True, "dont_redirect": True, "dont_retry": True, "allow_offsite": True}


class RequestBuilder:
    """Makes what goes to the downloader."""

    def __init__(self, crawler: Crawler, fetcher: Fetcher) -> None:
        assert crawler.spider is not None
        self._spider, self._needs, self._recorder = crawler.spider, fetcher.spider, fetcher.recorder
        self._is_conditional = fetcher.config.conditional_requests
        self._seed_headers: dict[str, str] = crawler.settings.getdict(SEED_HEADERS)

    def build(self, task: Task) -> Request:
        headers: dict[str, Any] = dict(self._seed_headers) if task.server.is_seed_site else {}
        meta = {**_META, TASK: task, "download_slot": task.server.queue.key}
        if not isinstance(task, PageTask):
            return Request(task.url, headers=headers, meta=meta, dont_filter=True)
        listed = task.listed
        if (listed.etag or listed.last_modified) and self._can_use_304(task.url):
            if listed.etag:
                headers["If-None-Match"] = listed.etag
            if listed.last_modified:
                headers["If-Modified-Since"] = listed.last_modified
        if listed.metadata:
            with suppress(InputError):  # reported when the page reaches the spider
                stored = _stored(listed, self._spider)
                meta, headers = stored.get("meta", {}) | meta, headers | stored.get("headers", {})
        return Request(task.detour or task.url, headers=headers, meta=meta, dont_filter=True)

    def _can_use_304(self, url: str) -> bool:
        """A callback needs the body, so the stored one must be at hand."""
        has_body = not self._needs.has_callbacks or url in (self._recorder.old_bodies or ())
        return self._is_conditional and has_body


def announce(crawler: Crawler, request: Request, *, is_repeat: bool = False) -> bool:
    """Do for a request of ours what the engine and Scrapy's scheduler do. False if a handler drops it."""
    if not is_repeat:  # which has come back through the engine
        results = crawler.signals.send_catch_log(
            signals.request_scheduled, request=request, spider=crawler.spider, dont_log=IgnoreRequest
        )
        for _, result in results:
            if isinstance(result, Failure) and isinstance(result.value, IgnoreRequest):
                return False
    crawler.stats.inc_value("scheduler/enqueued")
    crawler.stats.inc_value("scheduler/dequeued")
    return True


def request_for_spider(listed: Listed, spider: Spider) -> Request:
    """The Request as the spider made it, with none of our flags for it to copy."""
    stored = _stored(listed, spider)
    meta = {**stored.pop("meta", {}), "depth": listed.depth - 1, "verbatim_url": True}
    request = Request(listed.url, meta=meta, **stored)
    del request.meta["verbatim_url"]
    return request


def left_by_downloader(sent: Request) -> dict[str, Any]:
    return {name: value for name, value in sent.meta.items() if name != TASK and name not in _META}


def response_from(url: str, header_lines: str, body: bytes) -> Response:
    headers = Headers([line.partition(": ")[::2] for line in header_lines.split("\n") if line])
    kind = responsetypes.from_args(headers, url, body=body)
    return kind(url, headers=headers, body=body, flags=["cached"])


def decodable(response: Response) -> Response:
    """The response, or a copy if guessing its charset would panic."""
    if not isinstance(response, TextResponse) or (body := safe_to_decode(response.body)) is response.body:
        return response
    # replace() would ask for the charset.
    parts: dict[str, Any] = {name: getattr(response, name) for name in Response.attributes}
    parts["body"] = body
    return type(response)(**parts)


def _stored(listed: Listed, spider: Spider) -> dict[str, Any]:
    text = dict(listed.metadata or ()).get(REQUEST_KEY)
    return stored_requests.decode(text, spider) if text else {}
