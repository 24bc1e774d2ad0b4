"""Every request takes Scrapy's own route, so its signals, stats and AutoThrottle see the real crawl."""

import asyncio
import gzip
import json

import pytest

from tests.fetch import user_components
from tests.fetch.crawls import always, in_turn, ordinary, shared_crawl
from tests.webserver import Reply, html

DELAY, SLOW = 0.1, 0.8


async def slowly(request):
    await asyncio.sleep(SLOW)
    return ordinary(request)


@pytest.fixture(scope="module", params=["EXTENSION", "ALL"])
def watched(request, tmp_path_factory):
    with shared_crawl(tmp_path_factory) as crawl:
        crawl.seed("plain", 3, robots="User-agent: *\nDisallow: /2")
        crawl.seed("flaky", 1, in_turn(Reply(500, {"Connection": "close"}), None))
        crawl.seed("moved", 1, always(301, {"Location": crawl["plain"].page("/new", "new")}))
        crawl.seed("packed", 1, always(200, {"Content-Encoding": "gzip"}, gzip.compress(b" " * 10**6)))
        crawl.seed("marked", 1, always(200, {"X-Robots-Tag": "noindex"}, html("Marked")))
        crawl.seed("slow", 3, slowly)
        crawl.seed("own delay", 3)
        slots = json.dumps({crawl["own delay"].host: {"delay": 0.5}})
        crawl.run(
            {"DOWNLOAD_DELAY": DELAY, "DOWNLOAD_SLOTS": slots, **getattr(user_components, request.param)}
        )
        crawl.seen = json.loads((crawl.folder / "seen.json").read_text())
        crawl.sent = sorted(site.url(each.path) for site in crawl.sites.values() for each in site.log)
        yield crawl


def test_signals_name_the_requests_that_servers_got(watched):
    seen, sent, flaky = watched.seen, watched.sent, watched["flaky"].url("/0")
    assert sorted(seen["request_reached_downloader"]) == sorted(seen["request_left_downloader"]) == sent
    # As in Scrapy, robots.txt is not scheduled, and an answer that is tried again is not received.
    assert sorted(seen["request_scheduled"]) == [url for url in sent if not url.endswith("/robots.txt")]
    assert sorted([*seen["response_downloaded"], flaky]) == sent
    assert sorted([*seen["response_received"], flaky, flaky]) == sent
    assert set(seen["classes"]) == {"HtmlResponse"}


def test_scrapys_stats_count_them(watched):
    stats, sent, hosts = watched.seen["stats"], len(watched.sent), len(watched.sites)
    expected = {
        "downloader/request_count": sent,
        "downloader/response_count": sent - 1,
        "downloader/exception_count": 1,
        "downloader/response_status_count/301": 1,
        "response_received_count": sent - 2,
        "scheduler/enqueued": sent - hosts,
        "scheduler/dequeued": sent - hosts,
        "retry/count": 2,
        "robotstxt/request_count": hosts,
        "robotstxt/forbidden": 1,
    }
    assert {name: stats.get(name) for name in expected} == expected
    assert 2_000 < stats["downloader/response_bytes"] < 10_000
    requests = [request for site in watched.sites.values() for request in site.log]
    header_bytes = sum(
        len(f"{name}: {value}\r\n") for each in requests for name, value in each.headers.items()
    )
    assert header_bytes <= stats["downloader/request_bytes"] <= 1.5 * header_bytes


def test_a_request_that_is_sent_again_is_scheduled_again(crawl):
    crawl.seed("site", 1, in_turn(None))  # on the connection that robots.txt has left open
    crawl.run(user_components.EXTENSION)
    stats = json.loads((crawl.folder / "seen.json").read_text())["stats"]
    assert crawl["site"].paths().count("/0") == stats["scheduler/enqueued"] == 2
    assert "retry/count" not in stats


def test_our_own_counts_are_stats_too(watched):
    ours = {name: value for name, value in watched.seen["stats"].items() if name.startswith("nutch/")}
    assert ours == {
        "nutch/rounds": 1,
        "nutch/deferred": 0,
        "nutch/status/fetch_success": 12,
        "nutch/status/fetch_gone": 1,
        "nutch/status/fetch_redir_perm": 1,
        "nutch/noted/forbidden by robots.txt": 1,
        "nutch/noted/marked noindex by the site": 1,
    }


def test_autothrottle_rests_a_slow_host_for_as_long_as_it_took(watched):
    after_robots, *after_pages = watched["slow"].gaps()
    assert after_robots >= DELAY and min(after_pages) >= SLOW


def test_autothrottle_goes_under_no_floor(watched):
    assert min(watched["plain"].gaps()) >= DELAY and min(watched["own delay"].gaps()) >= 0.5
