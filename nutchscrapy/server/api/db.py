"""Nutch's /db."""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import Annotated, Any, BinaryIO

from fastapi import APIRouter, Query, Response
from fastapi.responses import JSONResponse, StreamingResponse

from nutchscrapy.errors import InputError
from nutchscrapy.server.api.control import CrawlId
from nutchscrapy.server.command_lines import Args, dump_flags, top_flags
from nutchscrapy.server.downloads import blocks
from nutchscrapy.server.errors import NotFound
from nutchscrapy.server.models import DbQuery, FetchedPage, JobType, NewJob, State
from nutchscrapy.server.service import ServedCrawl, Service, TheService
from nutchscrapy.server.url_facts import PageFacts
from nutchscrapy.status import LinkKind, Status
from nutchscrapy.store import schemas, sql, views
from nutchscrapy.store.segment import segments_in
from nutchscrapy.store.table import CrawlDb

router = APIRouter(tags=["db"])

_MOST_PAGES = 1000
_DUMP_TYPE = "application/octet-stream"


@router.post("/db/crawldb", responses={200: {"content": {_DUMP_TYPE: {}}}})
def read_crawldb(service: TheService, query: DbQuery) -> Response:
    """`stats` and `url` answer with JSON; `dump` and `topN` with the file that readdb writes."""
    crawl, args = service.crawl(query.crawl_id), Args(query.args)
    if query.type in ("dump", "topN"):
        return StreamingResponse(blocks(_dumped(service, crawl, query, args)), media_type=_DUMP_TYPE)
    by_host, url = (args.is_on("sort"), None) if query.type == "stats" else (False, args.required("url"))
    args.finish()
    with service.readers:
        return JSONResponse(_record(crawl, url) if url else _statistics(crawl, by_host=by_host))


@router.get("/db/fetchdb")
def read_fetched_pages(
    service: TheService,
    crawl_id: CrawlId = None,
    first: Annotated[int, Query(alias="from", ge=0, le=10**15, description="The first page is 1.")] = 0,
    last: Annotated[int, Query(alias="to", ge=0, le=10**15, description="At most 1,000 are given.")] = 0,
) -> list[FetchedPage]:
    """Fetches in the order they were stored, each with its outlinks."""
    skipped = max(first - 1, 0)
    wanted = min(last - skipped, _MOST_PAGES) if last else _MOST_PAGES
    pages: list[FetchedPage] = []
    segments = segments_in(service.crawl(crawl_id).folder.segments, missing_ok=True)
    with service.readers, views.reader() as db:
        for segment, file in ((each, file) for each in segments for file in each.files("fetch")):
            if len(pages) < wanted and skipped < file.rows:
                rows = sql.parquet([segment.path(file)], schemas.FETCH, numbered=True)
                chosen = f"file_row_number between {skipped} and {skipped + wanted - len(pages) - 1}"
                sql.keep(db, "chosen", f"select url, status, file_row_number from {rows} where {chosen}")
                links = f"""
                    select from_url as url,
                        list({{child_url: to_url, anchor_text: anchor}} order by to_url) as found
                    from {segment.rows("links")} semi join chosen on from_url = url
                    where kind = {LinkKind.OUTLINK} group by from_url"""
                query = f"""
                    select url, status, coalesce(found, []) as children, len(children) as num_of_outlinks
                    from chosen left join ({links}) using (url) order by file_row_number"""
                pages += map(FetchedPage.model_validate, sql.fetch(db, query).to_pylist())
            skipped = max(skipped - file.rows, 0)
    return pages


def _statistics(crawl: ServedCrawl, *, by_host: bool) -> dict[str, Any]:
    """Nutch gives every number here as text."""
    with CrawlDb.read(crawl.folder.crawldb) as crawldb, views.reader() as db:
        rows = crawldb.rows()
        scores = ", ".join(f"coalesce({each}(score), 0)::float::varchar" for each in ("min", "avg", "max"))
        query = f"select [{scores}], histogram(retries), histogram(status) from {rows}"
        spread, retries, statuses = db.execute(query).fetchall()[0]
        by_status: dict[int, dict[str, Any]] = {
            code: {"statusValue": Status(code).label, "count": str(count)}
            for code, count in (statuses or {}).items()
        }
        if by_host:
            query = f"select status, host, count(*) from {rows} group by all order by all"
            for code, host, count in db.execute(query).fetchall():
                by_status[code].setdefault("hostValues", {})[host] = str(count)
        return {
            "totalUrls": str(len(crawldb)),
            **dict(zip(("minScore", "avgScore", "maxScore"), spread, strict=True)),
            **{f"retry {tries}": str(count) for tries, count in (retries or {}).items()},
            "status": by_status,
        }


def _record(crawl: ServedCrawl, url: str) -> dict[str, Any]:
    with PageFacts(crawl.folder, url) as facts:
        if (record := facts.record) is None:
            raise NotFound(f"{url!r} is not in the crawldb")
    return {
        "status": record["code"],
        "statusName": record["status"],
        "fetchTime": record["due"],
        "modifiedTime": record["changed"],
        "retriesSinceFetch": record["retries"],
        "retryInterval": record["fetch_interval"],
        "score": record["score"] if abs(record["score"]) < float("inf") else str(record["score"]),
        "signature": record["signature"],
        "metadata": dict(record["metadata"]),
    }


def _dumped(service: Service, crawl: ServedCrawl, query: DbQuery, args: Args) -> BinaryIO:
    """In a job, where a pattern that never ends can be stopped."""
    if out_dir := args.text("out_dir"):  # Nutch needs one. Here the answer is the dump.
        service.folder.output(out_dir)
    if (args.text("format") or "").lower() == "crawldb":
        raise InputError("a crawldb is not one file: copy it with a READDB job")
    with tempfile.TemporaryDirectory(prefix="nutchscrapy-") as scratch:
        target = Path(scratch) / "dump"
        flags = (dump_flags if query.type == "dump" else top_flags)(args, str(target))
        args.finish()
        request = NewJob(type=JobType.READDB, crawl_id=crawl.id, conf_id=query.conf_id, args=query.args)
        job = service.run(request, [crawl.folder.crawldb.location, *flags])
        job.wait()
        if job.state is not State.FINISHED:
            raise InputError(job.info().msg if job.state is State.FAILED else "the dump was stopped")
        return next(target.glob("part-*")).open("rb")
