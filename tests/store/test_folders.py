import errno
import gc
import os
import shutil
import threading

import duckdb
import pytest

import nutchscrapy
from nutchscrapy.errors import InputError, LockedError, StorageError
from nutchscrapy.steps.executor import Step
from nutchscrapy.steps.job import explained
from nutchscrapy.steps.stale import correct_stale
from nutchscrapy.store import sql, table
from nutchscrapy.store.files import Folder
from nutchscrapy.store.segment import Segment
from nutchscrapy.store.table import CrawlDb, LinkDb
from tests.steps.bench import A, B, Bench, C, files_in, moved, page

WEB = {A: moved(B), B: page(A, C), C: page(B)}
COUNTS = "select " + ", ".join(f"(select count(*) from {view})" for view in ("crawldb", "pages", "linkdb"))


def crawled(bench):
    bench.web = dict(WEB)
    bench.inject(A)
    segment = bench.round()
    bench.invertlinks()
    return segment


@pytest.mark.parametrize("name", ['it\'s "a" {b}, 100%20', "[*?]", "url=b", "爬虫 é", "~"])
def test_odd_folder_names(tmp_path, monkeypatch, name):
    monkeypatch.setattr(table, "PARTITION_ROWS", 2)
    monkeypatch.chdir(tmp_path)
    bench = Bench((tmp_path / name).relative_to(tmp_path))
    crawled(bench)
    bench.round()
    assert bench.sql(COUNTS) == [(3, 2, 2)]
    assert {path.name for path in tmp_path.iterdir()} == {name, "seeds.txt"}


@pytest.mark.parametrize("name", [b"caf\xe9", b"a\\b"])
def test_names_that_duckdb_cannot_read_are_refused(tmp_path, name):
    with pytest.raises(InputError, match="cannot hold a crawl"):
        Bench(tmp_path / os.fsdecode(name)).inject(A)


def test_a_copy_is_a_crawl_of_its_own_and_can_be_moved_mid_round(bench, tmp_path):
    bench.inject(A)
    [segment] = bench.generate()
    before = files_in(bench.root)
    shutil.copytree(bench.root, tmp_path / "copy")
    copy = Bench((tmp_path / "copy").rename(tmp_path / "moved"), WEB)
    folder = copy.folder.segments / segment.name
    assert Segment.load(folder).crawldb_folder.path.resolve() == copy.folder.crawldb.path
    copy.fetch(folder)
    copy.updatedb(folder)
    assert copy.sql(COUNTS) == [(3, 1, 0)]
    assert files_in(bench.root) == before


def test_archives_and_copies_beside_segments_are_not_more_segments(bench):
    segment = crawled(bench).path
    shutil.copytree(segment, segment.with_suffix(".bak"))
    segment.with_suffix(".tar.gz").touch()
    assert bench.sql(COUNTS) == [(3, 1, 2)]


def test_a_reader_keeps_its_version_through_every_step(bench):
    segment = crawled(bench)
    views = nutchscrapy.open(bench.root)
    bench.round()
    bench.parse(segment)
    bench.invertlinks()
    assert views.execute(COUNTS).fetchall() == [(3, 1, 2)]
    assert bench.sql(COUNTS) == [(3, 2, 3)]
    del views
    gc.collect()
    for kind, folder in [(CrawlDb, bench.folder.crawldb), (LinkDb, bench.folder.linkdb), (Segment, segment)]:
        with kind.write(folder) as dataset:
            assert set(folder.names()) == dataset.manifest.file_names() | {dataset.manifest.name}


def test_readers_beside_a_writer_see_whole_steps(bench):
    bench.web = {f"{A}{n}": page(f"/{n + 1}") for n in range(8)}
    bench.inject(A + "0")
    writer = threading.Thread(target=lambda: [bench.round() for _ in bench.web])
    writer.start()
    try:
        while writer.is_alive():
            [(waiting, known, pages)] = bench.sql("""
                select count_if(status = 'db_unfetched'), count(*), (select count(*) from pages) from crawldb
            """)
            assert waiting == 1
            assert pages >= known - 1
    finally:
        writer.join()
    assert len(bench.records()) == 9


def test_one_writer_at_a_time(bench):
    bench.inject(A)
    with CrawlDb.write(bench.folder.crawldb), pytest.raises(LockedError):
        bench.inject(B)
    bench.inject(C)
    assert set(bench.records()) == {A, C}


def test_a_file_system_without_hard_links(bench, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(os, "link", refuse)
    crawled(bench)
    assert bench.sql(COUNTS) == [(3, 1, 2)]


def flip(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize("harm", [flip, lambda path: os.truncate(path, 40), os.remove])
def test_the_views_name_any_damaged_file(bench, harm):
    crawled(bench)
    unread = (".lock", "roots-", "sites-", "generate-", "redirects-")
    for name, data in files_in(bench.root).items():
        path = bench.root / name
        if not path.name.startswith(unread):
            harm(path)
            with pytest.raises(StorageError) as raised:
                nutchscrapy.open(bench.root)
            is_lost_manifest = path.suffix == ".json" and not path.exists()
            assert str(path.with_name("manifest-*.json") if is_lost_manifest else path) in str(raised.value)
            path.write_bytes(data)


def test_a_generated_segment_without_its_manifest_is_not_taken_for_a_leftover(bench):
    bench.inject(A)
    [segment] = bench.generate()
    next(segment.path.glob("manifest-*")).unlink()
    with pytest.raises(StorageError, match=r"manifest-\*\.json is missing"):
        nutchscrapy.open(bench.root)


def test_a_newer_format_is_named(bench):
    bench.inject(A)
    [path] = bench.folder.crawldb.path.glob("manifest-*")
    path.write_text('{"format": 3}')
    with pytest.raises(StorageError, match=f"{path.name} has format 3.*upgrade"):
        bench.inject(B)


def test_what_a_killed_generate_left_is_refused_skipped_and_removed(bench):
    bench.inject(A)
    segment = Segment.begin(bench.folder.segments)
    segment.save_table("generate", sql.URLS.empty_table())
    left = bench.folder.segments / "20000101000000"
    shutil.copytree(segment.folder.path, left.path)
    segment.close()
    with pytest.raises(InputError, match="did not finish"):
        Segment.load(left)
    assert bench.sql(COUNTS) == [(1, 0, 0)]
    [made] = bench.generate()
    assert bench.folder.segments.names() == [made.name]


def test_a_full_disk_at_any_sync_leaves_a_step_done_or_undone(bench, monkeypatch):
    bench.web = WEB
    sync, left = Folder.sync, 0

    def failing(folder, name="."):
        nonlocal left
        if (left := left - 1) == 0:
            raise OSError(errno.ENOSPC, "No space left on device", str(folder))
        sync(folder, name)

    def newest():
        return bench.folder.segments / bench.folder.segments.names()[-1]

    def data():
        return {name: data for name, data in files_in(bench.root).items() if not name.endswith(".lock")}

    monkeypatch.setattr(Folder, "sync", failing)
    steps = [
        lambda: bench.inject(B),
        bench.generate,
        lambda: bench.parse(newest()),
        lambda: bench.updatedb(newest()),
        bench.invertlinks,
    ]
    for number, step in enumerate(steps):
        if number:
            # Removes the version that the last step's failure left behind.
            with CrawlDb.write(bench.folder.crawldb) as crawldb, Step.begin(bench.job, crawldb) as begun:
                correct_stale(begun, bench.folder.segments)  # a commit of its own, before generate's
        if number > 1:
            Segment.write(newest()).close()
        if number == 2:
            bench.fetch(newest(), parse=False)
        before, folders = data(), set(bench.root.parent.glob("crawl/**/"))
        for failure in range(1, 99):
            left = failure
            with pytest.raises((OSError, StorageError)) as raised:
                step()
            assert "No space left" in str(explained(raised.value))
            if data() != before:
                break  # only the sync after the commit has failed
            assert set(bench.root.parent.glob("crawl/**/")) == folders
        assert failure > 3
    assert bench.sql(COUNTS) == [(3, 1, 2)]
    assert bench.column("score") == {A: 0.5, B: 1, C: 0.5}


def test_an_interrupt_between_two_queries_ends_the_step(bench):
    with CrawlDb.write(bench.folder.crawldb, create=True) as crawldb, bench.job.queries(crawldb) as db:
        bench.job.interrupt()
        with pytest.raises(duckdb.InterruptException):
            sql.keep(db, "next", "select 1")


@pytest.mark.parametrize(
    "damaged", ["crawldb/base-*", "crawldb/roots-*", "segments/*/fetch-*", "segments/*/links-*"]
)
def test_updatedb_names_a_changed_file_and_changes_nothing(bench, damaged):
    bench.web = WEB
    bench.inject(B)
    [segment] = bench.generate()
    bench.fetch(segment)
    [path] = bench.root.glob(damaged)
    flip(path)
    before = files_in(bench.root)
    with pytest.raises(StorageError, match=f"{path.name} is damaged"):
        bench.updatedb(segment)
    assert files_in(bench.root) == before
