"""No page stays stale: validators, deleted segments, a wrong clock, new rules and lists out of turn."""

import shutil
from email.utils import formatdate

import pytest

from benchmarks.simulator import START, Simulator
from nutchscrapy import clock
from nutchscrapy.steps import fetchlist
from nutchscrapy.store.segment import Segment
from tests.steps.bench import A, B, page
from tests.webserver import Reply, html


@pytest.fixture
def crawl(tmp_path):
    replies = {}
    with Simulator(tmp_path / "crawl", lambda url, now: replies.get(url)) as crawl:
        crawl.replies = replies
        crawl.inject(A)
        yield crawl


def validators(crawl, **wanted):
    (folder,) = crawl.generate(**wanted)
    found = {row["url"]: (row["etag"], row["last_modified"]) for row in crawl.listed(folder)}
    folder.discard()
    return found


@pytest.mark.parametrize(("days", "is_sent"), [(-1, True), (1, False), (400, False)])
def test_a_date_that_came_from_the_future_is_never_sent(crawl, days, is_sent):
    date = formatdate(START / 1000 + days * 86_400, usegmt=True)
    crawl.replies[A] = Reply(200, {"Last-Modified": date, "ETag": "1"}, html("One"))
    crawl.step(2 * clock.DAY)
    assert validators(crawl, add_days=100) == {A: ("1", date if is_sent else None)}


def test_304s_confirm_a_page_for_two_weeks_or_once(crawl):
    crawl.replies[A] = Reply(200, {"ETag": "1"}, html("One"))
    crawl.step(clock.DAY)
    crawl.replies[A] = Reply(304)
    crawl.step(12 * clock.DAY, add_days=100)
    assert validators(crawl, add_days=100) == {A: ("1", None)}
    crawl.now += 2 * clock.DAY
    assert validators(crawl, add_days=100) == {A: (None, None)}
    crawl.replies[A] = Reply(200, {"ETag": "2"}, html("Two"))
    crawl.step(31 * clock.DAY, add_days=100)
    assert validators(crawl) == {A: ("2", None)}


def test_a_page_is_fetched_whole_once_its_marks_are_to_be_ignored(crawl):
    crawl.replies[A] = Reply(200, {"ETag": "1", "X-Robots-Tag": "none"}, html("One", B))
    crawl.step()
    crawl.configure(own_hosts=("a.example",))
    assert validators(crawl, add_days=100) == {A: (None, None)}


@pytest.mark.parametrize("refetches", [True, False])
def test_pages_whose_newest_segment_is_deleted_are_fetched_again_whole(crawl, caplog, refetches):
    crawl.configure(refetch_missing=refetches)
    crawl.replies |= {A: Reply(200, {"ETag": "1"}, html("One", B)), B: Reply(200, {"ETag": "b"}, html("B"))}
    crawl.crawl(2)
    crawl.replies[A] = Reply(200, {"ETag": "2"}, html("Two", B))
    crawl.step(add_days=100, condition="seed")
    oldest, _, newest = sorted(crawl.root.glob("segments/*"))
    shutil.rmtree(newest)
    assert validators(crawl, add_days=100) == {A: (None, None), B: ("b", None)}
    assert ("newest copies of 1 page" in caplog.text) == refetches
    assert crawl.step() == [A] * refetches
    shutil.rmtree(oldest)
    assert not crawl.step()


def test_what_was_done_under_a_clock_that_was_ahead_is_due_once(crawl):
    crawl.replies[A] = page("/found")
    crawl.now += 40 * clock.DAY
    crawl.step(-40 * clock.DAY)
    assert sorted(crawl.step()) == [A, A + "found"]
    assert not crawl.step()
    assert A in crawl.step(refetch_before=crawl.now)


def test_a_list_obeys_the_filters_of_the_day_it_is_fetched(crawl, tmp_path):
    crawl.inject(B)
    (folder,) = crawl.generate()
    (tmp_path / "regex-urlfilter.txt").write_text("-b\\.example\n+.\n")
    crawl.configure(conf_dir=tmp_path)
    with Segment.write(folder) as segment:
        assert fetchlist.unfetched(crawl.job, segment).rows == 1


def test_lists_fetched_out_of_turn_show_the_newer_page_and_pay_once(crawl):
    first, second = crawl.generate() + crawl.generate()
    for folder, text in ((second, "old"), (first, "new")):
        crawl.replies[A] = page(B, text=text)
        crawl.fetch(folder)
        crawl.updatedb(folder)
        crawl.now += clock.SECOND
    assert crawl.sql("select text[:3] from pages") == [("new",)]
    assert crawl.column("score")[B] == 1
    assert crawl.step() == [B]
