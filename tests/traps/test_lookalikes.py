"""Real pages that look like a trap, and traps that look useful."""

import random
import re
from itertools import product

import pytest

from benchmarks import lookalike_sites
from benchmarks.simulator import Simulator
from benchmarks.trap_sites import HOME, Author
from nutchscrapy.steps.traps.novelty import Page, idle_part, useful
from tests.steps.bench import moved, page
from tests.webserver import Reply

AUTHOR = Author(3)
KINDS = lookalike_sites.kinds(AUTHOR)
QUICK = ("variants", "part_codes")


def rounds_of(folder, web, rounds=12, top_n=None):
    with Simulator(
        folder / "crawl", lambda url, now: web(url), trap_free_urls=50, trap_round_urls=60
    ) as crawl:
        crawl.inject(HOME, scope="any")
        lists = []
        while len(lists) < rounds and (fetched := crawl.step(top_n=top_n)):
            lists.append(fetched)
        return lists


def crawled(folder, web, **options):
    return {url for fetched in rounds_of(folder, web, **options) for url in fetched}


@pytest.mark.parametrize(
    ("line", "is_useful"),
    [
        ("{words}", True),
        ("6:{n} 7:{n} 8:{n} 9:{n} 10:{n} 11:{n}", True),
        ("Now 6:{n}", False),
        ("Item {n}, made in 0.0{n} s at 10:15:{n}, request {n}abcdef0123456789", False),
    ],
)
def test_content_beside_a_long_template_counts(line, is_useful):
    texts = {n: f"{AUTHOR.words(60)}\n{line.format(n=n, words=AUTHOR.words(6, n))}" for n in range(10, 30)}
    found = useful([Page.of(f"{HOME}item?at={n}x", None, text) for n, text in texts.items()])
    assert len(found) == len(texts) * is_useful


@pytest.mark.parametrize(
    "name", [name if name in QUICK else pytest.param(name, marks=pytest.mark.ci) for name in KINDS]
)
def test_a_finite_site_is_fetched_whole(tmp_path, name):
    site = lookalike_sites.site_of(AUTHOR, KINDS[name], 300)
    assert len(crawled(tmp_path, lambda url: site.web(url, 0))) == site.pages


def test_a_set_that_other_pages_list_is_not_even_slowed(tmp_path):
    def web(url):
        name, _, number = url.removeprefix(HOME).partition("?n=")
        n = int(number or 0)
        photos = (f"/photo?n={100 * n + k}" for k in range(100))
        return page() if name == "photo" else page(*photos, f"/list?n={n + 1}")

    assert [len(urls) for urls in rounds_of(tmp_path, web, rounds=4)] == [1, 101, 101, 101]


def test_an_endless_filter_with_a_timing_is_slowed_with_no_top_n(tmp_path):
    def web(url):
        links = [f"{url}&f{url.count('&')}={n}" for n in range(10)] if "?" in url else ["/shop?all"]
        return page(*links, text=f"No products. {random.Random(url).random():.6f}")

    assert [len(urls) for urls in rounds_of(tmp_path, web, rounds=7)] == [1, 1, 10, 100, 60, 60, 60]


def test_ids_are_found_where_the_newest_pages_all_differ(tmp_path):
    def web(url):
        name, visit = url.partition("?")[0], random.Random(url).getrandbits(40)
        others = random.Random(name).sample(range(600), 15)
        return page(*(f"/a/{n}?visit={visit}" for n in others), text=AUTHOR.words(40, name))

    assert [len(urls) for urls in rounds_of(tmp_path, web, rounds=4)][3] < 600


def test_files_below_many_bare_folders_are_reached(tmp_path):
    folders = [f"{HOME}pub/a/b/c/{n}/" for n in range(60)]
    web = {HOME: page(*folders)}
    for folder in folders:
        web |= {folder: page("new/"), f"{folder}new/": page("notes")}
        web[f"{folder}new/notes"] = page(text=AUTHOR.words(9, folder))
    assert crawled(tmp_path, web.get) == set(web)


@pytest.mark.parametrize("target", [HOME + "story/", "http://b.example/"])
def test_expired_short_links_do_not_hold_back_the_others(tmp_path, target):
    links = [f"{HOME}go/{n}" for n in range(200)]
    web = {HOME: page("one", "two"), f"{HOME}one": page(*links[:100]), f"{HOME}two": page(*links[100:])}
    for n, link in enumerate(links):
        web[link] = moved(f"{target}{n}") if n % 4 == 0 else page(text="Expired")
        web[f"{target}{n}"] = page(text=AUTHOR.words(9, n))
    assert crawled(tmp_path, web.get, top_n=150) >= set(links)


def test_links_to_a_login_page_do_not_make_a_calendar_useful(tmp_path):
    def web(url):
        if "/add" in url:
            return moved(f"{HOME}login") if url[-1] in "12345" else Reply(404)
        day = int(url.partition("=")[2] or 0)
        return page(*(f"/day?d={4 * day + n}" for n in range(1, 5)), f"/add?d={day}", text="No events")

    assert sum("/day" in url for url in rounds_of(tmp_path, web, rounds=6)[-1]) == 60


def _album(n, k):
    return f"{HOME}album/{n}?photo={random.Random(f'{n} {k}').getrandbits(40):010x}1"


def _reading(n, k):
    return f"{HOME}station/{n}?day={20270101 + k}"


@pytest.mark.parametrize(
    ("url", "parent", "figure", "is_idle"),
    [
        pytest.param(_album, lambda n, k: _album(n, k - 1), "", False, id="next photo"),
        pytest.param(_album, lambda n, k: _album(n + 1, k + 1), "", False, id="related photo"),
        pytest.param(_reading, lambda n, k: f"{HOME}days/{k}", "", False, id="listed by day"),
        pytest.param(_reading, lambda n, k: _reading(n + 1, k), "{}", False, id="one day's figures"),
        pytest.param(_reading, lambda n, k: _reading(n + 1, k), "", True, id="a visit's id"),
        pytest.param(_reading, lambda n, k: _reading(n + 1, k + 1), "{}", True, id="an answer's id"),
    ],
)
def test_only_an_id_that_pages_hand_on_makes_no_difference(url, parent, figure, is_idle):
    pages = [
        Page.of(url(n, k), parent(n, k), f"{AUTHOR.words(9, n)} {figure.format(100 + k)}")
        for n in range(8)
        for k in range(12)
    ]
    assert bool(idle_part(pages, None)) == is_idle


def test_albums_whose_photos_name_only_the_next_are_fetched_whole(tmp_path):
    web = {HOME: page(*(_album(n, 0) for n in range(20)))}
    for n, k in product(range(20), range(5)):
        web[_album(n, k)] = page(_album(n, (k + 1) % 5), text=AUTHOR.words(9, n))
    web = {url: Reply(body=re.sub(">[^<]*</a>", ">Next</a>", reply.body)) for url, reply in web.items()}
    assert crawled(tmp_path, web.get) == set(web)
