"""The pages that a seed leads to by something other than a link in HTML."""

import pytest

from tests.fetch.crawls import TEXT, ordinary, shared_crawl
from tests.webserver import html

TARGET = "/docs/page"


def urlset(site):
    return f'<?xml version="1.0"?>\n<urlset><url><loc>{site.url(TARGET)}</loc></url></urlset>'


def sitemap(path, kind):
    return lambda site: site.page(path, urlset(site), headers={"Content-Type": kind})


def index_without_loc(site):
    inner = site.page("/maps/a.xml", urlset(site))
    return site.page("/maps/sitemap.xml", f"<sitemapindex><sitemap>{inner}</sitemap></sitemapindex>")


def through(path):
    def build(site):
        site.page(path, html("Node.js", TARGET))
        return site.page("/", html("", path))

    return build


WAYS = {
    "a sitemap in another folder": sitemap("/static/maps/sitemap.xml", "application/xml"),
    "a sitemap as HTML": sitemap("/sitemap.xml", "text/html"),
    "a sitemap as bytes": sitemap("/sitemap.xml", "application/octet-stream"),
    "a sitemap of another name": sitemap("/feeds/map.php", "text/xml"),
    "a sitemap of another name, as HTML": sitemap("/sitemap.php", "text/html"),
    "a sitemap of another name, as text": sitemap("/sitemap", "text/plain"),
    "a sitemap of another name and no type": sitemap("/map.html", None),
    "an index without loc": index_without_loc,
    "a page named like a script": through("/wiki/Node.js"),
    "llms.txt": lambda site: site.page("/llms.txt", f"# Docs\n\n- [Page]({TARGET}): all", headers=TEXT),
    "Markdown": lambda site: site.page(
        "/docs/a.md", "See [this][1].\n\n[1]: page", headers={"Content-Type": "text/markdown"}
    ),
    "a Refresh header": lambda site: site.page("/", headers={"Refresh": f"5;URL='{TARGET}'"}),
    "a script": lambda site: site.page("/", f"Wait...<script>window.location.href = '{TARGET}';</script>"),
}


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    with shared_crawl(tmp_path_factory) as crawl:
        for name, build in WAYS.items():
            crawl[name].route(TARGET, ordinary)
            crawl.seeds.append(build(crawl[name]))
        yield crawl.run(depth=3, scope="host")


@pytest.mark.parametrize("name", WAYS)
def test_the_page_is_found(found, name):
    assert found[name].paths().count(TARGET) == 1
