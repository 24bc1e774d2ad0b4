"""What is particular to S3: failures, what is downloaded, what is kept, and locations."""

import itertools
import os
import random
import subprocess
import sys
import threading
from pathlib import Path

import duckdb
import pyarrow as pa
import pytest

from nutchscrapy.config import Config
from nutchscrapy.errors import InputError, LockedError, StorageError
from nutchscrapy.store import sql, views
from nutchscrapy.store.files import Folder, failed_read
from nutchscrapy.store.remote import reading, store
from nutchscrapy.store.remote import s3 as bucket
from nutchscrapy.store.remote.cache import the_cache
from nutchscrapy.store.table import CrawlDb
from tests.cli.running import failure
from tests.store.test_contract import saved, urls_in

MB = 1 << 20


@pytest.fixture
def remote(s3):
    return Folder(s3.url) / "crawldb"


def with_bodies(folder, files):
    """A dataset of files of 2 MB, none of which this process has a copy of."""
    noise = random.Random(1)
    table = pa.table({"url": list("abcd"), "body": [noise.randbytes(MB // 2) for _ in range(4)]})
    with CrawlDb.write(folder, create=True) as writer:
        writer.commit({"pages": [writer.save_table("pages", table) for _ in range(files)]})
    the_cache().delete_below(folder.path)
    return sql.parquet(writer.paths("pages"), table.schema), table


def test_a_query_downloads_only_the_columns_it_reads(s3, remote):
    rows, _ = with_bodies(remote, 1)
    s3.asked.clear()
    with views.reader() as db:
        for _ in range(2):
            assert sql.value(db, f"select max(url) from {rows}") == "d"
    # Of nine blocks: the one with the URLs, and the two that the footer straddles.
    assert sum(asked.size for asked in s3.asked) < 3 * reading.BLOCK_BYTES


def test_the_cache_stays_within_its_setting(remote):
    remote = Folder(remote.location, Config(s3_cache_mb=1).storage)
    rows, table = with_bodies(remote, 3)
    with views.reader() as db:
        assert sql.fetch(db, f"select body from {rows}")["body"].to_pylist() == table["body"].to_pylist() * 3
    assert 0 < sum(path.stat().st_size for path in remote.path.iterdir()) <= MB


def test_any_range_reads_as_the_file_does(remote, monkeypatch):
    monkeypatch.setattr(reading, "BLOCK_BYTES", 32)
    with CrawlDb.write(remote, create=True) as writer:
        writer.commit(saved(writer, "a"))
    [path], chance = writer.paths("urls"), random.Random(2)
    data = path.read_bytes()
    remote.forget(path.name)
    for _ in range(50):
        start, end = sorted(chance.sample(range(len(data) + 1), 2))
        assert path.stored.read(start, end) == data[start:end]


def test_adopting_a_file_moves_no_data_through_us(s3, remote):
    with_bodies(remote, 1)
    s3.asked.clear()
    with CrawlDb.read(remote) as source, CrawlDb.write(remote.parent / "other", create=True) as other:
        other.commit({"pages": other.take(source, "pages")})
    assert max(asked.size for asked in s3.asked) < MB // 100
    assert other.paths("pages")[0].read_bytes() == source.paths("pages")[0].read_bytes()


@pytest.mark.parametrize("fault", [500, 503, 409, "lose"])
def test_every_request_may_fail_once(s3, remote, fault, monkeypatch):
    monkeypatch.setattr(store.random, "uniform", lambda *_: 0)
    seen = set()

    def fail_the_first(asked):
        is_release = asked.method == "DELETE" and asked.path.endswith(".lock")  # which is tried only once
        is_first = asked not in seen
        seen.add(asked)
        return fault if is_first and not is_release else None

    s3.fault = fail_the_first
    with CrawlDb.write(remote, create=True) as writer:
        writer.commit(saved(writer, "a"), commits=1)
        writer.commit(commits=2)
    remote.forget(writer.files("urls")[0].name)
    with CrawlDb.write(remote) as last:
        assert (last.manifest.version, last.state, urls_in(last)) == (3, {"commits": 2}, ["a"])


@pytest.mark.parametrize("theirs", [b"theirs", b"ours"])
@pytest.mark.parametrize("fault", ["lose", 503])
def test_a_second_try_does_not_hide_that_another_was_first(s3, remote, theirs, fault):
    remote.create("name", theirs)
    faults = iter([fault])
    s3.fault = lambda _: next(faults, None)
    with pytest.raises(FileExistsError):
        remote.create("name", b"ours")


def test_a_refused_connection_is_waited_out(s3, remote):
    with CrawlDb.write(remote, create=True) as writer:
        with s3.down():
            committing = threading.Thread(target=writer.commit, kwargs={"is_done": True})
            committing.start()
            committing.join(0.3)
            assert committing.is_alive()
        committing.join()
    with CrawlDb.read(remote) as last:
        assert last.state == {"is_done": True}


def test_a_lasting_failure_is_one_line_also_from_inside_a_query(s3, remote):
    rows, _ = with_bodies(Folder(remote.location, Config(s3_retry_seconds=0).storage), 1)
    with views.reader() as db, s3.down(), pytest.raises(duckdb.Error) as raised:
        sql.count(db, rows)
    assert str(failed_read(raised.value)).endswith(
        f".parquet: cannot connect to {s3.endpoint} (tried for 0 s)"
    )
    s3.fault = lambda _: 403
    assert failure("readdb", remote, "-stats").endswith(": As asked (AccessDenied)")
    s3.mend()
    assert failure("readdb", "s3://absent/crawldb", "-stats").endswith("there is no bucket absent")


@pytest.mark.parametrize("header", ["If-None-Match", "If-Match", "Range"])
def test_a_service_that_ignores_a_header_is_refused(s3, remote, header):
    s3.ignored_header = header
    assert failure("inject", remote, "http://a.example/").endswith(
        f"cannot hold a crawl: it ignores {header}"
    )
    assert not s3.keys(s3.url)


def test_a_service_that_cannot_renew_a_lock_or_list_a_new_file_is_refused(s3, remote, monkeypatch):
    puts = itertools.count()
    s3.fault = lambda asked: 412 if asked.method == "PUT" and next(puts) else None
    with pytest.raises(StorageError, match="refuses If-Match"):
        CrawlDb.write(remote, create=True)
    s3.fault = lambda asked: 501 if asked.method == "PUT" else None
    with pytest.raises(StorageError, match="does not implement PutObject"):
        CrawlDb.write(remote, create=True)
    s3.mend()
    monkeypatch.setattr(bucket.Bucket, "_list", lambda *_, **__: {})
    with pytest.raises(StorageError, match="listings lag"):
        CrawlDb.write(remote, create=True)
    assert not s3.keys(s3.url)


@pytest.mark.parametrize(
    ("operation", "is_it"),
    [
        ("CreateMultipartUpload", lambda asked: asked.query.startswith("uploads")),
        ("CopyObject", lambda asked: asked.method == "PUT" and ".upload-" in asked.path and not asked.query),
        ("DeleteObjects", lambda asked: asked.query.startswith("delete")),
    ],
)
def test_a_service_that_lacks_what_a_large_crawl_needs_is_refused_at_once(s3, remote, operation, is_it):
    s3.fault = lambda asked: 501 if is_it(asked) else None
    assert f"cannot hold a crawl: it does not implement {operation}" in failure(
        "inject", remote, "http://a.example/"
    )
    assert not s3.keys(s3.url)


@pytest.mark.parametrize("seed", range(5))
def test_every_part_but_the_last_has_one_size(seed):
    chance = random.Random(seed)
    pieces = [chance.randbytes(chance.choice([0, 1, 7, 10, 33])) for _ in range(40)]
    *full, rest = store.in_parts(pieces, itertools.repeat(10))
    assert ({len(part) for part in full}, len(rest) < 10) == ({10}, True)
    assert b"".join([*full, rest]) == b"".join(pieces)


def test_an_outage_does_not_make_a_living_writer_seem_dead(s3, remote, monkeypatch):
    monkeypatch.setattr("nutchscrapy.store.remote.lock.BEAT_SECONDS", 0.3)
    with CrawlDb.write(remote, create=True) as writer:
        s3.fail_for(0.5)
        with pytest.raises(LockedError):
            CrawlDb.write(remote, create=True)
        writer.commit()


def test_a_large_file_goes_in_parts_and_a_failed_one_leaves_none(s3, remote, monkeypatch):
    monkeypatch.setattr(bucket, "PART_BYTES", 5 * MB)
    pieces = [bytes([number]) * MB for number in range(6)]
    remote.write("large", pieces)
    assert remote.read("large") == b"".join(pieces)
    assert sum("partNumber" in asked.query for asked in s3.asked) == 2
    s3.fault = lambda asked: 403 if "partNumber" in asked.query else None
    with pytest.raises(StorageError):
        remote.write("failed", pieces)
    assert remote.names() == ["large"]
    assert "Uploads" not in s3.client.list_multipart_uploads(Bucket=remote.parent.name)


def test_a_listing_of_several_pages_is_whole(s3, remote, monkeypatch):
    monkeypatch.setenv("MOTO_S3_DEFAULT_MAX_KEYS", "2")
    monkeypatch.setattr(bucket, "_MOST_DELETED", 2)
    for name in ("a", "b/c", "b/d", "e", "f", "g/"):
        s3.put(f"{remote}/{name}", b"")
    assert remote.names() == list("abefg")
    remote.delete_all()
    assert not s3.keys(s3.url)


def test_replaced_files_go_once_no_reader_of_the_last_hour_can_need_them(s3, remote, monkeypatch):
    minutes, born = 0, {}

    def times(folder):
        return {name: born.setdefault(name, minutes * 60.0) for name in folder.names(hidden=True)}

    monkeypatch.setattr(type(remote), "times", times)
    versions = []
    with CrawlDb.write(remote, create=True) as writer:
        for minutes in (0, 10, 50, 75, 200):
            writer.commit(saved(writer, str(minutes)))
            versions.append(writer.files("urls")[0].name)
            # At 75, the version from 10 was current an hour ago.
            kept = {75: versions[1:], 200: versions[3:]}.get(minutes, versions)
            assert {name for name in remote.names() if name.endswith(".parquet")} == set(kept)
    assert len(remote.names()) == 4


def test_a_half_discarded_folder_is_out_of_sight_and_can_be_made_again(s3, remote):
    with_bodies(remote, 1)
    s3.fault = lambda asked: 403 if "delete" in asked.query else None
    with pytest.raises(StorageError):
        remote.discard()
    s3.mend()
    assert not CrawlDb.exists(remote)
    with CrawlDb.write(remote, create=True) as writer:
        writer.commit()
    assert list(s3.keys(remote.location)) == ["manifest-0000000001.json"]


@pytest.mark.parametrize("spelling", ["s3://b/a/c", "S3://b/a/c/", "s3a://b//a/./c", "s3n://b/../a/x/../c"])
def test_spellings_of_a_location(spelling):
    assert Folder(spelling).location == "s3://b/a/c"


@pytest.mark.parametrize(
    ("location", "advice"),
    [
        ("webhdfs://namenode/crawl", "hdfs://NAMENODE/FOLDER"),
        ("hdfs://me:sec@namenode/crawl", "HADOOP_USER_NAME"),
        (Path("hdfs://namenode/crawl"), "starts with hdfs://"),
        ("gs://bucket/crawl", "gs:// is not supported"),
        ("s3://", "s3://BUCKET/FOLDER"),
        ("s3://key:sec/ret@bucket/crawl", "AWS_ACCESS_KEY_ID"),
        (Path("s3://bucket/crawl"), "as a string"),
    ],
)
def test_other_locations_are_refused_with_advice(location, advice):
    with pytest.raises(InputError, match=advice) as raised:
        Folder(location)
    assert "sec" not in str(raised.value)


def test_a_local_crawl_imports_nothing_of_s3_and_a_missing_extra_is_named(tmp_path):
    script = """
import sys
sys.modules["boto3"] = None
from nutchscrapy.cli.main import main
main(["inject", "crawldb", "http://a.example/"])
assert not {"fsspec", "botocore", "nutchscrapy.store.remote"} & set(sys.modules)
main(["readdb", "s3://bucket/crawldb", "-stats"])
"""
    environment = {**os.environ, "SCRAPY_SETTINGS_MODULE": "nutchscrapy.settings"}
    ran = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, capture_output=True)
    assert ran.stderr.decode().splitlines()[-1].endswith("pip install 'nutchscrapy[cluster]'")
