"""prune frees space, and changes nothing that is read from a page's newest version."""

import gc

import pytest

import nutchscrapy
from nutchscrapy.config import Config
from nutchscrapy.index.update import update_index
from nutchscrapy.steps.pages import update_pages
from nutchscrapy.store.crawl import CrawlFolder
from nutchscrapy.store.files import Folder
from nutchscrapy.store.segment import Segment
from nutchscrapy.store.table import CrawlDb
from tests.cli.running import failure, nutch
from tests.steps.bench import A, B, C, files_in, page
from tests.upkeep.histories import content, live, pruned
from tests.webserver import Reply, html

FETCHES = "select url, segment, status from fetches order by all"


def twice(bench, frozen):
    """Three pages, of which two are replaced after ten days and one then answers 304."""
    bench.web = {A: page(B, text="one"), B: page(text="one"), C: Reply(200, {"ETag": "c"}, html("", A))}
    bench.inject(A, B, C)
    first = bench.round()
    frozen.wait(10)
    bench.web |= {A: page(C, text="two"), B: page(text="two"), C: Reply(304)}
    return first, bench.refetch()


def needed(fetches, parses):
    def newest(statuses):
        return {url: segment for url, segment, status in fetches if status.endswith(statuses)}.items()

    return {*newest(""), *newest(("success", "gone", "perm", "temp")), *newest("success"), *parses}


def test_only_what_is_needed_stays_and_nothing_changes(bench, frozen):
    live(bench, frozen, 0, rounds=5)
    update_pages(bench.job, bench.folder.segments)
    before, fetches = content(bench), bench.sql(FETCHES)
    kept = needed(fetches, bench.sql("select url, segment from pages"))

    assert pruned(bench).fetches == len(fetches) - len(kept) > 0
    assert {row[:2] for row in bench.sql(FETCHES)} == kept
    assert content(bench) == before
    files = files_in(bench.root)
    assert pruned(bench).fetches == 0 and files_in(bench.root) == files


def test_the_index_and_conditional_requests_go_on(bench, frozen):
    first, second = twice(bench, frozen)
    bench.refetch()
    assert update_index(bench.job, bench.folder, "local").documents == 3
    replaced, done = Segment.load(second).identity, pruned(bench)
    with CrawlDb.read(bench.folder.crawldb) as crawldb:
        assert crawldb.state["emptied"] == [replaced]
    assert (done.fetches, done.thinned, done.removed) == (5, 1, 1) and done.freed_bytes
    assert Segment.load(first).count("fetch") == 1 and not second.exists()

    indexed = update_index(bench.job, bench.folder, "local")
    assert (indexed.documents, indexed.deleted) == (3, 0)
    (listed,) = bench.generate(add_days=100)
    assert {row["url"]: row["etag"] for row in bench.listed(listed)}[C] == "c"


def test_young_fetches_and_segments_with_little_to_drop_stay(bench, frozen):
    twice(bench, frozen)
    assert pruned(bench, 11).fetches == pruned(bench, least_share=0.7).fetches == 0
    assert pruned(bench, 9, least_share=0.6).fetches == 2


@pytest.mark.parametrize("stage", ["listed", "not applied", "not parsed", "being written"])
def test_an_unsettled_segment_stays_and_replaces_nothing(bench, frozen, stage):
    bench.web = {A: page(text="one")}
    bench.inject(A)
    first = bench.round()
    (second,) = bench.generate(add_days=100)
    if stage != "listed":
        bench.fetch(second, parse=stage != "not parsed")
    if stage in ("not parsed", "being written"):
        bench.updatedb(second)
    with Segment.write(first if stage == "being written" else second):
        files = files_in(bench.root)
        assert len(pruned(bench).unsettled) == 1
        assert files_in(bench.root) == files


def test_a_fetch_that_stored_no_body_does_not_replace_one(bench, frozen):
    with Segment.write(twice(bench, frozen)[1]) as segment:
        segment.commit(bodies_dropped=True)
    assert pruned(bench).fetches == 0


def test_a_reader_keeps_its_files_until_a_later_prune(bench, frozen):
    twice(bench, frozen)
    bench.refetch()
    reader = nutchscrapy.open(bench.root)
    first = pruned(bench)
    assert first.waiting_bytes and not (first.freed_bytes or first.removed)
    assert reader.sql("select count(body) from contents").fetchall() == [(7,)]
    assert bench.sql("select count(body) from contents") == [(3,)]
    del reader
    gc.collect()
    second = pruned(bench)
    assert (second.freed_bytes, second.waiting_bytes, second.removed) == (first.waiting_bytes, 0, 1)


@pytest.mark.parametrize("call", ["create", "delete", "discard"])
def test_it_can_stop_anywhere(bench, frozen, monkeypatch, call):
    twice(bench, frozen)
    bench.refetch()
    before, real = content(bench), getattr(Folder, call)

    def stop(folder, *arguments):
        if "segments" in str(folder) and (arguments or call == "discard"):
            patch.undo()
            raise KeyboardInterrupt
        real(folder, *arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Folder, call, stop)
        pruned(bench)
    assert content(bench) == before
    assert not pruned(bench).waiting_bytes
    assert len(bench.sql(FETCHES)) == 4 and len(bench.folder.segments.names(hidden=True)) == 2


def test_on_s3_replaced_files_stay_for_a_time(bench, frozen, s3):
    bench.folder = CrawlFolder(f"{s3.url}/crawl")
    first, _ = twice(bench, frozen)
    before = content(bench)
    assert pruned(bench).waiting_bytes
    bench.folder = CrawlFolder(Folder(f"{s3.url}/crawl", Config(s3_keep_minutes=0).storage))
    done = pruned(bench)
    assert done.freed_bytes and not done.waiting_bytes
    assert {name for name in first.names() if "parquet" in name} == Segment.load(first).manifest.file_names()
    assert content(bench) == before


def test_the_command(bench, frozen):
    twice(bench, frozen)
    assert "0 old versions dropped" in nutch("prune", bench.root, "-olderThan", "2w").stderr
    assert "2 old versions dropped, 1 segment thinned" in nutch("prune", bench.root).stderr
    assert "must be an age" in failure("prune", bench.root, "-olderThan", "30")
    assert "is not a crawl" in failure("prune", bench.root / "segments")
