"""Each run gives today's items, as stock Scrapy does, whatever has changed and wherever it was stopped."""

import json
import random
import re
import signal

import pytest

from tests.commands import _start, finish, nutchscrapy, rows
from tests.spiders.twins import Twins, as_text
from tests.webserver import Reply, html

SHOP = """
    class Mine(Base):
        name = "mine"

        async def start(self):
            yield scrapy.Request(SITE + "list/0", dont_filter=True)
            for number in open("ids.txt").read().split():
                yield scrapy.Request(f"{SITE}product/{number}", self.product, cb_kwargs={"price": None})

        def parse(self, response):
            for link in response.css("a.product"):
                yield response.follow(link, self.product, cb_kwargs={"price": int(link.attrib["data-price"])})
            yield from response.follow_all(css="a.next")

        def product(self, response, price):
            item = {"name": response.css("title::text").get(), "price": price}
            yield response.follow(response.url.replace("product", "stock"), self.stock, meta={"item": item})

        def stock(self, response):
            yield {**response.meta["item"], "stock": response.text}
"""
CURRENCY = """
    class Mine(Base):
        name = "mine"
        start_urls = [SITE]

        def parse(self, response):
            if HOW == "GET":
                yield scrapy.Request(SITE + "currency", self.chosen)
            else:
                yield scrapy.FormRequest(SITE + "currency", formdata={"to": "EUR"}, callback=self.chosen)

        def chosen(self, response):
            yield {"price": "chosen"}
            yield scrapy.Request(SITE + "product/0", self.product)

        def product(self, response):
            yield {"price": response.text}
            if (number := int(response.url.rpartition("/")[2])) < 3:
                yield scrapy.Request(f"{SITE}product/{number + 1}", self.product)
"""


class Shop:
    """Listings of four, whose products each lead to a page of stock. Every page has an ETag."""

    def __init__(self, site, folder, rng, size=10):
        self.rng, self.folder, self.on_request = rng, folder, lambda: None
        self.listed, self.ids, self.next_id = list(range(size)), [900, 901], size
        self.prices, self.stock, self.gone, self.moved = {}, {}, set(), set()
        site.route("*", self.answer)
        self.save()

    def save(self):
        (self.folder / "ids.txt").write_text(" ".join(map(str, self.ids)))

    def change(self):
        rng, some = self.rng, lambda: self.rng.choice(self.listed)
        rng.shuffle(self.listed)
        self.prices[some()], self.stock[some()] = rng.randrange(99), rng.randrange(9)
        self.listed.remove(some())
        self.listed += [self.next_id, *([self.next_id + 1] if rng.random() < 0.5 else [])]
        self.next_id += 2
        self.gone ^= {some()}
        self.moved ^= {some()}
        self.ids = rng.sample([900, 901, 902], 2)
        self.save()

    def answer(self, request):
        self.on_request()
        _, kind, number, *is_new_place = request.path.split("/")
        number = int(number)
        if kind == "list":
            body = "".join(
                f'<a class=product href="/product/{each}" data-price={self.prices.get(each, 100)}>x</a>'
                for each in self.listed[number * 4 : number * 4 + 4]
            )
            body += f'<a class=next href="/list/{number + 1}">more</a>' * (number * 4 + 4 < len(self.listed))
        elif kind == "product" and number in self.gone:
            return Reply(404)
        elif kind == "product" and number in self.moved and not is_new_place:
            return Reply(301, {"Location": f"/product/{number}/new"})
        else:
            body = html(f"Product {number}") if kind == "product" else str(self.stock.get(number, 5))
        etag = f'"{hash(body)}"'
        return Reply(304 if request.headers.get("If-None-Match") == etag else 200, {"ETag": etag}, body)


@pytest.fixture
def shop(web, tmp_path):
    site = web.site()
    made = Shop(site, tmp_path, random.Random(0))
    made.site, made.twins = site, Twins(web, tmp_path, SHOP, SITE=site.url())
    return made


def stop_at(shop, requests, how):
    process, left = shop.twins.start("ours"), [requests]

    def count():
        left[0] -= 1
        if not left[0]:
            process.send_signal(how)

    shop.on_request = count
    process.communicate(timeout=120)
    shop.on_request = lambda: None


@pytest.mark.parametrize(
    "seed",
    [pytest.param(1, marks=pytest.mark.ci), *(pytest.param(n, marks=pytest.mark.slow) for n in range(2, 6))],
)
def test_five_random_days_with_kills(shop, seed):
    shop.rng = rng = random.Random(seed)
    for _ in range(5):
        stock = shop.twins.run("stock")
        (shop.folder / "ours.jsonl").unlink(missing_ok=True)
        if rng.random() < 0.6:
            stop_at(shop, rng.randint(1, 15), rng.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGINT]))
        ours = shop.twins.run("ours", keeps_feed=True)
        assert set(map(as_text, ours.items)) == set(map(as_text, stock.items))
        shop.change()


@pytest.mark.parametrize("refetch", ["all", pytest.param("1s", marks=pytest.mark.ci)])
def test_the_second_day_has_todays_prices_and_nothing_stale(shop, refetch):
    shop.twins.run("ours")
    shop.listed = [9, *shop.listed[:4], *shop.listed[5:9]]
    shop.prices[9], shop.prices[3], shop.gone, shop.ids = 1, 2, {6}, [901]
    shop.save()
    stock, ours = shop.twins.day(*["-a", f"refetch={refetch}"] * (refetch != "all"))
    assert ours.items == stock.items and ours.sent == stock.sent
    assert {"name": "Product 9", "price": 1, "stock": "5"} in ours.items and len(ours.items) == 9
    assert (
        "no longer requests it"
        in nutchscrapy("why", "crawl", shop.site.url("/stock/4"), cwd=shop.folder).stdout
    )


def test_a_pass_stays_open_after_depth_and_refetch_due_fetches_nothing(shop):
    first = shop.twins.run("ours", "-a", "depth=3")
    assert "The pass stays open" in first.stderr
    rest = shop.twins.run("ours")
    assert re.search(r"Going on with the pass that began at .*, 0:0\d:\d\d ago", rest.stderr)
    assert len(first.items + rest.items) == 12 and not first.sent & rest.sent
    assert not shop.twins.run("ours", "-a", "refetch=due").sent


@pytest.mark.ci
def test_refetch_all_gives_up_an_interrupted_pass(shop):
    stop_at(shop, 5, signal.SIGKILL)
    shop.change()
    stock, ours = shop.twins.day("-a", "refetch=all")
    assert ours.items == stock.items and ours.sent == stock.sent


@pytest.mark.ci
def test_going_on_with_other_arguments_gives_a_warning(shop):
    shop.twins.run("ours", "-a", "depth=2", "-a", "category=hats")
    assert "had other arguments" in shop.twins.run("ours", "-a", "category=shoes").stderr


@pytest.mark.ci
def test_a_pass_obeys_todays_robots_txt_and_sends_nothing_unasked(shop):
    obey = ("-s", "ROBOTSTXT_OBEY=1")
    shop.site.page("/robots.txt", "User-agent: *\nDisallow: /product/1")
    shop.twins.run("ours", *obey)
    shop.site.page("/robots.txt", "User-agent: *\nDisallow: /product/2")
    shop.site.page("/list/1", status=404)
    stock, ours = (shop.twins.run(base, *obey) for base in ("stock", "ours"))
    assert (ours.items, ours.sent) == (stock.items, stock.sent)


@pytest.mark.ci
def test_an_injected_url_is_fetched_in_every_pass(shop):
    shop.twins.run("ours")
    nutchscrapy("inject", "crawl/crawldb", url := shop.site.url("/product/4"), cwd=shop.folder)
    shop.listed.remove(4)
    for _ in range(2):
        assert shop.twins.run("ours").sent["GET", url] == 1


@pytest.mark.parametrize(
    "how", ["POST", *(pytest.param(how, marks=pytest.mark.ci) for how in ("GET", "session"))]
)
def test_a_resumed_pass_keeps_its_session(web, tmp_path, how):
    sessions = {}

    def answer(request):
        cookie = request.headers.get("Cookie", "")
        if request.path == "/":
            sessions[name := f"id={len(sessions)}"] = "USD"
            return Reply(200, {"Set-Cookie": [name, "currency=USD"]}, html("Home"))
        session = re.search(r"id=\d+|$", cookie)[0]
        if request.path == "/currency":
            sessions[session] = "EUR"
            return Reply(200, {"Set-Cookie": None if how == "session" else "currency=EUR"}, html("Chosen"))
        is_euro = sessions.get(session) == "EUR" and (how == "session" or "currency=EUR" in cookie)
        return Reply(body="EUR" if is_euro else "USD")

    (site := web.site()).route("*", answer)
    twins = Twins(web, tmp_path, CURRENCY, SITE=site.url(), HOW=how)
    twins.run("ours", "-a", "depth=3")
    resumed = twins.run("ours", keeps_feed=True)
    assert [item["price"] for item in resumed.items] == ["EUR"] * 4 + ["chosen"]
    assert "Restoring the spider's cookies by" in resumed.stderr
    assert b"=EUR" not in twins.project.stored_bytes()


@pytest.mark.ci
def test_a_pass_ends_though_start_raises_and_the_proxy_is_down(project, web):
    source = """
        class Mine(NutchSpider):
            name = "mine"

            async def start(self):
                yield scrapy.Request(PAGE, meta={"proxy": PROXY, "dont_retry": True}, errback=self.parse)
                raise ValueError

            def parse(self, failure):
                yield {"failed": failure.request.url}
    """
    (proxy := web.site()).close()
    project.write(source, "ROBOTSTXT_OBEY = False", PAGE=(page := web.site().url()), PROXY=proxy.url(""))
    assert "the proxy cannot be reached" in project.run_failing()
    assert project.items == [{"failed": page}]


def test_priority_orders_a_round_and_counts_under_top_n(web, tmp_path):
    source = """
        class Mine(Base):
            name = "mine"

            async def start(self):
                for priority in (0, 7, -3, 1000, 2, 1001, -1):
                    yield scrapy.Request(f"{SITE}{priority}", priority=priority)

            def parse(self, response):
                pass
    """
    site = web.site()
    Twins(web, tmp_path, source, SITE=site.url()).run("ours", "-a", "topN=3")
    assert site.paths() == ["/1001", "/1000", "/7", "/2", "/0", "/-1", "/-3"]


TWO = '''
    class One(NutchSpider):
        name, category = "one", ""
        start_urls = [SITE]

        def parse(self, response):
            """
            @url URL
            @returns items 1 1
            @scrapes title missing
            """
            yield {"title": response.css("title::text").get()}

    class Two(One):
        name = "two"

    if __name__ == "__main__":
        from scrapy.crawler import CrawlerProcess
        feeds = {"%(name)s%(category)s.jsonl": {"format": "jsonl"}}
        process = CrawlerProcess({"DOWNLOAD_DELAY": 0, "FEEDS": feeds})
        process.crawl(One)
        process.crawl(Two)
        process.crawl(Two, category="hats")
        process.start()
'''


@pytest.fixture
def two(project, web):
    url = web.site().page("/", html("Home"))
    project.write(TWO.replace("URL", url), SITE=url)
    env = {"SCRAPY_SETTINGS_MODULE": "project_settings"}
    return lambda *command, check=True: finish(_start(list(command), project.folder, env), check=check)


def test_two_spiders_in_one_process_get_a_folder_each(two, project):
    two("spider")
    (spare,) = project.folder.glob("crawl-two-*")
    for name, folder in (("one", "crawl"), ("two", "crawl-two"), ("twohats", spare.name)):
        assert json.loads((project.folder / f"{name}.jsonl").read_text()) == {"title": "Home"}
        assert rows(project.folder / folder, "select title from pages") == [("Home",)]
    assert "crawl-two" in two("scrapy", "crawl", "two").stderr


def test_scrapy_check_runs_the_contracts_and_touches_no_crawl(two, project):
    process = _start(
        ["scrapy", "check", "one"], project.folder, {"SCRAPY_SETTINGS_MODULE": "project_settings"}
    )
    said = process.communicate(timeout=120)[1]
    assert process.returncode == 1 and "Ran 2 contracts" in said and "Missing fields: missing" in said
    assert not project.crawl.exists()


def test_scrapy_parse_shows_the_items(two, project, web):
    assert "'Home'" in two("scrapy", "parse", "--spider", "one", "--nocolour", web.sites[0].url()).stdout
    assert not project.crawl.exists()
