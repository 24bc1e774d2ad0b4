"""Callbacks that hang, in one process and in several."""

import json
import signal
import time
from contextlib import closing

import pytest

from nutchscrapy.components.watchdog import HUNG
from tests.cli.running import nutch
from tests.cluster.fleet import Fleet
from tests.commands import rows
from tests.redisserver import RedisServer, needs_redis
from tests.webserver import html

SPIDER = """
    import asyncio, re, time

    class Mine(NutchSpider):
        name = "mine"

        def parse(self, response):
            way = response.url.rpartition("/")[2]
            if way == "awaits":
                return asyncio.Event().wait()
            if way == "asks":
                return self.ask(response)
            return self.work(way)

        async def ask(self, response):
            for number in range(3):
                await self.crawler.engine.download_async(response.follow(f"/asked{number}"))
            yield {"way": "asks"}

        def work(self, way):
            if way == "sleeps":
                time.sleep(3600)
            if way == "backtracks":
                re.fullmatch("(a+)+b", "a" * 99)
            while way == "resists":
                try:
                    time.sleep(3600)
                except Exception:
                    pass
            if way == "pauses":
                print("pausing", flush=True)
                for _ in range(5):
                    time.sleep(0.1)
            yield {"way": way}
"""


@pytest.fixture
def fleet(tmp_path):
    with closing(Fleet(tmp_path, None)) as made:
        made.project.write(SPIDER)
        yield made


def command(sites_and_ways, limit=1.5):
    seeds = ",".join(site.page(f"/{way}", html(way)) for site, way in sites_and_ways)
    return ["crawl", "mine", f"-aseeds={seeds}", "-oitems.jsonl", f"-sNUTCH_FETCHER_CALLBACK_TIMEOUT={limit}"]


def failed(fleet):
    found = rows(fleet.crawl, "select url from fetches where protocol_status like '%callback.timeout%'")
    return sorted(url.rpartition("/")[2] for (url,) in found)


def test_a_hung_callback_fails_its_page_alone(web, fleet):
    ways = ["awaits", "backtracks", "sleeps"]
    sites = [web.site() for _ in ways]
    worker = fleet.start(*command([*zip(sites, ways, strict=True), (sites[0], "works")]))
    assert worker.wait() == 1
    assert (failed(fleet), fleet.items()) == (ways, [{"way": "works"}])
    for site, way in zip(sites, ways, strict=True):
        assert worker.said(f"ERROR: The callback for {site.url(f'/{way}')} has") == 1
        assert site.paths().count(f"/{way}") == 1
    assert worker.said("spider.py:") == 1  # the sleep; the expression runs in the library


@pytest.mark.ci
def test_neither_a_pause_nor_a_wait_for_a_polite_request_is_a_hang(web, fleet):
    worker = fleet.start(*command([(web.site(), "pauses"), (web.site(), "asks")]), "-sDOWNLOAD_DELAY=2")
    fleet.wait_until(lambda: worker.said("pausing"))
    worker.process.send_signal(signal.SIGSTOP)
    time.sleep(3)
    worker.process.send_signal(signal.SIGCONT)
    assert (worker.wait(), len(fleet.items())) == (0, 2)


@pytest.mark.ci
def test_one_that_cannot_be_stopped_ends_its_process_and_is_not_met_again(web, fleet):
    site = web.site()
    arguments = command([(site, "resists"), (web.site(), "works")])
    assert fleet.start(*arguments).wait() == HUNG
    assert fleet.start(*arguments).wait() == 1
    assert (failed(fleet), site.paths()) == (["resists"], ["/resists"])
    assert {"way": "works"} in fleet.items()


def add_middleware(fleet):
    middleware = """
    class Slow:
        def process_request(self, request):
            list(Mine().work(request.url.rpartition("/")[2]))
    """
    fleet.project.write(SPIDER + middleware, 'DOWNLOADER_MIDDLEWARES = {"spider.Slow": 500}')


@pytest.mark.ci
def test_a_downloader_middleware_that_blocks_fails_its_page_alone(web, fleet):
    add_middleware(fleet)
    site = web.site()
    arguments = command([(site, "sleeps"), (site, "works")])
    worker = fleet.start("crawl", "nutch", *arguments[2:])
    assert (worker.wait(), failed(fleet), site.paths()) == (1, ["sleeps"], ["/works"])
    assert worker.said(f"ERROR: A middleware for {site.url('/sleeps')} has run for over") == 1


@pytest.mark.slow
def test_a_middleware_that_cannot_be_stopped_is_not_met_again(web, fleet):
    add_middleware(fleet)
    arguments = command([(web.site(), "resists")])
    assert [fleet.start(*arguments).wait() for _ in range(2)] == [HUNG, 1]
    assert failed(fleet) == ["resists"]


@pytest.mark.ci
@pytest.mark.parametrize("hang", ["time.sleep(3600)", "await asyncio.Event().wait()"])
def test_a_pipeline_that_hangs_the_leader_fails_only_that_items_page(web, fleet, hang):
    pipeline = f"""
    class Slow:
        async def process_item(self, item):
            if item["way"] == "piped":
                {hang}
            return item
    """
    fleet.project.write(SPIDER + pipeline, 'ITEM_PIPELINES = {"spider.Slow": 1}')
    sites = [web.site(), web.site()]
    worker = fleet.start(
        *command([(site, way) for site in sites for way in ("piped", "works")]), "-aworkers=2"
    )
    assert worker.process.wait(120) == 1
    assert (failed(fleet), fleet.items()) == (["piped"] * 2, [{"way": "works"}] * 2)


@needs_redis
@pytest.mark.ci
def test_the_others_and_status_know_why_a_leader_is_silent(web, fleet, tmp_path):
    with closing(RedisServer(tmp_path)) as fleet.redis:
        sites = [web.site(), web.site()]
        arguments = command([(site, "sleeps") for site in sites], limit=8)
        leader = fleet.join(*arguments, expects=2)
        fleet.wait_until(lambda: leader.said("Leading"))
        member = fleet.join(*arguments)

        def status():
            return json.loads(nutch("status", fleet.crawl, "-format", "json").stdout)

        fleet.wait_until(lambda: leader.said("has blocked") and status().get("blocked"))
        assert "/sleeps has blocked its worker" in nutch("status", fleet.crawl).stdout
        assert (leader.wait(), member.wait()) == (1, 1)
    for worker in (leader, member):
        assert all(worker.said(f"{site.url('/sleeps')} has blocked") for site in sites)
    assert [site.paths() for site in sites] == [["/sleeps"]] * 2
