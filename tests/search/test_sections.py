"""What a hit shows of a crawled page: its main text, its section, and only what the page allows."""

import pytest

from nutchscrapy.config.objects import name_of
from nutchscrapy.index.search import Searcher, Snippet
from tests.exporting.reading import crawled
from tests.search.pages import marked, names
from tests.steps.bench import A, Bench
from tests.webserver import Reply

PROSE = "<p>The harbour office keeps these notes up to date for all who sail along this coast.</p>" * 4
SECRET = "The lighthouse keeper winds the clockwork every four hours, all through the night."
MANUAL = f"""<title>Harbour manual</title>
<nav><ul><li><a href="/">Main page</a><li><a href="/print">Printable version</a></ul></nav>
<main><h1 id="top">Harbour manual</h1>{PROSE}
<section id="tides"><h2>Tides</h2><p>The ebb runs high. Water then leaves the basin.</p>
<ul><li>spring<li>flood</ul></section>
<h2 id="fees">Fees</h2>
<dl><dt id="mooring-fee">mooring_fee</dt><dd>Paid for each night at a buoy.</dd></dl></main>"""


def limited(name, meta="", **headers):
    return Reply(headers=headers, body=f'<meta name=robots content="{meta}"><h2>Lamp {name}</h2><p>{SECRET}')


WEB = {
    f"{A}manual": Reply(body=MANUAL),
    f"{A}none": limited("none", "NoSnippet"),
    f"{A}header": limited("header", **{"X-Robots-Tag": "max-snippet:0"}),
    f"{A}short": limited("short", "max-snippet: 30, max-snippet:50"),
    f"{A}free": limited("free", "max-snippet:-1"),
    f"{A}part": Reply(body="<p>The otter floats. <span DATA-NOSNIPPET>It eats urchins.</span> It dives."),
    f"{A}all": Reply(body="<html data-nosnippet><main><p>Urchins have spines."),
}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    bench = Bench(tmp_path_factory.mktemp("sections") / "crawl")
    with bench.job:
        crawled(bench, WEB)
    return bench.root


@pytest.fixture(scope="module")
def searcher(root):
    searcher = Searcher(root)
    searcher.refresh()
    return searcher


def test_a_menu_matches_nothing(searcher):
    assert searcher.search('"printable version"').total == 0


@pytest.mark.parametrize(
    ("query", "fragment", "headings"),
    [
        ("basin", "#tides", ("Harbour manual", "Tides")),
        ("What do I pay for a night at a buoy?", "#mooring-fee", ("Harbour manual", "Fees", "mooring_fee")),
        ("harbour manual", "", ("Harbour manual",)),
    ],
)
def test_a_hit_leads_to_its_section(searcher, query, fragment, headings):
    hit = searcher.search(query).hits[0]
    assert (hit.url, hit.link, hit.headings) == (f"{A}manual", f"{A}manual{fragment}", headings)


def test_titles_are_highlighted_and_not_repeated(searcher):
    assert searcher.search("manual").hits[0].snippet.text.startswith("The harbour office")
    hit = searcher.search("manuals ebb").hits[0]
    assert marked(Snippet(hit.title, hit.title_highlights)) == "Harbour [manual]"


@pytest.mark.parametrize(
    ("query", "shown"), [('"high water"', "[high]. [Water]"), ('"spring flood"', "[spring] [flood]")]
)
def test_no_highlight_crosses_a_sentence_or_a_list_item(searcher, query, shown):
    assert shown in marked(searcher.search(query).hits[0].snippet)


def test_a_snippet_is_no_longer_than_its_page_allows(searcher):
    results = searcher.search("clockwork")
    hits = dict(zip(names(results), results.hits, strict=True))
    assert {name: marked(hit.snippet) for name, hit in hits.items()} == {
        "none": "",
        "header": "",
        "short": "[clockwork] every four hours,",
        "free": f"Lamp free {SECRET}".replace("clockwork", "[clockwork]"),
    }
    assert [name for name, hit in hits.items() if hit.headings] == ["free"]


def test_an_element_marked_nosnippet_is_found_but_not_shown(searcher):
    results = searcher.search("urchins")
    shown = {name: hit.snippet.text for name, hit in zip(names(results), results.hits, strict=True)}
    assert shown == {"part": "The otter floats. It dives.", "all": ""}


def censor(document, page):
    return document | {"content": document["content"].replace("clockwork", "spring")}


def test_what_a_filter_takes_out_is_neither_found_nor_shown(tmp_path):
    bench = Bench(tmp_path / "crawl", indexing_filters=(name_of(censor),))
    with bench.job:
        crawled(bench, {A: limited("free")})
    searcher = Searcher(bench.root, bench.job.config)
    searcher.refresh()
    assert searcher.search("clockwork").total == 0
    assert "winds the spring" in searcher.search("keeper").hits[0].snippet.text
