"""What real projects add to a spider, such as settings, middlewares and other base classes, beside Scrapy."""

import gzip
from collections import Counter
from contextlib import closing

import pytest

from tests.spiders.twins import Twins
from tests.webserver import Reply, Web, html

SPIDER = """
    from dataclasses import dataclass, field
    from scrapy import Request, signals
    from scrapy.downloadermiddlewares.retry import RetryMiddleware
    from scrapy.exceptions import IgnoreRequest

    @dataclass
    class Cents:
        price: int

        def __post_init__(self):
            self.price *= 100

    @dataclass
    class Tagged:
        tags: list = field(init=False, default_factory=list)

    class Bans(RetryMiddleware):
        def process_response(self, request, response):
            if request.meta.get("dont_retry"):
                return response
            if b"captcha" in response.body:
                return self._retry(request, "captcha") or response
            return super().process_response(request, response)

    class Checks:
        def process_request(self, request):
            if request.meta.get("case") == "gateway" and "/gateway" not in request.url:
                return request.replace(url=SITES["gateway"] + "/gateway", dont_filter=True)
            if request.meta.get("case") == "made up":
                return scrapy.http.HtmlResponse(request.url, body=b"made up")

        def process_response(self, request, response):
            if request.meta.get("case") == "checked body" and b"<title>" not in response.body:
                raise IgnoreRequest
            return response

    def ask(case, path, **options):
        return Request(SITES[case] + path, meta={"case": case, **options.pop("meta", {})}, **options)

    class Mine(Base):
        name = "mine"
        allowed_domains = [url[7:].split(":")[0] for case, url in SITES.items() if case != "offsite"]
        custom_settings = {
            "DOWNLOADER_MIDDLEWARES": {
                "scrapy.downloadermiddlewares.retry.RetryMiddleware": None, Bans: 550, Checks: 560,
            },
        }

        @classmethod
        def from_crawler(cls, crawler, *args, **kwargs):
            spider = super().from_crawler(crawler, *args, **kwargs)
            crawler.signals.connect(spider.opened, signals.spider_opened)
            return spider

        def __init__(self):
            super().__init__()
            self._driver = []

        async def opened(self):
            self.first = (await ask("opened", "/page")).status

        async def start(self):
            yield {"case": "opened", "status": self.first}
            yield self.login()
            yield ask("offsite", "/page")
            for path in ("/to/301", "/to/302", "/page"):
                yield ask("starts meet", path, dont_filter=True)
            for _ in range(2):
                yield ask("start twice", "/page", dont_filter=True)
            yield ask("bounce", "/bounce", dont_filter=True)
            parts = []
            for n in range(2):
                yield ask("shared start", f"/page?{n}", callback=self.gather, cb_kwargs={"parts": parts})
            yield ask("index", "/page", callback=self.index, meta={"sticky": 1})

        def login(self):
            return ask("login helper", "/page", method="POST")

        def index(self, response):
            for case, path, options in [
                ("captcha", "/captcha", {}),
                ("500", "/status/500", {}),
                ("429", "/status/429", {}),
                ("418 retried", "/status/418", {}),
                ("502 not retried", "/status/502", {}),
                ("403 allowed", "/status/403", {}),
                ("checked body", "/page", {}),
                ("cookie of a 304", "/cookie", {}),
                ("own validator", "/page", {"headers": {"If-None-Match": '"1"'}}),
                ("gateway", "/page", {}),
                ("made up", "/page", {}),
                ("deep", "/deep", {"callback": self.deeper}),
                ("redirect limit", "/hops/3", {}),
                ("307", "/to/307", {}),
                ("refresh", "/refresh", {}),
                ("long", "/page?" + "x" * 300, {}),
                ("too large", "/large", {}),
                ("referer", "/echo", {}),
                ("own policy", "/echo", {"meta": {"referrer_policy": "no-referrer"}}),
                ("json", "/json", {}),
                ("image", "/a/a/a/a.jpg?x=*", {}),
                ("escaping", "/page?q=a+b", {"callback": self.counted}),
                ("escaping", "/page?q=a%20b", {"callback": self.counted}),
                ("fragment", "/page#part", {}),
                ("cookie of a 200", "/welcome", {"callback": self.welcomed}),
                ("all of meta", "/page", {"callback": self.notes}),
                ("dataclass", "/page?0", {"cb_kwargs": {"value": Cents(1)}, "callback": self.shown}),
                ("dataclass", "/page?1", {"cb_kwargs": {"value": Tagged()}, "callback": self.shown}),
                ("kept value", "/page", {"cb_kwargs": {"value": self._driver}, "callback": self.changed}),
                ("stored first", "/page", {}),
                ("stored first", "/page", {"callback": lambda response: self.parse(response)}),
                ("stored last", "/page", {"callback": lambda response: self.parse(response)}),
                ("stored last", "/page", {}),
                *(("redirects meet", f"/to/{n}", {"callback": lambda _: {"case": "redirects meet"}})
                  for n in (301, 302)),
                *(("many failures", f"/status/504?{n}", {}) for n in range(12)),
                ("cookiejar", "/cookie", {"meta": {"cookiejar": 1}, "callback": self.jars}),
            ]:
                yield ask(case, path, errback=self.failed, **options)
            parts, late = [], {}
            for path in ("/page?0", "/to/301"):
                yield ask("shared", path, callback=self.gather, cb_kwargs={"parts": parts})
            yield ask("changed after yield", "/page", meta={"late": late})
            late["set"] = True

        def parse(self, response):
            meta = {key: response.meta.get(key) for key in ("redirect_urls", "sticky", "late", "depth")}
            yield {
                "case": response.meta["case"], "url": response.url, "status": response.status, "meta": meta,
                "body": response.body[:99].decode("latin-1"), "class": type(response).__name__,
                "cookie": str(response.headers.get("Set-Cookie")), "priority": response.request.priority,
            }

        def failed(self, failure):
            name = failure.type.__name__.replace("TooLarge", "DownloadCancelledError")
            yield {"case": failure.request.meta["case"], "error": name}

        def deeper(self, response):
            yield {"case": "deep", "url": response.url}
            yield Request(response.url + "/x", self.deeper)

        def welcomed(self, response):
            yield ask("cookie of a 200", "/echo")

        def notes(self, response):
            yield {"case": "all of meta", "keys": sorted(response.meta.keys() - {"download_timeout"})}

        def shown(self, response, value):
            yield {"case": "dataclass", "value": repr(value)}

        def changed(self, response, value):
            value.append("changed")
            yield {"case": "kept value", "value": self._driver}

        def counted(self, response):
            yield {"case": "escaping"}

        def jars(self, response):
            for jar in (1, 2):
                yield ask("cookiejar", f"/echo?{jar}", meta={"cookiejar": jar})

        def gather(self, response, parts):
            parts.append(response.url)
            if len(parts) == 2:
                yield {"case": response.meta["case"], "parts": sorted(parts)}
"""
SETTINGS = """
    DEPTH_LIMIT, DEPTH_PRIORITY, URLLENGTH_LIMIT, DOWNLOAD_MAXSIZE = 3, 1, 200, 10_000
    RETRY_TIMES, RETRY_HTTP_CODES, HTTPERROR_ALLOWED_CODES = 1, [418, 429, 500], [403]
    REDIRECT_MAX_TIMES, REDIRECT_PRIORITY_ADJUST, METAREFRESH_ENABLED = 2, 5, False
    REFERRER_POLICY, STICKY_META_KEYS = "origin", ["sticky"]
    DEFAULT_REQUEST_HEADERS = {"X-Mine": "default"}
"""
CASES = [
    *("opened", "offsite", "starts meet", "start twice", "bounce", "shared start", "captcha", "500", "429"),
    *("418 retried", "502 not retried", "403 allowed", "checked body", "cookie of a 304", "own validator"),
    *("gateway", "made up", "deep", "redirect limit", "307", "refresh", "long", "too large", "referer"),
    *("own policy", "json", "image", "escaping", "cookiejar", "shared", "changed after yield"),
    *("login helper", "fragment", "cookie of a 200", "all of meta", "dataclass", "kept value"),
    *("stored first", "stored last", "many failures", "redirects meet"),
]


def answer(request):
    _, kind, *rest = request.path.partition("?")[0].split("/")
    has_cookie = "Cookie" in request.headers
    if kind == "status":
        return Reply(int(rest[0]), body=html("Status"))
    if kind == "to":
        return Reply(int(rest[0]), {"Location": "/page"})
    if kind == "hops" and rest != ["0"]:
        return Reply(302, {"Location": f"/hops/{int(rest[0]) - 1}"})
    if kind == "bounce" and not has_cookie:
        return Reply(302, {"Location": "/consent"})
    if kind == "consent":
        return Reply(302, {"Location": "/bounce", "Set-Cookie": "agreed=1"})
    if kind == "welcome" and "If-None-Match" not in request.headers:
        return Reply(200, {"ETag": '"1"', "Set-Cookie": "session=1"}, html("Welcome"))
    if kind == "echo":
        return Reply(
            body=" ".join(request.headers.get(name, "-") for name in ("Referer", "X-Mine", "Cookie"))
        )
    headers, body = {
        "captcha": ({}, "captcha"),
        "cookie": ({"Set-Cookie": "today=1"}, html("Cookie")),
        "refresh": ({}, '<html><meta http-equiv="refresh" content="0; url=/page">'),
        "large": ({}, "x" * 20_000),
        "json": ({"Content-Type": "application/json"}, "[1]"),
        "a": ({"Content-Type": "image/jpeg"}, b"\xff\xd8\xff\x00"),
    }.get(kind, ({}, html(request.path[:20])))
    return Reply(
        304 if request.headers.get("If-None-Match") == '"1"' else 200, {"ETag": '"1"', **headers}, body
    )


@pytest.fixture(scope="module")
def days(tmp_path_factory):
    with closing(Web()) as web:
        sites = {case: web.site() for case in (*CASES, "index")}
        for site in sites.values():
            site.route("*", answer)
        urls = {case: site.url("") for case, site in sites.items()}
        twins = Twins(web, tmp_path_factory.mktemp("twins"), SPIDER, SETTINGS, SITES=urls)
        # The sites do not change, so one run of Scrapy judges both days.
        yield urls, *twins.day(), twins.run("ours")


@pytest.mark.parametrize("day", [1, 2])
@pytest.mark.parametrize("case", CASES)
def test_items_and_requests_are_stock_scrapys(days, day, case):
    def seen(run):
        sent = {key: count for key, count in run.sent.items() if key[1].startswith(days[0][case] + "/")}
        items = [item for item in run.items if item["case"] == case]
        return items, sum(sent.values()) if case == "escaping" else sent

    stock = seen(days[1])
    assert any(stock) != (case in ("offsite", "long"))
    assert seen(days[1 + day]) == stock


def test_requests_that_share_a_value_are_stored_all_the_same(days):
    asked = Counter(request.path for request in days[3].log if "If-None-Match" in request.headers)
    assert asked["/page?0"] == 2


ONE_PAGE = """
    class Mine(Base):
        name = "mine"
        start_urls = [SITE + "/page", SITE + "/status/500"]

        def parse(self, response):
            yield {"title": response.css("title::text").get()}
"""


@pytest.mark.ci
def test_the_http_cache_never_holds_a_304(web, tmp_path):
    site = web.site()
    site.route("*", answer)
    settings = "DOWNLOADER_MIDDLEWARES = {'scrapy.downloadermiddlewares.retry.RetryMiddleware': None}"
    twins = Twins(web, tmp_path, ONE_PAGE, settings, SITE=site.url(""))
    stock, ours = twins.day()
    assert (ours.items, ours.sent) == (stock.items, stock.sent)
    cache = ("-s", "HTTPCACHE_ENABLED=1", "-s", f"HTTPCACHE_DIR={tmp_path}/cache")
    confirmed, cached = twins.run("ours", *cache), twins.run("ours", *cache, "-a", "dir=fresh")
    assert any("If-None-Match" in request.headers for request in confirmed.log) and not cached.log
    assert confirmed.items == cached.items == stock.items == [{"title": "/page"}]


BASES = """
    from scrapy import spiders
    from scrapy.linkextractors import LinkExtractor

    def base(name):
        return NutchSpider if os.environ["BASE"] == "ours" else getattr(spiders, name)

    def item(self, response):
        yield {"url": response.url}
"""
KINDS = {
    "rules from __init__": """
    class Mine(base("CrawlSpider")):
        name, start_urls, item = "mine", [SITE], item

        def __init__(self, **arguments):
            self.rules = [spiders.Rule(LinkExtractor(allow="a$"), "item")]
            super().__init__(**arguments)
    """,
    "rules compiled again": """
    class Mine(base("CrawlSpider")):
        name, start_urls, item = "mine", [SITE], item

        def __init__(self, **arguments):
            super().__init__(**arguments)
            self.rules = [spiders.Rule(LinkExtractor(allow="a$"), "item")]
            self._compile_rules()
    """,
    "rules of its own kind": """
    class Mine(base("Spider")):
        name, start_urls, parse, rules = "mine", [SITE], item, {"price": ".price"}
    """,
    "sitemap from __init__": """
    class Mine(base("SitemapSpider")):
        name, parse = "mine", item

        def __init__(self, **arguments):
            super().__init__(**arguments)
            self.sitemap_urls = [SITE + "sitemap.xml.gz"]
    """,
    "sitemap in robots.txt": """
    class Mine(base("SitemapSpider")):
        name, parse, custom_settings = "mine", item, {"ROBOTSTXT_OBEY": True}
        sitemap_urls = [SITE + "robots.txt", SITE + "feed.xml"]
    """,
    "xml": """
    class Mine(base("XMLFeedSpider")):
        name, start_urls, itertag = "mine", [SITE + "feed.xml"], "offer"

        def parse_node(self, response, node):
            return {"offer": node.xpath("text()").get()}
    """,
    "csv": """
    class Mine(base("CSVFeedSpider")):
        name, start_urls = "mine", [SITE + "feed.csv"]

        def parse_row(self, response, row):
            return row
    """,
}


@pytest.mark.ci
@pytest.mark.parametrize("kind", KINDS)
def test_each_of_scrapys_base_classes_can_be_replaced(web, tmp_path, kind):
    site = web.site()
    site.page("/", html("Home", "/a", "/b"))
    sitemap = f"<urlset><url><loc>{site.page('/a', html('A'))}</loc></url></urlset>"
    site.page(
        "/sitemap.xml.gz", gzip.compress(sitemap.encode()), headers={"Content-Type": "application/gzip"}
    )
    site.page(
        "/robots.txt", f"Sitemap: {site.url('/sitemap.xml.gz')}", headers={"Content-Type": "text/plain"}
    )
    site.page("/feed.xml", "<a><offer>1</offer><offer>2</offer></a>", headers={"Content-Type": "text/xml"})
    site.page("/feed.csv", "id,price\n1,2\n", headers={"Content-Type": "text/csv"})
    stock, ours = Twins(web, tmp_path, BASES + KINDS[kind], SITE=site.url()).day()
    assert stock.items and ours.items == stock.items and "works differently" not in ours.stderr
    # It is read once for its rules, and once for its sitemaps.
    again = Counter([("GET", site.url("/robots.txt"))] * ("robots" in kind))
    assert ours.sent == stock.sent + again
