"""Requests that a callback sends at once, while sites belong to other workers or change hands."""

import asyncio
import os
import signal

from tests.cluster.fleet import least_gap
from tests.redisserver import needs_redis
from tests.webserver import Reply, html

pytestmark = needs_redis

ASKING_SPIDER = """
    import os

    class Mine(NutchSpider):
        name = "mine"
        start_urls = list(ASKS)

        def parse(self, response):
            url, headers = ASKS[response.url], {"Process": os.getpid()}
            yield scrapy.Request(url, self.answer, method="POST", body=response.url, headers=headers)

        def answer(self, response):
            yield {"from": response.request.body.decode()}
"""
COMMAND = ["crawl", "mine", "-a", "workers=2", "-o", "items.jsonl", "-s", "AUTOTHROTTLE_ENABLED=0"]


def test_workers_that_wait_for_each_other_go_on_and_a_pause_reaches_the_owner(web, fleet):
    first, second = web.site(), web.site()
    both_have_asked = asyncio.Barrier(2)

    async def together(_request):
        await both_have_asked.wait()
        return Reply(body=html("Page"))

    asks = {}
    for here, there in ((first, second), (second, first)):
        asks |= {here.page(f"/{n}", html("Page")): there.page("/ask") for n in range(3)}
        here.route("/0", together)
    answers = iter([Reply(429, {"Retry-After": "1"})])
    first.route("/ask", lambda _request: next(answers, Reply()))
    fleet.project.write(ASKING_SPIDER, ASKS=asks)

    assert fleet.start(*COMMAND, "-s", "CONCURRENT_REQUESTS=1", "-s", "DOWNLOAD_DELAY=0.15").wait() == 0

    assert sorted(item["from"] for item in fleet.items()) == sorted(asks)
    refused = [request.path for request in first.log].index("/ask")
    assert first.gaps()[refused] >= 1 and least_gap([first, second]) >= 0.15


def test_a_request_that_a_recall_cuts_off_is_sent_again(web, fleet):
    sites, waiting = [web.site(), web.site()], set()

    async def answer(request):
        if len(waiting) < 2:
            waiting.add(int(request.headers["Process"]))
            await asyncio.sleep(60)
        return Reply()

    for site in sites:
        site.route("/ask", answer)
    asks = {site.page("/", html("Page")): site.url("/ask") for site in sites}
    fleet.project.write(ASKING_SPIDER, ASKS=asks)
    leader = fleet.start(*COMMAND)
    fleet.wait_until(lambda: len(waiting) == 2)
    [child] = waiting - {leader.process.pid}
    os.kill(child, signal.SIGKILL)

    assert leader.wait() == 0
    assert sorted(item["from"] for item in fleet.items()) == sorted(asks)
