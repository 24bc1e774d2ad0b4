"""The downloader middleware that notices a session's end, and fetches again what was refused."""

from __future__ import annotations

import logging
from collections import Counter
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, Self

from scrapy.http import HtmlResponse, TextResponse
from scrapy.utils.defer import ensure_awaitable

from nutchscrapy.components.logins.logout_guard import FOR_LOGIN
from nutchscrapy.components.logins.session import LoginError
from nutchscrapy.components.refusals import LeftDue
from nutchscrapy.components.wiring import TASK, parts_of
from nutchscrapy.fetch.tasks import PageTask, RobotsTask
from nutchscrapy.status import HAS_CONTENT
from nutchscrapy.text import without_credentials
from nutchscrapy.urls.hosts import origin_of

if TYPE_CHECKING:
    from scrapy import Request
    from scrapy.crawler import Crawler
    from scrapy.http import Response

logger = logging.getLogger("nutchscrapy")

_GENERATION = "_login_generation"
# So many pages refused in a row end the crawl.
_MOST_IN_A_ROW = 3
# And so many logins in vain, before the site locks the account.
_MOST_IN_VAIN = 20
# After so many logins in vain for a 403, that site is known to mean something else by it.
_MOST_FORBIDDEN = 5
_MOST_REPORTED = 8


class _Suspect(NamedTuple):
    """A page that has set off a login."""

    logins: int
    # The count of good answers at that time.
    successes: int


class ExpiryMiddleware:
    """Runs after the cookies are taken from a response, and before a redirect is followed."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler, self._fetcher = crawler, parts_of(crawler).fetcher
        session = parts_of(crawler).session
        assert session is not None
        self._session = session
        self._suspects: dict[str, _Suspect] = {}
        self._forbidden: Counter[str] = Counter()
        self._successes = self._in_a_row = self._in_vain = self._reported = 0

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def process_request(self, request: Request) -> None:
        request.meta[_GENERATION] = self._session.generation
        if request.meta.get(FOR_LOGIN) or self._session.is_logged_in_to(request.url):
            request.meta["dont_cache"] = True  # Scrapy's cache stores headers and forms

    async def process_response(self, request: Request, response: Response) -> Response | Request:
        session, task, url = self._session, request.meta.get(TASK), request.url
        generation = request.meta.pop(_GENERATION, None)
        if request.meta.get(FOR_LOGIN):
            session.note_answer(request, response)
            return response
        if generation is None or isinstance(task, RobotsTask) or not session.is_logged_in_to(url):
            return response
        if not await self._is_logged_out(request, response):
            self._note_success(url, response.status)
            return response
        if not self._crawler.engine.running:
            raise LeftDue("the session ended while the crawl was stopping")
        if generation == session.generation and session.is_valid:
            suspect = self._suspects.pop(url, _Suspect(0, -1))
            # Good answers since its login mean that a short session may have ended once more.
            if not session.has_hook or suspect.logins >= 2 or suspect.successes == self._successes:
                return self._refused_all_the_same(request, response)
            self._suspects[url] = _Suspect(suspect.logins + 1, self._successes)
            session.renew()
        return request.copy()

    def looks_logged_out(self, response: Response) -> bool:
        if response.status == 403:
            return self._forbidden[origin_of(response.url)] < _MOST_FORBIDDEN
        return response.status == 401 or self._session.leads_to_door(response)

    async def _is_logged_out(self, request: Request, response: Response) -> bool:
        status = response.status
        if status in (304, 429) or status >= 500 or (status == 200 and self._session.is_door(request.url)):
            return False
        judge: Any = getattr(self._crawler.spider, "is_logged_out", None)
        if judge is None or not self._session.spider_judges:
            return self.looks_logged_out(response)
        # The spider's test may use selectors, whatever the answer is.
        if not isinstance(response, TextResponse):
            if status < 300:
                return False
            response = response.replace(cls=HtmlResponse)
        response.request = request
        try:
            return bool(await ensure_awaitable(judge(response)))
        except Exception as error:
            logger.exception("is_logged_out() failed on %s", without_credentials(request.url))
            self._stop(f"is_logged_out() raised {type(error).__name__}")

    def _note_success(self, url: str, status: int) -> None:
        has_login_helped = self._suspects.pop(url, None) is not None
        if status < 400:
            self._successes += 1
            self._in_a_row = 0
            if has_login_helped:
                self._in_vain = 0
                del self._forbidden[origin_of(url)]

    def _refused_all_the_same(self, request: Request, response: Response) -> Response:
        task = request.meta.get(TASK)
        listed = task.listed if isinstance(task, PageTask) else None
        should_be_open = listed and (listed.seed or listed.status in HAS_CONTENT)
        if response.status == 403 and (self._successes or not should_be_open):
            self._forbidden[origin_of(request.url)] += self._session.has_hook
            return response
        means = "a fresh login" if self._session.has_hook else "its credentials"
        how = f"HTTP {response.status}" if response.status >= 300 else "is_logged_out"
        problem = f"{without_credentials(request.url)} is refused ({how}) in spite of {means}"
        self._session.has_failed = True
        self._in_a_row += 1
        self._in_vain += self._session.has_hook
        if self._in_a_row >= _MOST_IN_A_ROW or self._in_vain >= _MOST_IN_VAIN:
            self._stop(f"the login does not help: {problem}, as other pages were")
        if self._reported < _MOST_REPORTED:
            self._reported += 1
            logger.error("%s, and stays due. Mend the login, or filter out a page not meant for it", problem)
        raise LeftDue(f"refused in spite of {means}")

    def _stop(self, problem: str) -> NoReturn:
        self._fetcher.stop.fail(LoginError(problem))
        raise LeftDue(problem)
