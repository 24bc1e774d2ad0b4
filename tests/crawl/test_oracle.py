"""Four rounds on the web that Apache Nutch was recorded on."""

import base64
import fcntl
import re
import tempfile
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from nutchscrapy import clock
from nutchscrapy.config.load import load_config
from nutchscrapy.steps.job import Job
from tests.commands import nutchscrapy, rows, scrapy_crawl
from tests.shared import load, needs_nutch_files, oracle_conf
from tests.steps.bench import Bench
from tests.webserver import Web

pytestmark = needs_nutch_files

CONF = oracle_conf()
# Nutch reads gb2312 strictly, and so garbles a character of this page.
GARBLED = "http://127.2.0.4:8101/zh/news.html"
# Nutch copies these from a redirect to its target.
OF_THE_RESPONSE = ("_pst_", "nutch.protocol.code", "Content-Type")


@pytest.fixture
def sites(tmp_path):
    recorded = load("oracle/web.json")
    (tmp_path / "seeds.txt").write_text("\n".join(recorded["seeds"]))
    # The addresses are fixed, so one test at a time may serve them.
    with Path(tempfile.gettempdir(), "nutchscrapy-oracle.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with closing(Web()) as web:
            served = {}
            for url, page in recorded["pages"].items():
                parts = urlsplit(url)
                if parts.netloc not in served:
                    served[parts.netloc] = web.site(host=parts.hostname, port=parts.port)
                body = page["body"] if "body" in page else base64.b64decode(page["body_base64"])
                headers = {"Content-Type": None, **page["headers"]}
                served[parts.netloc].page(url.partition(parts.netloc)[2], body, page["status"], headers)
            yield list(served.values())


def check_crawldb(crawl, number):
    expected = load(f"oracle/crawldb-{number}.json")
    for record in expected.values():
        record["score"] = pytest.approx(record["score"], rel=1e-5)
        if record["status"] == "db_unfetched" and not record["retries"]:
            record["metadata"] = {k: v for k, v in record["metadata"].items() if k not in OF_THE_RESPONSE}
        if record["metadata"].get("_pst_", "").startswith("success"):
            del record["metadata"]["_pst_"]  # its date can be another page's
    names = ("status", "score", "retries", "interval", "signature", "due_in_days", "metadata")
    query = f"""
        select url, status, score, retries, fetch_interval, signature,
            round((epoch_ms(fetch_time) - {clock.now()}) / {clock.DAY}), metadata from crawldb"""
    found = {url: dict(zip(names, values, strict=True)) for url, *values in rows(crawl, query)}
    for record in found.values():
        record["metadata"].pop("_rs_", None)
        if record["metadata"].get("_pst_", "").startswith("success"):
            del record["metadata"]["_pst_"]
    assert found.keys() == expected.keys()
    for url, record in expected.items():
        assert found[url] == record, url


def check_round(crawl, number):
    check_crawldb(crawl, number)
    newest = "select url, status from fetches where segment = (select max(segment) from fetches)"
    listed = load(f"oracle/fetchlist-{number}.json")
    assert dict(rows(crawl, newest)) == {url: entry["fetch_status"] for url, entry in listed.items()}


def squeezed(text):
    return re.sub(r"\s", "", text)


def check_linkdb(crawl, name):
    inlinks = load(f"oracle/{name}.json")
    expected = [(to, source, squeezed(anchor)) for to, links in inlinks.items() for source, anchor in links]
    found = rows(crawl, "select to_url, from_url, anchor from linkdb")
    assert sorted((to, source, squeezed(anchor)) for to, source, anchor in found) == sorted(expected)


def check_the_rest(crawl, sites):
    parses = load("oracle/parse.json")
    pages = {
        url: (title, squeezed(text)) for url, title, text in rows(crawl, "select url, title, text from pages")
    }
    expected = {url: (parse["title"], squeezed(parse["text"])) for url, parse in parses.items()}
    assert pages == expected | {GARBLED: pages[GARBLED]}
    assert "\ufffd" not in pages[GARBLED][1]
    outlinks = [(url, to, anchor) for url, parse in parses.items() for to, anchor in parse["outlinks"]]
    assert sorted(rows(crawl, "select from_url, to_url, anchor from outlinks")) == sorted(outlinks)
    check_linkdb(crawl, "linkdb")
    requested = {site.url(request.path) for site in sites for request in site.log}
    assert requested == set(load("oracle/requests.json"))


@pytest.mark.parametrize("workers", [1, 2])
def test_through_the_spider(tmp_path, sites, workers):
    for number in range(1, 5):
        scrapy_crawl(tmp_path, seeds="seeds.txt", depth=1, topN=15, conf=CONF, workers=workers)
        check_round(tmp_path / "crawl", number)
    check_the_rest(tmp_path / "crawl", sites)


def test_step_by_step(tmp_path, sites):
    bench = Bench(tmp_path / "crawl")
    bench.job = Job(load_config(conf=str(CONF))[0])
    bench.inject(*load("oracle/web.json")["seeds"])
    check_crawldb(bench.root, 0)
    for number in range(1, 5):
        [segment] = bench.generate(top_n=15)
        nutchscrapy(
            "fetch", "-Dfetcher.retry.times=0", segment, cwd=tmp_path, env={"NUTCH_CONF_DIR": str(CONF)}
        )
        bench.parse(segment)
        bench.updatedb(segment)
        check_round(bench.root, number)
    bench.invertlinks()
    check_the_rest(bench.root, sites)
    bench.configure(linkdb_ignore_internal=False)
    bench.invertlinks()
    check_linkdb(bench.root, "linkdb-internal")
