"""What Scrapy users rely on beyond callbacks: cookies, loaders, media, runspider, and ways to stop."""

import asyncio
import signal

import pytest

from tests.commands import _start, finish, rows
from tests.webserver import Reply, html

MODES = pytest.mark.parametrize(
    "settings", ["", "TWISTED_REACTOR_ENABLED = False\n"], ids=["reactor", "none"]
)


def test_runspider_with_cookies_a_loader_and_a_media_pipeline(web, project):
    site = web.site()
    site.page("/token", "t")
    site.page("/", html("Home", "/next"), headers={"Set-Cookie": "id=1"})
    site.page("/next", html("Next"))
    site.page("/a.pdf", b"%PDF-1.4", headers={"Content-Type": "application/pdf"})
    source = """
    from scrapy.loader import ItemLoader

    class Paper(scrapy.Item):
        title, file_urls, files = scrapy.Field(), scrapy.Field(), scrapy.Field()

    class Mine(NutchSpider):
        name = "mine"
        custom_settings = {
            "DOWNLOAD_DELAY": 0,
            "FILES_STORE": "files",
            "ITEM_PIPELINES": {"scrapy.pipelines.files.FilesPipeline": 1},
        }

        async def start(self):
            await scrapy.Request(SITE + "token")
            yield scrapy.Request(SITE)

        def parse(self, response):
            yield response.follow("/next", self.login)

        def login(self, response):
            loader = ItemLoader(Paper(), response=response)
            loader.add_css("title", "title::text")
            loader.add_value("file_urls", SITE + "a.pdf")
            return loader.load_item()
    """
    project.write(source, SITE=site.url())

    command = ["scrapy", "runspider", "spider.py", "-o", "items.jsonl"]
    finish(_start(command, project.folder, {"SCRAPY_SETTINGS_MODULE": ""}))

    [item] = project.items
    assert item["title"] == ["Next"]
    assert (project.folder / "files" / item["files"][0]["path"]).read_bytes() == b"%PDF-1.4"
    assert site.log[-1].headers["Cookie"] == "id=1"


@MODES
@pytest.mark.parametrize("stop", ["ctrl-c", "limit"])
def test_a_stop_while_callbacks_wait_leaves_their_pages_due(web, project, settings, stop):
    site = web.site()
    site.page("/a", html("A"))
    site.page("/b", html("B"))
    source = """
    class Mine(NutchSpider):
        name = "mine"
        start_urls = [SITE + "a", SITE + "b"]

        async def parse(self, response):
            await scrapy.Request(SLOW)
            yield {"url": response.url}
    """
    slow = web.site()
    project.write(source, settings, SITE=site.url(), SLOW=slow.url())
    process = project.start(*["-s", "CLOSESPIDER_PAGECOUNT=4"] * (stop == "limit"))

    async def hang(request):
        if stop == "ctrl-c":
            process.send_signal(signal.SIGINT)
        await asyncio.sleep(100)

    slow.route("/", hang)
    assert finish(process, check=False, timeout=30).returncode == (stop == "ctrl-c")

    slow.route("/", lambda request: Reply())
    project.run()
    assert len(project.items) == 2


def test_the_page_that_closes_the_spider_stays_due(web, project):
    site = web.site()
    site.page("/", html("Banned"))
    source = """
    class Mine(NutchSpider):
        name = "mine"
        start_urls = [SITE]

        def parse(self, response):
            yield {}
            raise scrapy.exceptions.CloseSpider("banned")
    """
    project.write(source, SITE=site.url())
    project.run()
    assert rows(project.crawl, "select status from crawldb") == [("db_unfetched",)]


def test_an_exception_in_start_fails_the_run(web, project):
    source = """
    class Mine(NutchSpider):
        name = "mine"

        async def start(self):
            yield scrapy.Request(SITE)
            open("missing.csv")
    """
    project.write(source, SITE=web.site().url())
    stderr = project.run_failing()
    assert "start()" in stderr and 'open("missing.csv")' in stderr
