"""Runs the spider's login(), one at a time, while every other request waits."""

from __future__ import annotations

import asyncio
import logging
import re
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qs

from scrapy import Request
from scrapy.http import HtmlResponse, Response

from nutchscrapy.components.callbacks import Callbacks, Visit, is_logging_in
from nutchscrapy.components.logins.credentials import Keyring, Login, read_logins
from nutchscrapy.components.logins.logout_guard import FOR_LOGIN
from nutchscrapy.components.refusals import Deferral
from nutchscrapy.errors import NutchError
from nutchscrapy.store.table import CrawlDb
from nutchscrapy.text import without_credentials
from nutchscrapy.urls.hosts import host_of, origin_of, site_of
from nutchscrapy.urls.resolve import resolve

if TYPE_CHECKING:
    from scrapy.crawler import Crawler

    from nutchscrapy.fetch.fetcher import Fetcher
    from nutchscrapy.store.segment import Segment

logger = logging.getLogger("nutchscrapy")

_WATCH_SECONDS = 0.25


class LoginError(NutchError):
    def __init__(self, problem: str) -> None:
        super().__init__(f"{problem}. No page is lost: mend the login, and run the same command")


class Session:
    def __init__(
        self,
        crawler: Crawler,
        fetcher: Fetcher,
        callbacks: Callbacks,
        logins: list[Login],
        *,
        has_hook: bool,
        spider_judges: bool,
    ) -> None:
        self._crawler, self._fetcher, self._fixed_logins = crawler, fetcher, logins
        self._callbacks, self.has_hook = callbacks, has_hook
        # Whether the spider's `is_logged_out` must be given responses.
        self.spider_judges = spider_judges
        self.keyring = Keyring(logins)
        # Counts the logins that have ended well.
        self.generation = 0
        self.has_failed = False
        self._is_valid = not has_hook
        self._running: asyncio.Future[None] | None = None
        self._answers: list[tuple[str, str, int]] = []
        # The form that login() has sent and whose answer is awaited, and whether the last one came back.
        self._form: Request | None = None
        self._is_form_back = False
        self._sites: set[str] = set()
        # Where a visitor is sent to log in, without the query.
        self._doors: set[str] = set()
        fetcher.spider.before_list.append(self._before_list)

    @property
    def is_valid(self) -> bool:
        return self._is_valid

    def read_spider_logins(self, spider: object) -> None:
        own = read_logins(getattr(spider, "logins", None), "the spider's logins")
        self.keyring.logins = self._fixed_logins + own

    def is_logged_in_to(self, url: str) -> bool:
        if self.keyring.covering(url):
            return True
        if self._sites or not self.has_hook:
            return site_of(host_of(url)) in self._sites
        return origin_of(url) in self.keyring.seed_sites

    def is_door(self, url: str) -> bool:
        return _without_query(url) in self._doors

    def leads_to_door(self, response: Response) -> bool:
        location = (response.headers.get("Location") or b"").decode(errors="replace")
        target = resolve(response.url, location) if location and 300 <= response.status < 400 else None
        return target is not None and self.is_door(target) and not self.is_door(response.url)

    def renew(self) -> None:
        if self._running is None:
            self._is_valid = False
            self._fetcher.politeness.hold_pages()
            self._running = asyncio.get_running_loop().create_future()
            self._fetcher.dispatcher.spawn(self._log_in(self._running))

    async def admit(self, request: Request) -> None:
        """Keep a request that is on no list waiting for the login, unless it is part of it."""
        request.meta[FOR_LOGIN] = is_logging_in()
        if request.meta[FOR_LOGIN]:
            request.meta.setdefault("allow_offsite", True)
            return
        while not self._is_valid:
            if self._fetcher.stop.is_stopping or not self._crawler.engine.running:
                raise Deferral("the crawl is stopping")
            self.renew()
            assert self._running is not None
            await asyncio.wait([self._running], timeout=_WATCH_SECONDS)

    def note_answer(self, request: Request, response: Response) -> None:
        """An answer to one of login()'s requests."""
        self._answers.append((request.method, without_credentials(request.url), response.status))
        if request.method != "GET":
            self._form = request
        if self._form and not 300 <= response.status < 400:
            self._is_form_back, self._form = _shows_again(self._form, response), None
        if "redirect_times" not in request.meta:
            self.keyring.note_chosen(origin_of(request.url))

    async def _log_in(self, running: asyncio.Future[None]) -> None:
        self._answers.clear()
        self._form, self._is_form_back = None, False
        # As a callback, login() may take any form that Scrapy allows, and may await requests.
        request = Request("data:,login", callback=self._call_hook)
        visit = await self._callbacks.run(
            request, Response(request.url, request=request), vouches=True, visit=Visit(is_login=True)
        )
        if not (visit.closed_spider or self._crawler.engine.running):
            return
        if self._fetcher.stop.is_stopping:
            self._running = None  # the next list tries again
            return
        if problem := visit.closed_spider or visit.failure or self._last_refusal():
            raise LoginError(f"login() failed: {problem}")
        self.read_spider_logins(self._crawler.spider)
        self._learn_doors()
        self.generation += 1
        logger.log(logging.INFO if self.generation < 3 else logging.DEBUG, "login() has run")
        self._is_valid, self._running = True, None
        running.set_result(None)
        self._fetcher.politeness.release_pages()

    def _call_hook(self, response: Response) -> Any:
        spider: Any = self._crawler.spider
        return spider.login()

    def _last_refusal(self) -> str | None:
        if not self._answers or self._answers[-1][2] < 400:
            return "the site answered with the login form again" if self._is_form_back else None
        method, url, status = self._answers[-1]
        # Where a form leads to afterwards need not exist.
        is_landing = status == 404 and method == "GET" and self._last_form() is not None
        return None if is_landing else f"{_without_query(url)} answered {status}"

    def _last_form(self) -> int | None:
        return max((n for n, (method, _, _) in enumerate(self._answers) if method != "GET"), default=None)

    def _learn_doors(self) -> None:
        urls = [url for _, url, _ in self._answers]
        self._sites |= {site_of(host_of(url)) for url in urls}
        form = self._last_form()
        # What comes after the form, such as the home page, is inside; so is a page that sent us to the form.
        self._doors |= {
            _without_query(url)
            for number, (_, url, status) in enumerate(self._answers)
            if number == form or (number == 0 if form is None else number < form and status < 300)
        }

    async def _before_list(self, segment: Segment) -> None:
        if not self.keyring.seed_sites:
            self.keyring.add_seed_sites(await self._fetcher.steps.run(self._seed_origins, segment))
        if not self._is_valid:
            self.renew()

    def _seed_origins(self, segment: Segment) -> list[str]:
        job = self._fetcher.job
        with job.queries(segment) as db, CrawlDb.read(segment.crawldb_folder, missing_ok=True) as crawldb:
            return [
                row[0]
                for row in db.execute(f"select origin from {crawldb.roots()} where injected").fetchall()
            ]


def _shows_again(sent: Request, response: Response) -> bool:
    """Whether the page asks for the password that was just sent. A form to change one has two such fields."""
    if not isinstance(response, HtmlResponse):
        return False
    names = parse_qs(sent.body.decode(errors="replace"), keep_blank_values=True).keys()
    for form in response.css("form"):
        passwords = form.xpath(".//input[translate(@type, 'PASWORD', 'pasword') = 'password']")
        if len(passwords) == 1:
            target = resolve(response.url, form.attrib.get("action", "")) or ""
            fields = form.xpath(".//input[not(@type = 'hidden' or @type = 'submit')]/@name").getall()
            has_same_fields = passwords.attrib.get("name") in names and len(names & fields) > 1
            if has_same_fields or _without_query(target) == _without_query(sent.url):
                return True
    return False


def _without_query(url: str) -> str:
    return re.split("[?#;]", url, maxsplit=1)[0].removesuffix("/")
