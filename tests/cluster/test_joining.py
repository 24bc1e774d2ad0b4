"""Who may join a crawl on Redis, and what they are told."""

import json
import shutil
import signal
from contextlib import closing

import pytest

from nutchscrapy.exits import FAILED
from tests.cluster.fleet import PAGES, least_gap, make_sites, seeds_of
from tests.commands import nutchscrapy
from tests.fetch.certificates import Authority
from tests.redisserver import RedisServer, needs_redis
from tests.webserver import Reply, html

pytestmark = needs_redis


def test_a_worker_that_differs_refuses_and_status_shows_the_others(web, fleet, tmp_path_factory):
    site = web.site()
    site.route("*", lambda _request: Reply(body=html("Page")))
    command = ["crawl", "nutch", "-a", "seeds=" + ",".join(site.url(f"/{n}") for n in range(200))]
    slow = ["-s", "DOWNLOAD_DELAY=1"]
    leader = fleet.join(*command, *slow)
    fleet.wait_until(site.paths)
    elsewhere, copy = tmp_path_factory.mktemp("elsewhere"), tmp_path_factory.mktemp("copy")
    for folder in (elsewhere, copy):
        for source in fleet.folder.glob("*.py"):
            shutil.copy(source, folder)
    shutil.copytree(fleet.crawl / "cluster", copy / "crawl" / "cluster", ignore=lambda *_: ["leader"])

    refusals = {
        fleet.join(*command, *slow, cwd=elsewhere): "different storage",
        fleet.join(*command, *slow, cwd=copy): "different storage",
        fleet.join(*command, *slow, "-s", "NUTCH_URLFILTER_REGEX_RULES=+."): "checksum of the URL rules",
        fleet.join(*command): "its DOWNLOAD_DELAY is 1.0",
    }
    for worker, cause in refusals.items():
        assert worker.wait() == 1 and worker.said(cause), worker.log
    assert not (elsewhere / "crawl").exists()

    member = fleet.join("worker", "crawl", *slow)
    fleet.wait_until(lambda: leader.said("there are 2"))

    def status(*options):
        return nutchscrapy("status", "crawl", *options, cwd=fleet.folder).stdout

    fleet.wait_until(lambda: len(json.loads(status("-format", "json"))["workers"]) == 2)
    shown = status()
    assert "Running: Round 1 of 5, " in shown and " of 200 URLs" in shown and f"{site.host}: 1" in shown

    for each in (member, leader):
        each.process.send_signal(signal.SIGINT)
        each.wait()
    heir = fleet.join("worker", "crawl")
    assert heir.wait() == FAILED and heir.said("its DOWNLOAD_DELAY is 1.0")
    assert min(site.gaps()) >= 1


def test_workers_wait_for_a_run_take_it_over_and_wait_again(sites, fleet):
    delay = ["-s", "DOWNLOAD_DELAY=0.1"]
    worker = fleet.join("worker", "crawl", *delay, "-workers", "2", "-o", "items.jsonl")
    fleet.wait_until(lambda: worker.said("Waiting for a crawl"))
    options = ["-a", seeds_of(sites), "-a", "depth=2", "-a", "topN=40", *delay]
    leader = fleet.join("crawl", "nutch", *options, expects=3)
    fleet.wait_until(lambda: len(sites[0].paths()) > 2)
    leader.process.send_signal(signal.SIGINT)

    fleet.wait_until(lambda: worker.said("Waiting for a crawl") == 2)
    assert worker.said("Leading") == 1 and not worker.said("did not stop cleanly")
    assert fleet.fetched() == 44 and least_gap(sites) >= 0.1 and len(fleet.items()) > 20
    worker.process.send_signal(signal.SIGTERM)
    assert worker.wait() == 0
    assert "The last run ended at" in nutchscrapy("status", "crawl", cwd=fleet.folder).stdout


def test_two_crawls_share_a_redis_with_tls_and_a_password_that_is_never_shown(web, fleet, tmp_path):
    authority = Authority(tmp_path, strict=True)
    pem = authority.issue("127.0.0.1")
    tls = ["--tls-cert-file", pem, "--tls-key-file", pem, "--tls-auth-clients", "no"]
    with closing(RedisServer(tmp_path, *tls, "--requirepass", "hunter2", tls=True)) as server:
        url = f"rediss://:hunter2@127.0.0.1:{server.port}?ssl_ca_certs={authority.file}"
        crawls = {
            name: fleet.start(
                *("crawl", "nutch", "-a", seeds_of(make_sites(web, 1)), "-a", f"dir={name}"),
                *("-s", f"REDIS_URL={given}", "-L", "DEBUG"),
            )
            for name, given in {"a": url, "b": url, "c": url.replace("hunter2", "hunter3")}.items()
        }
        assert [worker.wait() for worker in crawls.values()] == [0, 0, 1]
    assert [len(site.paths()) for site in web.sites] == [PAGES + 1, PAGES + 1, 0]
    assert crawls["c"].said("refused the user name or password")
    assert not any(worker.said("hunter") for worker in crawls.values())


@pytest.mark.parametrize(
    ("url", "cause"),
    [("redis://:top/secret@127.0.0.1", "percent-encoded"), ("redis://127.0.0.1:{port}", "cannot be used")],
)
def test_a_redis_that_cannot_be_reached_at_the_start_is_an_error(fleet, sites, url, cause):
    fleet.redis.close()
    setting = "REDIS_URL=" + url.format(port=fleet.redis.port)
    worker = fleet.start("crawl", "nutch", "-a", seeds_of(sites), "-s", setting)
    assert worker.wait() == 1 and worker.said(cause) and not worker.said("top")
    assert not fleet.crawl.exists()
