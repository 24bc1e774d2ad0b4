"""Scrapy's idioms and options, each on both base classes, on a first day and after the site has changed."""

import asyncio
import gzip
from contextlib import closing

import pytest

from tests.spiders.twins import Twins
from tests.webserver import Reply, Web, html

SPIDER = """
    from functools import partial
    from collections import defaultdict
    from scrapy import Request, signals
    from scrapy.downloadermiddlewares.retry import get_retry_request
    from scrapy.exceptions import DontCloseSpider, StopDownload
    from scrapy.loader import ItemLoader

    SHOWN = ("redirect_urls", "redirect_reasons", "retry_times", "depth", "_mine", "is_start_request")

    def ask(case, path, **options):
        meta = {"case": case, **options.pop("meta", {})}
        return Request(path if ":" in path[:6] else SITES[case] + path, meta=meta, **options)

    class Mine(Base):
        name = "mine"
        has_idled = False

        @classmethod
        def from_crawler(cls, crawler, *args, **kwargs):
            spider = super().from_crawler(crawler, *args, **kwargs)
            crawler.signals.connect(spider.idle, signals.spider_idle)
            crawler.signals.connect(spider.headers, signals.headers_received)
            spider.pages = 0
            return spider

        async def start(self):
            yield ask("start again", "/page", dont_filter=True, callback=self.again)
            yield ask("start redirects", "/to/301", dont_filter=True, cb_kwargs={"n": 1})
            yield ask("start redirects", "/to/302", dont_filter=True, cb_kwargs={"n": 2})
            yield ask("cookie wall", "/wall", dont_filter=True)
            yield ask("index", "/page", callback=self.index)

        def index(self, response):
            for case, path, options in self.cases():
                yield ask(case, path, errback=self.failed, **options)

        def cases(self):
            loader = ItemLoader(item={})
            loader.add_value("a", 1)
            hurried = {"download_timeout": 1, "dont_retry": True}
            return [
                ("plain", "/page", {"meta": {"_mine": 1}, "flags": ["flagged"], "priority": 3}),
                ("203", "/status/203", {}),
                ("204", "/status/204", {}),
                ("404", "/status/404", {}),
                ("404 handled", "/status/404", {"meta": {"handle_httpstatus_list": [404]}}),
                ("500", "/status/500", {}),
                ("501", "/status/501", {}),
                ("dont_retry", "/status/500", {"meta": {"dont_retry": True}}),
                ("max_retry_times", "/status/500", {"meta": {"max_retry_times": 1}}),
                ("own retry", "/page", {"callback": self.retry}),
                ("redirect", "/to/301", {"cb_kwargs": {"n": 1}}),
                ("chain", "/chain", {}),
                ("loop", "/loop", {}),
                ("300", "/to/300", {}),
                ("dont_redirect", "/to/302", {"meta": {"dont_redirect": True}}),
                ("302 handled", "/to/302", {"meta": {"handle_httpstatus_list": [302]}}),
                ("refresh", "/refresh/0", {}),
                ("late refresh", "/refresh/500", {}),
                ("dropped", "/drop", {}),
                ("dropped post", "/drop", {"method": "POST"}),
                ("timeout", "/slow", {"meta": hurried}),
                ("timeout post", "/slow", {"method": "POST", "meta": hurried}),
                ("maxsize", "/large", {"meta": {"download_maxsize": 1000}}),
                ("large error", "/large/404", {"meta": {"handle_httpstatus_all": True}}),
                ("dataloss", "/short", {"meta": {"dont_retry": True}}),
                ("dataloss allowed", "/short", {"meta": {"download_fail_on_dataloss": False}}),
                ("gzip", "/gzip", {}),
                ("stop", "/large", {}),
                ("stop and fail", "/large", {}),
                ("body_file", "/large", {"meta": {"body_file": True}, "callback": self.filed}),
                ("headers", "/echo", {"headers": {"User-Agent": None, "X-Mine": "1"}}),
                ("post", "/echo", {"method": "POST", "body": "a"}),
                ("verbatim_url", "/a/../%7eb?x=%2f", {"meta": {"verbatim_url": True}}),
                ("session id", "/page;jsessionid=0123456789abcdef0123456789abcdef", {}),
                ("query order", "/page?a=1&b=2", {"callback": self.counted}),
                ("query order", "/page?b=2&a=1", {"callback": self.counted}),
                ("data", "data:text/plain,hello", {}),
                ("loader", "/page", {"meta": {"loader": loader}, "callback": self.loaded}),
                ("lambda", "/page", {"callback": lambda response: self.parse(response, n=5)}),
                ("partial", "/page", {"callback": partial(self.parse, n=6)}),
                ("defaultdict", "/page", {"cb_kwargs": {"seen": defaultdict(int)}, "callback": self.tally}),
                ("vary", "/vary", {}),
                ("bindaddress", "/page", {"meta": {"bindaddress": ("127.9.9.9", 0)}}),
            ]

        def parse(self, response, n=None):
            self.pages += 1
            request = response.request
            yield {
                "case": response.meta["case"], "url": response.url, "status": response.status, "n": n,
                "body": len(response.body), "start": response.body[:70].decode(),
                "class": type(response).__name__,
                "flags": [*request.flags, *(set(response.flags) & {"dataloss", "download_stopped"})],
                "priority": request.priority, "meta": {key: response.meta.get(key) for key in SHOWN},
                "conditional": "If-None-Match" in request.headers,
            }

        def failed(self, failure):
            status = getattr(getattr(failure.value, "response", None), "status", None)
            name = failure.type.__name__.replace("TooLarge", "DownloadCancelledError")
            yield {"case": failure.request.meta["case"], "error": name, "status": status}

        def again(self, response):
            yield Request(response.url, meta={"case": "start again"}, cb_kwargs={"n": 2})

        def retry(self, response):
            again = get_retry_request(response.request, spider=self)
            yield again or {"case": "own retry", "tries": response.meta["retry_times"]}

        def filed(self, response):
            yield {"case": "body_file", "size": os.path.getsize(response.body_file)}
            os.remove(response.body_file)

        def loaded(self, response):
            yield {"case": "loader", **response.meta["loader"].load_item()}

        def counted(self, response):
            yield {"case": "query order"}

        def tally(self, response, seen):
            yield {"case": "defaultdict", "count": seen["new"]}

        def headers(self, request):
            if request.meta.get("case", "").startswith("stop"):
                raise StopDownload(fail=request.meta["case"] != "stop")

        def idle(self):
            if not self.has_idled:
                self.has_idled = True
                self.crawler.engine.crawl(ask("idle", "/page", cb_kwargs={"n": self.pages}))
                raise DontCloseSpider
"""
CASES = [
    *(
        "start again",
        "start redirects",
        "cookie wall",
        "plain",
        "203",
        "204",
        "404",
        "404 handled",
        "500",
        "501",
    ),
    *("dont_retry", "max_retry_times", "own retry", "redirect", "chain", "loop", "300", "dont_redirect"),
    *(
        "302 handled",
        "refresh",
        "late refresh",
        "dropped",
        "dropped post",
        "timeout",
        "timeout post",
        "maxsize",
    ),
    *("large error", "dataloss", "dataloss allowed", "gzip", "stop", "stop and fail", "body_file", "headers"),
    *(
        "post",
        "verbatim_url",
        "session id",
        "query order",
        "data",
        "loader",
        "lambda",
        "partial",
        "defaultdict",
    ),
    *("bindaddress", "idle", "vary"),
]


class Pages:
    """What every case's site answers."""

    version = 1

    async def __call__(self, request):
        _, kind, *rest = request.path.split("/")
        if kind == "status":
            return Reply(int(rest[0]), body=html("Status"))
        if kind == "to":
            return Reply(int(rest[0]), {"Location": f"/page?v={self.version}"})
        if kind in ("chain", "loop"):
            return Reply(302, {"Location": "/to/301" if kind == "chain" else "/loop"})
        if kind == "wall" and "seen" not in request.headers.get("Cookie", ""):
            return Reply(302, {"Location": "/wall", "Set-Cookie": "seen=1"})
        if kind == "refresh":
            return Reply(body=f'<html><meta http-equiv="refresh" content="{rest[0]}; url=/page">')
        if kind == "vary":
            headers = {"Vary": "Cookie", "Last-Modified": "Mon, 01 Jan 2024 00:00:00 GMT"}
            return Reply(304 if "If-Modified-Since" in request.headers else 200, headers, str(self.version))
        if kind == "drop":
            return None
        if kind == "slow":
            await asyncio.sleep(5)
        if kind == "large":
            return Reply(int(rest[0]) if rest else 200, body="x" * 300_000)
        if kind == "short":
            return b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Length: 99\r\n\r\nshort"
        if kind == "gzip":
            return Reply(200, {"Content-Encoding": "gzip"}, gzip.compress(b"packed"))
        if kind == "echo":
            shown = (request.headers.get(name) for name in ("User-Agent", "X-Mine", "Content-Type"))
            return Reply(body=" ".join(map(str, shown)))
        # Only the pages that a redirect leads to change.
        is_known = request.headers.get("If-None-Match") == '"1"'
        return Reply(304 if is_known else 200, {"ETag": '"1"'}, html(request.path[:20]))


@pytest.fixture(scope="module")
def days(tmp_path_factory):
    with closing(Web()) as web:
        pages, sites = Pages(), {case: web.site() for case in (*CASES, "index")}
        for site in sites.values():
            site.route("*", pages)
        urls = {case: site.url("") for case, site in sites.items()}
        twins = Twins(web, tmp_path_factory.mktemp("twins"), SPIDER, SITES=urls)
        first = twins.day()
        pages.version = 2
        yield urls, first, twins.day()


@pytest.mark.parametrize("day", [1, 2])
@pytest.mark.parametrize("case", CASES)
def test_items_and_requests_are_stock_scrapys(days, day, case):
    def seen(run):
        sent = {key: count for key, count in run.sent.items() if key[1].startswith(days[0][case] + "/")}
        items = [item for item in run.items if item["case"] == case]
        # Which of two spellings comes first is open.
        return items, sum(sent.values()) if case == "query order" else sent

    stock, ours = map(seen, days[day])
    assert stock[0] or stock[1]
    assert ours == stock


def test_the_second_day_asks_conditionally(days):
    assert sum("If-None-Match" in request.headers for request in days[2][1].log) >= 5


def test_delays_are_kept_as_scrapy_keeps_them(web, tmp_path):
    source = """
        class Mine(Base):
            name = "mine"
            download_delay = 0.3

            async def start(self):
                for n in range(3):
                    yield scrapy.Request(f"{ALONE}{n}")
                    yield scrapy.Request(SHARING[n], meta={"download_slot": "shared"})

            def parse(self, response):
                pass
    """
    alone, *sharing = (web.site() for _ in range(4))
    settings = "DOWNLOAD_SLOTS = {'shared': {'delay': 1}}"
    twins = Twins(
        web, tmp_path, source, settings, ALONE=alone.url(), SHARING=[each.url() for each in sharing]
    )
    twins.run("ours")
    first, second, third = sorted(site.log[0].start for site in sharing)
    assert min(alone.gaps()) >= 0.3
    # A slot's delay counts from when a request is handed over, which is a little before it arrives.
    assert third - first >= 1.5 and third - second >= 0.5


def test_a_large_file_arrives_whole_or_fails(web, tmp_path):
    source = """
        class Mine(Base):
            name = "mine"
            start_urls = [SITE]

            def parse(self, response):
                yield {"file_urls": [SITE + "whole.bin", SITE + "over.bin"]}
    """
    site = web.site()
    site.page("/", html("Files"))
    for name, megabytes in (("whole", 40), ("over", 42)):
        site.page(f"/{name}.bin", bytes(megabytes * 10**6), headers={"Content-Type": "application/x-data"})
    settings = """
        ITEM_PIPELINES = {"scrapy.pipelines.files.FilesPipeline": 1}
        FILES_STORE = "files"
        DOWNLOAD_MAXSIZE = 41 * 10**6
    """
    twins = Twins(web, tmp_path, source, settings, SITE=site.url())
    process = twins.start("ours")
    process.communicate(timeout=120)
    assert [path.stat().st_size for path in (tmp_path / "files" / "full").iterdir()] == [40 * 10**6]
