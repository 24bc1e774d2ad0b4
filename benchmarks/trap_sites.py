"""Seeded sites for the simulator: traps beside real pages, and large sites that only look like traps."""

from __future__ import annotations

import calendar
import random
import time
import uuid
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import parse_qsl, urlencode, urlsplit

from benchmarks.simulator import Web
from tests.webserver import Reply

HOME = "http://www.site.example/"


@dataclass(frozen=True, slots=True)
class Site:
    web: Web
    # The real page that a URL shows, if it shows one.
    real: Callable[[str], str | None]
    pages: int


class Author:
    """Makes sites whose words and sizes depend on a seed. Each page has a menu, an advert, a clock,
    a timing and a token.
    """

    def __init__(self, seed: int, scale: float = 1) -> None:
        self._seed, self._scale = seed, scale
        rng = random.Random(seed)
        self._words = ["".join(rng.choices("etaoinshrdlcumwfgy", k=rng.randint(3, 9))) for _ in range(3000)]

    def rng(self, *key: object) -> random.Random:
        return random.Random(f"{self._seed} {key}")

    def words(self, count: int, *key: object) -> str:
        return " ".join(self.rng(*key).choices(self._words, k=count))

    def name(self, *key: object) -> str:
        return self.words(1, *key)

    def size(self, least: int, most: int) -> int:
        return int(self.rng("size", least).randint(least, most) * self._scale)

    def page(self, url: str, now: int, title: str, main: str, links: Iterable[str] = ()) -> Reply:
        anchors = "".join(f'<a href="{link}">more</a> ' for link in links)
        noise = self.rng(url, now)
        return Reply(
            body=f"""<title>{title}</title><nav>{self.words(30, "menu")}</nav>
            <div><h1>{title}</h1>{main}<p>{anchors}</p><p>{self.words(40, "terms")}</p>
            <p>Served {time.ctime(now / 1000)} in {noise.random():.5f},
            ref {noise.getrandbits(64):016x}</p></div>
            <aside>{self.words(12, "advert", url)}</aside>"""
        )

    def with_articles(self, trap: Web, entrances: Callable[[int], list[str]]) -> Site:
        """A tree of articles, each of which also links into a trap."""
        count, folder = self.size(600, 900), f"{HOME}{self.name('articles')}/"
        urls = [HOME, *(f"{folder}{self.name(n)}-{n}" for n in range(1, count))]
        numbers = {url: number for number, url in enumerate(urls)}

        def web(url: str, now: int) -> Reply | None:
            if (n := numbers.get(url)) is None:
                return trap(url, now)
            links = [*urls[4 * n + 1 : 4 * n + 5], *entrances(n)]
            return self.page(url, now, self.words(4, n), f"<p>{self.words(80, n, 1)}</p>", links)

        return Site(web, lambda url: url if url in numbers else None, count)

    def calendar(self) -> Site:
        root = f"{HOME}{self.name('calendar')}/"

        def trap(url: str, now: int) -> Reply:
            year, month, *day = map(int, url.removeprefix(root).split("/"))
            title = f"{day[0] if day else ''} {calendar.month_name[month]} {year}"
            months = [divmod(year * 12 + month - 1 + step, 12) for step in (-12, -1, 0, 1, 12)]
            links = [f"{root}{y}/{m + 1}" for y, m in months]
            links += [f"{root}{year}/{month}/{d}" for d in range(1, 29)]
            grid = "" if day else f"<pre>{calendar.month(year, month)}</pre>"
            return self.page(url, now, title, f"{grid}<p>Nothing is planned for {title}.</p>", links)

        return self.with_articles(trap, lambda n: [f"{root}2027/{1 + n % 3}"])

    def filters(self) -> Site:
        """A shop whose listing can be paged, and narrowed in any combination of ways."""
        count, shop = self.size(500, 900), f"{HOME}{self.name('shop')}"
        facets = {self.name("facet", f): [self.name(f, v) for v in range(4)] for f in range(8)}
        items = {f"{HOME}{self.name('item')}/{n}": n for n in range(count)}
        urls = list(items)

        def web(url: str, now: int) -> Reply:
            if url in items:
                n = items[url]
                return self.page(url, now, self.words(3, n), f"<p>{self.words(25, n, 1)}</p>", [shop])
            chosen = dict(parse_qsl(urlsplit(url).query))
            at = int(chosen.pop("page", 0))
            shown = self.rng(url).sample(urls, 12) if chosen else urls[at * 12 : at * 12 + 12]
            links = [
                f"{shop}?{urlencode(sorted({**chosen, facet: value}.items()))}"
                for facet in facets
                for value in facets[facet]
            ]
            if not chosen:
                links += [f"{shop}?page={at + step}" for step in range(1, 9) if (at + step) * 12 < count]
            cards = "".join(
                f'<div><a href="{each}">{self.words(3, items[each])}</a><p>{self.words(9, each)}</p></div>'
                for each in shown
            )
            found = f"<p>{self.rng(url).randrange(999)} results</p>"
            return self.page(url, now, f"Shop: {', '.join(chosen.values())}", found + cards, links)

        return Site(web, lambda url: url if url in items else None, count)

    def rotating_ids(self) -> Site:
        return self.with_ids(self.with_articles(lambda *_: None, lambda n: [HOME, *self._others(n)]))

    def _others(self, n: int) -> list[str]:
        others = self.rng("others", n).sample(range(1, max(5, n)), 4)
        return [f"{HOME}{self.name('articles')}/{self.name(other)}-{other}" for other in others]

    def with_ids(self, site: Site) -> Site:
        """Each answer puts a new id in all its links."""
        name = self.name("id")

        def web(url: str, now: int) -> Reply | None:
            if not (reply := site.web(url.partition("?")[0], now)):
                return None
            query = f"?{name}={self.rng(url).getrandbits(48):012x}"
            first, *rest = str(reply.body).split(' href="')
            links = [each.partition('"') for each in rest]
            linked = [f'{href.partition("#")[0]}{query}"{after}' for href, _, after in links]
            return Reply(body=' href="'.join([first, *linked]))

        return Site(web, lambda url: site.real(url.partition("?")[0]), site.pages)

    def soft_404s(self) -> Site:
        """Missing pages among the articles, which answer 200 and suggest other missing pages."""
        folder = f"{HOME}{self.name('articles')}/"

        def missing(*key: object) -> str:
            return f"{folder}{self.name(*key)}-{self.rng(*key).randrange(10**4, 10**9)}"

        def trap(url: str, now: int) -> Reply:
            text = f"<p>Sorry, there is no {urlsplit(url).path} here.</p>"
            return self.page(url, now, "Not found", text, [missing(url, n) for n in range(5)])

        return self.with_articles(trap, lambda n: [missing(n)] * (n % 4 == 0))

    def deeper_paths(self) -> Site:
        """Relative links that every folder repeats."""
        steps = [self.name("step", n) + "/" for n in range(5)]

        def trap(url: str, now: int) -> Reply:
            trail = " > ".join(urlsplit(url).path.split("/"))
            return self.page(url, now, "Index", f"<p>{trail}</p><p>{self.words(50, 'same')}</p>", steps)

        return self.with_articles(trap, lambda n: [f"{HOME}{self.name('loop')}/"])

    def subdomains(self) -> Site:
        def minted(*key: object) -> str:
            return f"http://{self.words(2, *key).replace(' ', '-')}.site.example/"

        def trap(url: str, now: int) -> Reply:
            links = [minted(url, n) for n in range(6)]
            return self.page(url, now, f"Welcome to {urlsplit(url).hostname}", "<p>Coming soon.</p>", links)

        return self.with_articles(trap, lambda n: [minted(n)] * (n < 3))

    def folders(self) -> Site:
        """Ever new first folders and names of parameters, over a few stock texts."""

        def minted(*key: object) -> str:
            first, second, name = self.words(3, *key).split()
            return f"{HOME}{first}{second}/view?{name}=1"

        def trap(url: str, now: int) -> Reply:
            text = self.words(60, "stock", self.rng(url).randrange(25))
            return self.page(url, now, "Tip", f"<p>{text}</p>", [minted(url, n) for n in range(6)])

        return self.with_articles(trap, lambda n: [minted(n)] * (n < 3))

    def searches(self) -> Site:
        """Empty results that suggest longer queries, each with a request's id and a counter."""
        search = f"{HOME}{self.name('search')}?q="

        def trap(url: str, now: int) -> Reply:
            query, rng = url.removeprefix(search), self.rng(url)
            links = "".join(f'<a href="?q={query}{c}">{query}{c}</a> ' for c in "abcdef")
            noise = f"Request {uuid.UUID(int=rng.getrandbits(128))}, visitor {rng.randrange(10**5)}"
            return self.page(url, now, f"Results for {query}", f"<p>None. Try {links}</p><p>{noise}</p>")

        return self.with_articles(trap, lambda n: [f"{search}x"])

    def _catalogue(self, item: Callable[[str, int, int], Reply], *, per_page: int = 20) -> Site:
        """Items behind a listing that has nothing but links. Items link to others too."""
        count = self.size(2500, 3000)
        items = {f"{HOME}item/{n}": n for n in range(count)}
        lists = {f"{HOME}list?page={n}" if n else HOME: n for n in range(-(-count // per_page))}
        item_urls, list_urls = list(items), list(lists)

        def web(url: str, now: int) -> Reply | None:
            if url in items:
                return item(url, now, items[url])
            if (n := lists.get(url)) is None:
                return None
            links = [*item_urls[n * per_page : (n + 1) * per_page], *list_urls[3 * n + 1 : 3 * n + 4]]
            return self.page(url, now, f"Page {n}", "", links)

        return Site(web, lambda url: url if url in items or url in lists else None, count + len(lists))

    def short_products(self) -> Site:
        def item(url: str, now: int, n: int) -> Reply:
            return self.page(url, now, self.words(2, n), f"<p>${n % 90}.99</p>", [str(n * 2), str(n + 1)])

        return self._catalogue(item)

    def bare_listings(self) -> Site:
        return self._catalogue(lambda url, now, n: self.page(url, now, self.words(3, n), ""), per_page=2)

    def photos(self) -> Site:
        return self._catalogue(
            lambda url, now, n: self.page(url, now, f"Photo {n}", f'<img src="/{n}.jpg">', [str(n * 2)])
        )

    def figures(self) -> Site:
        def item(url: str, now: int, n: int) -> Reply:
            rng = self.rng(n)
            cells = "".join(f"<tr><td>{rng.randrange(40)}<td>{rng.randrange(40)}" for _ in range(12))
            return self.page(url, now, f"Station {n}", f"<table>{cells}</table>", [str(n * 2)])

        return self._catalogue(item)

    def files(self) -> Site:
        binary = {"Content-Type": "application/octet-stream"}
        return self._catalogue(lambda url, now, n: Reply(headers=binary, body=f"\0\1{n}"))

    def scripted(self) -> Site:
        return self._catalogue(
            lambda url, now, n: Reply(body=f'<p>Loading</p><script>show("{self.words(9, n)}")</script>')
        )


def manual(folder: Path) -> Site:
    """The pages of a folder of HTML. Its `pages` counts those that no link reaches too."""
    files = {HOME + str(path.relative_to(folder)): path for path in folder.rglob("*.html")}

    def real(url: str) -> str | None:
        url += "index.html" * (url == HOME)
        return url if url in files else None

    def web(url: str, now: int) -> Reply | None:
        return Reply(body=files[page].read_text()) if (page := real(url)) else None

    return Site(web, real, len(files))
