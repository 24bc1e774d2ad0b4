"""Twins and not-found pages stay out of an index and an export, and `why` says so."""

import pytest

from tests.exporting.reading import export, pages
from tests.index.memory import article, crawl, held, update
from tests.steps.bench import A, B
from tests.webserver import Reply
from tests.why.asking import finding, why

TEXT = "A kettle boils water faster with its lid on, since the steam then stays inside. " * 4
PRICE = '<script type="application/ld+json">{"@type": "Product", "price": %d}</script>'


def version(canonical, mark, *, title="Kettles", text=TEXT, price=5):
    """The mark is all that gives it a signature of its own."""
    head = f'<link rel="canonical" href="{canonical}">{PRICE % price}<!-- {mark} -->'
    return article(text, title=title, head=head)


def notice(url, number):
    path = "/" + url.split("/", 3)[3]
    return url, article(f"Sorry, we couldn't find {path}. Request {number}8812.", title="Page not found")


TWINS = {A + "k?sort=1": version("/k", 1), A + "k?sort=2": version("/k?utm_source=x", 2)}
NOTICES = dict([notice(A + "lost", 1), notice(A + "old/caf%C3%A9?a=1", 2)])
KEPT = {
    A + "k": version("/k", 0),
    A + "k?page=2": version("/k", 3, text=TEXT + "Page two."),
    A + "k?title": version("/k", 4, title="Red kettles"),
    A + "k?size=xl": version("/k", 5, price=7),
    A + "orphan": version("/never-fetched", 6),
    A + "x": version("/y", 7),
    A + "y": version("/x", 8),
    A + "shown": version("/hidden", 9),
    A + "errors": article("The server says 'not found' when a path is wrong.", title="Error 404"),
    A + "fix-the-file-not-found-error": article("Check the path.", title="File not found"),
    A + "fix-the-file-not-found-error/": article("Check the path.", title="File not found", head="<meta>"),
    **dict([notice(B + "only-one", 3)]),
}
HIDDEN = {A + "hidden": Reply(200, {"X-Robots-Tag": "noindex"}, version("/hidden", 10).body)}


@pytest.fixture
def site(bench):
    crawl(bench, TWINS | NOTICES | KEPT | HIDDEN)
    return bench


def test_an_index_leaves_them_out_and_counts_them(site):
    said = str(update(site))
    assert set(held()) == set(KEPT)
    assert "2 left out as twins" in said and "2 left out as not-found pages" in said
    site.configure(skip_twins=False, skip_not_found=False)
    update(site)
    assert set(held()) == {*KEPT, *TWINS, *NOTICES}


def test_a_twin_takes_the_place_of_a_canonical_page_that_goes_or_changes(site):
    update(site)
    site.web[A + "k"] = version("/k", 0, text="Sold out.")
    site.refetch()
    update(site)
    assert set(held()) == {*KEPT, *TWINS}


def test_an_export_leaves_them_out_and_counts_them(site):
    said = export(site)[1]
    assert "2 pages that their canonical URL repeats" in said and "2 pages that only say" in said
    assert set(pages(site)) == set(KEPT)
    assert set(pages(site, "-keepDuplicates")) == {*KEPT, *TWINS}
    assert set(pages(site, "-keepGone")) == {*KEPT, *NOTICES}


def test_notices_that_are_the_same_to_the_byte_leave_no_page_behind(bench):
    crawl(bench, {A + name: article("That page does not exist.", title="Shop") for name in "abc"})
    update(bench)
    assert held() == pages(bench) == {}


@pytest.mark.parametrize("is_indexed", [False, True])
def test_why_explains(site, is_indexed):
    if is_indexed:
        update(site)
    said = {url: finding(why(site, url), "Index").text for url in (*TWINS, *NOTICES, *KEPT)}
    assert {url for url in said if f"its canonical URL {A}k says the same" in said[url]} == set(TWINS)
    assert {url for url in said if "indexer.skip.notfound" in said[url]} == set(NOTICES)
    assert not any("indexer.skip" in said[url] for url in KEPT)
