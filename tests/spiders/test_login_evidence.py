"""Every way of logging in marks its pages, and nothing else does."""

import pytest
from scrapy import Request
from scrapy.http import Response
from scrapy.settings import Settings

from nutchscrapy.components.logins.evidence import LoginEvidence
from tests.commands import rows
from tests.webserver import Reply, html

URL = "https://www.a.org/page"


def evidence(has_certificate=False, logs_in=False, **settings):
    return LoginEvidence(Settings(settings), has_certificate=has_certificate, logs_in=logs_in)


def fetched(evidence, url=URL, status=200, sets=None, flags=None, **request):
    response = Response(url, status, {"Set-Cookie": sets} if sets else None, flags=flags)
    return evidence.is_authenticated(Request(url, **request), response)


@pytest.mark.parametrize(
    ("crawl", "fetch", "expected"),
    [
        ({}, {"headers": {"Referer": URL, "If-None-Match": "1", "Proxy-Authorization": "x"}}, False),
        ({}, {"url": f"{URL}?author=ann&page_token=2&to=a@b.org"}, False),
        ({}, {"headers": {"X-Tenant-Pin": "1"}}, True),
        ({}, {"headers": {"Cookie": "id=1"}}, True),
        ({}, {"url": "http://ann:pw@a.org/"}, True),
        ({}, {"url": f"{URL}?a=1&access_token=2"}, True),
        ({"DEFAULT_REQUEST_HEADERS": {"X-Tenant-Pin": "1"}}, {}, True),
        ({"has_certificate": True}, {}, True),
        ({"has_certificate": True}, {"url": "http://a.org/"}, False),
        ({"logs_in": True}, {"flags": ["cached"]}, True),
        ({}, {"flags": ["playwright"]}, False),
        ({}, {"flags": ["playwright"], "meta": {"playwright_include_page": True}}, True),
        ({"PLAYWRIGHT_CONTEXTS": {"default": {"storage_state": "s.json"}}}, {"flags": ["playwright"]}, True),
    ],
)
def test_what_a_request_carries(crawl, fetch, expected):
    assert fetched(evidence(**crawl), **fetch) is expected


@pytest.mark.parametrize(
    "log_in",
    [
        lambda seen: seen.note_own_request(Request("https://login.a.org/", method="POST")),
        lambda seen: fetched(seen, "https://a.org/enter?user=ann&pw=1"),
        lambda seen: fetched(seen, "https://a.org/enter/4f1c", 302, "id=2"),
    ],
)
def test_an_anonymous_cookie_counts_once_there_may_have_been_a_login(log_in):
    seen = evidence()
    for site in ("a", "b"):
        assert not fetched(seen, f"https://{site}.org/", 302, "id=1; Path=/")
    assert not fetched(seen, headers={"Cookie": "id=1"})
    log_in(seen)
    assert fetched(seen, headers={"Cookie": "id=1"})
    assert not fetched(seen, "https://b.org/page", headers={"Cookie": "id=1"})


SPIDER = """
    class Mine(NutchSpider):
        name = "mine"
        logins = {SITES["basic"]: {"username": "ann", "password": "pw"}, SITES["cookie"]: {"cookies": "id=1"}}

        async def start(self):
            for name in ("open", "basic", "cookie", "header"):
                yield scrapy.Request(SITES[name])
            yield scrapy.Request(SITES["url"].replace("//", "//ann:pw@"))
            yield scrapy.FormRequest(SITES["form"], formdata={"pw": "1"})

        def parse(self, response):
            yield from response.follow_all(css="a")

    class Signing:
        def process_request(self, request):
            if request.url.startswith(SITES["header"]):
                request.headers["X-Signature"] = "1"

    Mine.custom_settings = {"DOWNLOADER_MIDDLEWARES": {Signing: 990}}
"""


def test_a_real_crawl_marks_the_pages_of_each_login(web, project):
    sites = {name: web.site() for name in ("open", "basic", "cookie", "header", "url", "form")}
    for site in sites.values():
        site.route("*", lambda request: Reply(200, {"Set-Cookie": "visit=1"}, html("", "/next")))
    project.write(SPIDER, SITES={name: site.url() for name, site in sites.items()})
    project.run()
    query = f"select url, authenticated from '{project.crawl}/segments/*/fetch-*.parquet'"
    marks = dict(rows(project.crawl, query))
    for name, site in sites.items():
        [sent] = [hit.headers for hit in site.log if hit.path == "/next"]
        assert "visit=1" in sent["Cookie"]
        assert marks[site.url("/next")] == (name != "open"), name
