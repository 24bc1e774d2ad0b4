"""The list page, on a crawl in which URLs have met every kind of end."""

import csv
import re
from contextlib import closing
from html import unescape
from urllib.parse import parse_qsl, urlencode

import pytest

from tests.server.serving import MARKUP
from tests.webserver import Web, html


@pytest.fixture(scope="module")
def site(server, home):
    with closing(Web()) as web:
        site = web.site()
        site.page("/robots.txt", "User-agent: *\nDisallow: /private", headers={"Content-Type": "text/plain"})
        closed = f"http://{site.host}:1/"
        paths = ("/a", "/lost", "/lost-too", "/bad", "/private", "/moved", closed)
        site.page("/", html("Home", *paths))
        site.page("/a", html("A", *(f"/later/{number:03}" for number in range(150))))
        site.page("/bad", status=500)
        site.page("/moved", status=301, headers={"Location": "/a"})
        server.run("CRAWL", "listed", url_dir=server.seeds(site.url()), depth=2)
        yield site


def listed(server, **filters):
    answer = server.get(f"/urls.csv?{urlencode({'crawlId': 'listed'} | filters)}")
    assert "attachment" in answer.headers["Content-Disposition"]
    return list(csv.DictReader(answer.text.splitlines()))


def test_each_row_gives_its_reason(server, site):
    found = {
        row["url"].removeprefix(site.url("")): (row["outcome"], row["reason"], row["nutch_status"])
        for row in listed(server, round=2)
    }
    closed = f"not fetched yet: robots.txt is unreachable (cannot connect to {site.host}:1)"
    assert found == {
        "/a": ("fetched", "fetched", "fetch_success"),
        "/lost": ("failed", "HTTP 404 Not Found", "fetch_gone"),
        "/lost-too": ("failed", "HTTP 404 Not Found", "fetch_gone"),
        "/bad": ("failed", "HTTP 500 Internal Server Error", "fetch_retry"),
        "/private": ("blocked", "robots.txt forbids it", "fetch_gone"),
        "/moved": ("redirected", f"redirects to {site.url('/a')}", "fetch_redir_perm"),
        f"http://{site.host}:1/": ("waiting", closed, "db_unfetched"),
    }


def test_filters_sorting_and_pages(server, site):
    def paths(**filters):
        return [row["url"].removeprefix(site.url("")) for row in listed(server, **filters)]

    assert paths(outcome="failed", sort="http", order="desc") == ["/bad", "/lost", "/lost-too"]
    assert paths(http=404, text=" TOO ", host=site.url(), depth=2, round="") == ["/lost-too"]
    assert (paths(status="db_redir_perm"), paths(host="other.test"), paths(text="'%é(.")) == (
        ["/moved"],
        [],
        [],
    )
    last = server.get("/urls", crawlId="listed", depth=3, page=2).text
    assert re.findall(r">http[^<]*/later/(\d+)<", last) == [f"{number}" for number in range(100, 150)]
    assert ("150 URLs" in last, 'rel="prev"' in last, 'rel="next"' in last) == (True, True, False)
    assert MARKUP not in server.get("/urls", crawlId="listed", text=MARKUP, host=MARKUP).text
    server.get("/urls", crawlId="listed", round=9, status=404)
    assert "but must be 'url', 'host'" in server.get("/urls", sort="1; --", status=400).json["detail"]


def test_every_number_of_the_dashboard_leads_to_that_many_urls(server, site):
    server.get("/metrics")
    panels = unescape(server.get("/dashboard-panels", crawlId="listed").text)
    links = re.findall(r'<a href="\./urls\?([^"]*)"(?:>| aria-label="[^"]*: )(\d+)(?:<| (?!pages/s))', panels)
    counts = [(dict(parse_qsl(query)), int(count)) for query, count in links if "sort=" not in query]
    assert len(counts) > 15
    for filters, count in counts:
        assert (filters, len(listed(server, **filters))) == (filters, count)
    failing = " ".join(re.sub("<[^>]*>", " ", re.search('(?s)id="failing".*?</section>', panels)[0]).split())
    assert f"http://{site.host}:1 robots.txt is unreachable (cannot connect to {site.host}:1) down" in failing
    assert f"{site.host} 2 × HTTP 404 Not Found 1 × HTTP 500 Internal Server Error 3 of 6" in failing
