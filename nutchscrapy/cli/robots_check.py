"""For `robotsparser`: fetches a robots.txt as a crawl does."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING

from nutchscrapy.cli import launch
from nutchscrapy.cli.call import Call
from nutchscrapy.cli.console import tell
from nutchscrapy.crawl.spider import DrivenSpider
from nutchscrapy.errors import InputError
from nutchscrapy.fetch.tasks import RobotsTask
from nutchscrapy.net import robots
from nutchscrapy.urls.hosts import origin_of

if TYPE_CHECKING:
    from nutchscrapy.crawl.driver import Driver


def fetch_rules(call: Call, url: str, agents: Sequence[str]) -> robots.Robots:
    asked: list[RobotsTask] = []
    status = launch.run_spider(_RobotsSpider, call, {"url": url, "agents": agents, "asked": asked})
    if status or not asked:
        raise InputError(f"cannot fetch {url}")
    server = asked[0].wanted_by
    answer = server.round.failure or asked[0].outcome
    code = (answer and answer.http_status) or 0
    if server.rules is None and not code:
        raise InputError(f"cannot fetch {url}: {server.round.set_aside}")
    rules = server.rules or robots.forbidding_all(agents)
    if code >= 400:
        tell(f"{url} answered {code}, which allows {'everything' if rules.allows('/') else 'nothing'}")
    return rules


class _RobotsSpider(DrivenSpider):
    name = "nutch"
    url: str
    agents: Sequence[str]
    # Gets the first request, once robots.txt has been read or has failed.
    asked: list[RobotsTask]

    def _nutch_plan(self, driver: Driver) -> Callable[[], Awaitable[bool]]:
        fetcher, origin = driver.fetcher, origin_of(self.url)
        fetcher.servers.agents = tuple(self.agents)

        async def work() -> bool:
            await fetcher.servers.meet([origin])
            server = fetcher.servers.by_origin[origin]
            server.is_vouched = server.is_seed_site = True
            task = fetcher.politeness.ask_robots(server, vouched=True)
            task.url = self.url
            await fetcher.dispatcher.admit(self.url, lambda _: task)
            await fetcher.wait(lambda: not server.is_asking_robots)
            self.asked.append(task)
            return True

        return work
