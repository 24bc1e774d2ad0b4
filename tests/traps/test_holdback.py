import logging
import shutil

import pytest

from benchmarks.simulator import Simulator
from benchmarks.trap_sites import HOME, Author
from nutchscrapy import clock
from nutchscrapy.crawl import report
from nutchscrapy.fetch.tally import Tally
from nutchscrapy.steps import traps
from nutchscrapy.steps.mergedb import mergedb
from nutchscrapy.steps.overview import overview
from nutchscrapy.steps.traps.holdback import SAMPLES
from nutchscrapy.store import views
from nutchscrapy.store.table import CrawlDb, HostDb

FREE, EACH_ROUND = 50, 40
SETTINGS = {"trap_free_urls": FREE, "trap_round_urls": EACH_ROUND}
AUTHOR = Author(5, scale=0.06)
LOOP = AUTHOR.deeper_paths()


def held(crawl):
    return {url: pattern for url, pattern in crawl.column("trap").items() if pattern}


def explain(crawl, url):
    with views.reader() as db:
        return traps.explain(db, crawl.folder, url)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    with Simulator(tmp_path_factory.mktemp("traps") / "crawl", LOOP.web, **SETTINGS) as crawl:
        crawl.inject(HOME)
        assert crawl.crawl(13) < 13
    return crawl


@pytest.fixture
def crawl(finished, tmp_path):
    shutil.copytree(finished.root, tmp_path / "crawl")
    with Simulator(tmp_path / "crawl", LOOP.web, **SETTINGS) as crawl:
        crawl.now = finished.now
        yield crawl


def test_urls_that_keep_growing_are_cut_and_the_rest_are_counted_and_explained(finished, crawl, caplog):
    assert sum(map(bool, map(LOOP.real, finished.requests))) == LOOP.pages
    fetched = sum(url.count("/") > 6 for url in finished.requests)
    assert fetched < 125 + 2 * EACH_ROUND
    url, pattern = min(held(crawl).items())
    assert pattern.endswith("/**")
    reason = f"after {fetched} fetches of {pattern}, "
    assert explain(crawl, url).reason.startswith(reason)
    assert explain(crawl, HOME) is explain(crawl, "http://other.example/") is None
    with (
        CrawlDb.read(crawl.folder.crawldb) as crawldb,
        HostDb.read(crawl.folder.hostdb, missing_ok=True) as hostdb,
        caplog.at_level(logging.INFO),
    ):
        report.summary(crawl.folder, Tally(), crawl.job, overview(crawl.job, crawldb, hostdb), resumed=False)
    assert f"Held back: {len(held(crawl))} URLs like {pattern}" in caplog.text
    assert "nothing is due until" in caplog.text


def test_a_later_run_takes_samples_and_good_ones_bring_the_rest_back(crawl):
    assert len(crawl.step(run_started=crawl.now)) == SAMPLES
    assert not crawl.step()
    crawl._answers = lambda url, now: AUTHOR.page(url, now, "New", AUTHOR.words(30, url))
    waiting = set(held(crawl))
    crawl.now += clock.DAY
    crawl.crawl(5)
    assert waiting <= set(crawl.requests) and not held(crawl)


@pytest.mark.parametrize("policy", ["last", "off"])
def test_the_user_may_ask_for_them(crawl, policy):
    waiting, seed = set(held(crawl)), "http://other.example/"
    crawl.configure(trap_policy=policy)
    crawl.inject(seed)
    crawl._answers = lambda url, now: None
    if policy == "last":
        assert crawl.step() == [seed]
    assert {*crawl.step(), *crawl.step()} - {seed} == waiting


def test_a_seed_is_never_held_back(crawl):
    crawl.inject(url := min(held(crawl)))
    assert crawl.step() == [url]


def test_a_merged_crawldb_can_still_release_them(crawl, finished):
    waiting = set(held(crawl))
    shutil.rmtree(crawl.root / "crawldb")
    with (
        CrawlDb.read(finished.folder.crawldb) as old,
        CrawlDb.write(crawl.folder.crawldb, create=True) as new,
    ):
        mergedb(crawl.job, new, [old])
    assert explain(crawl, min(waiting))
    crawl.configure(trap_policy="off")
    assert set(crawl.step()) == waiting


def test_a_verdict_outlives_its_segments(crawl):
    crawl.configure(refetch_missing=False)
    shutil.rmtree(crawl.root / "segments")
    assert len(crawl.step(run_started=crawl.now)) == SAMPLES
    assert not crawl.step()


def test_rotating_ids_cost_no_page(tmp_path):
    site = Author(6, scale=0.3).rotating_ids()
    with Simulator(tmp_path / "crawl", site.web, trap_free_urls=150) as crawl:
        crawl.inject(HOME)
        assert crawl.crawl(15) < 15
        assert len(set(map(site.real, crawl.requests))) == site.pages
        assert any("differ only in" in explain(crawl, url).reason for url in sorted(held(crawl))[-1:])


@pytest.mark.parametrize(("kind", "pattern"), [("subdomains", "*.site.example/**"), ("searches", "?q=*")])
def test_minted_names_are_not_content(tmp_path, kind, pattern):
    site = getattr(AUTHOR, kind)()
    with Simulator(tmp_path / "crawl", site.web, trap_free_urls=200, trap_round_urls=20) as crawl:
        crawl.inject(HOME)
        crawl.crawl(6)
        assert len(crawl.step()) == len(crawl.step()) == 20
        assert [each.endswith(pattern) for each in set(held(crawl).values())] == [True]
        assert sum(map(bool, map(site.real, crawl.requests))) == site.pages


@pytest.mark.parametrize("kind", ["bare_listings", "photos", "figures", "files", "scripted"])
def test_thin_real_pages_are_never_held_back(tmp_path, kind):
    site = getattr(Author(7, scale=0.08), kind)()
    with Simulator(tmp_path / "crawl", site.web, trap_free_urls=50) as crawl:
        crawl.inject(HOME)
        while crawl.step(top_n=90):
            assert not held(crawl)
        assert sum(map(bool, map(site.real, crawl.requests))) == site.pages
