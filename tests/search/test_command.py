"""`nutchscrapy search` on real crawls."""

import asyncio
import errno
import json
import os
import pty
import re
import shutil
import subprocess
import sys
import threading
from types import SimpleNamespace

import pytest

from nutchscrapy.cli.main import main
from nutchscrapy.crawl import indexing
from nutchscrapy.exits import FAILED
from nutchscrapy.index.record import Record
from nutchscrapy.index.search import Searcher
from nutchscrapy.store.files import Folder
from nutchscrapy.store.table import CrawlDb
from tests.commands import finish, nutchscrapy, start_crawl
from tests.search.pages import names
from tests.steps.bench import A, B, Bench
from tests.webserver import Reply, html

CODES = "\x1b]0;owned\x07\x1b[2J\x9b31m\x01\u202e\x7f"
WEB = {
    A: Reply(body='<title>Home</title>Kelp <a href="/otters">sea mammals</a> <a href="/codes">x</a>'),
    f"{A}otters": Reply(body=html("Otters", text="They sleep in kelp.")),
    f"{A}codes": Reply(200, {"Content-Type": "text/html; charset=utf-8"}, html(CODES, text=f"{CODES} trap")),
    B: Reply(body=html("Kelp", text="Kelp grows fast.")),
}


@pytest.fixture
def bench(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bench = Bench(tmp_path / "crawl", dict(WEB))
    with bench.job:
        bench.inject(A, B)
        bench.round()
        yield bench


@pytest.fixture
def search(bench, capsys):
    def run(*arguments, status=0):
        assert main(["search", "crawl", *arguments]) == status
        return capsys.readouterr()

    return run


def urls(printed):
    return [json.loads(line)["url"] for line in printed.out.splitlines()]


def test_a_search_keeps_up_with_the_crawl(bench, search):
    first = search("kelp", "-format", "json")
    hit = json.loads(first.out.splitlines()[0])
    assert hit.pop("score") > 0 and first.err == "Indexing 2 pages\n"
    assert hit == {"url": B, "title": "Kelp", "snippet": "Kelp grows fast."} | {
        "site": "b.example",
        "highlights": [[0, 4]],
        "anchor": "",
        "headings": [],
        "title_highlights": [[0, 4]],
    }
    bench.round()
    assert urls(search("mammal", "-format", "json")) == [f"{A}otters", A]
    del bench.web[B]
    bench.refetch()
    assert sorted(urls(search("kelp", "-format", "json"))) == [A, f"{A}otters"]

    next((bench.root / "index/search").glob("*.idx")).unlink()
    assert len(urls(search("kelp", "-format", "json"))) == 2
    assert search("sleeping").out and not search("sleeping", "-D", "searcher.language=none").out
    shutil.rmtree(bench.root / "index/search")
    assert search("sleeping").out


def test_the_table_pages_and_groups(bench, search):
    bench.round()
    shown = search("kelp", "-rows", "1")
    assert re.fullmatch(rf"1\. Kelp  \(\d\.\d\d\)\n   {B}\n   Kelp grows fast\.\n\n", shown.out)
    assert shown.err.endswith("Hits 1-1 of 3; for more, add -start 1\n")
    grouped = search("kelp", "-perSite", "1", "-start", "1")
    assert grouped.out.startswith("2. ") and grouped.err == "Hits 2-2 of 3\n"
    assert urls(search("-format", "json", "--", "kelp", "-grows", "-otter")) == [A]
    assert "1,000 at a time" in search("kelp", "-rows", "1001", status=FAILED).err
    assert search("zebra") == ("", "No page matches.\n")
    assert search("") == ("", "Type a word to search for.\n")


def test_crawled_text_cannot_put_codes_on_a_terminal(bench, search):
    bench.round()
    table, record = search("trap").out, search("trap", "-format", "json").out
    assert "\x1b[2J" in json.loads(record)["title"] and r"\x1b[2J" in table
    ours, theirs = pty.openpty()
    command = [sys.executable, "-X", "importtime", "-m", "nutchscrapy", "search", "crawl", "trap"]
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": ""}
    imports = subprocess.run(
        command, stdout=theirs, stderr=subprocess.PIPE, env=environment, check=True
    ).stderr
    screen = os.read(ours, 10_000).decode()
    os.close(ours), os.close(theirs)
    assert "\x1b[1mtrap\x1b[0m" in screen
    for text in (table, record, re.sub(r"\x1b\[(0|1|32)m|\r", "", screen)):
        assert text.replace("\n", "").isprintable()
    # The index was current, so nothing slow was loaded.
    assert b"tantivy" in imports and not re.search(rb"duckdb|pyarrow| scrapy", imports)


def test_a_search_does_not_wait_for_another_indexer(bench, search):
    search("kelp")
    bench.round()
    with Record.write(Folder(bench.root / "index/targets/local")):
        stale = search("kelp", "-format", "json")
    assert len(urls(stale)) == 2 and stale.err.startswith("Another process is updating the index")
    assert len(urls(search("kelp", "-format", "json"))) == 3


def test_a_read_only_crawl_is_searched(bench, search, monkeypatch):
    def make(folder, make=Folder.make):
        if folder.path.absolute().is_relative_to(bench.root):
            raise OSError(errno.EROFS, "Read-only file system", str(folder))
        return make(folder)

    def read_only_search():
        with monkeypatch.context() as patch:
            patch.setattr(Folder, "make", make)
            return search("kelp", "-format", "json")

    unindexed = read_only_search()
    assert len(urls(unindexed)) == 2 and "is read-only" in unindexed.err
    assert not (bench.root / "index").exists()
    search("kelp")
    assert read_only_search().err == ""
    bench.round()
    stale = read_only_search()
    assert len(urls(stale)) == 2 and "cannot be updated" in stale.err


def test_whoever_may_read_the_crawl_may_read_its_index(bench, search):
    search("kelp")
    assert len({path.stat().st_mode for path in bench.root.rglob("*") if path.is_file()}) == 1


def test_a_new_leader_does_not_wait_for_ever_for_a_paused_one(bench, search, monkeypatch):
    search("kelp")
    bench.round()
    monkeypatch.setattr(indexing, "_AFTER_A_TAKEOVER", 0.2)
    with CrawlDb.write(bench.folder.crawldb, seize=True) as crawldb:
        tables = SimpleNamespace(crawl=bench.folder, crawldb=crawldb, linkdb=None)
        with Record.write(Folder(bench.root / "index/targets/local")):
            assert not indexing.catch_up(bench.job, tables, "local", is_last=True)
        assert indexing.catch_up(bench.job, tables, "local", is_last=True)


def test_a_folder_with_no_pages_gets_a_message(tmp_path, capsys):
    assert main(["search", str(tmp_path / "missing"), "kelp"]) == FAILED
    assert main(["search", str(tmp_path), "kelp"]) == FAILED
    assert re.fullmatch(".*there is no crawl at.*\n.*is not a crawl.*\n", capsys.readouterr().err)
    assert not any(tmp_path.iterdir())
    bench = Bench(tmp_path / "crawl")
    with bench.job:
        bench.inject(A)
    assert main(["search", str(bench.root), "kelp"]) == 0
    assert capsys.readouterr().err == "No pages have been indexed yet.\n"


def test_a_running_crawl_can_be_searched(web, tmp_path):
    site, asked, searched = web.site(), threading.Event(), threading.Event()

    async def slow(request):
        asked.set()
        await asyncio.to_thread(searched.wait, 60)
        return Reply(body=html("Late", text="kelp"))

    site.page("/", html("Early", "/late", text="kelp"))
    site.route("/late", slow)
    crawl = start_crawl(tmp_path, seeds=site.url("/"), depth=2)
    try:
        assert asked.wait(60)
        during = nutchscrapy("search", "crawl", "kelp", cwd=tmp_path).stdout
    finally:
        searched.set()
        finish(crawl)
    assert "Early" in during and "Late" not in during
    searcher = Searcher(tmp_path / "crawl")
    searcher.refresh()
    assert sorted(names(searcher.search("kelp"))) == ["", "late"]
