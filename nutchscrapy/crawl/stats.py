"""Shows the crawl's own counts as Scrapy stats, where monitoring extensions look."""

from __future__ import annotations

from typing import TYPE_CHECKING

from nutchscrapy.fetch.tally import Tally
from nutchscrapy.steps.job import Job

if TYPE_CHECKING:
    from scrapy.statscollectors import StatsCollector


def publish(stats: StatsCollector, total: Tally, job: Job) -> None:
    """The counts cover the run so far, over all its workers."""
    groups = {
        "status": {status.label: count for status, count in total.statuses.items()},
        # Copied at once, since the step thread may be adding to them.
        "dropped": dict(job.dropped),
        "noted": {**job.notes, **total.refusals},
    }
    for group, counts in groups.items():
        for name, count in counts.items():
            stats.set_value(f"nutch/{group}/{name.partition('; ')[0]}", count)  # less any advice
    stats.set_value("nutch/deferred", total.deferred)
