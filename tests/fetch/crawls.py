"""A crawl of scripted sites, which several tests can share."""

from __future__ import annotations

import json
import os
import time
from contextlib import closing, contextmanager
from pathlib import Path

import pyarrow.parquet as pq

from tests.commands import finish, rows, start_crawl
from tests.shared import CHECKOUT
from tests.webserver import Reply, Web, html

SECRET = "hunter2secret"
TEXT = {"Content-Type": "text/plain"}


class Crawl:
    """`crawl["name"]` is a site, made on first use."""

    def __init__(self, web, folder, settings=None):
        self.web, self.folder, self.settings = web, folder, settings or {}
        self.sites, self.seeds, self.names = {}, [], {}
        self.log, self.exit_code = "", None

    def __getitem__(self, name):
        return self.sites.get(name) or self.site(name)

    def site(self, name, **options):
        self.sites[name] = self.web.site(**options)
        return self.sites[name]

    def seed(self, name, pages=1, answer=None, robots=None):
        """Seed the pages /0, /1, ... of a site."""
        site = self[name]
        for number in range(pages):
            site.route(f"/{number}", answer or ordinary)
            self.seeds.append(site.url(f"/{number}"))
        if robots is not None:
            site.route("/robots.txt", robots if callable(robots) else always(200, TEXT, robots))
        return site

    def named(self, host, site, path="/"):
        """Give a site a host name, and return a URL under it."""
        self.names.setdefault(host, [site.host])
        return site.url(path).replace(site.host, host)

    def start(self, settings=None, *, days=0.0, env=None, depth=1, **arguments):
        (self.folder / "seeds.txt").write_text("\n".join(self.seeds), encoding="utf-8")
        patches = {
            "PYTHONPATH": os.pathsep.join([str(Path(__file__).with_name("patched")), str(CHECKOUT)]),
            "TEST_NAMES": json.dumps(self.names),
            "TEST_CLOCK_AHEAD_MS": str(int(days * 86_400_000)),
        }
        return start_crawl(
            self.folder,
            settings=self.settings | (settings or {}),
            env=patches | (env or {}),
            seeds="seeds.txt",
            depth=depth,
            **arguments,
        )

    def run(self, settings=None, *, check=True, **options):
        return self.finish(self.start(settings, **options), check=check)

    def finish(self, process, *, check=True):
        finished = finish(process, check=check, timeout=60)
        self.log, self.exit_code = finished.stdout + finished.stderr, finished.returncode
        return self

    def rows(self, sql):
        return rows(self.folder / "crawl", sql)

    def by_url(self, view):
        """Each URL's row of a view, as a dict; for `fetches`, the last."""
        order = "order by segment" if view == "fetches" else ""
        return dict(self.rows(f"select url, v from {view} v {order}"))

    def stored_text(self):
        return "".join(
            repr(pq.read_table(file).to_pylist() if file.suffix == ".parquet" else file.read_bytes())
            for file in (self.folder / "crawl").rglob("*")
            if file.is_file()
        )

    def statuses(self, name):
        """The site's crawldb rows as sorted (status, retries)."""
        prefix = self[name].url()
        return sorted(self.rows(f"select status, retries from crawldb where starts_with(url, '{prefix}')"))


@contextmanager
def shared_crawl(tmp_path_factory, settings=None):
    with closing(Web()) as web:
        yield Crawl(web, tmp_path_factory.mktemp("crawl"), settings)


def ordinary(request):
    return Reply(body=html("Ordinary", text=request.path))


def always(*reply):
    return lambda _request: Reply(*reply)


def in_turn(*answers):
    """Each answer once, and ordinary pages after them."""
    left = list(answers)
    return lambda request: left.pop(0) if left else ordinary(request)


def requested(site):
    return [request.path for request in site.log]


def wait_until(is_true):
    deadline = time.monotonic() + 60
    while not is_true():
        assert time.monotonic() < deadline
        time.sleep(0.005)
