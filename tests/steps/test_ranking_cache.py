"""generate lists the same URLs from heads as from whole bases."""

import random
import shutil
from collections import Counter

import pytest

from nutchscrapy import clock
from nutchscrapy.steps import ranking, ranking_cache
from nutchscrapy.store import table
from nutchscrapy.store.table import CrawlDb
from tests.steps.bench import Bench

ROWS = 3000


@pytest.fixture(autouse=True)
def small(monkeypatch):
    monkeypatch.setattr(table, "PARTITION_ROWS", 2000)
    monkeypatch.setattr(table, "SMALL_BASE_ROWS", 2)
    monkeypatch.setattr(ranking, "_SAMPLE_ROWS", 100)
    monkeypatch.setattr(ranking_cache, "LEAST_ROWS", 1)
    monkeypatch.setattr(ranking_cache, "ROUNDS", 3)


def store(bench, numbers, score, days):
    """Write rows, each due in so many days. Both are SQL of the row's `n`."""
    rows = f"""
        select 'h' || n % 40 || '.example' as host, 'http://' || host || '/' || n as url, 1 as status,
            ({score})::float as score, 86400 as fetch_interval, 1 as depth,
            {clock.now()} + ({days})::bigint * {clock.DAY} as fetch_time,
            if(n % 3 = 0, {clock.now()} - n % 30 * {clock.DAY}::bigint, null) as last_fetch_time
        from (select unnest({list(numbers)}) as n)"""
    with CrawlDb.write(bench.folder.crawldb, create=True) as crawldb, bench.job.queries(crawldb) as db:
        crawldb.make_room(db, max(0, ROWS - len(crawldb)))
        db.execute(f"create temp table given as {rows}")
        for part, piece in crawldb.changing(db, "given"):
            crawldb.check_in(db, part, f"from {piece}")
        crawldb.commit()


def head_names(bench):
    return {path.name for path in bench.root.glob("crawldb/head-*")}


@pytest.mark.parametrize("seed", range(3))
def test_lists_are_the_same_whatever_changes(bench, frozen, seed, tmp_path, monkeypatch):
    rng, uses = random.Random(seed), Counter()
    score = ["1", "hash(n) % 1000 / 7", "if(n % 500 = 0, 'inf'::float, n % 3)"][seed]
    store(
        bench,
        range(ROWS),
        score,
        ["hash(n, 1) % 20 - 8", "hash(n, 1) % 130 - 20", "hash(n, 1) % 80"][seed].replace(
            "hash(n, 1)", "(hash(n, 1) >> 1)::bigint"
        ),
    )
    for turn in range(14):
        wanted = {"top_n": rng.choice([9, 9, 9, 20, None if seed == 2 else 9])}
        odd = [
            {"add_days": 9},
            {"add_days": -9},
            {"refetch_before": frozen.time - 27 * clock.DAY},
            {"condition": "url like '%7'"},
            {"segments": 2},
        ]
        wanted |= rng.choice([*odd, *[{}] * 6])
        bench.configure(max_per_key=rng.choice([1, -1, -1, -1]))
        whole = Bench(tmp_path / "whole", max_per_key=bench.job.config.max_per_key)
        shutil.copytree(bench.root / "crawldb", whole.root / "crawldb")
        with monkeypatch.context() as patch, whole.job:
            patch.setattr(ranking_cache, "LEAST_ROWS", 10**9)
            expected = whole.select(**wanted)
        shutil.rmtree(whole.root)
        before = head_names(bench)
        assert bench.select(**wanted) == expected, (turn, wanted)
        uses["kept" if before and before == head_names(bench) else "made"] += bool(head_names(bench))
        taken = [int(url.rpartition("/")[2]) for urls in expected for url in urls]
        changed = rng.sample(range(ROWS + 50), rng.choice([5, 5, 5, 1600]))
        store(
            bench,
            {*taken[:30], *changed},
            f"({score}) * {rng.choice([0.5, 1, 2])}",
            f"n * {turn} % 97 + if(n % 50 = 0, -99, 1)",
        )
        frozen.wait(rng.choice([0, 0, 1, 2, 35]))
    assert uses["kept"] > 1 < uses["made"]


@pytest.mark.parametrize(
    ("days", "top_n", "listed"), [(0, 9, [9]), (5, None, []), ("least(n // 7, 5)", None, [7])]
)
def test_a_small_round_reads_no_base(bench, frozen, days, top_n, listed):
    store(bench, range(ROWS), "1", days)
    expected = bench.select(top_n=top_n)
    assert list(map(len, expected)) == listed
    with CrawlDb.read(bench.folder.crawldb) as crawldb:
        assert sum(crawldb.count(f"head-{part}") for part in range(crawldb.partitions)) < ROWS / 4
    for path in bench.root.glob("crawldb/base-*"):
        path.write_bytes(bytes(path.stat().st_size))
    frozen.wait(0.5)
    assert bench.select(top_n=top_n) == expected
