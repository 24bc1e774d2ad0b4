"""Real pages that look like a trap, and traps that look useful."""

import pytest

from benchmarks.simulator import Simulator
from benchmarks.trap_sites import HOME, Author
from nutchscrapy.steps.traps.evidence import _of_html
from nutchscrapy.steps.traps.novelty import USEFUL, Page, weigh
from tests.steps.bench import moved, page
from tests.webserver import Reply

AUTHOR = Author(3)


def crawled(folder, web, rounds=12, top_n=None):
    with Simulator(folder / "crawl", lambda url, now: web(url), trap_free_urls=50) as crawl:
        crawl.inject(HOME)
        assert crawl.crawl(rounds, top_n=top_n) < rounds
        return set(crawl.requests)


@pytest.mark.parametrize(
    ("markup", "is_useful"),
    [
        ('<img src="/blank.gif" data-src="/{n}.jpg">', True),
        ('<picture><source srcset="/{n}.webp"><img></picture>', True),
        ('<iframe src="http://b.example/embed/{n}"></iframe>', True),
        ('<meta http-equiv="refresh" content="0; url=http://b.example/{n}">', True),
        ("<textarea>{words}</textarea>", True),
        ('<script type="application/json">[{n}1, {n}2, {n}3, {n}4, {n}5]</script>', True),
        ('<script>show("{words}")</script>', True),
        ("6:{n} 7:{n} 8:{n} 9:{n} 10:{n} 11:{n}", True),
        ("Now 6:{n}", False),
        ('<iframe src="http://b.example/advert?{n}"></iframe>', False),
        ("<script>log({n}1, {n}2, {n}3, {n}4, {n}5)</script>", False),
    ],
)
def test_content_beside_a_long_template_counts(markup, is_useful):
    pages = []
    for n in range(10, 16):
        body = f"<p>{AUTHOR.words(60)}<p>{markup.format(n=n, words=AUTHOR.words(6, n))}"
        pages.append(Page(url := f"{HOME}item/{n}", _of_html(url, body.encode(), "text/html", "")))
    assert {score >= USEFUL for score in weigh(pages).scores[1:]} == {is_useful}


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

    assert len(crawled(tmp_path, web, top_n=200)) < 300
