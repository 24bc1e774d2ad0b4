"""An unchanged page is stored once, and every reader still finds it in each segment that fetched it."""

import gzip
import random
import shutil
import zlib

import pytest
from warcio.archiveiterator import ArchiveIterator

from nutchscrapy.steps.unchanged import move_unchanged
from nutchscrapy.store.segment import Segment, segments_in
from nutchscrapy.store.table import CrawlDb
from tests.cli.running import nutch
from tests.steps.bench import A, B, Bench, page
from tests.upkeep.histories import URLS, content, pruned, random_reply

HISTORY = (
    "select url, segment, headers, body from contents order by all",
    "from fetches order by all",
    "from changes order by all",
)


class Gzipping(Bench):
    """Every other body arrives compressed, and never in the same bytes."""

    def _answer(self, row):
        answer = super()._answer(row)
        if answer["body"] is not None:
            answer |= {"body_size": len(answer["body"]), "body_crc32": zlib.crc32(answer["body"])}
        if answer["body"] and len(self.requests) % 2:
            answer |= {
                "body": gzip.compress(answer["body"], mtime=len(self.requests)),
                "body_encoding": "gzip",
            }
        return answer


@pytest.fixture
def bench(tmp_path):
    made = Gzipping(tmp_path / "crawl")
    yield made
    made.job.close()


def moved(bench):
    with CrawlDb.write(bench.folder.crawldb) as crawldb:
        count = move_unchanged(bench.job, crawldb, bench.folder.segments)
        crawldb.commit()
    return count


def nights(bench, frozen, count, rng=None):
    for _ in range(count):
        if rng:
            bench.web |= {url: random_reply(rng) for url in rng.sample(URLS, 4)}
        bench.refetch()
        frozen.wait(1)


def start(bench, frozen, count, rng=None):
    bench.web = {url: page(*URLS[number : number + 3], text=url) for number, url in enumerate(URLS)}
    bench.inject(*URLS)
    nights(bench, frozen, count, rng)
    return sorted(bench.root.glob("segments/*"))


def stored_bodies(bench):
    return sum(len(rows["body"].drop_null()) for each in segments(bench) for rows in each.tables("fetch"))


def segments(bench):
    return segments_in(bench.folder.segments)


def dump(segment, out):
    nutch("readseg", "-dump", segment, out)
    return (out / "dump").read_text()


def responses(folder):
    with next(folder.iterdir()).open("rb") as file:
        return sorted(
            (record.rec_headers["WARC-Target-URI"], record.content_stream().read())
            for record in ArchiveIterator(file)
            if record.rec_type in ("response", "conversion")
        )


@pytest.mark.ci
@pytest.mark.parametrize("seed", [1, 2])
def test_no_view_changes_and_replaced_segments_can_be_deleted(bench, frozen, seed):
    rng = random.Random(seed)
    start(bench, frozen, 0)
    for _ in range(2):
        nights(bench, frozen, 2, rng)
        before = content(bench), [bench.sql(query) for query in HISTORY]
        assert moved(bench)
        assert (content(bench), [bench.sql(query) for query in HISTORY]) == before
    current = {name for (name,) in bench.sql("select segment from pages")}
    bench.web = {url: reply if reply.status == 200 else page() for url, reply in bench.web.items()}
    nights(bench, frozen, 1)
    assert moved(bench) and len(current) > 1
    before, current = content(bench), {name for (name,) in bench.sql("select segment from pages")}
    for segment in segments(bench)[:-1]:
        if segment.name not in current:
            shutil.rmtree(segment.folder.path)
    assert content(bench) == before
    pruned(bench)
    assert content(bench) == before


def test_commands_read_an_old_segment_whole(bench, frozen, tmp_path):
    first, second, _ = start(bench, frozen, 3, random.Random(3))

    def outputs(name):
        (out := tmp_path / name).mkdir()
        nutch("warc", out / "warc", first, second, "-includeParseText")
        nutch("dump", "-segment", first, "-outputDir", out / "files", "-flatdir")
        nutch("mergesegs", out / "merged", first, second)
        nutch("invertlinks", out / "linkdb", first, "-D", "linkdb.ignore.internal.links=false")
        nutch("inject", out / "crawldb", tmp_path / "seeds.txt")
        nutch("updatedb", out / "crawldb", "-dir", first.parent)
        rebuilt = Bench(out)
        found = [
            dump(first, out / "first"),
            dump(next((out / "merged").iterdir()), out / "both"),
            nutch("readseg", "-get", second, URLS[0]).stdout,
            nutch("readseg", "-list", "-dir", first.parent).stdout,
            responses(out / "warc"),
            sorted(path.read_bytes() for path in (out / "files").iterdir() if path.suffix != ".json"),
            rebuilt.sql("from linkdb order by all"),
            rebuilt.sql("select url, status, round(score, 4), signature from crawldb order by all"),
        ]
        rebuilt.job.close()
        assert all(found)
        return found

    before = outputs("before")
    assert moved(bench) > len(URLS)
    assert outputs("after") == before


def test_one_copy_is_left_and_a_reader_keeps_its_files(bench, frozen):
    first, *_ = start(bench, frozen, 2)
    with bench.folder.segments.watched():
        assert moved(bench) == len(URLS)
    assert Segment.load(bench.folder.segments / first.name).unnamed_bytes()
    nights(bench, frozen, 1)
    assert moved(bench) == stored_bodies(bench) == len(URLS)
    assert not any(segment.unnamed_bytes() for segment in segments(bench))
    assert [segment.count("links") > 0 for segment in segments(bench)] == [False, False, True]


def test_nothing_moves_into_an_outage_or_an_unapplied_segment(bench, frozen):
    bench.web = {A: page(text="a"), B: page(text="b")}
    bench.inject(A, B)
    nights(bench, frozen, 1)
    (folder,) = bench.generate(add_days=100)
    bench.fetch(folder)
    assert moved(bench) == 0
    with Segment.write(folder) as segment:
        segment.commit(held={A.rstrip("/"): "down"})
    bench.updatedb(folder)
    assert moved(bench) == 1
    assert next(segments(bench)[0].tables("parse"))["url"].to_pylist() == [A]


def test_without_the_newest_segment_its_pages_are_missing_and_not_empty(bench, frozen, tmp_path):
    first, second = start(bench, frozen, 2)
    moved(bench)
    shutil.rmtree(second)
    assert bench.sql("from pages") == bench.sql("from contents") == []
    assert "Content::" not in dump(first, tmp_path / "out")
    nutch("parse", first)
    assert bench.sql("from pages") == []
