"""An index holds exactly what it should, whatever happens to the crawl or to the run."""

import random
import shutil
from contextlib import closing

import pytest

from nutchscrapy.errors import LockedError
from nutchscrapy.index import extension_points
from nutchscrapy.index.record import Record
from nutchscrapy.index.update import update_index
from nutchscrapy.steps import executor
from nutchscrapy.steps.mergesegs import mergesegs
from nutchscrapy.store import sql, table
from nutchscrapy.store.crawl import CrawlFolder
from nutchscrapy.store.segment import segments_in
from nutchscrapy.store.table import CrawlDb
from tests.daskcluster import DaskCluster
from tests.index.memory import INDEXES, MEMORY, Index, Killed, Writer, article, crawl, held, update
from tests.s3server import s3, s3_server  # noqa: F401
from tests.steps.bench import A, B, C, files_in, moved
from tests.webserver import Reply

NOINDEX = '<meta name="robots" content="noindex">'


@pytest.fixture
def local(monkeypatch):
    """What the built-in search is sent."""
    monkeypatch.setitem(extension_points.INDEX_WRITERS.built_in, "local", MEMORY)
    monkeypatch.setattr(Writer, "reset", lambda writer: writer.index.documents.clear())
    return lambda bench, **options: update_index(bench.job, bench.folder, "local", **options)


def changes(result):
    return result.added, result.deleted


def test_only_changes_are_sent(bench):
    crawl(bench, {A: article("one"), B: article("two"), C: article("three")})
    assert changes(update(bench)) == (3, 0)
    before = files_in(bench.root / "index")
    assert changes(update(bench)) == (0, 0)
    assert files_in(bench.root / "index") == before
    bench.web |= {A: article("changed"), B: Reply(404)}
    bench.refetch()
    assert changes(update(bench)) == (1, 1)
    assert {url: each["content"].strip() for url, each in held().items()} == {A: "changed", C: "three"}
    bench.configure(skip_notmodified=False)
    update(bench)
    bench.refetch()
    assert changes(update(bench)) == (2, 0)


@pytest.mark.parametrize("failing", [A, B])
def test_a_passing_failure_of_either_twin_changes_nothing(bench, failing):
    bench.web |= {A: article("same"), B: article("same")}
    bench.inject(f"{A}\tnutch.score=2", B)
    bench.round()
    update(bench)
    assert bench.column("status") == {A: "db_fetched", B: "db_duplicate"}
    bench.web[failing] = Reply(503)
    bench.refetch()
    assert (changes(update(bench)), set(held())) == ((0, 0), {A})


def test_a_failure_does_not_bring_back_a_gone_page(bench):
    crawl(bench, {A: article("one"), B: article("two")})
    bench.web[A] = Reply(404)
    bench.refetch()
    bench.web |= {A: Reply(503), B: Reply(503)}
    bench.refetch()
    assert set(bench.column("status").values()) == {"db_unfetched"}
    update(bench)
    assert set(held()) == {B}


def test_a_twin_that_may_not_be_indexed_keeps_out_no_page(bench):
    bench.web |= {A: article("same", headers={"X-Robots-Tag": "noindex"}), B: article("same")}
    bench.inject(f"{A}\tnutch.score=2", B)
    bench.round()
    update(bench)
    assert set(held()) == {B}


def test_same_host_anchors_follow_the_links(bench, local):
    target, other = A + "target", A + "other"
    crawl(bench, {A: article("home", {target: "old words"}), target: article("it"), other: article("x")})
    local(bench)
    assert held()[target]["anchor"] == ["old words"]
    bench.web[A] = article("home", {other: "new words"})
    bench.round(add_days=100, condition=f"url = '{A}'")
    assert changes(local(bench)) == (3, 0)
    assert (held()[target].get("anchor"), held()[other]["anchor"]) == (None, ["new words"])
    crawl(bench, {A + "more": article("more", {other: "new words"})})
    bench.configure(boost_drift=100.0)
    assert changes(local(bench)) == (1, 0)


def test_a_score_must_drift_far_enough(bench):
    crawl(bench, {A: article("one")})
    update(bench)
    for score, boost in [(1.5, 1), (1.9, 1), (4, 2), (3, 2), (0.25, 0.5)]:
        bench.inject(f"{A}\tnutch.score={score}", update=True)
        update(bench)
        assert held()[A]["boost"] == boost


def test_searching_leaves_the_crawldb_alone_and_needs_no_lock(bench, local):
    crawl(bench, {A: article("same"), A + "copy": article("same")})
    before = files_in(bench.root / "crawldb")
    with CrawlDb.write(bench.folder.crawldb):
        assert local(bench).documents == 1
    assert files_in(bench.root / "crawldb") == before
    bench.refetch()
    with Record.write(bench.folder.root / "index" / "targets" / "local"), pytest.raises(LockedError):
        local(bench, wait=0)


def test_merging_or_deleting_segments_sends_and_loses_nothing(bench, tmp_path):
    crawl(bench, {A: article("one"), B: article("two")})
    crawl(bench, {C: article("three")})
    update(bench)
    merged = bench.folder.root / "merged"
    merged.make()
    mergesegs(bench.job, segments_in(bench.folder.segments), merged)
    shutil.rmtree(bench.root / "segments")
    (bench.root / "merged").rename(bench.root / "segments")
    assert changes(update(bench)) == (0, 0)
    shutil.rmtree(bench.root / "segments")
    assert (changes(update(bench)), set(held())) == ((0, 0), {A, B, C})
    bench.web[A] = Reply(410)
    bench.round(add_days=100, condition=f"url = '{A}'")
    assert (changes(update(bench)), set(held())) == ((0, 1), {B, C})


def test_a_reset_that_was_killed_is_done_again(bench, local):
    crawl(bench, {A: article("one")})
    held()["left by a record that is lost"] = {}
    with pytest.MonkeyPatch.context() as patch, pytest.raises(Killed):
        patch.setattr(Writer, "reset", lambda writer: Index(calls_left=0).step())
        local(bench)
    local(bench)
    assert set(held()) == {A}


def test_on_s3_and_on_a_cluster(bench, s3, s3_server, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.setattr(table, "PARTITION_ROWS", 4)
    monkeypatch.setattr(executor, "LEAST_TASK_ROWS", 2)
    bench.folder = CrawlFolder(f"{s3.url}/crawl")
    urls = [f"{site}{number}" for site in (A, B, C) for number in range(2)]
    crawl(bench, {url: article(url[-1]) for url in urls})
    with s3_server.in_use(), closing(DaskCluster(tmp_path, 1)) as cluster:
        bench.configure(dask_scheduler=cluster.address, dedup_order=("urlLength",))
        assert update(bench).added == 2
        bench.configure(dask_scheduler="")
    kept = {url for url, status in bench.column("status").items() if status != "db_duplicate"}
    assert kept == set(held()) and {url[-1] for url in kept} == {"0", "1"}
    assert changes(update(bench)) == (0, 0)


def test_each_target_has_its_own_record(bench):
    crawl(bench, {A: article("one")})
    update(bench, f"{MEMORY}:first")
    crawl(bench, {B: article("two")})
    assert [update(bench, f"{MEMORY}:{name}").added for name in ("second", "first")] == [2, 1]


@pytest.mark.parametrize("seed", range(2))
def test_any_history_with_kills_ends_as_a_fresh_index_would(bench, monkeypatch, seed):
    monkeypatch.setattr(sql, "BATCH_ROWS", 6)
    rng, urls = random.Random(seed), [f"{site}{number}" for site in (A, B) for number in range(5)]
    bench.configure(boost_drift=0.0, redirect_max=0)
    bench.inject(*urls)
    for turn in range(6):
        for url in rng.sample(urls, 5) if turn else urls:
            links = {rng.choice(urls): f"word{rng.randrange(3)}"}
            kinds = [article(f"text {turn} {url}", links)] * 3 + [article("twin"), article("x", head=NOINDEX)]
            bench.web[url] = rng.choice([*kinds, Reply(404), moved(urls[0])])
        bench.refetch()
        if rng.random() < 0.2:
            held().clear()
        INDEXES[""].calls_left = rng.randrange(4) if turn % 3 < 2 else float("inf")
        try:
            update(bench)
        except Killed:
            continue
        update(bench, f"{MEMORY}:fresh{turn}")
        lasting = ("content", "anchor", "boost", "digest")
        ours, fresh = (
            {url: [each.get(name) for name in lasting] for url, each in held(name).items()}
            for name in ("", f"fresh{turn}")
        )
        assert ours == fresh
        query = "select url from crawldb join pages using (url) where not noindex"
        query += " and status in ('db_fetched', 'db_notmodified')"
        assert set(ours) == {url for (url,) in bench.sql(query)}
