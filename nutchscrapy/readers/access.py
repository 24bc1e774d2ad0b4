"""How many of a crawl's pages were fetched with credentials."""

from __future__ import annotations

from collections import Counter
from contextlib import closing

from nutchscrapy.config import Config
from nutchscrapy.status import Status
from nutchscrapy.store import sql, views
from nutchscrapy.store.changes import has_content
from nutchscrapy.store.crawl import CrawlFolder
from nutchscrapy.store.segment import rows_of, segments_in
from nutchscrapy.store.stored_pages import watching
from nutchscrapy.store.table import CrawlDb


def count_by_access(crawl: CrawlFolder, config: Config) -> Counter[bool | None]:
    """The live pages, by whether their newest fetch was authenticated; None where it does not say."""
    with (
        CrawlDb.read(crawl.crawldb) as crawldb,
        watching([crawl.segments]),
        closing(views.reader(config.memory_mb)) as db,
    ):
        newest = f"""
            select url, arg_max_null(authenticated, segment) as authenticated
            from {rows_of(segments_in(crawl.segments, missing_ok=True), "fetch")}
            where status = {Status.FETCH_SUCCESS} group by url"""
        sql.keep(db, "newest", newest)
        live = f"select url from {crawldb.rows()} listed where {has_content('listed')}"
        counts = f"select authenticated, count(*) from newest semi join ({live}) using (url) group by all"
        return Counter(dict(db.execute(counts).fetchall()))
