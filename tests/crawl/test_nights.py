"""Random nights through the real crawl. No spell costs the search a page, and a good night mends all."""

import random
import shutil
from email.utils import formatdate
from unittest import mock

import pytest

from benchmarks.trap_sites import Author
from nutchscrapy import clock
from nutchscrapy.index.search import Searcher
from tests.cli.running import nutch
from tests.fetch.crawls import TEXT, Crawl, wait_until
from tests.webserver import Reply, html

words = Author(4).words
NOINDEX = '<meta name="robots" content="noindex">'
NOW = {"Last-Modified": formatdate(usegmt=True)}
# Each gives the answer to a request, or None where the site answers as usual.
SPELLS = {
    "404": lambda path: Reply(404),
    "502": lambda path: Reply(502),
    "502 but robots.txt": lambda path: None if path == "/robots.txt" else Reply(502),
    "403": lambda path: Reply(403),
    "maintenance": lambda path: Reply(200, NOW, html("Maintenance", text="Back soon")),
    "notice": lambda path: Reply(body=html("Error", text=f"No database for {path}, id {random.random()}")),
    "login required": lambda path: Reply(body=NOINDEX + html("Login required", f"/login?to={path}")),
    "login redirect": lambda path: (
        None if path in ("/", "/robots.txt") else Reply(302, {"Location": f"/?login={path}"})
    ),
    "ban": lambda path: Reply(200, TEXT, "User-agent: *\nDisallow: /") if path == "/robots.txt" else None,
    "reset": lambda path: b"",
    "loop": lambda path: None if path == "/robots.txt" else Reply(301, {"Location": path}),
    "moved to nothing": lambda path: Reply(404) if "v2" in path else Reply(301, {"Location": f"/v2{path}"}),
    "no DNS": lambda path: None,
}


class Model:
    def __init__(self, crawl, seed):
        self.crawl, self.rng, self.site = crawl, random.Random(seed), crawl["site"]
        self.home = crawl.named("site.example", self.site)
        crawl.seeds.append(self.home)
        self.site.route("*", self.answer)
        # The number and version of the article at each path, and where moved ones have gone.
        self.pages = {f"/{number}": (number, 0) for number in range(12)}
        self.moved, self.count = {}, len(self.pages)
        self.day, self.spell, self.story = 0, None, []

    def answer(self, request):
        path = request.path
        if self.spell and (reply := SPELLS[self.spell](path)) is not None:
            return reply
        if path == "/":
            return Reply(body=html("Home", *self.pages, text="Everything"))
        if path in self.moved:
            return Reply(301, {"Location": self.moved[path]})
        if not (page := self.pages.get(path)):
            return Reply(404)
        tag = {"ETag": f'"{page[0]}-{page[1]}"'}
        if request.headers.get("If-None-Match") == tag["ETag"]:
            return Reply(304, tag)
        return Reply(200, tag, html(self.title(page), text=f"Everything {words(40, page)}"))

    @staticmethod
    def title(page):
        return f"Article {page[0]} version {page[1]}"

    def change(self):
        rng, pages = self.rng, self.pages
        for path in rng.sample(sorted(pages), rng.randrange(4)):
            pages[path] = pages[path][0], pages[path][1] + 1
        if rng.random() < 0.4:
            del pages[rng.choice(sorted(pages))]
        if rng.random() < 0.3:
            old = rng.choice(sorted(pages))
            self.moved[old] = f"/moved{self.day}"
            pages[self.moved[old]] = pages.pop(old)
        while len(pages) < 12:
            pages[f"/{self.count}"], self.count = (self.count, 0), self.count + 1

    def search(self):
        searcher = Searcher(self.crawl.folder / "crawl")
        searcher.refresh()
        hits = searcher.search("everything", rows=100).hits
        return {"/" + hit.url.removeprefix(self.home): hit.title for hit in hits}

    def run(self, *, ahead=0, kill_after=None, refused=None):
        self.day += 1
        self.story.append((self.day, self.spell, ahead, kill_after, refused))
        self.site.log.clear()
        settings = {"RETRY_TIMES": 0}
        if refused:
            settings["NUTCH_URLFILTER_REGEX_RULES"] = f"-{refused}$\n+."
        self.crawl.names = {} if self.spell == "no DNS" else {"site.example": [self.site.host]}
        process = self.crawl.start(settings, days=self.day + ahead, depth=4, refetch="1d")
        if kill_after:
            wait_until(lambda: len(self.site.log) >= kill_after or process.poll() is not None)
            process.kill()
        return self.crawl.finish(process, check=False).exit_code

    def good_night(self, **options):
        self.spell = None
        assert self.run(**options) == 0, (self.story, self.crawl.log)
        site = {"/": "Home"} | {path: self.title(page) for path, page in self.pages.items()}
        assert self.search() == site, (self.story, self.crawl.log)

    def bad_nights(self, spell, nights, kill_after=None):
        before, self.spell = self.search(), spell
        for night in range(nights):
            if night and spell != "no DNS" and self.rng.random() < 0.3:
                self.spell = self.rng.choice(sorted(SPELLS))
            is_killed = kill_after and night == nights - 1
            status = self.run(kill_after=kill_after if is_killed else None)
            assert is_killed or (status == 1 and "ERROR" in self.crawl.log), (self.story, self.crawl.log)
            assert self.search() == before, (self.story, self.crawl.log)
            assert self.spell != "ban" or not self.site.paths()
        nutch("prune", self.crawl.folder / "crawl")

    def mishap(self, kind):
        rng = self.rng
        if kind in SPELLS:
            nights = 10 if kind == "no DNS" else rng.choice([1, 1, 2, 3, 6])
            self.bad_nights(kind, nights, rng.choice([None, None, rng.randint(2, 10)]))
        elif kind == "kill":
            self.run(kill_after=rng.randint(2, 14))
        elif kind == "clock":
            self.good_night(ahead=40)
        elif kind == "removed segments":
            segments = sorted((self.crawl.folder / "crawl/segments").iterdir())
            for segment in rng.choice([segments, segments[-1:], segments[-3:], segments[:1]]):
                shutil.rmtree(segment)
        else:
            self.run(kill_after=2)
            self.run(refused=(path := rng.choice(sorted(self.pages))))
            assert path not in self.site.paths(), self.story


MISHAPS = [*SPELLS, "kill", "clock", "removed segments", "filter"]


def play(model, mishaps):
    model.good_night()
    for kind in mishaps:
        model.change()
        model.mishap(kind)
        model.change()
        model.good_night()
    then = clock.now() + model.day * clock.DAY
    with mock.patch.object(clock, "now", lambda: then):
        nutch("check", model.crawl.folder / "crawl")


@pytest.mark.ci
def test_a_fortnight(web, tmp_path):
    play(Model(Crawl(web, tmp_path), 1), ["maintenance", "kill", "clock", "ban", "removed segments"])


@pytest.mark.slow
@pytest.mark.parametrize("seed", [2, 3])
def test_months(web, tmp_path, seed):
    model = Model(Crawl(web, tmp_path), seed)
    play(model, model.rng.sample(MISHAPS, len(MISHAPS)))
