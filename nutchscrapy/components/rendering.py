"""Which pages go to the browser: those that the user has chosen, and under `render=auto` the empty shells."""

from __future__ import annotations

import re
from collections import Counter
from importlib.util import find_spec
from typing import TYPE_CHECKING

from scrapy.http import HtmlResponse

from nutchscrapy.components.wiring import TASK, parts_of
from nutchscrapy.errors import InputError
from nutchscrapy.fetch.tasks import PageTask, RobotsTask
from nutchscrapy.parse.shells import is_shell, shown_by

if TYPE_CHECKING:
    from scrapy import Request
    from scrapy.crawler import Crawler
    from scrapy.http import Response
    from scrapy.settings import BaseSettings

    from nutchscrapy.components.browser import Browser
    from nutchscrapy.components.sub_requests import Download

BROWSER_URLS = "NUTCHSCRAPY_BROWSER_URLS"
# The setting in which `-a render` reaches the handler.
RENDER = "NUTCHSCRAPY_RENDER"
# After so many pages that gained nothing, only a sample of a site's shells is rendered.
_MOST_IN_VAIN = 5
_SAMPLE = 20
_LEAST_GAIN = 10
_MOST_SITES = 100_000


class Rendering:
    def __init__(self, crawler: Crawler, download: Download) -> None:
        self._crawler, self._download = crawler, download
        self._urls = browser_pattern(crawler.settings)
        self._gains = Gains() if renders_shells(crawler.settings) else None
        self._browser: Browser | None = None
        # Whether a request may be rendered although it does not ask for it.
        self.chooses = bool(self._urls or self._gains)

    async def close(self) -> None:
        browser, self._browser = self._browser, None
        if browser:
            await browser.close()

    async def download(self, request: Request) -> Response:
        is_chosen, task = self._is_chosen(request), request.meta.get(TASK)
        # An unchanged page may show changed data.
        for name in ("If-None-Match", "If-Modified-Since") if is_chosen else ():
            request.headers.pop(name, None)
        document = await self._download(request, None)
        if not _is_page(document):
            return document
        if is_chosen:
            return await self._started().render(request, document)
        if not (self._gains and isinstance(task, PageTask)) or "playwright" in request.meta:
            return document
        if not (is_shell(document.body) and self._gains.may_pay(task.server.origin)):
            return document
        rendered = await self._started().render(request, document, is_shell=True)
        self._gains.note(task.server.origin, has_paid=_has_gained(document, rendered))
        return rendered

    def _is_chosen(self, request: Request) -> bool:
        if isinstance(request.meta.get(TASK), RobotsTask):
            return False
        is_matched = self._urls and request.method == "GET" and self._urls.search(request.url)
        return bool(request.meta.get("playwright", is_matched))

    def _started(self) -> Browser:
        if self._browser is None:
            try:
                _require_playwright()
            except InputError as error:
                parts_of(self._crawler).fetcher.stop.fail(error)
                raise
            from nutchscrapy.components.browser import Browser

            self._browser = Browser(self._crawler, self._download)
        return self._browser


class Gains:
    """What the browser has brought on each site."""

    def __init__(self) -> None:
        self._in_vain: Counter[str] = Counter()
        self._has_paid: set[str] = set()

    def may_pay(self, origin: str) -> bool:
        in_vain = self._in_vain[origin]
        if origin in self._has_paid or in_vain < _MOST_IN_VAIN or not in_vain % _SAMPLE:
            return True
        self._in_vain[origin] += 1
        return False

    def note(self, origin: str, *, has_paid: bool) -> None:
        if len(self._in_vain) + len(self._has_paid) > _MOST_SITES:
            self._in_vain.clear()
            self._has_paid.clear()
        if has_paid:
            self._has_paid.add(origin)
        else:
            self._in_vain[origin] += 1


def browser_pattern(settings: BaseSettings) -> re.Pattern[str] | None:
    if not (given := settings[BROWSER_URLS]):
        return None
    _require_playwright()
    try:
        return re.compile("|".join(given) if isinstance(given, list | tuple) else given)
    except (re.error, TypeError) as error:
        raise InputError(f"{BROWSER_URLS} must be a regular expression: {error}") from None


def renders_shells(settings: BaseSettings) -> bool:
    if (given := str(settings[RENDER] or "off").strip().lower()) not in ("auto", "off"):
        raise InputError(f"render is {given!r}, but must be `auto` or `off`")
    if given == "auto":
        _require_playwright()
    return given == "auto"


def _is_page(response: Response) -> bool:
    return response.status == 200 and isinstance(response, HtmlResponse)


def _has_gained(document: Response, rendered: Response) -> bool:
    before, after = shown_by(document.body), shown_by(rendered.body)
    has_more = after.links > before.links or after.characters >= before.characters + _LEAST_GAIN
    return has_more or not _is_page(rendered)


def _require_playwright() -> None:
    if find_spec("scrapy_playwright") is None:
        raise InputError("JavaScript pages need scrapy-playwright: pip install 'nutchscrapy[browser]'")
