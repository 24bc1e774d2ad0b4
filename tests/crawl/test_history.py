import pytest

from nutchscrapy import clock
from nutchscrapy.crawl.arguments import Arguments
from nutchscrapy.crawl.history import Run, claim, is_superseded, refetch_cutoff
from nutchscrapy.crawl.report import sleeping
from nutchscrapy.errors import InputError
from nutchscrapy.steps.overview import Overview
from nutchscrapy.store.files import Folder
from nutchscrapy.store.table import CrawlDb

HOUR = clock.DAY // 24


def crawldb_with(**state):
    crawldb = CrawlDb(Folder("crawl/crawldb"))
    crawldb.stage(**state)
    return crawldb


@pytest.mark.parametrize(
    "given",
    [{"depth": 0}, {"depth": "1.5"}, {"topN": -1}, {"refetch": "1"}, {"scope": "site"}, {"dir": " "}],
)
def test_a_bad_argument_is_named(given):
    with pytest.raises(InputError, match=next(iter(given))):
        Arguments.parse(given)


def test_arguments(monkeypatch):
    monkeypatch.setenv("HOME", "/home/me")
    given = {"depth": "-1", "refetch": "1.5H", "scope": "Host", "dir": "~/crawl"}
    assert Arguments.parse(given) == Arguments(
        depth=-1, dir="/home/me/crawl", refetch=HOUR * 3 // 2, scope="host"
    )


def test_a_crawl_remembers_its_scope_and_refuses_another_spider():
    crawldb = crawldb_with()
    claim(crawldb, "nutch", "host")
    claim(crawldb, "nutch", None)
    assert crawldb.state["scope"] == "host"
    with pytest.raises(InputError, match="belongs to the spider 'nutch'"):
        claim(crawldb, "news", None)


def test_all_of_last_nights_long_run_is_due_but_none_of_this_mornings():
    assert refetch_cutoff(24 * HOUR, 24 * HOUR, [[0, 6 * HOUR]]) > 6 * HOUR
    assert refetch_cutoff(24 * HOUR, 24 * HOUR, [[20 * HOUR, 21 * HOUR]]) < 20 * HOUR


@pytest.mark.parametrize(
    ("hours_ago", "refetch", "is_new"),
    [
        (1, 0, False),
        (24, 0, True),
        (12, 24 * HOUR, False),
        (23.5, 24 * HOUR, True),
        (99, None, False),
        (-99, None, True),
    ],
)
def test_the_next_nights_run_does_not_merely_finish_the_last(hours_ago, refetch, is_new):
    crawldb = crawldb_with(run=Run(clock.now() - int(hours_ago * HOUR), 5).state())
    assert is_superseded(crawldb, Arguments(refetch=refetch)) == is_new


def test_an_endless_run_keeps_only_what_is_asked_for_again():
    crawldb = crawldb_with(run=Run(1, -1, 40, HOUR, 1).state())
    assert Run.of(crawldb, Arguments(depth=-1), 5) == Run(1, -1, 40)
    assert Run.of(crawldb, Arguments(), 5) == Run(1, 5)
    assert Run.of(crawldb, Arguments(depth=2, refetch=HOUR), 5).cutoff() > clock.now() - HOUR


def test_what_fell_due_since_generate_looked_ends_the_sleep_at_once():
    now = clock.now()
    state = Overview({}, 0, 0, next_due=now + clock.DAY, oldest_fetch=now - HOUR - 5, pauses=[], traps=[])
    assert 0 < sleeping(state, HOUR) < 0.1


@pytest.mark.parametrize("depth", [-1, 5])
def test_a_clock_that_is_set_back_during_a_run_does_not_keep_every_page_due(depth):
    ahead = clock.now() + 40 * clock.DAY
    assert Run(ahead, depth, 1, HOUR, ahead - HOUR).cutoff() <= clock.now() - HOUR
