"""A real crawl that runs until it is stopped."""

import signal

from benchmarks.simulator import Simulator
from nutchscrapy.clock import DAY
from nutchscrapy.steps.freshness.retention import is_time_to_prune, prune_old
from nutchscrapy.store.table import CrawlDb
from tests.commands import finish, rows, scrapy_crawl, start_crawl
from tests.crawl.test_runs import wait_for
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
