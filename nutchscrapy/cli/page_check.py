"""The work of `parsechecker`: fetch pages with the crawl's own downloader, parse them, and store nothing."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import closing
from typing import TYPE_CHECKING

from scrapy import Request

from nutchscrapy.cli import launch
from nutchscrapy.cli.call import Call
from nutchscrapy.cli.console import show, tell
from nutchscrapy.cli.syntax import SETTING
from nutchscrapy.components.refusals import outcome_of
from nutchscrapy.components.requests import SEED_HEADERS
from nutchscrapy.components.wiring import TASK
from nutchscrapy.config import Config
from nutchscrapy.crawl.spider import DrivenSpider
from nutchscrapy.fetch import outcomes
from nutchscrapy.fetch.outcomes import Outcome
from nutchscrapy.net.body import SIZE_LIMIT, body_limit
from nutchscrapy.parse.document import TRUNCATED, Parse
from nutchscrapy.parse.parsers import Parsers
from nutchscrapy.parse.signatures import signature_for, signed
from nutchscrapy.status import Status
from nutchscrapy.steps.job import Job
from nutchscrapy.steps.parse import content_of
from nutchscrapy.steps.seeds.addresses import as_url
from nutchscrapy.text import without_credentials
from nutchscrapy.urls.hosts import origin_of
from nutchscrapy.urls.resolve import resolve

if TYPE_CHECKING:
    from nutchscrapy.crawl.driver import Driver

# Nutch's parsers lose links with any other scheme, such as javascript: and tel:.
_SCHEMES = ("http:", "https:", "ftp:", "file:", "mailto:")
# Shows a parsed page in place of its parse data, and says whether it passed.
Present = Callable[[Job, str, Outcome, Parse, bytes], bool]


def check_pages(call: Call, urls: Sequence[str], present: Present | None = None) -> int:
    call.flags.setdefault(SETTING.name, []).append(f"ROBOTSTXT_OBEY={call.has('-checkRobotsTxt')}")
    return launch.run_spider(_CheckingSpider, call, {"call": call, "urls": urls, "present": present})


class _CheckingSpider(DrivenSpider):
    name = "nutch"
    call: Call
    urls: Sequence[str]
    present: Present | None

    def _nutch_plan(self, driver: Driver) -> Callable[[], Awaitable[bool]]:
        checker = _Checker(driver, self.call, self.present)

        passed: list[bool] = []

        async def check_all() -> None:
            passed.extend([await checker.check(url) for url in self.urls])

        async def work() -> bool:
            checking = asyncio.create_task(check_all())
            with closing(checker.parsers):
                await driver.fetcher.until_done(checking)
            if checking.done():
                checking.result()  # raises what went wrong in it
            return checking.done() and all(passed)

        return work


class _Checker:
    def __init__(self, driver: Driver, call: Call, present: Present | None) -> None:
        self._call, self._present = call, present
        self._crawler, self._fetcher = driver.crawler, driver.fetcher
        self._config = driver.fetcher.config
        self._signature = signature_for(self._config)
        self.parsers = Parsers.from_config(self._config)

    async def check(self, typed: str) -> bool:
        url = self._prepared(as_url(typed.strip()) or "")
        if url is None:
            tell(f"{without_credentials(typed)!r} is not a URL that can be fetched")
            return False
        tell(f"fetching: {without_credentials(url)}")
        # With http.redirect.max at 0 a crawl follows redirects in later rounds, which a check does not have.
        hops = max(self._config.redirect_max, Config().redirect_max) * self._call.has("-followRedirects")
        url, got = await self._follow(url, hops)
        if got.status == Status.FETCH_SUCCESS:
            return await self._parse(without_credentials(url), got)
        tell(f"Fetch failed with protocol status: {without_credentials(got.protocol_status)}")
        if got.location and not hops:
            tell("Add -followRedirects to follow it.")
        return False

    async def _parse(self, url: str, got: Outcome) -> bool:
        mime_type = (self._call.text("-forceAs") or got.content_type or "").lower()
        content = content_of(url, got.body or b"", mime_type, got.headers or "")
        tell(f"parsing: {url}\ncontentType: {mime_type}")
        parse = await self._fetcher.steps.run(self.parsers.parse, content)
        if parse is None:
            tell("; ".join(filter(None, (f"No parser for {mime_type}", self.parsers.advice(mime_type)))))
            return False
        parse, signature = signed(self._signature, content, parse)
        if got.truncated:
            parse.metadata[TRUNCATED] = got.truncated
        tell(f"signature: {signature.hex()}")
        if self._present and not parse.failed:
            return self._present(self._fetcher.job, url, got, parse, signature)
        show("\n".join([url, *self._parse_data(parse, got), ""]))
        if self._call.has("-dumpText"):
            show(parse.text + "\n")
        return not parse.failed

    def _parse_data(self, parse: Parse, got: Outcome) -> Iterator[str]:
        resolved = (resolve(parse.base, href, parse.encoding) for href in parse.hrefs)
        links = [
            f"  outlink: toUrl: {target} anchor: {anchor}"
            for target, anchor in zip(resolved, parse.anchors, strict=True)
            if target and target.startswith(_SCHEMES)
        ]
        yield from ("Version: 5", f"Status: {parse.status}", f"Title: {parse.title}")
        yield from (f"Outlinks: {len(links)}", *links, "Content Metadata:")
        received = [header.replace(": ", " = ", 1) for header in (got.headers or "").split("\n") if header]
        given = [entry.replace("=", " = ", 1) for entry in self._call.flags.get("-md", ())]
        ours = ["nutch.crawl.score = 0.0", f"nutch.fetch.time = {got.time}"]
        yield from (f"  {entry}" for entry in sorted([*received, *given, *ours]))
        yield "Parse Metadata:"
        yield from (f"  {key} = {value}" for key, value in sorted(parse.metadata.items()))

    def _prepared(self, url: str) -> str | None:
        absolute = resolve(url, url)
        if absolute and self._call.has("-normalize"):
            return self._fetcher.job.rules.normalize(absolute)
        return absolute and absolute.partition("#")[0]

    async def _follow(self, url: str, hops: int) -> tuple[str, Outcome]:
        typed_origin, vouched = origin_of(url), True
        while True:
            got = await self._download(url, vouched, is_typed=origin_of(url) == typed_origin)
            target = self._prepared(got.location) if got.location and hops else None
            if not (target and target.startswith(("http:", "https:"))):
                return url, got
            # As in a crawl, only a private address may lead to another.
            url, hops, vouched = target, hops - 1, bool(got.private)

    async def _download(self, url: str, vouched: bool, *, is_typed: bool) -> Outcome:
        """Through the frontier, which keeps the delay and reads robots.txt if it is to be obeyed."""
        origin, servers = origin_of(url), self._fetcher.servers
        await servers.meet([origin])
        server = servers.by_origin[origin]
        server.is_vouched |= vouched
        server.is_seed_site |= is_typed
        headers = self._crawler.settings.getdict(SEED_HEADERS) if is_typed else {}
        meta = {"verbatim_url": True, "dont_redirect": True, "dont_retry": True}
        request = Request(url, headers=headers, meta={**meta, SIZE_LIMIT: body_limit(self._config)})
        try:
            await self._crawler.engine.download_async(request)
        except Exception as error:
            if server.rules and not server.rules.allows(url.removeprefix(origin)):
                return outcomes.denied_by_robots()
            return outcome_of(error)
        got: Outcome | None = request.meta[TASK].outcome
        return got or outcomes.refused("a middleware replaced the request")
