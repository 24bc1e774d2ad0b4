"""Whole crawls and every command on S3, beside the same on a disk."""

import asyncio
import re
import time
from contextlib import closing
from types import SimpleNamespace

import pytest

from nutchscrapy.config import Config
from nutchscrapy.fetch.step_thread import StepThread
from nutchscrapy.fetch.tasks import Server
from nutchscrapy.fetch.writer import SegmentWriter
from nutchscrapy.steps.job import Job
from nutchscrapy.steps.parse import SegmentParser
from nutchscrapy.store.files import Folder
from nutchscrapy.store.inputs import input_files
from nutchscrapy.store.journal import Journal
from nutchscrapy.store.segment import Segment
from tests import commands
from tests.cli.running import nutch
from tests.commands import finish, rows, scrapy_crawl, start_crawl
from tests.webserver import Reply, Web, html

VIEWS = [
    "select url, status, round(score, 5), signature, depth from crawldb",
    "select url, status, http_status from fetches",
    "select url, body from contents",
    "select url, title, text from pages",
    "select from_url, to_url, anchor from outlinks",
    "from linkdb",
    "select origin from hostdb",
]


def contents(crawl):
    with commands.product.open(crawl) as db:
        return [sorted(db.execute(query).fetchall()) for query in VIEWS]


@pytest.fixture(scope="module")
def on_disk(tmp_path_factory):
    folder = tmp_path_factory.mktemp("on_disk")
    with closing(Web()) as web:
        sites = [web.site(), web.site()]
        for site, other in zip(sites, reversed(sites), strict=True):
            site.page("/", html("Home", "/a", "/moved", "/missing", other.url("/a"), text=site.host))
            site.page("/a", html("Apples", "/", "/b", text="apples"))
            site.page(
                "/moved", status=301, headers={"Location": other.page("/new", html(f"New {site.host}"))}
            )
        seeds = "\n".join(site.url() for site in sites)
        (folder / "seeds.txt").write_text(seeds)
        scrapy_crawl(folder, seeds="seeds.txt", depth=2)
        yield SimpleNamespace(crawl=folder / "crawl", seeds=seeds.encode(), home=sites[0].url())


@pytest.mark.parametrize("workers", [1, 2])
def test_a_crawl_on_s3_is_the_crawl_on_a_disk(s3, on_disk, tmp_path, workers):
    s3.put(f"{s3.url}/urls/seeds.txt", on_disk.seeds)
    # The environment has half a pair of keys, so only those in Scrapy's settings will do.
    secret = "from-the-settings"
    settings = {"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": "x", "AWS_SESSION_TOKEN": secret}
    environment = {"AWS_SECRET_ACCESS_KEY": "", "TMPDIR": str(tmp_path)}
    places = {"seeds": f"{s3.url}/urls", "dir": f"{s3.url}/crawl"}
    ran = scrapy_crawl(
        tmp_path,
        settings={**settings, "LOG_LEVEL": "DEBUG"},
        env=environment,
        depth=2,
        workers=workers,
        **places,
    )
    assert contents(f"{s3.url}/crawl") == contents(on_disk.crawl)
    assert secret not in ran.stderr
    assert not [key for key in s3.keys(s3.url) if re.search(r"\.lock|\.tmp|journal|parts/", key)]
    assert not list(tmp_path.glob("*/files"))


@pytest.fixture(params=["s3", *(pytest.param(kind, marks=pytest.mark.slow) for kind in ("hdfs", "ceph"))])
def remote(request):
    if request.param == "s3":
        return request.getfixturevalue("s3").url
    return request.getfixturevalue("real_store")(request.param).new_location()


def test_every_command_does_remotely_what_it_does_on_a_disk(remote, on_disk, tmp_path):
    def told(root):
        """What the commands print and dump, without what depends on the place and the time."""
        root = Folder(root)
        for file in on_disk.crawl.rglob("[!.]*.*"):
            (folder := root / "crawl" / str(file.parent.relative_to(on_disk.crawl))).make()
            folder.write(file.name, [file.read_bytes()])
        root.write("seeds.txt", [on_disk.home.encode() + b"b"])
        crawl, out = root / "crawl", root / "out"
        crawldb, linkdb, segments = (crawl / name for name in ("crawldb", "linkdb", "segments"))
        segment = segments / segments.names()[-1]
        printed = [
            nutch(*command).stdout
            for command in [
                ("readdb", crawldb, "-stats"),
                ("readdb", crawldb, "-url", on_disk.home),
                ("readdb", crawldb, "-topN", 3, out / "top"),
                ("readdb", crawldb, "-dump", out / "csv", "-format", "csv"),
                ("readdb", crawldb, "-dump", root / "parquet", "-format", "parquet"),
                ("readdb", crawldb, "-dump", root / "copy", "-format", "crawldb"),
                ("readdb", root / "copy", "-stats"),
                ("readlinkdb", linkdb, "-dump", out / "links"),
                ("readlinkdb", linkdb, "-url", on_disk.home + "a"),
                ("readseg", "-list", "-dir", segments),
                ("readseg", "-dump", segment, out / "segment"),
                ("readseg", "-get", segment, on_disk.home + "a"),
                ("mergesegs", root / "merged", "-dir", segments),
                ("invertlinks", root / "inverted", "-dir", root / "merged"),
                ("readlinkdb", root / "inverted", "-dump", out / "merged"),
                ("dedup", crawldb),
                ("search", crawl, "apples", "-format", "json"),
                ("index", crawl),
                ("clean", crawldb),
                ("inject", crawldb, root / "seeds.txt"),
            ]
        ]
        nutch("status", crawl)
        nutch("generate", crawldb, segments)
        segment = segments / segments.names()[-1]
        commands.nutchscrapy("fetch", segment, "-D", "fetcher.server.delay=0", cwd=tmp_path)
        nutch("parse", segment)
        nutch("updatedb", crawldb, segment)
        nutch("invertlinks", linkdb, segment)
        printed.append(
            nutch("sql", crawl, "select status, count(*) from crawldb group by 1 order by 1").stdout
        )
        dumps = [file.fetch().read_bytes() for file in input_files(out.location)]
        assert (len(dumps), (root / "parquet").names()) == (5, ["part-r-00000.parquet"])
        return [text.replace(str(root), "") for text in printed], dumps, contents(crawl.location)

    assert told(remote) == told(tmp_path / "disk")


def test_a_killed_crawl_resumes_from_the_journal_it_had_uploaded(s3, web, tmp_path):
    site, paths = web.site(), [f"/{number}" for number in range(6)]
    is_stalling = True

    async def answer(request):
        while is_stalling and len(site.paths()) > 3:
            await asyncio.sleep(0.05)
        return Reply(body=html(request.path))

    for path in paths:
        site.route(path, answer)
    crawl = f"{s3.url}/crawl"
    arguments = {"seeds": ",".join(map(site.url, paths)), "dir": crawl, "depth": 1}
    environment = {"TMPDIR": str(tmp_path)}
    with start_crawl(tmp_path, env=environment, **arguments) as process:
        try:
            while not any("journal" in asked.path for asked in s3.asked[:]):
                assert process.poll() is None
                time.sleep(0.1)
        finally:
            process.kill()
    is_stalling, done = False, site.paths()[:3]
    s3.fail_for(2)
    finish(start_crawl(tmp_path, env=environment, **arguments))
    assert sorted(rows(crawl, "select url from fetches")) == [(site.url(path),) for path in paths]
    assert [site.paths().count(path) for path in done] == [1, 1, 1]
    # What the killed process had cached is gone.
    assert [path.name for path in tmp_path.rglob("*") if path.is_file()] == [".lock"]


def writing(segment, job, worker):
    return SegmentWriter(segment, SegmentParser(job), worker, asyncio.Event(), lambda done: done.result())


def test_a_pause_is_uploaded_at_once_and_other_news_can_wait(s3):
    async def journals_after(segment, server):
        writer = writing(segment, job, worker)
        writer.add_servers([server])
        writer.flush()
        await writer._syncer.run(lambda: None)
        found = len(Journal.all_in(segment.folder))
        await writer.close()
        assert len(Journal.all_in(segment.folder)) == 1
        return found

    with Job(Config()) as job, closing(StepThread("test")) as worker:
        for paused_until, expected in [(0, 0), (2**60, 1)]:
            with Segment.begin(Folder(s3.url) / str(expected)) as segment:
                server = Server("http://a", "a", None, paused_until=paused_until)
                assert asyncio.run(journals_after(segment, server)) == expected


def test_only_the_journals_from_before_a_fence_count(folder):
    async def note(segment, host):
        writer = writing(segment, job, worker)
        writer.recover()
        writer.add_servers([Server(f"http://{host}", host, None)])
        await writer.close()
        return writer

    async def scenario():
        with Segment.begin(folder) as first:
            first.commit()
            woken = writing(first, job, worker)
            await note(first, "before")
            with Segment.write(first.folder, seize=True) as second:
                await note(second, "successor")
                woken._chunk = woken._next_chunk(5)
                woken.add_servers([Server("http://late", "late", None)])
                await woken.close()
        with Segment.write(first.folder, seize=True) as third:
            writing(third, job, worker).recover()
            assert not Journal.all_in(third.folder)
            return [host for table in third.tables("hosts") for host in table["host"].to_pylist()]

    with Job(Config()) as job, closing(StepThread("test")) as worker:
        assert asyncio.run(scenario()) == ["before", "successor"]
