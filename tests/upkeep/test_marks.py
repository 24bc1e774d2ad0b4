"""What dedup, the traps and the sitemaps have written in a crawldb stays true through upkeep."""

import pyarrow as pa
import pytest

from nutchscrapy import clock
from nutchscrapy.cli.main import main
from nutchscrapy.steps.sitemaps.admission import ENTRIES
from nutchscrapy.steps.sitemaps.update import update_crawldb
from nutchscrapy.steps.traps.sites import save_sites, stored_sites
from nutchscrapy.store.hosts import SitemapDb, sitemaps_beside
from nutchscrapy.store.table import CrawlDb
from tests.index.memory import held, update
from tests.steps.bench import A, B, page
from tests.steps.test_mergesegs import merge_in_place
from tests.traps import test_near as near
from tests.upkeep.histories import pruned
from tests.upkeep.test_merging import DROP_X, benches, merge
from tests.webserver import Reply, html

__all__ = ["benches"]

TWINS = (near.page("Kettles", near.TEXT), near.page("Kettles (mirror)", f"A note. {near.TEXT[:-20]}"))


def listed_in_a_sitemap(bench, url, **given):
    entry = {"url": url, "score": 0.5, "seed": False, "vouched": False} | given
    with (
        CrawlDb.write(bench.folder.crawldb) as crawldb,
        SitemapDb.write(sitemaps_beside(bench.folder.crawldb), create=True) as table,
    ):
        table.commit({"entries": [table.save_table("entries", pa.Table.from_pylist([entry], ENTRIES))]})
        update_crawldb(bench.job, crawldb, table)


def hold_back(bench):
    with CrawlDb.write(bench.folder.crawldb) as crawldb, bench.job.queries(crawldb) as db:
        crawldb.rewrite(db, 0, f"select * replace (if(seed, null, '/*') as trap) from {crawldb.rows(0)}")
        save_sites(
            db, crawldb, f"select * replace ({clock.now()} as sampled_time) from {stored_sites(crawldb)}"
        )
        crawldb.commit()


def test_two_crawls_that_kept_different_twins_do_not_lose_both(benches, frozen):
    one, two, merged = benches
    for each, kept in ((one, A), (two, B)):
        each.web = dict(zip((A, B), TWINS, strict=True))
        each.inject(f"{kept}\tnutch.score=9")
        each.round()
    frozen.wait(1)
    for each, copy in ((one, B), (two, A)):
        each.inject(copy)
        each.round()
        assert list(near.marks(each, "-near")) == [copy]
    merge(benches, "crawldb")
    assert near.marks(merged, "") == {}


@pytest.mark.parametrize("command", ["mergedb", "updatedb"])
def test_a_page_is_no_duplicate_of_itself_once_its_twins_url_is_normalised(benches, frozen, command):
    one, _, merged = benches
    one.web = dict(zip((A, A + "x"), TWINS, strict=True))
    for url in one.web:
        one.inject(url)
        one.round()
        frozen.wait(1)
    assert near.marks(one, "-near", "-compareOrder", "urlLength") == {A + "x": (A, "text")}
    words = [merged.folder.crawldb, one.folder.crawldb]
    if command == "updatedb":
        merged, words = one, [one.folder.crawldb, "-dir", one.folder.segments]
    assert not main([command, *map(str, words), "-normalize", f"-Durlnormalizer.regex.rules={DROP_X}"])
    assert near.marks(merged, "") == {}
    if command == "updatedb":
        update(one)
        assert A in held()


def test_the_record_fetched_last_wins_although_a_sitemap_has_made_it_due(benches, frozen):
    one, two, merged = benches
    for each in (one, two):
        each.web = {A: page(text=each.root.name)}
        each.inject(A)
        each.round()
        frozen.wait(1)
    listed_in_a_sitemap(two, A, changed=clock.now())
    merge(benches, "crawldb")
    assert merged.column("signature") == two.column("signature")
    assert merged.select() == [{A}]


def test_a_url_that_becomes_a_seed_is_no_longer_held_back(benches, frozen):
    one, two, merged = benches
    two.inject(A + "1")
    frozen.wait(1)
    one.web = {A: page(A + "1", A + "2", A + "3")}
    one.inject(A)
    one.round()
    hold_back(one)
    listed_in_a_sitemap(one, A + "2", seed=True)
    merge(benches, "crawldb")
    assert merged.select() == [{A + "1", A + "2"}]


def test_a_dumped_crawldb_can_still_release_what_is_held_back(benches):
    one, _, copy = benches
    one.web = {A: page(A + "1")}
    one.inject(A)
    one.round()
    hold_back(one)
    words = ["readdb", one.folder.crawldb, "-dump", copy.folder.crawldb, "-format", "crawldb"]
    assert not main(list(map(str, words)))
    assert copy.select() == []
    copy.configure(trap_policy="off")
    assert copy.select() == [{A + "1"}]


def test_prune_keeps_the_body_fetched_last_though_its_list_is_older(bench, frozen):
    bench.inject(A)
    first, second = bench.generate() + bench.generate()
    for folder, text in ((second, "old"), (first, "new")):
        bench.web = {A: page(text=text)}
        bench.fetch(folder)
        bench.updatedb(folder)
        frozen.wait(1)
    pruned(bench)
    assert any(b"new" in body for (body,) in bench.sql("select body from contents"))


def test_changed_link_rules_still_bring_whole_pages_after_mergesegs(bench):
    bench.web = {A: Reply(200, {"ETag": "1"}, html("", B))}
    bench.inject(A)
    bench.round()
    bench.updatedb(*merge_in_place(bench))

    def etag():
        return {row["url"]: row["etag"] for row in bench.listed(*bench.generate(add_days=100))}[A]

    assert etag() == "1"
    bench.configure(max_outlinks=7)
    assert etag() is None
