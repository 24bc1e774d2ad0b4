"""A user's pipeline, middlewares and extension. They change nothing, and the extension writes what it saw."""

import json
from collections import defaultdict
from functools import partial
from pathlib import Path

from scrapy import signals

SIGNALS = (
    "request_scheduled",
    "request_reached_downloader",
    "response_downloaded",
    "request_left_downloader",
    "response_received",
)
EXTENSION = {"EXTENSIONS": json.dumps({f"{__name__}.Extension": 1})}
ALL = EXTENSION | {
    "ITEM_PIPELINES": json.dumps({f"{__name__}.Pipeline": 1}),
    "DOWNLOADER_MIDDLEWARES": json.dumps({f"{__name__}.DownloaderMiddleware": 543}),
    "SPIDER_MIDDLEWARES": json.dumps({f"{__name__}.SpiderMiddleware": 543}),
}


class Pipeline:
    def process_item(self, item):
        return item


class DownloaderMiddleware:
    def process_request(self, request):
        return None

    async def process_response(self, request, response):
        return response


class SpiderMiddleware:
    def process_spider_input(self, response):
        return None


class Extension:
    def __init__(self, crawler):
        self.crawler, self.seen = crawler, defaultdict(list)
        # Scrapy holds its receivers weakly.
        self.receivers = {name: Receiver(partial(self.note, name)) for name in SIGNALS}
        for name, receiver in self.receivers.items():
            crawler.signals.connect(receiver.receive, getattr(signals, name))
        crawler.signals.connect(self.write, signals.spider_closed)

    @classmethod
    def from_crawler(cls, crawler):
        return cls(crawler)

    def note(self, name, request, response):
        self.seen[name].append(request.url)
        if name == "response_received" and response.status == 200 and "robots" not in request.url:
            self.seen["classes"].append(type(response).__name__)

    def write(self):
        Path("seen.json").write_text(
            json.dumps({**self.seen, "stats": self.crawler.stats.get_stats()}, default=str)
        )


class Receiver:
    def __init__(self, note):
        self.note = note

    def receive(self, request, response=None):
        self.note(request, response)
