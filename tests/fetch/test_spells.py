"""One real crawl of many sites, each of which has a bad spell of its own kind for three nights."""

import random
from types import SimpleNamespace

import pytest

from benchmarks.trap_sites import Author
from nutchscrapy.index.search import Searcher
from nutchscrapy.steps.outages.record import stored_outages
from nutchscrapy.store.crawl import CrawlFolder
from nutchscrapy.store.table import CrawlDb
from tests.cli.running import nutch
from tests.fetch.crawls import TEXT, Crawl, always, shared_crawl
from tests.webserver import Reply, html

pytestmark = pytest.mark.ci

words = Author(5).words
PAGES = 8
NOINDEX = '<meta name="robots" content="noindex">'


def article(url, headers=None, head=""):
    menu = f"<nav>{words(60, 'menu')}</nav>"
    return Reply(200, headers, head + html(words(3, url), text=f"Everything {words(40, url)}") + menu)


def token():
    return f"{random.getrandbits(64):x}"


def to(target, status=301):
    return Reply(status, {"Location": target})


# Each is given the page's URL, its path and the other sites.
SPELLS = {
    "204": lambda url, path, sites: Reply(204),
    "400": lambda url, path, sites: Reply(400),
    "410": lambda url, path, sites: Reply(410),
    "451": lambda url, path, sites: Reply(451),
    "mixed errors": lambda url, path, sites: Reply([404, 500, 403, 410][int(path[1:]) % 4]),
    "most pages": lambda url, path, sites: article(url) if path in ("/0", "/1", "/2") else Reply(404),
    "no HTTP": lambda url, path, sites: b"Ready\r\n",
    "JSON": lambda url, path, sites: Reply(
        200, {"Content-Type": "application/json"}, f'{{"error": "no database", "id": "{token()}"}}'
    ),
    "binary": lambda url, path, sites: Reply(
        200, {"Content-Type": "application/octet-stream"}, b"\0" + random.randbytes(500)
    ),
    "no PDF": lambda url, path, sites: Reply(200, {"Content-Type": "application/pdf"}, f"%PDF-1.4 {token()}"),
    "bad gzip": lambda url, path, sites: Reply(
        200, {"Content-Encoding": "gzip"}, b"\x1f\x8b\x08" + b"x" * 50
    ),
    "challenge": lambda url, path, sites: Reply(
        body=f"<title>Just a moment</title>Checking your browser. Ray {token()}<script>'{token()}'</script>"
    ),
    "empty shell": lambda url, path, sites: Reply(body=f"<title>{words(3, url)}</title><div id=root></div>"),
    "menu alone": lambda url, path, sites: Reply(
        body=f"<title>{words(3, url)}</title><nav>{words(60, 'menu')}</nav><p>Please sign in to read on."
    ),
    "stack trace": lambda url, path, sites: Reply(200, TEXT, f"Fatal error at {url}\n{words(200, 'trace')}"),
    "refresh": lambda url, path, sites: Reply(
        body=f'<meta http-equiv="refresh" content="0; url=/login?next={path}">'
    ),
    "noindex tag": lambda url, path, sites: article(url, head=NOINDEX),
    "noindex header": lambda url, path, sites: article(url, {"X-Robots-Tag": "noindex"}),
    "loop": lambda url, path, sites: to(url),
    "temporary loop": lambda url, path, sites: to(url, 302),
    "loop of two": lambda url, path, sites: to(path[:-1] if path.endswith("/") else path + "/"),
    "moved to nothing": lambda url, path, sites: Reply(404) if "new" in path else to("/new" + path),
    "moved to a dead server": lambda url, path, sites: to(sites["dead"].url(path)),
    "moved to a notice": lambda url, path, sites: to(sites["parked"].url(path)),
}
# These are no spells.
CHANGES = {
    "moved": lambda url, path, sites: article(url) if "new" in path else to("/new" + path),
    "moved away": lambda url, path, sites: to(sites["new home"].url(path)),
    "a few moved to nothing": lambda url, path, sites: (
        Reply(404) if "new" in path else to("/new" + path) if path < "/3" else article(url)
    ),
}


@pytest.fixture(scope="module")
def nights(tmp_path_factory):
    with shared_crawl(tmp_path_factory, {"RETRY_TIMES": 0}) as crawl:
        bad = {}

        def serve(name):
            def answer(request):
                url = crawl[name].url(request.path)
                return bad[name](url, request.path, crawl) if name in bad else article(url)

            crawl.seed(name, PAGES, answer, robots="").route("*", answer)

        for name in SPELLS | CHANGES:
            serve(name)
        crawl["dead"].close()
        crawl["parked"].route("*", always(200, None, html("For sale", text="Everything must go")))
        crawl["new home"].route("*", lambda request: article(request.path))

        def night(day, **arguments):
            crawl.run(days=day, check=False, **arguments)
            nutch("prune", crawl.folder / "crawl")
            searcher = Searcher(crawl.folder / "crawl")
            searcher.refresh()
            hits = {hit.url: hit.title for hit in searcher.search("everything", rows=1000).hits}
            found = {
                name: {url: title for url, title in hits.items() if url.startswith(site.url())}
                for name, site in crawl.sites.items()
            }
            return SimpleNamespace(found=found, log=crawl.log, exit_code=crawl.exit_code, held=held())

        def held():
            with CrawlDb.read(CrawlFolder(crawl.folder / "crawl").crawldb) as crawldb:
                listed = crawl.rows(f"select origin from {stored_outages(crawldb)} where is_held")
            return {name for name, site in crawl.sites.items() if (site.url(""),) in listed}

        first = night(0)
        bad |= SPELLS | CHANGES
        # Only the first is told to refetch: a site that is held must be tried by every run.
        spell = [night(1, refetch="all"), night(2), night(3)]
        for name in SPELLS:
            del bad[name]
        yield SimpleNamespace(first=first, spell=spell, last=night(4))


@pytest.mark.parametrize("name", SPELLS)
def test_a_spell_costs_the_search_no_page(nights, name):
    assert len(before := nights.first.found[name]) == PAGES
    for night in nights.spell:
        assert night.found[name] == before
        assert name in night.held and night.exit_code == 1
    assert nights.last.found[name] == before


def test_one_good_night_ends_them_all_and_leaves_no_notice(nights):
    assert (nights.last.held, nights.last.exit_code) == (set(), 0)
    assert not nights.last.found["parked"]


def test_real_moves_are_believed_at_once(nights):
    night = nights.spell[0]
    assert not night.held & CHANGES.keys()
    assert sum("/new/" in url for url in night.found["moved"]) == len(night.found["moved"]) == PAGES
    assert (len(night.found["moved away"]), len(night.found["new home"])) == (0, PAGES)
    assert len(night.found["a few moved to nothing"]) == PAGES - 3


def test_new_pages_outlast_a_failing_server_and_good_ones_a_private_address(web, tmp_path):
    crawl = Crawl(web, tmp_path, {"RETRY_TIMES": 0})
    seed, other, private = crawl["seed"], crawl["other"], crawl["private"]
    pages = [crawl.named("other.example", other, f"/{number}") for number in range(3)]
    new = [f"/new{number}" for number in range(PAGES)]
    crawl.seeds.append(seed.page("/", html("Home", "/list", *pages)))
    seed.page("/list", html("List", *new))
    other.route("*", lambda request: article(request.path))
    crawl.settings["NUTCH_HTTP_GUARD_PUBLIC_NETWORKS"] = f"{seed.host}/32,{other.host}/32"
    crawl.run(depth=2)
    for path in ("/", "/list", *new):
        seed.page(path, status=502)
    assert crawl.run(days=1, check=False).exit_code == 1
    assert {retries for _, retries in crawl.statuses("seed")} == {0}
    crawl.names["other.example"] = [private.host]
    assert "its address is private" in crawl.run(days=2, check=False, refetch="all").log
    assert not private.log and not crawl.rows("from crawldb where status = 'db_gone'")
