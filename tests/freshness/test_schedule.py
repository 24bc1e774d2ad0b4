"""The freshness schedule, through generate and updatedb on a set clock."""

import math
import random
from collections import Counter

import pytest

from benchmarks.freshness_web import ChangingWeb
from benchmarks.simulator import START, Simulator
from nutchscrapy.clock import DAY, SECOND
from nutchscrapy.config import Config
from nutchscrapy.status import Status
from nutchscrapy.steps.executor import Step
from nutchscrapy.steps.freshness import model, plan
from nutchscrapy.steps.job import Job
from nutchscrapy.store import sql, table, views
from nutchscrapy.store.files import Folder
from nutchscrapy.store.table import CrawlDb, HostDb
from tests.steps.bench import A, B, page
from tests.webserver import Reply

ON = {"schedule": "FreshnessSchedule"}
DAY_SECONDS = 86_400


def still(url, now):
    return page(text=url)


def urls(site, count):
    return [f"{site}{number}" for number in range(count)]


def a_day(crawl, site=""):
    intervals = crawl.column("fetch_interval")
    return sum(DAY_SECONDS / seconds for url, seconds in intervals.items() if url.startswith(site))


def stored_plan(crawl):
    with CrawlDb.read(crawl.folder.crawldb) as crawldb:
        return plan.Plan.of(crawldb)


def test_it_learns_the_rates_and_keeps_to_the_budget(tmp_path):
    web = ChangingWeb("half static", 200, 24, seed=5)
    fetches = {url: [] for url in web.urls}

    def answer(url, now):
        return web.reply(url, (now - START) / DAY, has_clock=True)

    with Simulator(tmp_path / "c", answer, freshness_budget=50, freshness_min=DAY_SECONDS, **ON) as crawl:
        crawl.inject(*(f"{url}\tnutch.score={score}" for url, score in web.scores.items()))
        for day in range(web.days):
            for url in crawl.step(DAY, add_days=0.5):
                fetches[url].append(day)
        seen = crawl.column("changes_seen")
    assert web.spent(fetches) == pytest.approx(50, rel=0.1)
    assert web.freshness(fetches) > web.freshness(dict.fromkeys(web.urls, range(0, 24, 4))) + 0.05
    assert not any(seen[url] for url in web.urls if not web.version(url, web.days)), "a clock is no change"


def test_any_score_rate_and_price_give_a_due_time_within_the_limits():
    rng, config = random.Random(3), Config(freshness_min=600)
    scores = ["0", "-1", "'nan'", "'inf'", "1e-30", *(rng.lognormvariate(0, 5) for _ in range(10))]
    rows = f"""(
        select *, {START + 1234} as last_fetch_time,
            {model.WEIGHT} as weight, {model.rate(1e5)} as rate, concat(weight, rate) as url
        from unnest([{", ".join(f"{score}::float" for score in scores)}]) a (score),
            range({model.LEVELS.start}, {model.LEVELS.stop}) b (level),
            (values (null, null, null), (50, 50, 0), (50, 1e8, 0), (0, 0, 1e9), (3, 1e5, 1e5))
                c (changes_seen, changed_seconds, unchanged_seconds))"""
    query = f"""
        select level, wait, ({model.due(config)} - last_fetch_time) / {SECOND}, weight, rate,
            wait >= lag(wait, 1, 0) over (partition by weight, rate order by level)
        from {model.with_wait(rows, config)}"""
    with views.reader() as db:
        found = db.execute(query).fetchall()
    for level, wait, delay, weight, rate, grows_with_the_price in found:
        assert 600 <= delay <= config.max_interval and grows_with_the_price
        if 600 < wait < config.max_interval and 1e-6 < 2**level * rate / weight < 0.8:
            x = rate * wait
            assert weight * (1 - (1 + x) * math.exp(-x)) / rate == pytest.approx(2**level, rel=0.05)


def test_pages_that_are_alike_are_given_up_one_by_one_and_never_by_halves():
    rows = """(
        select page::text as url, 1 as weight, cost::double / 1024 as rate, 10 as level
        from range(1000) a (page), unnest([1.2, 1.45, 1.75, 2]) b (cost))"""
    query = f"""
        select avg((wait < 4 * 1024)::integer), count(*) filter (wait between 4 * 1024 and 40 * 1024)
        from {model.with_wait(rows, Config(freshness_min=1))} group by rate order by rate"""
    with views.reader() as db:
        kept, between = zip(*db.execute(query).fetchall(), strict=True)
    assert kept == pytest.approx((1, 0.75, 0.25, 0), abs=0.05) and not any(between)


def test_the_budget_follows_the_settings_even_when_nothing_is_due(tmp_path, caplog):
    with Simulator(tmp_path / "c", still, fetch_interval=10 * DAY_SECONDS) as crawl:
        crawl.inject(*(f"{url}\tnutch.score={1 + len(url) % 2 * 3}" for url in urls(A, 100)))
        crawl.step()
        assert stored_plan(crawl) is None
        crawl.configure(**ON)
        assert crawl.step() == []
        assert a_day(crawl) == pytest.approx(10, rel=0.1), "what the fixed schedule would spend"
        crawl.configure(freshness_budget=200)
        crawl.step()
        assert a_day(crawl) == pytest.approx(200, rel=0.03)
        times = set(crawl.column("fetch_time").values())
        assert len(times) >= 5 and not any(time % (2048 * SECOND) for time in times), "spread, on ticks"
        crawl.configure(freshness_budget=0.1)
        crawl.step()
        assert set(crawl.column("fetch_interval").values()) == {Config.max_interval}
        assert "takes 1.11 refetches a day" in caplog.text


def test_what_a_slow_host_cannot_take_goes_to_others(tmp_path, monkeypatch):
    monkeypatch.setattr(table, "PARTITION_ROWS", 100)
    with Simulator(tmp_path / "c", still, freshness_budget=10_000, freshness_min=60, **ON) as crawl:
        crawl.inject(*urls(A, 100), *urls(B, 100))
        with HostDb.write(crawl.folder.hostdb, create=True) as hostdb, crawl.job.queries(hostdb) as db:
            db.execute(
                "create temp table old as select '' as origin, null::bigint as file_row_number limit 0"
            )
            slow = "select 'http://a.example' as origin, 'a.example' as host, 30 as crawl_delay"
            hostdb.check_in(db, 0, slow)
            hostdb.commit()
        for _ in range(2):
            assert len(crawl.step(DAY)) == 200
            assert 1440 * 0.85 < a_day(crawl, A) <= 1440 * 1.15
            assert a_day(crawl) == pytest.approx(10_000, rel=0.15)


def test_a_hopeless_page_is_still_visited_and_its_new_links_followed(tmp_path):
    def web(url, now):
        day = (now - START) // DAY
        return page(f"{B}story-{day}", text=f"edition {day}") if url == A else page(text=url)

    with Simulator(tmp_path / "c", web, freshness_budget=2, **ON) as crawl:
        crawl.inject(A, *urls(A, 20), f"{B}fixed\tnutch.fetchInterval.fixed={20 * DAY_SECONDS}")
        crawl.crawl(2)
        for _ in range(6):
            crawl.now += 30 * DAY
            crawl.crawl(2)
        visits, records = Counter(crawl.requests), crawl.records()
    assert visits[A] >= 3
    assert sum("story" in url for url in visits) == visits[A]
    assert records[f"{B}fixed"]["fetch_interval"] == 20 * DAY_SECONDS


def test_only_two_copies_in_a_row_are_compared(tmp_path):
    replies = [page(text="a"), Reply(304), Reply(503), page(text="b"), page(text="c"), Reply(404)]
    seen = []
    with Simulator(tmp_path / "c", lambda url, now: replies[len(seen)], max_interval=10**9, **ON) as crawl:
        crawl.inject(A)
        for _ in replies:
            crawl.step(DAY, refetch_before=crawl.now)
            row = crawl.records()[A]
            seen.append((row["changes_seen"], row["changed_seconds"], row["unchanged_seconds"]))
    calm, changed = (0, 0, DAY_SECONDS), pytest.approx((1, DAY_SECONDS, DAY_SECONDS * 0.98), rel=1e-3)
    assert seen == [(None, None, None), calm, calm, calm, changed, changed]


def test_a_large_crawldb_is_not_planned_for_in_every_round(tmp_path, monkeypatch):
    monkeypatch.setattr(plan, "SMALL_ROWS", 0)
    with Simulator(tmp_path / "c", still, **ON) as crawl:
        crawl.inject(*urls(A, 320))
        counts = []
        for top_n in (4, 4, 4, 4, 200, 8, 8, 8):
            crawl.step(top_n=top_n)
            counts.append(stored_plan(crawl).fetches_since)
    assert counts == [0, 0, 4, 0, 0, 8, 16, 0]


@pytest.mark.parametrize(("budget", "delay"), [(300, 0.1), (2500, 0.1), (10_000, 50)])
def test_fast_pages_that_are_alike_keep_to_the_budget_and_their_hosts_time(tmp_path, budget, delay):
    pages = f"""
        select 'a.example' as host, '{A}' || range as url, {Status.DB_FETCHED} as status, 1 as score,
            0 as last_fetch_time, 1e15 as fetch_time, 1 as fetch_interval, 0 as retries,
            10 as changes_seen, {10 * DAY_SECONDS} as changed_seconds
        from range(5000)"""
    with (
        Job(Config(freshness_budget=budget, delay=delay, **ON)) as job,
        CrawlDb.write(Folder(tmp_path / "crawldb"), create=True) as crawldb,
        Step.begin(job, crawldb) as step,
    ):
        crawldb.rewrite(step.db, 0, f"from {sql.conformed(pages, crawldb.schema)}")
        plan.replan(step)
        spent = sql.value(step.db, f"select sum({DAY_SECONDS} / fetch_interval) from {crawldb.rows()}")
    assert 0.8 < spent / min(budget, DAY_SECONDS / 2 / delay) < 1.05
