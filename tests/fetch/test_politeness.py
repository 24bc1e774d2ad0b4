import asyncio
import signal
import time
from email.utils import formatdate

import pytest

from tests.fetch.crawls import Crawl, always, in_turn, ordinary, requested, shared_crawl, wait_until
from tests.webserver import Reply, fresh_address

DELAY = 0.2
FETCHED, UNTRIED, RETRIED = ("db_fetched", 0), ("db_unfetched", 0), ("db_unfetched", 1)


async def slowly(request):
    await asyncio.sleep(0.15)
    return ordinary(request)


def gaps_of(*sites):
    log = sorted((request for site in sites for request in site.log), key=lambda request: request.start)
    return [log[index].start - log[index - 1].end for index in range(1, len(log))]


@pytest.fixture
def crawl(web, tmp_path, components):
    return Crawl(web, tmp_path, components)


@pytest.fixture(scope="module")
def mixed(tmp_path_factory, components):
    with shared_crawl(tmp_path_factory, components) as crawl:
        crawl.seed("slow", 3, slowly)
        crawl.site("other port", host=crawl["slow"].host)
        crawl.seed("other port", 2)
        crawl.seed("target", 3)
        crawl.seed("moved", 3, always(301, {"Location": crawl["target"].page("/new", "new")}))
        crawl.seed("flaky", 1, in_turn(Reply(500), None))
        crawl.seed("crawl delay", 3, robots="User-agent: *\nCrawl-delay: 0.6")
        crawl.seed("short crawl delay", 3, robots="User-agent: *\nCrawl-delay: 0.01")
        crawl.seed("long crawl delay", 3, robots="User-agent: *\nCrawl-delay: 3600")
        crawl.seed("seconds", 2, in_turn(Reply(429, {"Retry-After": "1"})))
        wrong_clock = {"Date": formatdate(1e9, usegmt=True), "Retry-After": formatdate(1e9 + 1, usegmt=True)}
        crawl.seed("date", 2, in_turn(Reply(503, wrong_clock)))
        crawl.seed(
            "cut off", 2, in_turn(b"HTTP/1.1 429 No\r\nRetry-After: 1\r\nContent-Length: 99\r\n\r\nshort")
        )
        crawl.seed("backoff", 1, in_turn(Reply(429), Reply(429, {"Retry-After": "soon"})))
        crawl.seed("long pause", 4, always(429, {"Retry-After": "3600"}))
        crawl.seed("failing", 12, always(500))
        crawl.seed("missing", 7, always(404))
        crawl.seed("robots 503", 2, robots=always(503))
        for number in range(8):
            site = crawl[f"sub{number}"]
            site.route("*", slowly)
            crawl.seeds.append(crawl.named(f"s{number}.example.org", site))
        yield crawl.run({"DOWNLOAD_DELAY": DELAY}, depth=3)


def test_no_host_has_a_gap_under_the_delay(mixed):
    for name, site in mixed.sites.items():
        assert min(site.gaps()) >= DELAY, name


def test_ports_of_a_host_share_its_delay(mixed):
    assert min(gaps_of(mixed["slow"], mixed["other port"])) >= DELAY


def test_a_redirect_target_is_fetched_once(mixed):
    assert sorted(mixed["target"].paths()) == ["/0", "/1", "/2", "/new"]


def test_a_passing_failure_is_tried_again_in_the_round(mixed):
    assert mixed["flaky"].paths() == ["/0"] * 3
    assert mixed.statuses("flaky") == [FETCHED]


def test_crawl_delay_is_a_floor(mixed):
    assert min(mixed["crawl delay"].gaps()) >= 0.6
    assert mixed.statuses("crawl delay") == [FETCHED] * 3


def test_a_long_crawl_delay_is_kept_across_rounds_and_shown(mixed):
    assert mixed.statuses("long crawl delay") == [FETCHED, UNTRIED, UNTRIED]
    assert f"Set aside {mixed['long crawl delay'].url('')}: its Crawl-delay is 3600 s" in mixed.log


@pytest.mark.parametrize("name", ["seconds", "date", "cut off"])
def test_a_short_retry_after_is_waited_out(mixed, name):
    assert mixed[name].gaps()[1] >= 1
    assert mixed.statuses(name) == [FETCHED] * 2


def test_back_off_grows(mixed):
    _, first, second = mixed["backoff"].gaps()
    assert first >= 0.5 and second >= 1


def test_a_long_pause_sets_the_host_aside(mixed):
    assert len(mixed["long pause"].paths()) == 1
    assert mixed.statuses("long pause") == [UNTRIED] * 3 + [RETRIED]


def test_five_failures_end_a_round_and_two_such_rounds_end_the_run(mixed):
    assert len(mixed["failing"].paths()) == 10
    assert mixed.statuses("failing") == [UNTRIED] * 2 + [RETRIED] * 10


def test_missing_pages_are_no_failures(mixed):
    assert mixed.statuses("missing") == [("db_gone", 0)] * 7


def test_a_failing_robots_file_is_tried_three_times_in_each_of_two_rounds(mixed):
    assert requested(mixed["robots 503"]) == ["/robots.txt"] * 6
    assert mixed.statuses("robots 503") == [UNTRIED] * 2


def test_subdomains_share_four_connections(mixed):
    log = [request for number in range(8) for request in mixed[f"sub{number}"].log]
    assert len(log) == 16
    assert max(sum(other.start <= one.start < other.end for other in log) for one in log) <= 4


@pytest.mark.parametrize("mode", ["byDomain", "byIP"])
def test_queue_modes(crawl, mode):
    shared = fresh_address() if mode == "byIP" else None
    hosts = ["one.example", "two.example"] if shared else ["wiki.acme.corp", "www.acme.corp"]
    for host in hosts:
        site = crawl.site(host, host=shared)
        site.route("*", ordinary)
        crawl.seeds.append(crawl.named(host, site))
    crawl.run({"DOWNLOAD_DELAY": DELAY, "NUTCH_FETCHER_QUEUE_MODE": mode})
    gaps = gaps_of(*crawl.sites.values())
    assert len(gaps) == 3 and min(gaps) >= DELAY


def test_the_time_limit_leaves_urls_due(crawl):
    crawl.seed("large", 200)
    crawl.run({"DOWNLOAD_DELAY": DELAY, "NUTCH_FETCHER_TIMELIMIT_MINS": 0.01})
    done = len(crawl["large"].paths())
    assert crawl.statuses("large") == [FETCHED] * done + [UNTRIED] * (200 - done)
    assert "left for a later round: the round's time limit was reached" in crawl.log


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_restart_keeps_delays_and_pauses(crawl, stop):
    plain = crawl.seed("plain", 1)
    asking = crawl.seed("asking", 1, robots="User-agent: *\nCrawl-delay: 3")
    paused = crawl.seed("paused", 2, robots=always(503, {"Retry-After": "3600"}))
    process = crawl.start({"DOWNLOAD_DELAY": 2})
    wait_until(lambda: plain.log and asking.log and paused.log)
    time.sleep(0.5)
    process.send_signal(stop)
    crawl.finish(process, check=False)
    crawl.run({"DOWNLOAD_DELAY": 2})
    assert min(plain.gaps()) >= 2 and min(asking.gaps()) >= 3
    assert crawl.statuses("plain") == crawl.statuses("asking") == [FETCHED]
    assert len(paused.log) == 1
