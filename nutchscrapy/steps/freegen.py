"""freegen: a segment from a list of URLs, without the crawldb."""

from __future__ import annotations

from nutchscrapy import clock
from nutchscrapy.errors import InputError
from nutchscrapy.steps import fetchlist
from nutchscrapy.steps.job import Job
from nutchscrapy.steps.links import new_rows
from nutchscrapy.steps.seeds import SeedReport, read_seeds
from nutchscrapy.steps.validators import link_rules
from nutchscrapy.store import sql
from nutchscrapy.store.crawl import CrawlFolder
from nutchscrapy.store.files import Folder
from nutchscrapy.store.segment import Segment
from nutchscrapy.store.table import CrawlDb


def freegen(
    job: Job,
    urls: str,
    segments: Folder,
    report: SeedReport,
    *,
    normalize: bool = False,
    filter: bool = False,
) -> Segment:
    batches = read_seeds(
        urls, job.rules, report, storage=job.config.storage, normalize=normalize, filter=filter
    )
    # The fetcher finds the hostdb, and the scope for redirects, by the crawldb, which may not exist yet.
    beside, now = CrawlFolder(segments.parent).crawldb, clock.now()
    with (
        CrawlDb.read(beside, missing_ok=True) as crawldb,
        Segment.begin(segments) as segment,
        job.queries(segment) as db,
    ):
        sql.load(db, "lines", sql.URLS, (batch.select(["url"]) for batch in batches))
        if not report.accepted:
            raise InputError(f"all {report.rejected} URLs were rejected: {'; '.join(report.examples[:3])}")
        sql.keep(
            db, "given", f"select url, {sql.host_of('url')} as host from (select distinct url from lines)"
        )
        db.execute("drop table lines")
        # The user wrote these URLs, so they may be private. They are no seeds, and widen no scope.
        given = "(select *, 0 as score, 1 as depth, false as seed, true as vouched from given)"
        new = new_rows(given, job.config, now)
        rows = f"select *, 0 as hops from ({new})"
        segment.stage(link_rules=link_rules(job.config, crawldb))
        segment.commit(
            {"generate": [fetchlist.save(db, job, segment, crawldb, rows, now)]},
            crawldb=segment.folder.way_to(beside),
            due_by=now,
            refetch_before=None,
        )
    return segment
