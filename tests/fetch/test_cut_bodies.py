"""A page that may be cut is better than none, and worse than a whole one."""

import asyncio
import gzip

import pytest

from tests.fetch.crawls import always, shared_crawl
from tests.sites.obstacles import OK, chunked, encoded
from tests.webserver import html


def start(word):
    return html(word, text=" ".join(map(str, range(900)))).encode()[:-40]


async def then_reset(word):
    yield OK + b"\r\n" + start(word)
    await asyncio.sleep(0.5)
    yield None


CUTS = {
    "length": lambda word: OK + b'ETag: "1"\r\nContent-Length: 9999\r\n\r\n' + start(word),
    "short length": lambda word: OK + b"Content-Length: 99\r\n\r\n" + start(word)[:999],
    "chunks": lambda word: chunked(start(word)),
    "gzip": lambda word: encoded(gzip.compress(start(word))[:-99]),
    "reset": then_reset,
}


@pytest.fixture(scope="module")
def nights(tmp_path_factory):
    """Each site's /0 is whole and then cut, and its /1 is cut on both nights."""
    with shared_crawl(tmp_path_factory, {"RETRY_TIMES": 0}) as crawl:
        for name, cut in CUTS.items():
            crawl.seed(name, 2, lambda _request, cut=cut: cut("first"))
            crawl[name].route("/0", always(200, None, html("whole")))
        crawl.first_log = crawl.run().log
        for name, cut in CUTS.items():
            for path in ("/0", "/1"):
                crawl[name].route(path, lambda _request, cut=cut: cut("second"))
        yield crawl.run(refetch="all", check=False)


@pytest.mark.parametrize("name", CUTS)
def test_it_is_marked_and_replaces_only_a_page_that_was_cut(nights, name):
    pages, fetches, site = nights.by_url("pages"), nights.by_url("fetches"), nights[name]
    assert [pages[site.url(path)]["title"] for path in ("/0", "/1")] == ["whole", "second"]
    assert fetches[site.url("/1")]["truncated"] == "dataloss"
    assert "the stored copy is kept" in fetches[site.url("/0")]["protocol_status"]
    assert not any("If-None-Match" in request.headers for request in site.log)


def test_the_summary_counts_them(nights):
    assert f"{len(CUTS)} URLs, cut off by the server" in nights.first_log
