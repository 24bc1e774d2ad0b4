"""The `changes` view."""

import random
from collections import defaultdict

import pytest

from benchmarks.simulator import START, Simulator
from nutchscrapy.clock import DAY
from nutchscrapy.steps.prune import prune
from nutchscrapy.store.segment import Segment
from nutchscrapy.store.table import CrawlDb
from tests.steps.bench import A, B, moved, page
from tests.webserver import Reply

EVENTS = "select segment, url, change from changes"


@pytest.mark.parametrize("settings", [{}, {"schedule": "FreshnessSchedule", "retry_max": 2}])
def test_it_lists_what_happened_and_says_what_pruning_took(tmp_path, settings):
    rng, urls = random.Random(2), [f"{A}{number}" for number in range(60)]
    answers, held, failures, expected = {}, {}, dict.fromkeys(urls, 0), set()
    replies = {"one": page(text="one"), "two": page(text="two"), 404: None, 301: moved("mailto:a")}
    replies |= {503: Reply(503), 304: Reply(304)}
    with Simulator(tmp_path / "c", lambda url, now: replies[answers[url]], **settings) as crawl:
        crawl.inject(*urls)
        for _ in range(7):
            for url in urls:
                answers[url] = rng.choice(["one", "two", 404, 301, 503, 503, 304 if url in held else "one"])
            name = Segment.load(crawl.round(refetch_before=crawl.now)).name
            crawl.now += DAY
            for url, answer in answers.items():
                failures[url] = failures[url] + 1 if answer == 503 else failures[url] * (answer == 404)
                if answer in ("one", "two"):
                    if held.get(url) != answer:
                        expected.add((name, url, "changed" if url in held else "appeared"))
                    held[url] = answer
                is_gone = answer in (404, 301) or failures[url] >= crawl.job.config.retry_max
                if is_gone and held.pop(url, None):
                    expected.add((name, url, "vanished"))
        assert sorted(crawl.sql(EVENTS)) == sorted(expected)
        with CrawlDb.write(crawl.folder.crawldb) as crawldb:
            prune(crawl.job, crawldb, crawl.folder.segments, 3 * DAY + 1)
        left = set(crawl.sql(EVENTS))
    lost = {segment for segment, url, change in left if (url, change) == (None, "lost")}
    assert {event for event in left if event[1]} < expected
    assert {segment for segment, _, _ in expected - left} == lost
    assert len(lost) == 4


ARTICLE = "<p>The kettle holds two litres, and it boils them in about four minutes on a cold day.</p>" * 5
TEMPLATE = """<html><head><title>{title}</title><meta name=description content="{description}">
<meta name=csrf content={token}><link rel=canonical href=/{canonical}><meta name=robots content={robots}>
<script type=application/ld+json>{{"@type": "Offer", "availability": "{stock}"}}</script></head><body>
<nav><a href="/?s={token}">{menu}</a></nav>
<main><article>{article}<p>Order it by {deadline}.</p></article></main>
<footer><p>{price}</p><p>Served at {footer}</p></footer></body></html>"""
USUAL = {"deadline": "2027-03-01", "price": "$19.99", "robots": "all", "article": ARTICLE}
NOISE = {"token": {"token": "y"}, "menu": {"menu": "Sale"}, "footer": {"footer": "12:01"}}
REAL = {name: {name: "y"} for name in ("title", "description", "canonical", "stock")} | {
    "deadline": {"deadline": "2027-03-02"},
    "price": {"price": "$18.99"},
    "noindex": {"robots": "noindex"},
    "noai": {"robots": "noai"},
    "header": {"headers": {"X-Robots-Tag": "noindex"}},
}


@pytest.mark.parametrize("schedule", ["DefaultFetchSchedule", "AdaptiveFetchSchedule", "FreshnessSchedule"])
def test_only_real_changes_count_and_statuses_follow_the_signature(tmp_path, schedule):
    def web(url, now):
        values = defaultdict(
            lambda: "x", USUAL | ((NOISE | REAL)[url.removeprefix(A)] if now > START else {})
        )
        return Reply(headers=values.get("headers"), body=TEMPLATE.format_map(values))

    with Simulator(tmp_path / "c", web, schedule=schedule, additions_allowed=False) as crawl:
        crawl.inject(*(A + name for name in NOISE | REAL))
        assert crawl.sql(EVENTS) == []
        for _ in range(2):
            crawl.step(refetch_before=crawl.now)
        changed = {url for (url,) in crawl.sql("select url from changes where change = 'changed'")}
        records = crawl.records()
    assert changed == {A + name for name in REAL}
    assert {url for url, record in records.items() if record["modified_time"] > START} == changed
    assert [url for url, record in records.items() if record["status"] != "db_fetched"] == [A + "header"]


def test_nothing_vanishes_in_an_outage(tmp_path):
    replies = [page(text="up")]
    with Simulator(tmp_path / "c", lambda url, now: replies[0]) as crawl:
        crawl.inject(A, B)
        crawl.step()
        replies[0] = None
        (folder,) = crawl.generate(refetch_before=crawl.now)
        crawl.fetch(folder)
        with Segment.write(folder) as segment:
            segment.commit(held=[A.rstrip("/")])
        assert crawl.sql("select url, http_status from changes where change = 'vanished'") == [(B, 404)]


def test_odd_pages_have_content_hashes_too(tmp_path):
    bodies = ["", "<frameset><frame src=a></frameset>", "<div>" * 5000 + "deep", "\0\ufeff<main></main>"]
    web = {f"{A}{number}": Reply(body=body) for number, body in enumerate(bodies)}
    web[B] = Reply(headers={"Content-Type": "text/plain"}, body="plain text")
    with Simulator(tmp_path / "c", lambda url, now: web.get(url), schedule="FreshnessSchedule") as crawl:
        crawl.inject(*web)
        crawl.step()
        prints = crawl.column("content_hash")
        parsed = [url for (url,) in crawl.sql("select url from pages")]
    assert len({prints[url] for url in parsed} - {None}) == len(parsed) >= 4
