"""One spider on both base classes, with stock Scrapy as the judge."""

import json
import textwrap
from collections import Counter
from typing import NamedTuple

from tests.commands import _start, finish
from tests.spiders.project import Project

BASES = """
import os
Base = NutchSpider if os.environ["BASE"] == "ours" else scrapy.Spider
from scrapy.spiders import CrawlSpider
CrawlBase = NutchSpider if os.environ["BASE"] == "ours" else CrawlSpider
"""
# What both share, so that only the base class differs.
SETTINGS = """
ROBOTSTXT_OBEY = TELNETCONSOLE_ENABLED = REMOTE_CONTROL_ENABLED = False
USER_AGENT = "twin"
LOG_LEVEL = "INFO"
"""


class Day(NamedTuple):
    items: list
    # What the servers got: each request's method and URL, and the requests themselves.
    sent: Counter
    log: list
    stderr: str


class Twins:
    def __init__(self, web, folder, source, settings="", **values):
        self.web, self.project = web, Project(folder)
        self.project.write(BASES + textwrap.dedent(source), SETTINGS + textwrap.dedent(settings), **values)

    def start(self, base, *options):
        env = {"SCRAPY_SETTINGS_MODULE": "project_settings", "BASE": base}
        command = ["scrapy", "crawl", "mine", "-o", f"{base}.jsonl", *options]
        return _start(command, self.project.folder, env)

    def run(self, base, *options, keeps_feed=False):
        feed = self.project.folder / f"{base}.jsonl"
        if not keeps_feed:
            feed.unlink(missing_ok=True)
        for site in self.web.sites:
            site.log.clear()
        process = self.start(base, *options)
        # Stock Scrapy logs a failed download with its traceback.
        stderr = finish(process).stderr if base == "ours" else process.communicate(timeout=120)[1]
        assert process.returncode == 0, stderr
        log = [(site, request) for site in self.web.sites for request in site.log]
        return Day(
            sorted(map(json.loads, feed.read_text().splitlines()), key=as_text),
            Counter((request.method, site.url(request.path)) for site, request in log),
            [request for _, request in log],
            stderr,
        )

    def day(self, *options):
        return self.run("stock"), self.run("ours", *options)


def as_text(item):
    return json.dumps(item, sort_keys=True)
