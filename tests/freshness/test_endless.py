"""A real crawl that runs until it is stopped."""

import logging
import os
import secrets
import shutil
import signal

import pytest

from benchmarks.simulator import Simulator
from nutchscrapy.clock import DAY, SECOND
from nutchscrapy.crawl import report
from nutchscrapy.index.search import Searcher
from nutchscrapy.steps.freshness.retention import is_time_to_prune, prune_old
from nutchscrapy.steps.overview import gathered_time, sizes
from nutchscrapy.store.table import CrawlDb
from tests.cli.running import nutch
from tests.commands import finish, rows, scrapy_crawl, start_crawl
from tests.crawl.test_runs import wait_for
from tests.fetch.crawls import in_turn
from tests.shared import IMPORT_PATH
from tests.steps.bench import A, page
from tests.webserver import Reply, html


def test_it_wakes_for_what_is_due_and_prunes(web, tmp_path):
    site = web.site()
    site.route("/", lambda _: Reply(body=html("News", text=f"edition {len(site.paths())}")))
    settings = {
        "NUTCH_DB_FETCH_SCHEDULE_CLASS": "FreshnessSchedule",
        "NUTCH_DB_FETCH_SCHEDULE_FRESHNESS_BUDGET": 86_400,
        "NUTCH_DB_FETCH_SCHEDULE_FRESHNESS_MIN_INTERVAL": 1,
    }
    process = start_crawl(tmp_path, settings=settings, seeds=site.url(), depth=-1)
    wait_for(lambda: len(site.paths()) >= 4, process)
    process.send_signal(signal.SIGINT)
    assert "nothing is due until" in finish(process, check=False, timeout=30).stderr
    changes = rows(tmp_path / "crawl", "select change from changes order by segment")
    assert changes[:3] == [("appeared",), ("changed",), ("changed",)]

    done = scrapy_crawl(tmp_path, settings=settings | {"NUTCH_SEGMENT_RETENTION_DAYS": 0}, depth=1)
    assert "Pruned old versions" in done.stderr
    assert rows(tmp_path / "crawl", "select change from changes order by segment")[:2] == [("lost",)] * 2
    assert rows(tmp_path / "crawl", "select text from pages") == [(f"News\nedition {len(site.paths())}",)]


def test_pages_that_fall_due_one_after_another_share_a_round(tmp_path):
    with Simulator(tmp_path / "c", lambda url, now: page(text=url)) as crawl:

        def wait(looked_at):
            with CrawlDb.read(crawl.folder.crawldb) as crawldb:
                return gathered_time(crawl.job, crawldb, looked_at, 0, 60 * SECOND)

        crawl.inject(*(f"{A}{number}" for number in range(4)))
        began = crawl.now
        for pause in (5, 5, 30, 20):
            crawl.step(pause * SECOND, top_n=1)
        assert wait(crawl.now - SECOND) == began + 70 * SECOND
        crawl.inject(A + "new")
        assert wait(crawl.now - SECOND) == crawl.now


@pytest.mark.ci
def test_twenty_refetches_make_few_segments(web, tmp_path):
    site = web.site()
    site.route("*", lambda request: Reply(body=html("Page", text=request.path)))
    (tmp_path / "seeds").write_text("\n".join(site.url(f"/{number}") for number in range(20)))
    process = start_crawl(tmp_path, settings={"DOWNLOAD_DELAY": 0.1}, seeds="seeds", depth=-1, refetch="9s")
    wait_for(lambda: len(site.paths()) >= 40, process)
    process.send_signal(signal.SIGINT)
    finish(process, check=False, timeout=30)
    assert len(list(tmp_path.glob("crawl/segments/*"))) <= 5


@pytest.mark.ci
def test_an_outage_is_told_as_it_happens_and_costs_no_page(web, tmp_path):
    site, log = web.site(), tmp_path / "log"
    for number in range(6):
        site.route(f"/{number}", in_turn(Reply(body=html(f"Page {number}")), *[Reply(404)] * 9))
    (tmp_path / "seeds").write_text("\n".join(site.url(f"/{number}") for number in range(6)))
    log.touch()
    process = start_crawl(tmp_path, settings={"LOG_FILE": log}, seeds="seeds", depth=-1, refetch="1s")
    wait_for(lambda: f"Set aside {site.url('')}: every page gave HTTP 404" in log.read_text(), process)
    process.send_signal(signal.SIGINT)
    finish(process, check=False, timeout=30)
    assert rows(tmp_path / "crawl", "select status, count(*) from crawldb group by 1") == [("db_fetched", 6)]


@pytest.mark.slow
def test_a_long_run_folds_its_segments_and_goes_on(web, tmp_path):
    site, count = web.site(), 8
    (tmp_path / "sitecustomize.py").write_text(
        "from nutchscrapy.steps import fold\nfold.RECENT, fold.LEAST_RUN = 2, 4"
    )
    env = {"PYTHONPATH": os.pathsep.join([str(tmp_path), IMPORT_PATH])}

    def answer(request):
        number = int(request.path[1:])
        return Reply(body=html(f"Page {number}", f"/{min(number + 1, count - 1)}", text="Everything"))

    def run(**arguments):
        site.log.clear()
        scrapy_crawl(tmp_path, seeds=site.url("/0"), index="local", env=env, **arguments)
        nutch("check", tmp_path / "crawl")
        searcher = Searcher(tmp_path / "crawl")
        searcher.refresh()
        assert len(searcher.search("everything", rows=100).hits) == count
        return site.paths()

    site.page("/robots.txt")
    site.route("*", answer)
    assert len(run(depth=count)) == count
    oldest, *others = sorted(tmp_path.glob("crawl/segments/*"))
    assert len(others) == 2 and not run()
    assert rows(tmp_path / "crawl", "select count(*) from changes where change = 'appeared'") == [(count,)]
    shutil.rmtree(oldest)
    assert len(run()) == count - len(others)


def test_the_summary_gives_the_size_and_names_prune_when_it_would_free_much(tmp_path, caplog):
    with Simulator(tmp_path / "c", lambda url, now: page(text=secrets.token_hex(400_000))) as crawl:
        crawl.inject(A)
        for is_named in (False, True):
            crawl.refetch()
            with caplog.at_level(logging.INFO):
                report.size(crawl.folder, *sizes(crawl.folder, 1))
            assert "Size: " in caplog.text and ("nutchscrapy prune" in caplog.text) == is_named


def test_pruning_runs_daily_and_spares_the_retention_period(tmp_path):
    pruned = []
    with Simulator(tmp_path / "c", lambda url, now: page(text=str(now)), retention_days=8) as crawl:
        crawl.inject(A)
        for pause in (DAY // 2, 5 * DAY, 5 * DAY, 0):
            crawl.step(0, refetch_before=crawl.now)
            with CrawlDb.write(crawl.folder.crawldb) as crawldb:
                pruned.append(is_time_to_prune(crawl.job.config, crawldb))
                if pruned[-1]:
                    prune_old(crawl.job, crawldb, crawl.folder.segments)
            crawl.now += pause
        assert pruned == [True, False, True, True]
        assert crawl.sql("select count(*) from fetches") == [(2,)]
