"""`-a workers=N`: several processes, one crawl."""

import os
import random
import signal
import subprocess
from collections import Counter

import pytest

from benchmarks import kills
from nutchscrapy.crawl.workers.owners import share_out
from tests.cluster.fleet import PAGES, make_sites
from tests.commands import finish, rows, scrapy_crawl, start_crawl
from tests.spiders.project import SHOP_SPIDER, Project, Shop
from tests.webserver import Reply, html


def members_of(process):
    listed = subprocess.run(["pgrep", "-P", str(process.pid)], capture_output=True, text=True, check=False)
    return list(map(int, listed.stdout.split()))


@pytest.fixture
def sites(web):
    return make_sites(web)


def seeds_of(sites):
    return ",".join(site.url() for site in sites)


def fetched_pages(crawl):
    return rows(crawl, "select count(*) from crawldb where status = 'db_fetched'")[0][0]


def test_sites_are_shared_out_evenly():
    rng = random.Random(3)
    for _ in range(50):
        sizes = {
            f"site{n}": int(rng.paretovariate(1.5)) for n in range(rng.choice([rng.randint(1, 200), 2500]))
        }
        parts = rng.randint(1, 8)
        loads = Counter(dict.fromkeys(range(parts), 0))
        owners = share_out(sizes, range(parts))
        for site, size in sizes.items():
            loads[owners.of(site)] += size
        assert max(loads.values()) - min(loads.values()) <= max(sizes.values())


def test_a_dead_workers_part_goes_to_another(sites, tmp_path):
    process = start_crawl(
        tmp_path, seeds=seeds_of(sites), depth=2, workers=2, settings={"DOWNLOAD_DELAY": 0.1}
    )
    killed = []

    def kill_once(_request):
        if not killed:
            killed.extend(members_of(process))
            os.kill(killed[0], signal.SIGKILL)
        return Reply(body=html("Page"))

    for site in sites:
        site.route("/5", kill_once)

    assert "another takes over its part" in finish(process).stderr
    assert fetched_pages(tmp_path / "crawl") == 4 * (PAGES + 1)
    assert min(gap for site in sites for gap in site.gaps()) >= 0.1


def test_a_killed_crawl_takes_its_workers_along_and_resumes_with_any_number(sites, tmp_path):
    arguments = {"seeds": seeds_of(sites), "depth": 2, "settings": {"DOWNLOAD_DELAY": 0.15}}
    process = start_crawl(tmp_path, workers=2, **arguments)

    def stop_midway(_request):
        if len(sites[0].log) == 7:
            process.kill()
        return Reply(body=html("Page"))

    for n in range(PAGES):
        sites[0].route(f"/{n}", stop_midway)
    # Its pipes close only once the members, which share them, have gone too.
    assert finish(process, check=False).returncode != 0
    assert sum(len(site.paths()) for site in sites) < 4 * PAGES

    scrapy_crawl(tmp_path, **arguments)
    assert fetched_pages(tmp_path / "crawl") == 4 * (PAGES + 1)
    assert rows(tmp_path / "crawl", "select count(*), count(distinct segment) from fetches") == [(52, 2)]
    assert kills.leftovers(tmp_path / "crawl") == []
    assert min(gap for site in sites for gap in site.gaps()) >= 0.15


def test_items_pass_through_one_pipeline_and_one_feed(web, tmp_path):
    shops = [Shop(web.site(), pages=3) for _ in range(3)]
    numbering = """
    class Numbering:
        count = 0

        def process_item(self, item):
            if item["price"] == BAD:
                raise ValueError("no good")
            self.count += 1
            return {**item, "number": self.count}
    """
    project = Project(tmp_path)
    source = SHOP_SPIDER.replace("[START]", "START") + numbering
    values = {"START": [shop.site.url("/list/0") for shop in shops]}
    project.write(source, 'ITEM_PIPELINES = {"spider.Numbering": 1}', BAD=104, **values)

    assert "3 URLs left due" in project.run_failing("-a", "workers=3")
    assert [item["number"] for item in project.items] == list(range(1, 25))
    assert Counter(item["price"] for item in project.items) == {100 + n: 3 for n in range(9) if n != 4}


def test_a_callback_in_any_worker_can_close_the_spider(web, tmp_path):
    shops = [Shop(web.site(), pages=50, per_page=1) for _ in range(2)]
    closing = "            if self.settings.getbool('NUTCHSCRAPY_MEMBER'):\n"
    closing += "                raise scrapy.exceptions.CloseSpider('enough')\n"
    source = SHOP_SPIDER.replace("[START]", "START") + closing
    project = Project(tmp_path)
    project.write(source, START=[shop.site.url("/list/0") for shop in shops])

    project.run("-a", "workers=2")
    assert 1 <= len(project.items) < 20


@pytest.mark.parametrize("count", ["0", "two", "999"])
def test_a_bad_number_of_workers_is_refused(tmp_path, count):
    done = scrapy_crawl(tmp_path, seeds="http://127.0.0.1:9/", workers=count, check=False)
    assert done.returncode == 1 and "workers is" in done.stderr


def test_every_worker_logs_in(web, tmp_path):
    clubs = [web.site() for _ in range(2)]

    def answer(request):
        if request.method == "POST":
            return Reply(headers={"Set-Cookie": "member=yes"})
        is_member = request.headers.get("Cookie") == "member=yes"
        return Reply(body=html("Inside")) if is_member else Reply(401 if request.path == "/" else 404)

    for club in clubs:
        club.route("*", answer)
    source = """
    class Mine(NutchSpider):
        name = "mine"
        start_urls = CLUBS

        def login(self):
            for club in CLUBS:
                yield scrapy.Request(club + "login", method="POST")

        def parse(self, response):
            yield {"title": response.css("title::text").get()}
    """
    project = Project(tmp_path)
    project.write(source, CLUBS=[club.url() for club in clubs])

    project.run("-a", "workers=2")
    assert project.items == [{"title": "Inside"}] * 2
    assert [club.paths().count("/login") for club in clubs] == [2, 2]


def test_a_leader_that_closes_waits_for_no_item_of_a_member(web, tmp_path):
    source = """
    import asyncio, os

    class Mine(NutchSpider):
        name = "mine"
        start_urls = START

        async def parse(self, response):
            # Until both have their page; then the leader closes, and the member's item comes too late.
            is_member = self.settings.getbool("NUTCHSCRAPY_MEMBER")
            open(f"has-page-{is_member}", "w").close()
            while not os.path.exists(f"has-page-{not is_member}"):
                await asyncio.sleep(0.01)
            if not is_member:
                raise scrapy.exceptions.CloseSpider("enough")
            await asyncio.sleep(0.05)
            yield {"late": True}
    """
    project = Project(tmp_path)
    project.write(source, START=[site.url() for site in make_sites(web, 2)])

    project.run("-a", "workers=2")
    assert fetched_pages(project.crawl) == len(project.items)
