"""The segments that Nutch has yet to fetch or apply."""

from __future__ import annotations

from nutchscrapy.importing.crawldb import Progress
from nutchscrapy.steps import fetchlist
from nutchscrapy.steps.executor import Step
from nutchscrapy.steps.validators import link_rules
from nutchscrapy.store import schemas, sql
from nutchscrapy.store.crawl import FOREVER
from nutchscrapy.store.files import Folder
from nutchscrapy.store.segment import Segment
from nutchscrapy.store.table import CrawlDb


def leave_open(step: Step[CrawlDb], segments: list[Segment], progress: Progress, is_trusted: str) -> None:
    """Make those that are waiting the rounds of an interrupted run, which the spider's next run finishes."""
    for segment in segments:
        _prepare(step, segment.folder, progress, is_trusted)
    if progress.waiting:
        # An endless run leaves the depth to the command that resumes it.
        step.table.stage(run={"started": step.now, "depth": FOREVER})


def _prepare(step: Step[CrawlDb], folder: Folder, progress: Progress, is_trusted: str) -> None:
    """Give a segment that has yet to be fetched or applied what our own would have."""
    db, crawldb = step.db, step.table
    with Segment.write(folder) as segment:
        is_waiting = any(each.name == segment.name for each in progress.waiting)
        segment.stage(
            link_rules=link_rules(step.job.config, crawldb),
            due_by=step.now,
            refetch_before=None,
            run_started=step.now if is_waiting else None,
            marked=segment.name in progress.marked,
        )
        for part in ("links", "redirects"):
            vouched = f"* exclude (file_row_number) replace ({is_trusted.format(url='to_url')} as vouched)"
            files = (sql.parquet([path], schemas.LINKS, numbered=True) for path in segment.paths(part))
            queries = [f"select {vouched} from {rows} order by file_row_number" for rows in files]
            segment.stage({part: [segment.save_query(db, part, query) for query in queries]})
        if not segment.is_fetched:
            ours = ("paid", "last_fetch_time", "seed", "vouched", "depth")
            taken = ", ".join(f"coalesce(known.{name}, listed.{name}) as {name}" for name in ours)
            rows = f"""
                select listed.* exclude (segment, seed_site) replace ({taken})
                from {segment.rows("generate")} listed left join {crawldb.rows()} known using (url)"""
            sql.keep(db, "listed", rows)
            generated = sql.value(db, f"select coalesce(max(generate_time), {step.now}) from listed")
            segment.stage(
                {"generate": [fetchlist.save(db, step.job, segment, crawldb, "from listed", generated)]}
            )
        segment.commit()
