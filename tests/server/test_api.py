"""Nutch's endpoints, search and the metrics."""

import asyncio
import json
import re
import signal
from xml.etree import ElementTree

import pytest

from benchmarks.server import made_up_crawl
from nutchscrapy.store.files import Folder
from tests.cli.running import failure, nutch
from tests.commands import rows
from tests.server.serving import MARKUP, serving, until
from tests.server.test_form import state
from tests.webserver import html


def test_the_cycle_one_job_at_a_time(server, home, web):
    site = web.site()
    site.page("/", html("Home", "/next", text="Samovar"))
    server.post("/config/create", {"configId": "named", "params": {"http.agent.name": "first"}})
    server.ask("PUT", "/config/named/http.agent.name", "second")
    server.run("INJECT", "steps", url_dir=server.seeds(site.url()))
    assert "no segment" in server.start("FETCH", "steps", status=409)["detail"]
    server.run("GENERATE", "steps", topN=5, noFilter="", expr="status = 'db_unfetched' and url like 'http%'")
    server.run("FETCH", "steps", "named")
    (segment,) = (home / "served/steps/segments").iterdir()
    server.run("PARSE", "steps", segment=f"steps/segments/{segment.name}")
    server.run("UPDATEDB", "steps", segment=[segment.name])
    for kind in ("INVERTLINKS", "DEDUP", "INDEX"):
        server.run(kind, "steps")
    assert site.log[-1].headers["User-Agent"].startswith("second/")
    assert rows(home / "served/steps", "select status from crawldb order by 1") == [
        ("db_fetched",),
        ("db_unfetched",),
    ]
    assert [hit["url"] for hit in server.search("samovar", crawlId="steps")["hits"]] == [site.url()]
    assert server.run("GENERATE", "steps", expr="false")["result"] == {"result": "1"}
    failed = server.ended(server.start("GENERATE", "steps", topN="-conf"))
    assert (failed["state"], "must be a whole number" in failed["msg"]) == ("FAILED", True)
    assert len(server.get("/job/", crawlId="steps").json) == 10
    assert {"crawl", "steps"} <= set(server.get("/admin").json["crawls"])


def test_a_job_can_be_killed_and_the_server_leaves_none_behind(tmp_path, web):
    site = web.site()
    site.route("/", lambda _request: asyncio.sleep(100))
    with serving(tmp_path, env={"NUTCHSCRAPY_TOKEN": "a-token-of-my-own-choice"}) as server:
        assert server.token == "a-token-of-my-own-choice"
        job = server.start("CRAWL", None, url_dir=server.seeds(site.url()))
        until(lambda: site.paths())
        assert job["id"] in server.start("GENERATE", "crawl", status=409)["detail"]
        assert server.get(f"/job/{job['id']}/abort").json is True
        assert server.ended(job)["state"] == "KILLED"
        assert server.get(f"/job/{job['id']}/stop").json is False

        server.start("CRAWL", "crawl")
        until(lambda: len(site.paths()) == 2)
        until(lambda: 'nutchscrapy_round_due{crawl="crawl"} 1\n' in server.get("/metrics").text)
        assert len(server.get("/admin").json["runningJobs"]) == 1
        server.get("/admin/stop", status=409)
        server.get("/admin/stop", force="true")
        assert server.process.wait(30) == 0
    # A job that was still running would hold the lock.
    nutch("inject", tmp_path / "crawl/crawldb", site.url())


def test_a_failed_crawl_says_why(server, web):
    site = web.site()
    site.close()
    job = server.ended(server.start("CRAWL", "dead", url_dir=server.seeds(site.url()), depth=1))
    assert (job["state"], job["msg"].partition(" (")[0]) == (
        "FAILED",
        "ERROR: Nothing was fetched: no host answered",
    )
    assert state(server, "dead").startswith("Nothing was fetched: robots.txt is unreachable (cannot connect")


def test_it_ends_cleanly_in_the_middle_of_indexing(tmp_path):
    with serving(made_up_crawl(tmp_path, urls=3000, rounds=1, top_n=3000)) as server:
        server.get("/")
        server.process.send_signal(signal.SIGINT)
        assert server.process.wait(30) == 0


def test_configurations(server):
    wanted = {"configId": "mine", "params": {"fetcher.server.delay": 2, "db.ignore.external.links": True}}
    assert server.post("/config/create", wanted).text == "mine"
    server.post("/config/create", wanted, status=409)
    server.post("/config/create", wanted | {"force": "true"})
    values = server.get("/config/mine").json
    assert (values["fetcher.server.delay"], values["db.ignore.external.links"]) == ("2.0", "true")
    assert server.get("/config/default/fetcher.server.delay").text == "0.0"
    assert (
        "must be a number" in server.ask("PUT", "/config/mine/fetcher.server.delay", "soon", status=400).text
    )
    assert "did you mean http.timeout" in server.ask("PUT", "/config/mine/http.timeuot", "1", status=400).text
    server.ask("DELETE", "/config/default", status=409)
    server.ask("DELETE", "/config/mine", status=204)
    assert "mine" not in server.get("/config").json
    server.start("GENERATE", "crawl", "mine", status=404)


def test_seed_lists(server, home):
    seeds = [
        {"url": "127.0.0.1:1/a b"},
        {"url": "http://me:hush@127.0.0.1:1/", "metadata": {"nutch.score": "2"}},
    ]
    path = server.post("/seed/create", {"name": "two", "seedUrls": seeds}).text
    written = (home / "served" / path / "urls.txt").read_text()
    assert written == "http://127.0.0.1:1/a%20b\nhttp://127.0.0.1:1/\tnutch.score=2\n"
    assert server.get("/seed").json["two"]["seedFilePath"] == path
    assert "hush" not in server.get("/seed").text


def test_reading_the_crawldb(server, crawl, sites, tmp_path):
    def read(kind, status=200, **args):
        return server.post("/db/crawldb", {"crawlId": "crawl", "type": kind, "args": args}, status=status)

    stats = read("STATS", sort="true").json
    counts = {each["statusValue"]: int(each["count"]) for each in stats["status"].values()}
    assert counts == dict(rows(crawl, "select status, count(*) from crawldb group by all"))
    assert (stats["totalUrls"], stats["status"]["3"]["hostValues"]) == ("17", {sites.garden.host: "1"})
    record = read("url", url=sites.garden.url()).json
    assert (record["status"], record["metadata"]["note"], record["retryInterval"]) == (2, MARKUP, 2_592_000)
    read("url", 404, url=sites.garden.url("/never"))
    dumped = read("dump", format="json", expr="http_status = 404", out_dir="unused").text
    assert [json.loads(line)["url"] for line in dumped.splitlines()] == [sites.garden.url("/lost")]
    nutch("readdb", crawl / "crawldb", "-topN", 3, tmp_path / "top")
    assert read("topN", nnn="3").text == (tmp_path / "top/part-r-00000").read_text()


def test_fetched_pages(server, sites):
    pages = server.get("/db/fetchdb").json
    assert (len(pages), pages[0]["url"], pages[0]["numOfOutlinks"]) == (17, sites.garden.url(), 16)
    assert {"childUrl": sites.shop.url(), "anchorText": sites.shop.url()} in pages[0]["children"]
    for first, last in ((1, 1), (1, 3), (2, 2), (5, 99), (9, 3)):
        assert server.get("/db/fetchdb", **{"from": first, "to": last}).json == pages[first - 1 : last]


def test_search_as_json_and_xml(server, sites):
    found = server.search("oolong", rows=5, start=10)
    assert (found["total"], len(found["hits"]), found["more"]) == (13, 3, False)
    assert len(server.search("oolong", hitsPerSite=1)["hits"]) == 2
    (hit,) = server.search("mischief")["hits"]
    assert (hit["title"], hit["snippet"][slice(*hit["highlights"][0])]) == (MARKUP, "Mischief")
    channel = ElementTree.fromstring(server.get("/search", q="mischief \x02", format="xml").text)[0]
    assert (channel.findtext("{*}totalResults"), channel.findtext("item/title")) == ("1", MARKUP)
    assert set(re.findall(r"<(\w+)", channel.findtext("item/description"))) == {"b"}
    assert server.search('"(')["message"]


def test_metrics(server):
    answer = server.get("/metrics")
    assert answer.headers["Content-Type"].startswith("text/plain; version=0.0.4")
    samples = dict(line.rsplit(" ", 1) for line in answer.text.splitlines() if not line.startswith("#"))
    assert samples['nutchscrapy_urls{crawl="crawl",status="db_fetched"}'] == "15"
    assert samples['nutchscrapy_fetches{crawl="crawl"}'] == "17"
    assert samples['nutchscrapy_last_round_fetches{crawl="crawl",status="fetch_retry"}'] == "1"
    assert all(float(value) >= 0 for value in samples.values())


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ({"type": "CLASS"}, "body.type"),
        ({"type": "GENERATE", "args": {"topn": 5}}, "did you mean topN?"),
        ({"type": "GENERATE", "args": {"expr": "status =="}}, "must be an SQL condition"),
        ({"type": "GENERATE", "args": {"expr": "\ud800"}}, "body.args"),
        ({"type": "GENERATE", "args": {"noFilter": "perhaps"}}, "must be 1 or 0"),
        ({"type": "CRAWL", "args": {"depth": 0}}, "number of rounds"),
        ({"type": "INJECT"}, "url_dir or seedName"),
        ("type=INJECT", "application/json"),
    ],
)
def test_a_bad_job_is_refused_in_one_line(server, body, said):
    assert said in server.post("/job/create", body, status=400).json["detail"]


def test_bad_command_lines(server, tmp_path):
    port = server.address.partition(":")[2]
    assert "there is no folder" in failure("nutchserver", tmp_path / "none")
    assert "already in use" in failure("nutchserver", tmp_path, "-port", port)
    assert "at most 65535" in failure("nutchserver", tmp_path, "-port", 70_000)
    assert "is not a crawl" in failure("nutchserver", tmp_path, "-public")


def test_a_folder_of_crawls_on_s3(s3, web, tmp_path):
    site = web.site()
    site.page("/", html("Cloud", "/", text="Samovar"))
    Folder(f"{s3.url}/all").replace("seeds.txt", site.url().encode())
    with serving(f"{s3.url}/all", cwd=tmp_path, env=s3.env) as server:
        server.run("CRAWL", "one", url_dir=server.seeds(site.url()), depth=1)
        assert server.search("samovar")["total"] == 1
        assert 'nutchscrapy_fetches{crawl="one"} 1\n' in server.get("/metrics").text
        assert "Samovar" in server.get("/url", url=site.url()).text
        server.start("INJECT", "../beside", status=403, url_dir="seeds.txt")
    assert list(tmp_path.iterdir()) == []
