"""Folding old small segments changes nothing that a reader sees, but the rounds' names."""

import random

import pytest

import nutchscrapy
from benchmarks.simulator import Simulator
from nutchscrapy import clock
from nutchscrapy.steps import fold
from nutchscrapy.steps.unchanged import move_unchanged
from nutchscrapy.store.segment import segments_in
from nutchscrapy.store.table import CrawlDb, LinkDb
from tests.cli.running import nutch
from tests.steps.bench import A, page

VIEWS = (
    "select url, title, text from pages where url in (select url from crawldb where status != 'db_gone')",
    "select url, status, fetch_time from fetches",
    "select url, body from contents",
    "from changes",
    "from linkdb",
)


@pytest.fixture
def crawl(tmp_path, monkeypatch):
    """Eight rounds of edits and deletions. The third is dated in the future."""
    monkeypatch.setattr(fold, "RECENT", 1)
    monkeypatch.setattr(fold, "LEAST_RUN", 2)
    rng = random.Random(1)

    def web(url, now):
        return page("/1", "/2", "/3", text=str(rng.randrange(3))) if url == A or rng.random() < 0.8 else None

    with Simulator(tmp_path / "crawl", web, linkdb_ignore_internal=False) as crawl:
        crawl.inject(A)
        for days in (1, 40, -39, 1, 1, 1, 1, 1):
            crawl.step(days * clock.DAY, refetch_before=crawl.now)
        yield crawl


def seen(crawl):
    return [sorted(crawl.sql(view), key=repr) for view in VIEWS]


def folded(crawl):
    crawl.invertlinks()
    with CrawlDb.write(crawl.folder.crawldb) as crawldb, LinkDb.write(crawl.folder.linkdb) as linkdb:
        move_unchanged(crawl.job, crawldb, crawl.folder.segments)
        count = fold.fold_segments(crawl.job, crawldb, linkdb, crawl.folder.segments)
        present = {segment.identity for segment in segments_in(crawl.folder.segments)}
        assert crawldb.state["applied"].keys() == linkdb.state["applied"].keys() == present
    return count


@pytest.mark.parametrize("most_rewritten", [1, 1000])
def test_every_view_keeps_its_rows_through_folds_of_folds(crawl, monkeypatch, most_rewritten):
    monkeypatch.setattr(fold, "_MOST_REWRITTEN", most_rewritten)
    for count in (7, 2, 2):
        crawl.invertlinks()
        before, records = seen(crawl), crawl.records()
        assert folded(crawl) >= count
        assert seen(crawl) == before
        assert not crawl.updatedb(*(each.folder for each in segments_in(crawl.folder.segments))).applied
        assert crawl.records() == records and not crawl.generate()
        for _ in range(2):
            crawl.step(refetch_before=crawl.now)
    assert len(crawl.folder.segments.names()) == 5
    assert "is sound" in nutch("check", crawl.root).stdout
    files = [len(segment.files("past")) for segment in segments_in(crawl.folder.segments)]
    assert (max(files) > 1) == (most_rewritten == 1)


def test_a_reader_keeps_its_segments_until_a_later_fold(crawl):
    with nutchscrapy.open(crawl.root) as views:
        assert folded(crawl) == 7
        assert views.execute("select count(*) from fetches").fetchall() == crawl.sql(
            "select count(*) from fetches"
        )
    del views
    assert len(crawl.folder.segments.names()) == 9
    crawl.step(refetch_before=crawl.now)
    folded(crawl)
    assert len(crawl.folder.segments.names()) == 3


def test_a_kill_after_the_merge_loses_nothing_and_pays_nothing_twice(crawl, monkeypatch):
    crawl.invertlinks()
    before, records = seen(crawl), crawl.records()
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(fold, "_retire_inputs", lambda *_: 1 / 0)
        folded(crawl)
    assert seen(crawl) == before
    crawl.updatedb(*(each.folder for each in segments_in(crawl.folder.segments)))
    folded(crawl)
    assert (seen(crawl), crawl.records(), len(crawl.folder.segments.names())) == (before, records, 2)


def test_prune_frees_the_versions_that_a_fold_kept(crawl):
    folded(crawl)
    pages, fetches, *_, changes, _ = seen(crawl)
    crawl.now += 50 * clock.DAY
    nutch("prune", crawl.root)
    after = seen(crawl)
    assert after[0] == pages and len(after[1]) <= 8 < len(fetches) and after[3] == changes
