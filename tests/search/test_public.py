"""A public search knows nothing of the pages that were fetched with credentials."""

import pytest

from nutchscrapy.config import Config
from nutchscrapy.index.search import Searcher
from tests.cli.running import failure
from tests.exporting.reading import crawled
from tests.search.pages import names
from tests.server.serving import serving
from tests.steps.bench import A, Bench
from tests.webserver import Reply

WEB = {
    f"{A}open": Reply(body="<title>Prices</title>Our kettles are on sale."),
    f"{A}staff": Reply(
        body='<title>Merger</title>Kettles and redundancies, run -sale <a href="/open">doomed</a>'
    ),
}


class Club(Bench):
    """`marks` says how each URL is fetched, if not without credentials."""

    def _answer(self, row):
        return super()._answer(row) | {"authenticated": self.marks.get(row["url"], False)}


@pytest.fixture
def club(tmp_path):
    club = Club(tmp_path / "crawl")
    club.marks = {f"{A}staff": True}
    with club.job:
        crawled(club, WEB)
        yield club


def public(club, **settings):
    searcher = Searcher(club.root, Config(**settings), public=True)
    searcher.refresh()
    return searcher


@pytest.mark.parametrize("model", ["", pytest.param("Xenova/all-MiniLM-L6-v2", marks=pytest.mark.ci)])
def test_hits_counts_and_corrections_are_those_of_a_crawl_without_them(club, tmp_path, model):
    bare = Bench(tmp_path / "bare")
    with bare.job:
        crawled(bare, {f"{A}open": WEB[f"{A}open"]})
    queries = [
        "kettles",
        "merger",
        "redundancys",
        "mergre",
        "doomed",
        "kettles -sale",
        "url:staff",
        "type:html",
    ]
    queries += ["Will there be a merger?", "kettles redundancies", "-zebra site:a.example", "kettels"]
    ours, theirs = (public(crawl, search_model=model) for crawl in (club, bare))
    for query in queries:
        found, expected = ours.search(query), theirs.search(query)
        assert (names(found), found.total, found.message) == (
            names(expected),
            expected.total,
            expected.message,
        )
    assert ours.search("kettles").hits[0].score == 1
    assert names(Searcher(club.root).search("mergre")) == ["staff"]


def test_a_page_follows_its_latest_fetch(club):
    club.marks = {f"{A}open": True}
    assert names(public(club).search("kettles")) == ["open"]
    club.refetch()
    assert names(public(club).search("kettles")) == ["staff"]


def test_a_crawl_that_cannot_tell_is_refused_until_it_is_fetched_again(club):
    club.marks[f"{A}open"] = None
    club.refetch()
    assert public(club).search("kettles").total == 0
    said = failure("nutchserver", club.root, "-public")
    assert "cannot tell whether a login was needed for 1 page" in said and "-withLoginPages" in said
    del club.marks[f"{A}open"]
    club.refetch()
    assert public(club).search("kettles").total == 1


@pytest.mark.ci
@pytest.mark.parametrize(("flags", "total"), [([], 1), (["-withLoginPages"], 2)])
def test_the_server_publishes_them_only_when_it_is_told_to(club, flags, total):
    with serving(club.root, "-public", *flags) as server:
        assert server.search("kettles")["total"] == total
        assert ("Merger" in server.get("/", q="kettles").text) == bool(flags)
