"""`-a index=...`: an index that follows the crawl, round by round."""

from __future__ import annotations

import logging
import math

from nutchscrapy.crawl.tables import Tables
from nutchscrapy.errors import LockedError
from nutchscrapy.index.extension_points import WriterError
from nutchscrapy.index.update import update_index
from nutchscrapy.steps.job import Job

logger = logging.getLogger("nutchscrapy")

_AFTER_A_TAKEOVER = 60.0


def catch_up(job: Job, tables: Tables, target: str, *, is_last: bool) -> bool:
    """Return whether the index is now whole. If it is not, the crawl goes on, and the next call makes up."""
    # A cluster's last leader may be paused for good, with the index's lock in its hands.
    patience = _AFTER_A_TAKEOVER if tables.crawldb.manifest.epoch else math.inf
    wait = patience if is_last else 0
    try:
        result = update_index(
            job, tables.crawl, target, crawldb=tables.crawldb, linkdb=tables.linkdb, wait=wait
        )
    except (WriterError, LockedError) as error:
        tables.crawldb.check_current()
        if is_last:
            logger.error("The index is behind, and the next run catches up: %s", error)
        else:
            logger.warning("The index is behind, and the next round catches up: %s", error)
        return False
    if result.added or result.deleted or result.refused:
        logger.log(logging.ERROR if result.refused else logging.INFO, "%s", result)
    return not result.refused
