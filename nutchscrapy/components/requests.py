"""From rows of a fetch list to Scrapy's Requests, and from stored pages to its Responses."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, Any

from scrapy import Request
from scrapy.http import Headers, Response, TextResponse
from scrapy.responsetypes import responsetypes

from nutchscrapy.components import stored_requests
from nutchscrapy.errors import InputError
from nutchscrapy.fetch.tasks import TASK, Listed, Task
from nutchscrapy.status import REQUEST_KEY
from nutchscrapy.text import safe_to_decode

if TYPE_CHECKING:
    from scrapy import Spider

# The frontier follows redirects, retries and keeps the scope; other middlewares must leave that to it.
_META = {"verbatim_url": True, "dont_redirect": True, "dont_retry": True, "allow_offsite": True}


def request_for(task: Task, spider: Spider, headers: dict[str, Any]) -> Request:
    """What goes to the downloader."""
    meta = {**_META, TASK: task, "download_slot": task.server.queue.key}
    if task.listed and task.listed.metadata:
        with suppress(InputError):  # reported when the page reaches the spider
            stored = _stored(task.listed, spider)
            meta, headers = stored.get("meta", {}) | meta, headers | stored.get("headers", {})
    return Request(task.detour or task.url, headers=headers, meta=meta, dont_filter=True)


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
