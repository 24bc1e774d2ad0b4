"""What is kept of scrapy-redis: the start_urls key, and a RedisSpider's project."""

import json

from nutchscrapy.store.crawl import CrawlFolder
from nutchscrapy.store.segment import segments_in
from tests.cluster.fleet import PAGES, seeds_of
from tests.commands import rows
from tests.redisserver import needs_redis
from tests.spiders.project import SHOP_SPIDER, Shop, by_price
from tests.webserver import Reply, html

pytestmark = needs_redis

SCRAPY_REDIS_SETTINGS = """
SCHEDULER = "scrapy_redis.scheduler.Scheduler"
DUPEFILTER_CLASS = "scrapy_redis.dupefilter.RFPDupeFilter"
STATS_CLASS = "scrapy_redis.stats.RedisStatsCollector"
SCHEDULER_PERSIST = True
ITEM_PIPELINES = {"scrapy_redis.pipelines.RedisPipeline": 400}
MAX_IDLE_TIME_BEFORE_CLOSE = 3
"""


def test_a_pushed_url_is_injected_at_the_next_round(sites, fleet):
    with fleet.redis.client() as client:

        def push(_request):
            with_query = json.dumps({"url": sites[2].url("/1"), "q": "x"})
            client.sadd("nutch:start_urls", sites[1].url("/0"), with_query, "no url", "{", b"\xff")
            return Reply(body=html("Home", "/0"))

        sites[0].route("/", push)
        # As a leader leaves it that is killed before it has injected what it took.
        client.rpush("nutch:start_urls:taken", sites[3].url())
        worker = fleet.join("crawl", "nutch", "-a", seeds_of(sites[:1]), "-a", "depth=2")

        assert worker.wait() == 0 and worker.said("left out") == 3
        assert client.keys("nutch:*") == []
    assert [site.paths() for site in sites[:3]] == [["/", "/0"], ["/0"], ["/1?q=x"]]
    assert len(sites[3].paths()) == PAGES + 1
    assert rows(fleet.crawl, "select count(*) from crawldb where seed") == [(4,)]


def test_a_redis_spiders_project_moves_over(web, fleet):
    shops = [Shop(web.site(), pages=2) for _ in range(2)]
    source = SHOP_SPIDER.replace("start_urls = [START]", 'redis_key = "shops:%(name)s"')
    source += """
        def make_request_from_data(self, data):
            self.server.incr("taken")
            return super().make_request_from_data(data + b"list/0")

        def __init__(self):
            super().__init__()
            self.allowed_domains = filter(None, HOSTS)
    """
    address = f"REDIS_HOST = {fleet.redis.host!r}\nREDIS_PORT = {fleet.redis.port}\n"
    fleet.project.write(source, SCRAPY_REDIS_SETTINGS + address, HOSTS=[shop.site.host for shop in shops])

    with fleet.redis.client() as client:
        client.lpush("shops:mine", shops[0].site.url())
        workers = [fleet.start("crawl", "mine", expects=2) for _ in range(2)]
        fleet.wait_until(lambda: any(worker.said("Waiting for URLs") for worker in workers))
        client.lpush("shops:mine", shops[1].site.url())

        assert [worker.wait() for worker in workers] == [0, 0]
        assert client.get("taken") == "2"
        items = list(map(json.loads, client.lrange("mine:items", 0, -1)))
    segments = segments_in(CrawlFolder(str(fleet.crawl)).segments)
    assert {tuple(each.state["allowed_domains"]) for each in segments} == {
        tuple(sorted(shop.site.host for shop in shops))
    }
    assert by_price(items) == by_price(shops[0].expected() * 2)
