"""A Scrapy spider on our base class."""

import gzip

import pytest

from tests.commands import finish, rows
from tests.spiders.project import SHOP_SPIDER, Shop, by_price
from tests.webserver import Reply, html


def test_it_follows_only_its_requests_and_recrawls_from_stored_bodies(web, project):
    shop = Shop(web.site(), pages=7)
    project.write(SHOP_SPIDER, START=shop.site.url("/list/0"))

    project.run()
    assert by_price(project.items) == shop.expected()
    assert len(shop.site.paths()) == 28 and "/about" not in shop.site.paths()
    assert rows(project.crawl, "select count(*) from pages where title like 'Product%'") == [(21,)]
    assert rows(project.crawl, "select count(*) from outlinks") == [(27,)]

    project.run("-a", "refetch=due")
    assert project.items == [] and len(shop.site.paths()) == 28

    shop.discount = 5
    project.run("-a", "refetch=all")
    assert by_price(project.items) == shop.expected()
    assert rows(project.crawl, "select count(*) from fetches where http_status = 304") == [(21,)]

    shop.site.close()
    project.write(SHOP_SPIDER.replace('"title::text"', '"p + a::text"'), START=shop.site.url("/list/0"))
    project.run("-a", "replay=1")
    assert by_price(project.items) == [{**item, "name": "/list/0"} for item in shop.expected()]


def test_a_replay_adds_the_urls_that_a_mended_selector_finds(web, project):
    shop = Shop(web.site(), pages=2)
    project.write(SHOP_SPIDER.replace("a.product", "a.typo"), START=shop.site.url("/list/0"))
    project.run()
    project.write(SHOP_SPIDER, START=shop.site.url("/list/0"))

    assert "6 URLs added" in project.run("-a", "replay=1").stderr
    assert len(shop.site.paths()) == 2
    project.run()
    assert by_price(project.items) == shop.expected()


def test_a_killed_run_misses_no_item_and_refuses_to_overwrite_its_feed(web, project):
    shop = Shop(web.site(), pages=6, per_page=20)
    project.write(SHOP_SPIDER, START=shop.site.url("/list/0"))
    process = project.start("-o", "items.jsonl")
    shop.on_request = lambda: len(shop.site.log) == 70 and process.kill()
    assert finish(process, check=False).returncode == -9
    with (project.folder / "items.jsonl").open("a") as feed:
        feed.write('{"name": "torn')
    before = (project.folder / "items.jsonl").read_bytes()

    refused = finish(project.start("-O", "items.jsonl"), check=False)
    assert refused.returncode == 1 and "use -o items.jsonl" in refused.stderr
    assert (project.folder / "items.jsonl").read_bytes() == before

    finish(project.start("-o", "items.jsonl"))
    assert by_price({item["name"]: item for item in project.items}.values()) == shop.expected()


def test_a_callback_that_raises_leaves_its_page_due_and_the_crawl_goes_on(web, project):
    shop = Shop(web.site(), pages=2)
    faulty = SHOP_SPIDER.replace('"price": price', '"price": price + 0 // (price - 101)')
    project.write(faulty, START=shop.site.url("/list/0"))

    stderr = project.run_failing()
    assert "ZeroDivisionError" in stderr and "1 URL left due" in stderr
    assert len(project.items) == 5 and shop.site.paths().count("/product/1") == 1

    project.write(SHOP_SPIDER, START=shop.site.url("/list/0"))
    project.run("-a", "refetch=due")
    assert project.items == [{"name": "Product 1", "price": 101}]


def test_an_item_that_a_pipeline_fails_on_comes_again_and_a_dropped_one_does_not(web, project):
    shop = Shop(web.site(), pages=1)
    pipeline = """
    class Picky:
        def process_item(self, item):
            if item["price"] == 100:
                raise scrapy.exceptions.DropItem("cheap")
            if item["price"] == BAD:
                raise OSError("the database is down")
            return item
    """
    settings = 'ITEM_PIPELINES = {"spider.Picky": 1}'
    project.write(SHOP_SPIDER + pipeline, settings, START=shop.site.url("/list/0"), BAD=101)
    project.run_failing()
    assert [item["price"] for item in project.items] == [102]

    project.write(SHOP_SPIDER + pipeline, settings, START=shop.site.url("/list/0"), BAD=0)
    project.run("-a", "refetch=due")
    assert [item["price"] for item in project.items] == [101]


def test_an_item_that_the_feed_cannot_take_leaves_its_page_due(web, project):
    shop = Shop(web.site(), pages=1)
    project.write(
        SHOP_SPIDER.replace('"price": price}', '"price": bytes(price)}'), START=shop.site.url("/list/0")
    )

    done = project.run(check=False)
    assert done.returncode == 1 and "an item cannot be written to the feed" in done.stderr
    assert "3 URLs left due" in done.stderr


def test_a_request_keeps_its_values_across_a_restart(web, project):
    site = web.site()
    site.page("/", html("Home"))
    site.page("/old", status=301, headers={"Location": "/new"})
    site.page("/new", html("New"))
    site.page("/logo.png", b"\x89PNG", headers={"Content-Type": "image/png"})
    site.page("/robots.txt", "User-agent: *\nDisallow: /secret")
    source = """
    import dataclasses, datetime

    @dataclasses.dataclass
    class Thing:
        name: str
        tags: tuple

    class Mine(NutchSpider):
        name = "mine"

        async def start(self):
            yield {"from": "start"}
            yield scrapy.Request(START, self.home, cb_kwargs={"word": self.word})

        def home(self, response, word):
            values = {"thing": Thing(word, (1, b"x")), "day": datetime.date(2020, 2, 29)}
            meta = {**response.meta, "odd": {1: {2}}}
            yield response.follow("/old", self.thing, cb_kwargs=values, meta=meta, headers={"X-Mine": "yes"})
            yield response.follow("/logo.png", self.image)
            for path in ("/missing", "/secret"):
                yield response.follow(path, self.thing, errback=self.failed)

        def thing(self, response, thing, day):
            assert (thing.tags, day.year, response.meta["odd"]) == ((1, b"x"), 2020, {1: {2}})
            assert response.url.endswith("/new") and response.meta["depth"] == 1
            return Thing(thing.name, thing.tags[:1])

        def image(self, response):
            yield {"bytes": len(response.body)}

        def failed(self, failure):
            yield {"failed": failure.request.url[-6:], "with": failure.type.__name__}
    """
    project.write(source, START=site.url())

    project.run("-a", "depth=1", "-a", "word=kept")
    assert project.items == [{"from": "start"}] and site.paths() == ["/"]
    project.run("-a", "word=other")

    assert sorted(project.items[1:], key=str) == [
        {"bytes": 4},
        {"failed": "issing", "with": "HttpError"},
        {"failed": "secret", "with": "IgnoreRequest"},
        {"name": "kept", "tags": [1]},
    ]
    assert [hit.headers.get("X-Mine") for hit in site.log if hit.path in ("/old", "/new")] == ["yes", "yes"]


def test_a_request_that_cannot_be_stored_is_fetched_in_the_round(web, project):
    site = web.site()
    site.page("/", html("Home"))
    site.page("/next", html("Next"))
    source = """
    class Mine(NutchSpider):
        name = "mine"
        start_urls = [START]

        def parse(self, response):
            yield response.follow("/next", self.both, cb_kwargs={"page": response})

        def both(self, response, page):
            yield {"titles": [each.css("title::text").get() for each in (page, response)]}
    """
    project.write(source, START=site.url())

    project.run("-a", "depth=1")
    assert project.items == [{"titles": ["Home", "Next"]}]
    assert rows(project.crawl, "select status from crawldb") == [("db_fetched",)]


def test_other_requests_are_fetched_politely_in_the_round_and_never_stored(web, project):
    site = web.site()
    site.page("/robots.txt", "User-agent: *\nDisallow: /no")
    for path in ("/", "/result", "/inline", "/private", "/later", "/found-at-start"):
        site.page(path, html(path))
    site.page("/search", status=303, headers={"Location": "/result"})
    answers = iter([Reply(500), Reply(body=html("flaky"))])
    site.route("/flaky", lambda _: next(answers))
    site.page("/form", html("form"))
    source = """
    class Mine(NutchSpider):
        name = "mine"

        async def start(self):
            yield scrapy.Request(START + "form", self.form, method="POST", body="a=1")
            yield scrapy.Request(START)

        def form(self, response):
            yield response.follow("/found-at-start", self.titled)

        async def parse(self, response):
            for _ in range(2):
                yield scrapy.Request(START + "search", self.result, method="POST", body="q=1")
            yield response.follow("/flaky", self.titled, dont_filter=True)
            yield response.follow("/no", self.titled, dont_filter=True)
            yield response.follow("/private", self.titled, headers={"Authorization": "Bearer hunter2"})
            yield self.titled(await scrapy.Request(START + "inline"))

        def result(self, response):
            yield self.titled(response)
            yield response.follow("/later", self.titled)

        def titled(self, response):
            return {"title": response.css("title::text").get()}
    """
    project.write(source, "DOWNLOAD_DELAY = 0.15", START=site.url())

    project.run("-a", "depth=1")
    titles = ["/found-at-start", "/inline", "/private", "/result", "flaky"]
    assert sorted(item["title"] for item in project.items) == titles
    assert min(site.gaps()) >= 0.15
    assert site.paths().count("/search") == 1 and "/no" not in site.paths()
    assert b"hunter2" not in project.stored_bytes()
    assert rows(project.crawl, "select url from crawldb where status = 'db_unfetched'") == [
        (site.url("/later"),)
    ]


def test_follow_outlinks_within_allowed_domains(web, project):
    site, other = web.site(), web.site()
    site.page("/", html("Home", "/a", "/away", other.url()))
    site.page("/a", html("A"))
    site.page("/away", status=302, headers={"Location": other.url("/moved")})
    source = """
    class Mine(NutchSpider):
        name = "mine"
        start_urls = [START]
        allowed_domains = [HOST]
        follow_outlinks = True

        def parse(self, response):
            yield {"title": response.xpath("//title/text()").get()}
            yield scrapy.Request(OTHER)
    """
    project.write(source, START=site.url(), HOST=site.host, OTHER=other.url("/asked"))

    project.run()
    assert project.items == [{"title": "Home"}, {"title": "A"}]
    assert other.log == []


@pytest.mark.parametrize("bases", ["NutchSpider", "NutchSpider, CrawlSpider"])
def test_crawl_spider_rules(web, project, bases):
    shop = Shop(web.site(), pages=3)
    source = f"""
    from scrapy.linkextractors import LinkExtractor
    from scrapy.spiders import CrawlSpider, Rule

    class Mine({bases}):
        name = "mine"
        start_urls = [START]
        rules = [Rule(LinkExtractor("/list/")), Rule(LinkExtractor("/product/"), "product")]

        def product(self, response):
            yield {{"name": response.css("title::text").get()}}
    """
    project.write(source, START=shop.site.url("/list/0"))

    project.run()
    assert sorted(item["name"] for item in project.items) == [item["name"] for item in shop.expected()]
    assert "/about" not in shop.site.paths()


def test_a_sitemap_spider(web, project):
    site = web.site()
    urls = "".join(f"<url><loc>{site.page(path, html(path))}</loc></url>" for path in ("/shop/1", "/blog/1"))
    packed = gzip.compress(
        f'<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{urls}</urlset>'.encode()
    )
    site.page("/map.xml.gz", packed, headers={"Content-Type": "application/gzip"})
    site.page("/robots.txt", f"Sitemap: {site.url('/map.xml.gz')}", headers={"Content-Type": "text/plain"})
    source = """
    class Mine(NutchSpider):
        name = "mine"
        sitemap_urls = [START]
        sitemap_rules = [("/shop/", "product")]

        def product(self, response):
            yield {"title": response.css("title::text").get()}
    """
    project.write(source, START=site.url("/robots.txt"))

    project.run()
    assert project.items == [{"title": "/shop/1"}]


def test_the_nutch_spider_gives_an_item_a_page_through_the_projects_components(web, project):
    site = web.site()
    site.page("/", html("=cmd()", "/a", "/missing", text="Some words"))
    site.page("/a", html("A"))
    source = """
    class Tag:
        def process_request(self, request):
            request.headers["X-Tag"] = "1"

    class Once:
        def process_response(self, request, response):
            if request.url.endswith("/a") and "again" not in request.meta:
                return request.replace(meta={**request.meta, "again": True})
            return response

    class Mark:
        async def process_spider_output(self, response, result):
            async for item in result:
                yield {**item, "status": response.status}
    """
    settings = """
    DOWNLOADER_MIDDLEWARES = {"spider.Tag": 500, "spider.Once": 550}
    SPIDER_MIDDLEWARES = {"spider.Mark": 500}
    DOWNLOAD_DELAY = 0.1
    """
    project.write(source, settings)

    project.run("-a", f"seeds={site.url()}", "-o", "pages.csv", name="nutch")

    assert [(item["url"], item["title"], item["status"]) for item in project.items] == [
        (site.url(), "=cmd()", 200),
        (site.url("/a"), "A", 200),
    ]
    assert "Some words" in project.items[0]["text"]
    assert ",'=cmd()," in (project.folder / "pages.csv").read_text()
    assert all(hit.headers["X-Tag"] == "1" for hit in site.log)
    assert site.paths().count("/a") == 2 and min(site.gaps()) >= 0.1


def test_a_spider_with_no_seeds_says_so(project):
    project.write('class Mine(NutchSpider):\n    name = "mine"\n    def parse(self, response): pass')

    done = project.run(check=False)
    assert done.returncode == 1 and "the spider has no seeds" in done.stderr
    assert not project.crawl.exists()
