"""The dashboard's numbers and the URL's facts, on a crawl too large to read at a glance."""

import threading
from collections import Counter

import pytest

from benchmarks.server import made_up_crawl
from nutchscrapy.errors import StorageError
from nutchscrapy.server import figures, refreshed, url_facts
from nutchscrapy.server.pages import charts
from nutchscrapy.store import table, views
from nutchscrapy.store.crawl import CrawlFolder
from nutchscrapy.store.table import CrawlDb
from tests.commands import rows


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(table, "PARTITION_ROWS", 1500)
        crawl = CrawlFolder(made_up_crawl(tmp_path_factory.mktemp("large"), urls=2000, rounds=2, top_n=100))
    with CrawlDb.read(crawl.crawldb) as crawldb:
        assert crawldb.partitions > 1
    return crawl


def test_partitions_add_up_and_are_read_once(large, monkeypatch):
    reader, place = figures.FigureReader(large), large.root.path
    found = reader.read()
    statuses = dict(rows(place, "select status, count(*) from crawldb group by all"))
    assert {status.label: count for status, count in found.statuses.items()} == statuses
    assert found.score_bands.total() == sum(statuses.values())
    by_size = rows(place, "select count(*) from crawldb group by host order by 1 desc")
    assert (found.hosts, [(host.urls,) for host in found.largest]) == (len(by_size), by_size[:8])
    assert [each.pages for each in found.rounds] == [100, 100]
    assert (
        sum(edge.links for edge in found.edges)
        == rows(place, "select count(*) from outlinks where not internal")[0][0]
    )
    graph = charts.host_graph(found.edges)
    assert len({(node.x > charts.GRAPH_WIDTH / 2, round(node.y / 30)) for node in graph.nodes}) == 16
    monkeypatch.delattr(views, "reader")
    assert reader.read() == found


def test_older_inlinks_come_from_the_linkdb(large, monkeypatch):
    ((url, count),) = rows(
        large.root.path, "select to_url, count(*) from linkdb group by all order by 2 desc, 1 limit 1"
    )
    with url_facts.PageFacts(large, url) as facts:
        everything = facts.inlinks
    for searched in (6000, 0):
        monkeypatch.setattr(url_facts, "_LINKS_SEARCHED", searched)
        with url_facts.PageFacts(large, url) as facts:
            assert not facts.has_all_inlinks
            assert all(row in everything.rows for row in facts.inlinks.rows)
            assert facts.inlinks.total >= count


@pytest.mark.parametrize("bands", [{}, {-13: 1}, {-3: 5}, {8: 2}, {-13: 10**9, 8: 1}])
def test_every_band_has_a_bar_within_the_plot(bands):
    bars = charts.score_distribution(Counter(bands)).bars
    assert len(bars) == len(bands)
    assert all(bar.y >= 0 and bar.x + bar.width <= 100 for bar in bars)


def test_slow_or_failing_work_leaves_the_last_value():
    gate, answers = threading.Event(), iter([1, 2])

    def work():
        gate.wait()
        if (answer := next(answers, None)) is None:
            raise StorageError("damaged")
        return answer

    value = refreshed.Refreshed(work)
    assert (value.get(0), value.is_busy) == (None, True)
    gate.set()
    assert value.get(30) == 1
    for error in (None, "damaged"):
        value.expire()
        assert (value.get(30), value.error) == (2, error)
