"""The settings, `meta` keys and signals that the table calls the same, each beside stock Scrapy."""

import re
import ssl
from collections import Counter
from pathlib import Path

import pytest
import scrapy

from nutchscrapy.components.compatibility import META_KEYS, SETTINGS, SIGNALS, Kind, by_name
from nutchscrapy.crawl.scrapy_settings import _REPLACED
from tests.fetch.certificates import Authority
from tests.shared import CHECKOUT
from tests.spiders.twins import Twins
from tests.webserver import Reply, fresh_address, html

SPIDER = """
    import json
    from collections import Counter
    from scrapy import Request, signals
    from scrapy.exceptions import DropItem
    from scrapy.linkextractors import LinkExtractor
    from scrapy.spiders import Rule

    SHOWN = "depth link_text rule rule_name redirect_times redirect_ttl".split()
    PRESENT = "cache_timestamp cached_response delayed download_latency".split()

    class Handler:
        lazy = True

        async def download_request(self, request):
            return scrapy.http.TextResponse(request.url, body=b"handled")

        async def close(self):
            pass

    class Marks:
        async def process_spider_output(self, response, result):
            async for each in result:
                yield {**each, "marked": True} if isinstance(each, dict) else each

        def process_item(self, item):
            if item.get("url", "").endswith("/unwanted"):
                raise DropItem("unwanted")
            return item

    class Listener:
        @classmethod
        def from_crawler(cls, crawler):
            self = cls()
            self.crawler, self.heard, self.notes = crawler, Counter(), []
            for name in SIGNALS:
                self.notes.append(self.noting(name))
                crawler.signals.connect(self.notes[-1], getattr(signals, name))
            return self

        def noting(self, name):
            return lambda: self.note(name)

        def note(self, name):
            self.heard[name] += 1
            self.heard["bytes_received"] = min(self.heard["bytes_received"], 1)
            with open(os.environ["BASE"] + ".signals", "w") as file:
                json.dump(self.heard, file, sort_keys=True)

    class Mine(CrawlBase):
        name = "mine"
        allowed_domains = [SITE[7:].split(":")[0]]
        rules = [Rule(LinkExtractor(allow="/linked"), "item", follow=True)]

        async def start(self):
            yield Request(SITE + "/", dont_filter=True)
            yield Request(SITE + "/welcome", self.welcomed)

        def welcomed(self, response):
            for path, meta in REQUESTS:
                yield Request(response.urljoin(path), self.item, errback=self.failed, meta=meta)

        def item(self, response):
            yield {
                "url": response.url, "status": response.status, "body": response.text[:200],
                "meta": {key: response.meta.get(key) for key in SHOWN},
                "present": [key for key in PRESENT if key in response.meta],
            }

        def failed(self, failure):
            yield {"url": failure.request.url, "error": failure.type.__name__}
"""
COMMON = """
    EXTENSIONS, SPIDER_MIDDLEWARES = {"spider.Listener": 0}, {"spider.Marks": 500}
    ITEM_PIPELINES, HTTPPROXY_ENABLED, ROBOTSTXT_USER_AGENT = {"spider.Marks": 1}, True, "other"
"""
PROFILES = {
    "turned off": """
        REDIRECT_ENABLED = REFERER_ENABLED = RETRY_ENABLED = COOKIES_ENABLED = COMPRESSION_ENABLED = False
        CRAWLSPIDER_FOLLOW_LINKS = DOWNLOAD_FAIL_ON_DATALOSS = DOWNLOADER_STATS = False
        HTTPERROR_ALLOW_ALL, METAREFRESH_MAXDELAY, CONCURRENT_ITEMS = True, 1, 1
    """,
    "changed": """
        import os
        RETRY_TIMES, REDIRECT_HTTP_CODES, METAREFRESH_IGNORE_TAGS = 0, [301], ["div"]
        METAREFRESH_SCRIPTING = DEPTH_STATS_VERBOSE = JSONVALIDATION_ENABLED = True
        HTTPAUTH_USER, HTTPAUTH_PASS, HTTPAUTH_DOMAIN = "user", "pass", "127.9.9.9"
        DOWNLOAD_BIND_ADDRESS, DOWNLOAD_TIMEOUT, DOWNLOAD_WARNSIZE = "127.9.9.9", 20, 100
        DOWNLOAD_HANDLERS = {"mine": "spider.Handler"}
        REFERRER_POLICIES = {"scrapy-default": "scrapy.spidermiddlewares.referer.OriginPolicy"}
        FEED_EXPORT_ENCODING, FEED_EXPORT_FIELDS = "utf-8", ["url", "status", "body", "error", "present"]
        HTTPCACHE_ENABLED, HTTPCACHE_DIR = True, os.path.abspath(os.environ["BASE"] + ".cache")
        HTTPCACHE_IGNORE_HTTP_CODES = [404]
    """,
    "no reactor": "TWISTED_REACTOR_ENABLED, FEEDS = False, {'more.csv': {'format': 'csv'}}",
}
SIGNAL_NAMES = """
    bytes_received engine_started engine_stopped feed_exporter_closed feed_slot_closed feed_slots_initialized
    headers_received item_dropped item_error item_scraped memusage_warning_reached request_left_downloader
    request_reached_downloader response_downloaded spider_closed
    spider_error spider_opened spider_state_loaded spider_state_saving"""


# Our code reads these for a purpose of its own, or adds to them, and Scrapy's components still get them.
HANDED_ON = """
    ADDONS ASYNCIO_EVENT_LOOP AUTOTHROTTLE_MAX_DELAY AWS_ACCESS_KEY_ID AWS_ENDPOINT_URL AWS_REGION_NAME
    AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN AWS_VERIFY BOT_NAME DOWNLOADER_MIDDLEWARES_BASE EXTENSIONS_BASE
    FEED_EXPORTERS_BASE LOG_FILE_APPEND LOG_FORMAT LOG_FORMATTER NEWSPIDER_MODULE SPIDER_MIDDLEWARES_BASE
    SPIDER_MODULES STATS_CLASS STATS_DUMP"""


def requests(elsewhere):
    paths = "/echo /status/404 /status/500 /to/301 /to/302 /refresh /hidden /unwanted /short /json mine://a"
    return [
        *((path, {}) for path in paths.split()),
        (elsewhere.url("/echo?offsite"), {}),
        (elsewhere.url("/echo?allowed"), {"allow_offsite": True}),
        ("/echo?proxy", {"proxy": elsewhere.url("")}),
        ("/echo?auth", {"http_user": "a", "http_pass": "b", "http_auth_domain": None}),
        ("/echo?cookies", {"dont_merge_cookies": True, "dont_obey_robotstxt": True}),
        ("/echo?delay", {"delay": 0.1, "autothrottle_dont_adjust_delay": True, "dont_cache": True}),
        ("/echo?depth", {"depth_reset": True, "skip_dupefilter_once": True, "download_warnsize": 1}),
        ("/echo?handler", {"download_handler": "named"}),
        ("/to/302?own", {"redirect_http_codes": [302]}),
    ]


def answer(request):
    kind, _, rest = request.path.partition("?")[0].removeprefix("/").partition("/")
    if kind == "status":
        return Reply(int(rest), body=html("Status"))
    if kind == "to":
        return Reply(int(rest), {"Location": f"/moved{request.path}"})
    if kind == "short":
        return b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Length: 99\r\n\r\nshort"
    if "echo" in request.path:
        shown = [request.headers.get(name, "-") for name in ("Referer", "Cookie", "Authorization")]
        return Reply(body=f"{request.path} {shown} {'gzip' in request.headers.get('Accept-Encoding', '')}")
    refresh = f'<meta http-equiv="refresh" content="2; url=/moved{request.path}">'
    headers, body = {
        "welcome": ({"Set-Cookie": "a=1"}, html("Welcome")),
        "refresh": ({}, f"<html>{refresh}"),
        "hidden": ({}, f"<html><div>{refresh}</div>"),
        "json": ({"Content-Type": "application/json"}, "[1"),
    }.get(kind, ({}, html("Page", f"/linked/{min(len(rest) + 1, 2)}")))
    is_known = request.headers.get("If-None-Match") == '"1"'
    return Reply(304 if is_known else 200, {"ETag": '"1"', **headers}, body)


@pytest.mark.parametrize(
    "profile",
    [
        pytest.param(name, marks=pytest.mark.slow if name == "no reactor" else pytest.mark.ci)
        for name in PROFILES
    ],
)
def test_items_requests_and_signals_are_stock_scrapys(web, tmp_path, profile):
    site, elsewhere = web.site(), web.site()
    for each in (site, elsewhere):
        each.route("*", answer)
    settings = [COMMON, PROFILES[profile], 'DOWNLOAD_HANDLERS_BY_NAME = {"named": "spider.Handler"}']
    values = {"SITE": site.url(""), "REQUESTS": requests(elsewhere), "SIGNALS": SIGNAL_NAMES.split()}
    twins = Twins(web, tmp_path, SPIDER, re.sub("(?m)^ +", "", "\n".join(settings)), **values)
    for _ in range(2):
        stock, ours = twins.day()
        assert len(stock.items) > 15 and ours.items == stock.items and ours.sent == stock.sent
        assert (tmp_path / "ours.signals").read_text() == (tmp_path / "stock.signals").read_text()


ENDLESS = """
    class Mine(Base):
        name = "mine"
        start_urls = [SITE + "0"]

        def parse(self, response):
            number = int(response.url.rpartition("/")[2])
            yield response.follow(str(number + 1))
            if number < 2:
                yield {"number": number}
            elif self.settings["CLOSESPIDER_ERRORCOUNT"]:
                raise ValueError

        def closed(self, reason):
            print(reason)
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    "limit",
    [
        *("CLOSESPIDER_ERRORCOUNT", "CLOSESPIDER_ITEMCOUNT", "CLOSESPIDER_PAGECOUNT", "CLOSESPIDER_TIMEOUT"),
        *("CLOSESPIDER_PAGECOUNT_NO_ITEM", "CLOSESPIDER_TIMEOUT_NO_ITEM"),
    ],
)
def test_a_limit_closes_the_spider_for_scrapys_reason(web, tmp_path, limit):
    (site := web.site()).page("*", html("Page"))
    twins = Twins(web, tmp_path, ENDLESS, f"{limit} = 2", SITE=site.url())
    reasons = Counter(twins.start(base).communicate(timeout=120)[0] for base in ("stock", "ours"))
    assert reasons == {limit.lower() + "\n": 2}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("setting", "is_fetched"),
    [
        ("DOWNLOAD_TLS_MAX_VERSION = 'TLSv1.2'", True),
        ("DOWNLOAD_TLS_MIN_VERSION = 'TLSv1.3'", False),
        ("DOWNLOADER_CLIENT_TLS_CIPHERS = 'AES128-SHA'", False),
    ],
)
def test_a_server_of_tls_1_2_is_reached_as_scrapy_reaches_it(web, tmp_path, setting, is_fetched):
    context = Authority(tmp_path).server(address := fresh_address())
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    site = web.site(host=address, tls=context)
    settings = f"{setting}\nDOWNLOAD_VERIFY_CERTIFICATES = RETRY_ENABLED = False"
    twins = Twins(web, tmp_path, ENDLESS, settings, SITE=site.url())
    for base in ("stock", "ours"):
        site.log.clear()
        twins.start(base).communicate(timeout=120)
        assert site.paths() == ["/0"] * is_fetched


def test_each_name_is_compared_with_scrapy_or_is_left_to_its_own_components():
    def words(files):
        return set(re.findall(r"\w+", "".join(path.read_text() for path in files)))

    # This file's own `HANDED_ON` counts too.
    compared = words(Path(__file__).parent.glob("*like_scrapy.py"))
    ours = words(path for path in (CHECKOUT / "nutchscrapy").rglob("*.py") if path.name != "compatibility.py")
    replaced = "core/downloader/handlers/http11 core/scheduler downloadermiddlewares/redirect"
    replaced += "".join(f" downloadermiddlewares/{name}" for name in _REPLACED)
    ours |= words(Path(scrapy.__file__).parent / f"{name}.py" for name in replaced.split())
    kinds = (Kind.SAME, Kind.CALLBACKS_ONLY)
    assert by_name(META_KEYS + SIGNALS, *kinds).keys() - compared == set()
    assert " ".join(sorted((by_name(SETTINGS, *kinds).keys() & ours) - compared)) == ""
