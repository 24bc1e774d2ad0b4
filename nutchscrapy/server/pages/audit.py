"""The audit's page, and its downloads."""

from __future__ import annotations

from typing import Annotated, Literal

import pyarrow as pa
import pyarrow.compute as pc
from fastapi import APIRouter, Query, Request, Response

from nutchscrapy.audit.problems import PROBLEMS
from nutchscrapy.audit.report import html_report
from nutchscrapy.readers.query import answer
from nutchscrapy.server.api.control import CrawlId
from nutchscrapy.server.audits import Audit
from nutchscrapy.server.downloads import download
from nutchscrapy.server.errors import Conflict, NotFound
from nutchscrapy.server.pages.rendering import render
from nutchscrapy.server.service import TheService
from nutchscrapy.server.url_list import ROWS_PER_PAGE
from nutchscrapy.store import views

router = APIRouter(include_in_schema=False)

Text = Annotated[str, Query(max_length=2000)]

# Seconds for which a request waits for an audit that is under way.
_PATIENCE, _PATIENCE_FOR_A_FILE = 2.0, 600.0


@router.get("/audit")
def audit_page(
    service: TheService,
    request: Request,
    problem: Text = "",
    text: Text = "",
    page: Annotated[int, Query(ge=1, le=10**9)] = 1,
    crawl_id: CrawlId = None,
) -> Response:
    crawl = service.crawl(crawl_id)
    audit = crawl.audit.get(_PATIENCE)
    rows = _chosen(audit, problem, text) if audit else pa.table({})
    return render(
        request,
        "audit.html",
        crawl_id=crawl.id,
        audit=audit,
        is_busy=crawl.audit.is_busy,
        error=crawl.audit.error,
        problems=PROBLEMS,
        filters={"problem": problem, "text": text},
        rows=rows.slice((page - 1) * ROWS_PER_PAGE, ROWS_PER_PAGE).to_pylist(),
        total=len(rows),
        page=page,
        per_page=ROWS_PER_PAGE,
    )


@router.get("/audit.{layout}")
def audit_file(
    service: TheService,
    layout: Literal["csv", "html"],
    problem: Text = "",
    text: Text = "",
    crawl_id: CrawlId = None,
) -> Response:
    crawl = service.crawl(crawl_id)
    if (audit := crawl.audit.get(_PATIENCE_FOR_A_FILE)) is None:
        raise Conflict(crawl.audit.error or "the audit is still running")
    with service.readers, views.reader() as db:
        db.register("findings", _chosen(audit, problem, text))
        if layout == "csv":
            return download("audit.csv", answer(db, "from findings", "csv"))
        return download("audit.html", html_report(db, "findings", crawl.id, audit.notes))


def _chosen(audit: Audit, problem: str, text: str) -> pa.Table:
    rows = audit.rows
    if problem:
        if problem not in PROBLEMS:
            raise NotFound(f"there is no problem {problem!r}")
        rows = rows.filter(pc.field("problem") == problem)
    if text := text.strip():
        url, found_on, detail = (
            pc.match_substring(pc.field(name), text, ignore_case=True) for name in rows.column_names[1:]
        )
        rows = rows.filter(url | found_on | detail)
    return rows
