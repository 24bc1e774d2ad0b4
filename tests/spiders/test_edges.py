"""Spiders that do unusual things."""

import base64

import pytest
from scrapy import Request

from nutchscrapy.components.stored_requests import is_storable
from tests.webserver import Reply, html


@pytest.fixture
def site(web):
    site = web.site()
    site.route("*", lambda request: Reply(200, body=html("Page")))
    return site


def test_a_page_that_ends_in_an_open_meta_tag_yields_its_item(site, project):
    site.route("/cut", lambda request: Reply(200, {"Content-Type": "text/html"}, "<title>Cut</title><meta"))
    source = """
        class Mine(NutchSpider):
            name = "mine"
            start_urls = [START]

            def parse(self, response, again=True):
                yield {"title": response.css("title::text").get()}
                if again:
                    yield scrapy.Request(START, dont_filter=True, cb_kwargs={"again": False})
    """
    project.write(source, START=site.url("/cut"))
    project.run()
    assert project.items == [{"title": "Cut"}] * 2


def test_a_base_exception_in_a_callback_leaves_its_page_due(site, project):
    source = """
        import asyncio

        class Mine(NutchSpider):
            name = "mine"
            start_urls = [START]

            def parse(self, response):
                for name in ("panics", "exits", "cancelled"):
                    yield response.follow(name, getattr(self, name))
                yield {"url": response.url}

            def panics(self, response):
                raise BaseException("panic")
                yield

            def exits(self, response):
                raise SystemExit

            async def cancelled(self, response):
                task = asyncio.ensure_future(asyncio.sleep(5))
                task.cancel()
                yield await task
    """
    project.write(source, START=site.url())
    assert "3 URLs left due" in project.run_failing()
    assert len(project.items) == 1


def test_a_request_s_own_secrets_are_sent_and_neither_stored_nor_logged(site, project):
    source = """
        class Mine(NutchSpider):
            name = "mine"
            start_urls = [START]

            def parse(self, response):
                yield response.follow("/meta", self.page, meta={"http_user": "u", "http_pass": "hunter2"})
                yield scrapy.Request(START.replace("//", "//u:hunter2@") + "url", self.page)
                yield response.follow("/token", self.page, meta={"api_token": "hunter2"})

            def page(self, response):
                yield {"url": response.url}
    """
    project.write(source, START=site.url())
    stderr = project.run("-L", "DEBUG").stderr
    sent = {request.path: request.headers.get("Authorization") for request in site.log}
    assert sent["/meta"] == sent["/url"] == "Basic " + base64.b64encode(b"u:hunter2").decode()
    assert sent["/token"] is None and len(project.items) == 3
    assert "hunter2" not in stderr and b"hunter2" not in project.stored_bytes()


@pytest.mark.parametrize("place", ["meta", "cb_kwargs"])
def test_only_a_key_that_clearly_names_a_secret_keeps_a_request_out_of_the_crawldb(place):
    secret = ["password", "client_secret", "apiKey", "api_token", "access_token", "auth_token"]
    plain = ["key", "author", "page_token", "secretary"]
    requests = {key: Request("http://example.org/", **{place: {key: "x"}}) for key in secret + plain}
    assert [key for key, request in requests.items() if is_storable(request)] == plain


def test_start_may_repeat_a_url_with_other_values(site, project):
    source = """
        class Mine(NutchSpider):
            name = "mine"

            async def start(self):
                for number in range(3):
                    yield scrapy.Request(START, dont_filter=True, cb_kwargs={"number": number})

            def parse(self, response, number):
                yield {"number": number}
    """
    project.write(source, START=site.url())
    project.run()
    assert sorted(item["number"] for item in project.items) == [0, 1, 2]


def test_a_spider_may_use_our_names_for_its_methods_and_parameters(site, project):
    source = """
        class Mine(NutchSpider):
            name = "mine"
            start_urls = [START]

            def __init__(self, depth=None):
                super().__init__()
                self.given = depth

            def parse(self, response):
                yield response.follow("/plan", self.plan)

            def plan(self, response):
                yield {"depth": self.given}

            habits = conf_folder = plan
    """
    project.write(source, START=site.url())
    project.run("-a", "depth=2")
    assert project.items == [{"depth": "2"}]
