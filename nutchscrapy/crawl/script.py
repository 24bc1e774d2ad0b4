"""What Nutch's bin/crawl script does around its rounds, beyond what the spider does."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from nutchscrapy.crawl.tables import Tables
    from nutchscrapy.steps.job import Job

# The setting that holds one.
SCRIPT = "NUTCHSCRAPY_SCRIPT"
STOP_FILE = Path(".STOP")


@dataclass(frozen=True, slots=True)
class Script:
    # When nothing is due: seconds to wait, which use up a round. None ends the run.
    wait: float | None = None
    updates_hostdb: bool = False
    # Sitemaps to read first, and whether to ask the hosts for theirs before the first round.
    sitemaps: str | None = None
    discovers_once: bool = False

    def after_round(self, job: Job, tables: Tables) -> None:
        from nutchscrapy.steps.dedup import Rule, dedup

        dedup(job, tables.crawldb, Rule.of(job.config))
        if self.updates_hostdb:
            from nutchscrapy.steps.host_stats.update import Sources, update_host_stats

            update_host_stats(job, tables.hostdb, Sources(tables.crawldb))
