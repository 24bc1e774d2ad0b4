"""The step that takes sitemaps' entries into the crawldb."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from functools import partial

import pyarrow as pa

from nutchscrapy.steps.executor import Step
from nutchscrapy.steps.job import Job
from nutchscrapy.steps.links import new_rows
from nutchscrapy.steps.sitemaps.admission import ENTRIES
from nutchscrapy.store import sql
from nutchscrapy.store.exchange import Exchange, Piece
from nutchscrapy.store.hosts import SitemapDb
from nutchscrapy.store.manifest import DataFile
from nutchscrapy.store.table import CrawlDb


def update_crawldb(job: Job, crawldb: CrawlDb, sitemaps: SitemapDb) -> Counter[str]:
    """Apply the entries that wait in the table, which is safe to repeat. Count those `new` and made `due`."""
    counts: Counter[str] = Counter()
    if not (files := sitemaps.files("entries")):
        return counts
    with Step.begin(job, crawldb) as step:
        entries, tasks = step.exchange("entries"), step.tasks_for(sitemaps.count("entries"))
        shares = [files[first::tasks] for first in range(min(tasks, len(files)))]
        step.map(partial(_send, sitemaps=sitemaps, out=entries), zip(shares))
        step.make_room(max(0, entries.rows - len(crawldb)))

        def sites() -> Iterator[pa.Table]:
            for new, due, found in step.each(_apply, step.pieces(entries)):
                counts.update(new=new, due=due)
                yield found

        crawldb.add_roots(step.db, sites())
        step.make_room()
    crawldb.commit()
    sitemaps.stage({"entries": [], "listed": [*sitemaps.files("listed"), *files]})
    # The applied entries stay for the audit, until all of a file's sitemaps have been read again.
    with job.queries(sitemaps) as db:
        current = db.execute(f"select distinct file_index from {listed_entries(sitemaps)}").fetchall()
    sitemaps.commit({"listed": [sitemaps.files("listed")[place] for (place,) in sorted(current)]})
    return counts


def listed_entries(sitemaps: SitemapDb) -> str:
    """SQL for each `url` that a `sitemap` listed when it was last read."""
    rows = sql.no_rows(ENTRIES.append(pa.field("file_index", pa.int64())))
    if paths := sitemaps.paths("listed"):
        rows = f"(select *, file_index {sql.parquet(paths, ENTRIES).removeprefix('(')}"
    last = f"""
        select parent, max(listed_at) as listed_at from {rows}
        where parent in (select url from {sitemaps.rows()} where entries > 0) group by parent"""
    return f"""(
        select url, parent as sitemap, file_index
        from {rows} semi join ({last}) using (parent, listed_at))"""


def _send(step: Step[CrawlDb], files: list[DataFile], sitemaps: SitemapDb, out: Exchange) -> None:
    rows = sql.parquet([sitemaps.path(file) for file in files], ENTRIES)
    out.add(step.db, f"select *, {sql.host_of('url')} as host from {rows}")


def _apply(step: Step[CrawlDb], part: int, piece: Piece) -> tuple[int, int, pa.Table]:
    db, crawldb, config, now = step.db, step.table, step.job.config, step.now
    entries = piece.load(db)
    # Few URLs are listed twice, and grouping only those spares the memory of a group for every URL.
    sql.keep(db, "repeated", f"select url from {entries} group by url having count(*) > 1")
    listed = f"""
        from {entries} anti join repeated using (url) union all by name
        select url, host, max(score) as score, min("interval") as "interval", max(changed) as changed,
            bool_or(seed) as seed, bool_or(vouched) as vouched, min(parent) as parent
        from {entries} semi join repeated using (url) group by url, host"""
    is_due = f"(changed > old.last_fetch_time and old.fetch_time > {now}) is true"
    is_changed = f"{is_due} or new.seed and not old.seed or {config.sitemap_overwrite}"
    wanted = f"if(old.url is null, new.seed or {config.additions_allowed}, {is_changed})"
    # Most entries of a sitemap that is read again change nothing, and their rows are not rewritten.
    news = f"""
        select new.*, {is_due} as is_due
        from ({listed}) new left join {crawldb.rows(part)} old using (url) where {wanted}"""
    count = sql.keep(db, "news", news)
    db.execute(f"drop table {entries}")
    known = crawldb.check_out(db, part, "select url from news") if count else 0
    if count:
        interval = 'coalesce(old.fixed_interval, new."interval", old.fetch_interval)'
        given = f", new.score as score, {interval} as fetch_interval" if config.sitemap_overwrite else ""
        changed = f"""
            select old.* replace (if(is_due, {now}, fetch_time) as fetch_time, old.seed or new.seed as seed,
                old.vouched or new.vouched as vouched, if(new.seed, 1, depth) as depth,
                if(new.seed, null, trap) as trap{given})
            from old join news new using (url)"""
        added = f"""
            select * replace (coalesce("interval", fetch_interval) as fetch_interval), 1 as depth
            from ({new_rows("(from news anti join old using (url))", config, now)})"""
        crawldb.check_in(db, part, f"{changed} union all by name {added}")
    due = sql.count(db, "news where is_due")
    return count - known, due, crawldb.sites_of(db, "from news where seed", injected=False)
