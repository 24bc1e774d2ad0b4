"""Whole commands on real HDFS, and on real Ceph over HTTPS. test_contract.py runs on both as well."""

import asyncio
import json
import random
import socket
import time
from contextlib import suppress
from pathlib import Path

import pytest

from benchmarks import kills
from nutchscrapy.config import Config
from nutchscrapy.errors import StorageError
from nutchscrapy.store import cleanup
from nutchscrapy.store.files import Folder
from nutchscrapy.store.inputs import input_files
from nutchscrapy.store.remote import hdfs as hdfs_module
from nutchscrapy.store.remote.lock import BEAT_SECONDS
from nutchscrapy.store.remote.s3 import PART_BYTES
from tests.cli.running import failure, nutch
from tests.cli.test_tutorial import replay
from tests.commands import finish, rows, start_crawl
from tests.shared import NUTCH, needs_nutch_files
from tests.storeservers import REAL_STORES
from tests.webserver import Reply, html

pytestmark = pytest.mark.ci


@pytest.fixture(params=REAL_STORES)
def store(request, real_store):
    return real_store(request.param)


@pytest.fixture
def hdfs(real_store):
    return real_store("hdfs")


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(tmp_path))


def test_the_tutorial_replays_on_hdfs_and_hadoop_reads_its_dumps(hdfs, web):
    replay(web, Folder(hdfs.new_location()), lambda path: hdfs.hadoop_fs("-cat", path))


@needs_nutch_files
def test_a_nutch_crawl_that_hadoop_has_put_there_imports_and_exports(hdfs, tmp_path):
    root = hdfs.new_location()
    hdfs.hadoop_fs("-mkdir", "-p", f"{root}/empty")
    hdfs.hadoop_fs("-put", NUTCH / "oracle/crawl", f"{root}/nutch")
    results = []
    for source, place in [(f"{root}/nutch", root), (NUTCH / "oracle/crawl", tmp_path)]:
        nutch("import", source, f"{place}/crawl")
        nutch("export", f"{place}/crawl", f"{place}/empty")
        nutch("dump", "-segment", f"{place}/crawl/segments", "-outputDir", f"{place}/bodies")
        files = [file for name in ("empty", "bodies") for file in input_files(f"{place}/{name}")]
        contents = [file.fetch().read_bytes() for file in files if not file.name.endswith("_SUCCESS")]
        placeless = [data.replace(str(place).encode(), b"") for data in contents]
        results.append((kills.data_of(f"{place}/crawl"), placeless))
    assert results[0] == results[1]
    assert all(results[0][0]) and len(results[0][1]) > 2


def test_thirty_kills_change_nothing(store, tmp_path):
    assert kills.run(tmp_path, kills=30, location=store.new_location(), in_a_row=10)


def test_a_second_writer_is_refused_and_the_live_crawl_goes_on(store, web, tmp_path):
    site, crawl, is_holding = web.site(), store.new_location(), True

    async def answer(request):
        while is_holding:
            await asyncio.sleep(0.05)
        return Reply(body=html("Slow"))

    site.route("/", answer)
    with start_crawl(
        tmp_path, seeds=site.url(), dir=crawl, depth=1, settings={"DOWNLOAD_TIMEOUT": 90}
    ) as live:
        try:
            while not site.log:
                assert live.poll() is None
                time.sleep(0.1)
            time.sleep(BEAT_SECONDS)  # by now only a lock that is being renewed keeps anyone out
            assert "is locked" in failure("inject", f"{crawl}/crawldb", "http://second.example/")
        finally:
            is_holding = False
        finish(live)
    assert rows(crawl, "select url, status from crawldb") == [(site.url(), "db_fetched")]


def test_a_large_stream_of_uneven_pieces_reads_back(store):
    folder, chance = Folder(store.new_location()), random.Random(1)
    pieces = [chance.randbytes(size) for size in (PART_BYTES - 5, 0, 1_000_003, 7)]
    folder.write("large", iter(pieces))
    data = b"".join(pieces)
    assert folder.fetch("large").read_bytes() == data
    for start, length in [(PART_BYTES - 9, 5_000_000), (len(data), 1), (len(data) + 1, 1)]:
        assert folder.read_range("large", start, length) == data[start : start + length]
    folder.delete_all()


@pytest.mark.filterwarnings("ignore:Unverified HTTPS request")
def test_aws_verify_says_whom_to_trust(real_store, monkeypatch):
    ceph = real_store("ceph")
    command = ["inject", f"{ceph.new_location()}/crawldb", "http://a.example/"]
    for name in ("AWS_CA_BUNDLE", "REQUESTS_CA_BUNDLE"):
        monkeypatch.delenv(name, raising=False)
    assert "certificate is not trusted" in failure(*command)
    assert "certificate is not trusted" in failure(*command, "-s", "AWS_VERIFY=True")
    assert "there is no absent.pem" in failure(*command, "-s", "AWS_VERIFY=absent.pem")
    for value in (ceph.env["AWS_CA_BUNDLE"], "False"):
        nutch(*command, "-s", f"AWS_VERIFY={value}")


@pytest.mark.slow
def test_scrapys_own_feeds_reach_ceph_with_the_documented_variable(real_store, web, tmp_path):
    folder, url = Folder(real_store("ceph").new_location()), web.site().page("/", html("Home"))
    settings = {"FEEDS": json.dumps({f"{folder}/items.jsonl": {"format": "jsonlines"}})}
    variables = {"AWS_REQUEST_CHECKSUM_CALCULATION": "when_required"}
    finish(start_crawl(tmp_path, seeds=url, depth=1, settings=settings, env=variables))
    assert json.loads(folder.read("items.jsonl"))["title"] == "Home"


def test_the_clusters_own_files_name_the_namenodes(hdfs, monkeypatch):
    _, _, address, path = hdfs.new_location().split("/", 3)
    Folder(f"hdfs:///{path}").replace("by-default", b"1")
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        values = {
            "dfs.ha.namenodes.prod": "one,two",
            "dfs.namenode.rpc-address.prod.one": "{}:{}".format(*dead.getsockname()),
            "dfs.namenode.rpc-address.prod.two": address,
        }
        form = "<property><name>{}</name><value>{}</value></property>"
        text = "".join(form.format(*each) for each in values.items())
        Path("hdfs-site.xml").write_text(f"<configuration>{text}</configuration>")
        monkeypatch.setenv("HADOOP_CONF_DIR", str(Path.cwd()))
        assert Folder(f"hdfs://prod/{path}").read("by-default") == b"1"
    assert "HADOOP_CONF_DIR" in failure("readdb", "hdfs:///crawldb", "-stats", "-D", "storage.cache.mb=1")


def test_what_hdfs_refuses_is_one_line(hdfs, monkeypatch):
    root = Folder(hdfs.new_location())
    root.replace("file", b"1")
    assert "Invalid path name" in failure("inject", root / "a:b", "http://a.example/")
    assert "is not a directory" in failure("inject", root / "file/crawldb", "http://a.example/")
    monkeypatch.setenv("HADOOP_USER_NAME", "guest")
    line = failure("inject", root / "crawldb", "http://a.example/", "-D", "storage.cache.mb=2")
    assert 'Permission denied: user=guest, access=WRITE, inode="' in line
    assert root.names(hidden=True) == ["file"]


def test_an_upload_that_is_taken_for_a_leftover_starts_again(hdfs):
    folder, listings = Folder(hdfs.new_location()), []

    class Pieces(list):
        def __iter__(self):
            yield bytes(hdfs_module.CHUNK_BYTES + 1)
            listings.append(folder.names(hidden=True))
            if len(listings) == 1:
                cleanup.delete_leftovers(folder, listings[0], "")

    folder.write("file", Pieces())
    assert (len(listings), folder.names(hidden=True)) == (2, ["file"])
    assert folder.size("file") == hdfs_module.CHUNK_BYTES + 1


@pytest.mark.parametrize("call", ["create", "rename"])
@pytest.mark.parametrize("arrives", [False, True])
def test_a_second_try_knows_who_made_the_file(hdfs, monkeypatch, call, arrives):
    folder, real, failures = Folder(hdfs.new_location()), getattr(hdfs_module.Client, call), []

    def failing_once(*arguments):
        if not failures:
            return real(*arguments)
        if arrives:
            with suppress(FileExistsError):
                real(*arguments)
        raise failures.pop()

    monkeypatch.setattr(hdfs_module.Client, call, failing_once)
    failures.append(OSError("Connection reset by peer"))
    folder.create("once", b"same")
    failures.append(OSError("Connection reset by peer"))
    with pytest.raises(FileExistsError):
        folder.create("once", b"same")
    assert (failures, folder.read("once")) == ([], b"same")


@pytest.mark.parametrize(("listens", "cause"), [(True, "no answer in 2 s"), (False, "Connection refused")])
def test_a_namenode_that_is_silent_or_down_is_given_up(monkeypatch, listens, cause):
    monkeypatch.setattr(hdfs_module, "TIMEOUT_SECONDS", 2 if listens else 60)
    with socket.socket() as namenode:
        namenode.bind(("127.0.0.1", 0))
        if listens:
            namenode.listen()
        location = "hdfs://{}:{}/crawl".format(*namenode.getsockname())
        with pytest.raises(StorageError, match=rf"{cause}.* \(tried for"):
            Folder(location, Config(s3_retry_seconds=0.3).storage).names()
