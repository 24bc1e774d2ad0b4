"""A crawl that an earlier release stored opens whole, and goes on."""

import json
from pathlib import Path

import pytest

import nutchscrapy
from nutchscrapy.config import Config
from nutchscrapy.readers.access import count_by_access
from nutchscrapy.store.crawl import CrawlFolder
from tests.cli.running import failure, nutch
from tests.commands import rows, scrapy_crawl
from tests.released import crawls
from tests.spiders.project import by_price
from tests.webserver import html

RELEASES = sorted(Path(__file__).parent.glob("format-*"))
pytestmark = pytest.mark.parametrize("release", RELEASES, ids=[folder.name for folder in RELEASES])


def canonical(row):
    return json.dumps(row, sort_keys=True)


@pytest.mark.parametrize("name", crawls.HOSTS)
def test_every_view_holds_what_the_release_showed(release, name, tmp_path):
    shown = crawls.unpack(release / f"{name}.tar.xz", tmp_path)
    assert shown["crawldb"] and shown["contents"]
    with nutchscrapy.open(tmp_path / "crawl") as db:
        for view, expected in shown.items():
            columns = ", ".join(f'"{column}"' for column in expected[0]) if expected else "*"
            found = db.sql(f"select to_json(t) from (select {columns} from {view}) t").fetchall()
            assert sorted(canonical(json.loads(row)) for (row,) in found) == sorted(map(canonical, expected))


def test_a_finished_crawl_is_searched_and_recrawled(release, web, tmp_path):
    crawls.unpack(release / "finished.tar.xz", tmp_path)
    crawl, site = tmp_path / "crawl", crawls.site_of(web, "finished")
    assert site.url("/article/7") in nutch("search", crawl, '"tide table 7"').stdout
    assert "cannot tell whether a login was needed" in failure("nutchserver", crawl, "-public")

    articles = crawls.serve_articles(site, site.page("/new", html("New", text="A lighthouse.")))
    scrapy_crawl(tmp_path, refetch="all")
    titles = {"Home", "New", *(f"Article {number}" for number in range(crawls.ARTICLES))}
    assert {title for (title,) in rows(crawl, "select title from pages")} == titles
    # Format 1 does not say when a body came, so each is asked for whole once.
    with_body = "select count(*), count(distinct url) from contents where contains(decode(body), 'Málaga')"
    assert rows(crawl, with_body) == [(2 * len(articles), len(articles))]
    assert site.url("/new") in nutch("search", crawl, "lighthouse").stdout
    assert site.url("/article/7") in nutch("search", crawl, '"tide table 7"').stdout
    assert "/private" not in site.paths()
    assert count_by_access(CrawlFolder(crawl), Config()).keys() == {False}


def test_earlier_pages_get_the_newer_columns_without_a_fetch(release, tmp_path):
    crawls.unpack(release / "finished.tar.xz", tmp_path)
    crawl, kept = tmp_path / "crawl", "select url, status, score, signature from crawldb order by url"
    before = rows(crawl, kept), rows(crawl, "select url, change from changes order by all")
    nutch("parse", "-dir", crawl / "segments")
    nutch("updatedb", crawl / "crawldb", "-dir", crawl / "segments")
    described = "select count(*) from pages where contains(main_text, 'Tide table') and robots = []"
    assert rows(crawl, described) == [(crawls.ARTICLES,)]
    assert (rows(crawl, kept), rows(crawl, "select url, change from changes order by all")) == before


def test_a_killed_crawl_fetches_only_what_it_had_not(release, web, tmp_path):
    crawls.unpack(release / "killed.tar.xz", tmp_path)
    articles = crawls.serve_articles(site := crawls.site_of(web, "killed"))
    scrapy_crawl(tmp_path, seeds=site.url())
    asked = [path for path in site.paths() if path in (*articles, "/")]
    assert len(asked) == len(set(asked)) == crawls.ARTICLES - crawls.ANSWERED_BEFORE_THE_KILL
    stored = rows(tmp_path / "crawl", "select url from pages where text != ''")
    assert sorted(stored) == sorted((site.url(path),) for path in (*articles, "/"))


def test_a_spiders_waiting_requests_reach_their_callbacks(release, web, tmp_path):
    crawls.unpack(release / "spider.tar.xz", tmp_path)
    shop, project = crawls.shop_project(web, tmp_path)
    # Its listing is gone, so the first prices can come only from the stored Requests.
    shop.site.page("/list/0", status=404)
    project.run()
    assert by_price(project.items) == shop.expected()
