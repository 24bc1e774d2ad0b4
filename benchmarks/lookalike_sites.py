"""Finite sites whose pages look alike, as a trap's do. A kind gives page n its URL and its markup."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from datetime import date, timedelta
from typing import NamedTuple

from benchmarks.trap_sites import HOME, Author, Site
from tests.webserver import Reply

_OPTIONS = ("colour", "size", "fabric", "fit")


class Kind(NamedTuple):
    path: Callable[[int], str]
    markup: Callable[[int], str]
    # The pages that a page links to, given their number. All are reached from page 0.
    links: Callable[[int, int], Iterable[int]]


def _related(n: int, count: int) -> list[int]:
    return [2 * n + 1, 2 * n + 2, n * 7919 % count, n * 104_729 % count]


def _listed(n: int, count: int) -> Iterable[int]:
    return range(30 * n + 1, 30 * n + 31)


def _chained(n: int, count: int) -> Iterable[int]:
    """Sixty series, in each of which a page names only the next."""
    return [n + 60] if n else range(1, 61)


def _narrowed(n: int, count: int) -> Iterable[int]:
    return range(6 * n + 1, 6 * n + 7)


def _steps(n: int) -> list[int]:
    """The choices that lead to a page of `_narrowed`."""
    return [*_steps((n - 1) // 6), (n - 1) % 6] if n else []


def kinds(author: Author) -> dict[str, Kind]:
    def day(n: int) -> date:
        return date(2020, 1, 1) + timedelta(n)

    def code(n: int) -> str:
        return f"{author.rng('code', n).getrandbits(40):010x}"

    def variant(n: int) -> str:
        chosen = zip(_OPTIONS, _steps(n), strict=False)
        return "shirt?" + "&".join(f"{name}={author.name(name, step)}" for name, step in chosen)

    def tides(n: int) -> str:
        return "".join(f"<p>{3 + 6 * k}:{n * 13 % 60:02} {(n + k) % 50 / 10} m</p>" for k in range(4))

    def same(n: int) -> str:
        return "<p>See the details below.</p>"

    return {
        "variants": Kind(variant, same, _narrowed),
        "variant_codes": Kind(lambda n: f"shirt/{n % 30}?sku={code(n)}", same, _listed),
        "parts": Kind(lambda n: f"part/{n}", lambda n: f"<p>Part {n}, ${n % 90}.99</p>", _related),
        "part_codes": Kind(
            lambda n: f"parts/{author.name(n % 200)}?id={code(n)}",
            lambda n: f"<p>{author.words(9, n % 200)}</p><p>{n} mm</p>",
            _related,
        ),
        "tide_tables": Kind(lambda n: f"tides/{n % 60}/{day(n // 60)}", tides, _chained),
        "backgrounds": Kind(
            lambda n: f"gallery?photo={n}",
            lambda n: f'<div style="background:url(/{n}.jpg)"></div>',
            _related,
        ),
        "outside_main": Kind(
            lambda n: f"story/{n}",
            lambda n: f"<main>Read on</main><aside>{author.words(60, n)}</aside>",
            _related,
        ),
        "listed_shells": Kind(lambda n: f"app/{code(n)}", lambda n: '<div id="root"></div>', _listed),
        "videos": Kind(lambda n: f"watch?v={code(n)}", lambda n: f'<video src="/{n}.mp4"></video>', _related),
        "frames": Kind(lambda n: f"embed/{n}", lambda n: f'<iframe title="{n}"></iframe>', _related),
        "comics": Kind(lambda n: f"strip/{n}/", lambda n: f'<img src="/{n}.png">', _chained),
        "exchange_rates": Kind(lambda n: f"rates?day={day(n)}", lambda n: f"<p>1.{n:04}</p>", _chained),
        "daily_archive": Kind(lambda n: f"{day(n):%Y/%m/%d}", lambda n: f"<p>{day(n):%B %d}</p>", _related),
        "postcodes": Kind(
            lambda n: f"zip/{10_000 + n}",
            lambda n: f"<p>{10_000 + n} is in {author.name(n % 9)}</p>",
            _related,
        ),
        "conversions": Kind(lambda n: f"convert?km={n}", lambda n: f"<p>{n * 0.621:.2f} miles</p>", _related),
        "folders": Kind(lambda n: "pub/" + "".join(f"d{step}/" for step in _steps(n)), same, _narrowed),
        "map_tiles": Kind(
            lambda n: f"map?x={n % 60}&y={n // 60}&z=9", lambda n: "<canvas></canvas>", _chained
        ),
        "dictionary": Kind(lambda n: f"word/{author.name(n)}-{n}", lambda n: author.name(n), _related),
        "short_replies": Kind(
            lambda n: f"forum/topic.php?t={n % 60}&start={n // 60 * 15}", lambda n: "<p>Thanks!</p>", _chained
        ),
        "hosts": Kind(lambda n: f"//shop{n}.site.example/", lambda n: f"<p>Shop {n}</p>", _related),
    }


def site_of(author: Author, kind: Kind, count: int = 1500) -> Site:
    paths = [kind.path(n) for n in range(1, count)]
    urls = [HOME, *(f"http:{path}" if path.startswith("//") else HOME + path for path in paths)]
    numbers = {url: number for number, url in enumerate(urls)}
    assert len(numbers) == count

    def web(url: str, now: int) -> Reply | None:
        if (n := numbers.get(url)) is None:
            return None
        links = [urls[other] for other in kind.links(n, count) if other < count]
        return author.page(url, now, "Example", kind.markup(n), links)

    return Site(web, lambda url: url if url in numbers else None, count)
