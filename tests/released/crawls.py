"""Small crawls as a release wrote them, and the webs that they crawled.

To add a release's crawls: `python -m tests.released.crawls PYTHON FOLDER`, where PYTHON has that release.
"""

import asyncio
import json
import subprocess
import sys
import tarfile
import tempfile
import time
from contextlib import closing
from pathlib import Path

from tests.spiders.project import SHOP_SPIDER, Project, Shop
from tests.webserver import Reply, Web, html

# The stored URLs name these, so they cannot be chosen afresh.
HOSTS = {"finished": "127.9.0.1", "killed": "127.9.0.2", "spider": "127.9.0.3"}
PORT = 18470
ARTICLES = 12
ANSWERED_BEFORE_THE_KILL = 5
# `changes` is computed from the others.
VIEWS = ("crawldb", "fetches", "contents", "pages", "outlinks", "linkdb", "hostdb")
_PRINT_VIEWS = """
import json, sys, nutchscrapy
with nutchscrapy.open("crawl") as db:
    print(json.dumps({view: db.sql(f"select to_json(t) from {view} t").fetchall() for view in sys.argv[1:]}))
"""


def site_of(web, name):
    return web.site(host=HOSTS[name], port=PORT)


def serve_articles(site, *more_links):
    """A home page that links to articles, a redirect, a missing page and one that robots.txt forbids."""

    def serve(path, body):
        etag = f'"{len(body)}"'
        site.route(
            path,
            lambda asked: Reply(
                304 if asked.headers.get("If-None-Match") == etag else 200, {"ETag": etag}, body
            ),
        )

    paths = [f"/article/{number}" for number in range(ARTICLES)]
    serve("/", html("Home", *paths, "/moved", "/missing", "/private", *more_links))
    for number, path in enumerate(paths):
        serve(path, html(f"Article {number}", "/", text=f"Tide table {number} for the harbour of Málaga."))
    site.page("/moved", status=301, headers={"Location": paths[0]})
    site.page("/robots.txt", "User-agent: *\nDisallow: /private\n", headers={"Content-Type": "text/plain"})
    return paths


def shop_project(web, folder):
    shop, project = Shop(site_of(web, "spider"), pages=2), Project(folder)
    project.write(SHOP_SPIDER, START=shop.site.url("/list/0"))
    return shop, project


def unpack(archive, folder):
    """Return what the release's own views held."""
    with tarfile.open(archive) as packed:
        packed.extractall(folder, filter="data")
    return json.loads((folder / "views.json").read_text())


class Release:
    def __init__(self, python, folder):
        self.python, self.folder = python, folder

    def start(self, *arguments, settings="nutchscrapy.settings"):
        environment = {"SCRAPY_SETTINGS_MODULE": settings}
        return subprocess.Popen(
            [self.python, *arguments], cwd=self.folder, env=environment, stdout=subprocess.PIPE
        )

    def run(self, *arguments, **options):
        with self.start(*arguments, **options) as process:
            printed = process.stdout.read()
        assert process.returncode == 0
        return printed

    def pack(self, archive):
        found = json.loads(self.run("-c", _PRINT_VIEWS, *VIEWS))
        views = {view: [json.loads(row) for (row,) in rows] for view, rows in found.items()}
        (self.folder / "views.json").write_text(json.dumps(views))
        with tarfile.open(archive, "w:xz") as packed:
            for name in ("crawl", "views.json"):
                packed.add(
                    self.folder / name,
                    name,
                    filter=lambda entry: entry.replace(uid=0, gid=0, uname="", gname="", deep=False),
                )


def _crawl(site):
    return "-m", "scrapy", "crawl", "nutch", "-a", f"seeds={site.url()}", "-s", "DOWNLOAD_DELAY=0"


def _finished(web, release):
    serve_articles(site := site_of(web, "finished"))
    release.run(*_crawl(site))
    release.run(
        "-m",
        "nutchscrapy",
        "invertlinks",
        "crawl/linkdb",
        "-dir",
        "crawl/segments",
        "-Dlinkdb.ignore.internal.links=false",
    )
    release.run("-m", "nutchscrapy", "search", "crawl", "harbour")


def _killed(web, release):
    paths = serve_articles(site := site_of(web, "killed"))

    def stall_later(answer):
        async def handler(request):
            if sum(path in paths for path in site.paths()) > ANSWERED_BEFORE_THE_KILL:
                await asyncio.sleep(60)
            return answer(request)

        return handler

    for path in paths:
        site.route(path, stall_later(site._handlers[path]))
    with release.start(*_crawl(site), "-s", "CONCURRENT_REQUESTS_PER_DOMAIN=1") as process:
        while sum(path in paths for path in site.paths()) <= ANSWERED_BEFORE_THE_KILL:
            time.sleep(0.1)
        time.sleep(3)  # for the journal to be synced
        process.kill()


def _spider(web, release):
    shop_project(web, release.folder)
    release.run("-m", "scrapy", "crawl", "mine", "-a", "depth=1", settings="project_settings")


if __name__ == "__main__":
    python, target = sys.argv[1], Path(sys.argv[2])
    target.mkdir(exist_ok=True)
    for name, write in {"finished": _finished, "killed": _killed, "spider": _spider}.items():
        with closing(Web()) as web, tempfile.TemporaryDirectory() as folder:
            write(web, release := Release(python, Path(folder)))
            release.pack(target / f"{name}.tar.xz")
