"""What goes wrong on one worker, or in its settings."""

import asyncio
import re
import signal
from contextlib import ExitStack, closing
from pathlib import Path
from types import SimpleNamespace

import pytest
from scrapy import Spider
from scrapy.settings import Settings

from nutchscrapy.components.feeds import claim_feeds
from nutchscrapy.crawl.cluster.connection import Connection, RedisOutage
from nutchscrapy.crawl.cluster.pipeline import RedisPipeline
from nutchscrapy.errors import InputError
from tests.cluster.fleet import PAGES, seeds_of
from tests.redisserver import SentinelGroup, needs_redis

FAILING_SPIDER = """
    class Mine(NutchSpider):
        name = "mine"

        def parse(self, response):
            if response.url.endswith("/0") and self.is_picky:
                raise ValueError("no good")
"""


@needs_redis
def test_a_workers_error_does_not_fail_the_next_run(sites, fleet):
    fleet.project.write(FAILING_SPIDER)
    worker = fleet.join("worker", "crawl", "-spider", "mine", "-a", "is_picky=1")
    command = ["crawl", "mine", "-a", "is_picky=", "-a", "seeds=" + ",".join(s.url("/0") for s in sites[:2])]
    assert fleet.join(*command, expects=2).wait() == 1 and worker.said("no good")

    for site in sites[:2]:
        site.page("/0", status=404)
    assert fleet.join(*command, expects=2).wait() == 0


@needs_redis
def test_ctrl_c_takes_a_machine_out_and_fails_nothing(sites, fleet):
    command = ["crawl", "nutch", "-a", seeds_of(sites), "-o", "items.jsonl", "-s", "DOWNLOAD_DELAY=0.2"]
    leader = fleet.join(*command, expects=3)
    fleet.wait_until(lambda: leader.said("Leading"))
    machine = fleet.join(*command, "-a", "workers=2")
    fleet.wait_until(lambda: all(len(site.paths()) > 2 for site in sites))
    machine.process.send_signal(signal.SIGINT)

    assert (machine.wait(), leader.wait()) == (1, 0)
    assert len({item["url"] for item in fleet.items()}) == len(sites) * (PAGES + 1)


@needs_redis
@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_does_not_have_the_same_pages_fetched_for_ever(sites, fleet):
    (fleet.folder / "full.jsonl").symlink_to("/dev/full")
    impatient = ["-s", "NUTCH_CLUSTER_STORAGE_PATIENCE=1", "-s", "NUTCH_CLUSTER_LEASE_SECONDS=2"]
    worker = fleet.join("crawl", "nutch", "-a", seeds_of(sites[:1]), "-o", "full.jsonl", *impatient)
    assert worker.process.wait(60) == 1 and fleet.fetched() == 0


@needs_redis
def test_a_user_without_a_permission_is_told_so(sites, fleet):
    with fleet.redis.client() as client:
        client.execute_command("ACL", "SETUSER", "some", "on", ">hunter2", "~*", "+@all", "-xread")
    url = fleet.redis.url.replace("//", "//some:hunter2@")
    worker = fleet.start("crawl", "nutch", "-a", seeds_of(sites), "-s", f"REDIS_URL={url}")
    assert worker.wait() == 1 and worker.said("xread") and not worker.said("hunter2")


@needs_redis
def test_no_option_changes_the_form_of_rediss_answers(redis):
    url = f"{redis.url}?protocol=3&decode_responses=true&socket_timeout=99&db=2"
    with Connection(Settings({"REDIS_URL": url}), timeout=4).redis as client:
        client.xadd("inbox", {"a": "b"}, id="1-1")
        assert client.xread({"inbox": "0"}) == [[b"inbox", [(b"1-1", {b"a": b"b"})]]]
        options = client.connection_pool.connection_kwargs
        assert (options["db"], options["socket_timeout"]) == (2, 4)


@needs_redis
def test_a_sentinel_address_leads_to_the_primary(tmp_path):
    with closing(SentinelGroup(tmp_path)) as group:
        crawler = SimpleNamespace(settings=Settings({"REDIS_URL": group.url}), spider=Spider("mine"))
        asyncio.run(RedisPipeline(crawler).process_item({"a": 1}))
        with Connection(crawler.settings, timeout=4).redis as client:
            assert (client.llen("mine:items"), client.client_info()["db"]) == (1, 1)
        for right, wrong, advice in [("=other", "=hunter2", "password"), ("/crawls", "/else", "else")]:
            connection = Connection(Settings({"REDIS_URL": group.url.replace(right, wrong)}), timeout=4)
            with pytest.raises(RedisOutage, match=advice) as raised:
                asyncio.run(connection.call(lambda redis: redis.ping()))
            assert not re.search("hunter2|other|p@ss", str(raised.value))
    with pytest.raises(InputError, match="26379/name"):
        Connection(Settings({"REDIS_URL": "redis+sentinel://host"}), timeout=4)


@pytest.mark.parametrize(
    ("given", "second"),
    [
        ("new/items.jsonl", r"new/items-2\.jsonl"),
        ("s3://my.bucket/a.b/items.jsonl.gz", r"s3://my\.bucket/a\.b/items-.+-\d+\.jsonl\.gz"),
        ("out/%(time)s", r"out/%\(time\)s-.+-\d+"),
        ("stdout:", "stdout:"),
        ("postgresql://db/items", "postgresql://db/items"),
    ],
)
def test_no_two_workers_write_one_file(tmp_path, monkeypatch, given, second):
    monkeypatch.chdir(tmp_path)
    with ExitStack() as resources:
        for _ in range(2):
            claim_feeds(settings := Settings({"FEEDS": {given: {}}}), "nutch", resources)
    [uri] = settings.getdict("FEEDS")
    assert re.fullmatch(second, uri)
