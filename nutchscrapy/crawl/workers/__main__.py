"""A child process. Its parent starts it, with its end of a socket pair and its name."""

from __future__ import annotations

import pickle
import socket
import sys

from scrapy.crawler import AsyncCrawlerProcess
from scrapy.settings import Settings

from nutchscrapy.crawl.spider import IS_MEMBER
from nutchscrapy.crawl.workers import limits
from nutchscrapy.crawl.workers.child import Child, ForwardingPipeline
from nutchscrapy.crawl.workers.sockets import read_first_frame
from nutchscrapy.crawl.workers.spider_spec import SpiderSpec


def main() -> None:
    Child.socket, Child.name = socket.socket(fileno=int(sys.argv[1])), sys.argv[2]
    spec: SpiderSpec = read_first_frame(Child.socket)
    sys.path[:] = spec.import_path
    spider, arguments, chosen = pickle.loads(spec.spider)
    settings = Settings()
    for name, (value, priority) in chosen.items():
        settings.set(name, value, priority)
    leaders_alone: dict[str, object] = {
        **{f"CLOSESPIDER_{limit}": 0 for limit in limits.NAMES},
        "FEEDS": {},
        "ITEM_PIPELINES": {ForwardingPipeline: 1} if spec.forwards_items else {},
        "JOBDIR": None,
        "LOG_FILE_APPEND": True,
        "SPIDER_MODULES": [],
        "STATS_DUMP": False,
    }
    process = AsyncCrawlerProcess(settings)
    crawler = process.create_crawler(spider)
    # After the spider has added its own settings. `crawl` merges the process's into the crawler's again.
    for changed in (process.settings, crawler.settings):
        for name, value in leaders_alone.items():
            del changed[name]
            changed.set(name, value, "cmdline")
    crawler.settings.set(IS_MEMBER, True, "cmdline")
    process.crawl(crawler, **arguments)
    process.start(install_signal_handlers=False)
    sys.exit(process.bootstrap_failed)


main()
