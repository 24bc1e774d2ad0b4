"""From tasks to Scrapy's Requests, and from stored pages to its Responses."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from scrapy import Request, signals
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Headers, Response, TextResponse
from scrapy.responsetypes import responsetypes
from twisted.python.failure import Failure

from nutchscrapy.components import stored_requests
from nutchscrapy.components.scrapy_private import CHOSEN_SLOT
from nutchscrapy.components.stored_requests import OUR_SLOT
from nutchscrapy.components.wiring import TASK, parts_of
from nutchscrapy.errors import InputError
from nutchscrapy.fetch.tasks import PageTask, Task
from nutchscrapy.net import decompress
from nutchscrapy.status import REQUEST_KEY
from nutchscrapy.text import safe_to_decode
from nutchscrapy.urls.hosts import origin_of
from nutchscrapy.urls.resolve import resolve

if TYPE_CHECKING:
    from scrapy.crawler import Crawler
    from scrapy.settings import BaseSettings

    from nutchscrapy.fetch.fetcher import Fetcher

# The setting that holds the headers which only the seeds' own sites may see.
SEED_HEADERS = "NUTCHSCRAPY_SEED_HEADERS"
# The frontier follows redirects, retries and keeps the scope; other middlewares must leave that to it.
_META = {"verbatim_url": True, "dont_redirect": True, "dont_retry": True, "allow_offsite": True}
# A spider's own retry middleware and `allowed_domains` must still act on its Requests.
_SPIDERS_META = {"verbatim_url": True, "dont_redirect": True}
_VALIDATORS = frozenset({"If-None-Match", "If-Modified-Since"})
# The meta key for the 304 that a stored page stands in for.
NOT_MODIFIED = "_nutch_not_modified"
# The meta key that marks an answer for which no 304 may stand in later.
WANTED_WHOLE = "_nutch_wanted_whole"
# The meta key for how many redirects of a request that is fetched at once have passed the duplicate filter.
FILTERED_HOPS = "_nutch_filtered_hops"
_OWN_META, _ADDED_HEADERS = "_nutch_own_meta", "_nutch_added_headers"
# The meta keys for the row's URL as the spider spelt it, and for the names of the spider's headers.
OWN_URL, OWN_HEADERS = "_nutch_url", "_nutch_headers"
# The meta key for why a stored Request no longer fits the spider.
UNREADABLE = "_nutch_unreadable"


class RequestBuilder:
    def __init__(self, crawler: Crawler, fetcher: Fetcher) -> None:
        assert crawler.spider is not None
        self._spider, self._needs, self._recorder = crawler.spider, fetcher.spider, fetcher.recorder
        self._crawler = crawler
        self._is_conditional = fetcher.config.conditional_requests
        self._seed_headers: dict[str, str] = crawler.settings.getdict(SEED_HEADERS)

    def build(self, task: Task) -> Request:
        """What goes to the downloader."""
        headers = dict(self._seed_headers) if task.server.is_seed_site else {}
        key = task.server.queue.key
        meta: dict[str, Any] = {TASK: task, "download_slot": key, OUR_SLOT: key}
        if not isinstance(task, PageTask):
            return Request(task.url, headers=headers, meta=meta | _META, dont_filter=True)
        listed = task.listed
        stored = self._decoded(listed.metadata) if listed.metadata else {}
        own_headers = [name.title() for name in stored.get("headers", ())]
        has_validator = (listed.etag or listed.last_modified) and _VALIDATORS.isdisjoint(own_headers)
        if has_validator and self._can_use_304(task.url):
            if listed.etag:
                headers["If-None-Match"] = listed.etag
            if listed.last_modified:
                headers["If-Modified-Since"] = listed.last_modified
        if headers:
            meta[_ADDED_HEADERS] = list(headers)
        meta["depth"] = listed.depth - 1
        if not stored:
            return Request(task.url, headers=headers, meta=meta | _META)
        own, url = stored.pop("meta", {}), stored.pop("url", task.url)
        task.retry_times = retry_limit(own) if not task.tries else task.retry_times
        ours = _SPIDERS_META if self._needs.has_callbacks else _META
        meta = meta | own | ours | {_OWN_META: {name: own[name] for name in _META if name in own}}
        if task.tries:
            meta["retry_times"] = task.tries
        meta[OWN_HEADERS] = [name.encode("latin-1") for name in own_headers]
        stored["headers"] = headers | stored.get("headers", {})
        meta[OWN_URL] = url = url if _may_stand_for(url, task) else task.url
        return Request(url, meta=meta, **stored)

    def stored(self, url: str, metadata: list[tuple[str, str]] | None, depth: int) -> Request:
        """A row's Request as the spider made it, for a page that the scheduler does not send."""
        stored = self._decoded(metadata)
        meta, url = {"depth": depth - 1, **stored.pop("meta", {})}, stored.pop("url", url)
        request = Request(url, meta={**meta, "verbatim_url": True}, **stored)
        if "verbatim_url" not in meta:
            del request.meta["verbatim_url"]
        return request

    def _decoded(self, metadata: list[tuple[str, str]] | None) -> dict[str, Any]:
        text = dict(metadata or ()).get(REQUEST_KEY)
        try:
            stored = stored_requests.decode(text, self._spider) if text else {}
        except InputError as error:
            return {"meta": {UNREADABLE: str(error)}}
        if tokens := stored.pop("shared", None):
            parts_of(self._crawler).callbacks.shared.restore(stored, tokens)
        return stored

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


def as_spider_made_it(request: Request) -> Request:
    """Take off a sent request what we added, so that the spider cannot copy it to another."""
    meta = request.meta
    for name in (TASK, NOT_MODIFIED, *_META):
        meta.pop(name, None)
    meta.update(meta.pop(_OWN_META, ()))
    for name in meta.pop(_ADDED_HEADERS, ()):
        request.headers.pop(name, None)
    return request


def drop_our_notes(request: Request) -> None:
    """A callback may put all of `meta` in an item."""
    meta = request.meta
    for name in (OWN_URL, OWN_HEADERS, FILTERED_HOPS):
        meta.pop(name, None)
    if (slot := meta.pop(OUR_SLOT, None)) is not None and slot == meta.get("download_slot"):
        meta[CHOSEN_SLOT] = slot


def asks_conditionally(request: Request) -> bool:
    """Whether we, and not the spider, have given it a validator."""
    return not _VALIDATORS.isdisjoint(request.meta.get(_ADDED_HEADERS, ()))


def retry_limit(meta: dict[str, Any]) -> int | None:
    return 0 if meta.get("dont_retry") else meta.get("max_retry_times")


def _may_stand_for(url: str, page: PageTask) -> bool:
    """Whether the spider's own spelling of the URL goes where the row's does, and is allowed there."""
    if url == page.url:
        return True
    rules, path = page.server.rules, "/" + "".join(url.split("/", 3)[3:]).partition("#")[0]
    return origin_of(resolve(url, url) or "") == page.server.origin and (rules is None or rules.allows(path))


def response_from(url: str, header_lines: str, body: bytes) -> Response:
    headers = Headers([line.partition(": ")[::2] for line in header_lines.split("\n") if line])
    kind = responsetypes.from_args(headers, url, body=body)
    return kind(url, headers=headers, body=body, flags=["cached"])


def default_headers(settings: BaseSettings) -> dict[str, str]:
    """The handler adds those that a request lacks."""
    return {
        "Accept": "*/*",
        **{name: value for name, value in settings.getdict("DEFAULT_REQUEST_HEADERS").items() if value},
        "User-Agent": settings["USER_AGENT"],
        "Accept-Encoding": decompress.ACCEPTED if settings.getbool("COMPRESSION_ENABLED") else "identity",
    }


def raw_headers(response: Response) -> dict[bytes, list[bytes]]:
    """Each name in title case, with all of its values."""
    return {name.title(): values for name, values in dict.items(response.headers)}


def decodable(response: Response) -> Response:
    """The response, or a copy if guessing its charset would panic."""
    if not isinstance(response, TextResponse) or (body := safe_to_decode(response.body)) is response.body:
        return response
    # replace() would ask for the charset.
    parts: dict[str, Any] = {name: getattr(response, name) for name in Response.attributes}
    parts["body"] = body
    return type(response)(**parts)
