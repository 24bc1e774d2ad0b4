"""`segment.retention.days`: a crawl that prunes itself."""

from __future__ import annotations

import logging

from nutchscrapy import clock
from nutchscrapy.config import Config
from nutchscrapy.steps.job import Job
from nutchscrapy.store.files import Folder
from nutchscrapy.store.table import CrawlDb

logger = logging.getLogger("nutchscrapy")

# Pruning reads every segment's URLs, so it runs a few times in a retention period, and not in each round.
_TIMES_PER_PERIOD = 8
_SHORTEST_PAUSE, _LONGEST_PAUSE = clock.HOUR, clock.DAY
# Otherwise each pruning would rewrite every old segment for the sake of a few pages.
_LEAST_SHARE = 0.2


def is_time_to_prune(config: Config, crawldb: CrawlDb) -> bool:
    if config.retention_days < 0 or not crawldb.state.get("applied"):
        return False
    pause = min(max(config.retention_days * clock.DAY / _TIMES_PER_PERIOD, _SHORTEST_PAUSE), _LONGEST_PAUSE)
    return not 0 <= clock.now() - crawldb.state.get("pruned_at", 0) < pause


def prune_old(job: Job, crawldb: CrawlDb, segments: Folder) -> None:
    from nutchscrapy.steps.prune import prune  # slow to import

    age = round(job.config.retention_days * clock.DAY)
    done = prune(job, crawldb, segments, age, least_share=_LEAST_SHARE)
    crawldb.commit(pruned_at=clock.now())
    if done.fetches:
        logger.info("Pruned old versions of pages: %s, %.1f MB", f"{done.fetches:,}", done.freed_bytes / 1e6)
