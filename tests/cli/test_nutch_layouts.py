"""The readers' output beside what Nutch printed for the same crawl."""

import base64
import fcntl
import json
import re
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests import commands
from tests.cli.running import nutch
from tests.shared import NUTCH, load, needs_nutch_files, oracle_conf
from tests.webserver import Web

pytestmark = needs_nutch_files

DATE = r"\w{3} \w{3} \d\d \d\d:\d\d:\d\d UTC (?!1970)\d{4}|\d{4}-\d\d-\d\dT[\d:]{8}"


@pytest.fixture(scope="module")
def crawl(tmp_path_factory):
    folder, recorded = tmp_path_factory.mktemp("oracle"), load("oracle/web.json")
    (folder / "seeds.txt").write_text("\n".join(recorded["seeds"]), encoding="utf-8")
    # The web's addresses are fixed, so only one test at a time may serve it.
    with Path(tempfile.gettempdir(), "nutchscrapy-oracle.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with closing(Web()) as web:
            addresses = {(parts.hostname, parts.port) for parts in map(urlsplit, recorded["pages"])}
            sites = {host: web.site(host=host, port=port) for host, port in addresses}
            for url, page in recorded["pages"].items():
                body = base64.b64decode(page.get("body_base64", "")) or page.get("body", "")
                headers = {"Content-Type": None, **page.get("headers", {})}
                sites[urlsplit(url).hostname].page("/" + url.split("/", 3)[3], body, page["status"], headers)
            flags = ["-depth", 4, "-topN", 15, "-conf", oracle_conf(), "-s", "RETRY_TIMES=0"]
            commands.nutchscrapy("crawl", "seeds.txt", *flags, cwd=folder)
    return folder / "crawl"


@pytest.fixture(autouse=True)
def in_utc(set_zone):
    set_zone("UTC")


def sample(name):
    return (NUTCH / "oracle/text" / name).read_text(encoding="utf-8")


def steady(text):
    """Without what differs from run to run."""
    text = re.sub(DATE, "DATE", text)
    text = re.sub(r"(_rs_|_ngt_|nutch.fetch.time|nutch.segment.name)(\W+)\d+", r"\1\g<2>0", text)
    # The samples were taken after dedup.
    return re.sub(r"7(\D{1,20})db_duplicate", r"2\1db_fetched", text)


def rounded(text):
    """Sums of floats depend on their order."""
    return re.sub(r"(?<![\d.])\d+\.\d{5,}", lambda number: f"{float(number[0]):.4g}", text)


def dumped(crawl, layout):
    nutch("readdb", crawl / "crawldb", "-dump", "out", "-format", layout)
    return rounded(steady(Path("out/part-r-00000").read_text(encoding="utf-8")))


def unordered_metadata(record):
    head, _, metadata = record.partition("Metadata: \n ")
    return head, sorted(metadata.split("\n"))


def test_readdb_url(crawl):
    ours = nutch("readdb", crawl / "crawldb", "-url", "http://127.2.0.3:8101/").stdout
    assert rounded(steady(ours)) == rounded(steady(sample("readdb-url.txt")))


def test_readdb_dump(crawl):
    def records(text):
        return [unordered_metadata(record) for record in re.split(r"(?m)^(?=http)", text)]

    assert records(dumped(crawl, "normal")) == records(rounded(steady(sample("readdb-dump.txt"))))


def test_readdb_csv(crawl):
    def rows(text):
        # Nutch leaves stray bytes after a URL.
        cells = (line.split(",", 1)[1].rpartition(',"') for line in text.split("\n")[:-1])
        return [(head, sorted(metadata.split("|||"))) for head, _, metadata in cells]

    assert rows(dumped(crawl, "csv")) == rows(rounded(steady(sample("readdb-dump.csv"))))


def test_readdb_json(crawl):
    def rows(text):
        return [(line.partition('"metadata"')[0], json.loads(line)) for line in text.splitlines()]

    assert rows(dumped(crawl, "json")) == rows(rounded(steady(sample("readdb-dump.jsonl"))))


def test_readdb_stats(crawl, monkeypatch):
    monkeypatch.chdir(crawl.parent)
    theirs = re.sub(r"(?m)^.*?\[main\] ", "", sample("readdb-stats.txt"))
    theirs = theirs.replace("status 7 (db_duplicate):\t2\n", "").replace("fetched):\t33", "fetched):\t35")
    ours = nutch("readdb", "crawl/crawldb", "-stats").stdout
    # Away from the ends, Nutch's quantiles are estimates.
    ours, theirs = (re.sub(r"(quantile 0\.[2-7]5?:\t).*", r"\1", text) for text in (ours, theirs))
    assert rounded(steady(ours)) == rounded(steady(theirs))


def test_readlinkdb_dump(crawl):
    def entries(text):
        return [
            (lines[0], sorted(lines[1:])) for lines in (entry.split("\n") for entry in text.split("\n\n"))
        ]

    nutch("readlinkdb", crawl / "linkdb", "-dump", "out")
    ours = Path("out/part-r-00000").read_text(encoding="utf-8")
    assert entries(ours) == entries(sample("readlinkdb-dump.txt"))


def test_readseg_list(crawl):
    def rows(text):
        heading, *lines = steady(text).splitlines()
        return heading, [line[14:] for line in sorted(lines)]

    assert rows(nutch("readseg", "-list", "-dir", crawl / "segments").stdout) == rows(
        sample("readseg-list.txt")
    )


def test_readseg_dump(crawl):
    def comparable(heading, record):
        if heading == "ParseText":
            return "".join(record.split()), record[-1:]
        record = re.sub(r"(?m)^metadata: .*", lambda line: " ".join(sorted(line[0].split())), record)
        if heading == "ParseData":
            # Browsers, unlike Nutch, call this charset gbk.
            head, _, metadata = record.replace("gb18030", "gbk").partition("Content Metadata:")
            return head, *sorted(metadata.split("\n"))
        return repr(unordered_metadata(record))

    def entries(text):
        found = []
        for entry in re.split(r"\n(?=Recno:: )", steady(text)):
            head, *rest = re.split(
                r"\n(CrawlDatum|Content|ParseData|ParseText)::\n", entry.removesuffix("\n")
            )
            found.append((head, Counter(map(comparable, rest[::2], rest[1::2]))))
        return found

    nutch("readseg", "-dump", min((crawl / "segments").iterdir()), "out", "-recode")
    assert entries(Path("out/dump").read_text(encoding="utf-8")) == entries(sample("readseg-dump.txt"))
