"""The search page, which is the only page of a public server."""

from __future__ import annotations

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import RedirectResponse

from nutchscrapy.server.api.control import CrawlId
from nutchscrapy.server.api.search import find
from nutchscrapy.server.pages.rendering import link_to, render
from nutchscrapy.server.service import TheService

router = APIRouter(include_in_schema=False)

_HITS_PER_PAGE = 10
_HITS_PER_SITE = 2


@router.get("/")
def search_page(
    service: TheService,
    request: Request,
    q: str = "",
    start: Annotated[int, Query(ge=0, le=10_000)] = 0,
    group: bool = False,
    crawl_id: CrawlId = None,
) -> Response:
    if not (service.is_public or service.folder.crawl(crawl_id).exists()):
        is_starting = service.jobs.all(crawl_id)
        return RedirectResponse(link_to(request, "dashboard" if is_starting else "new", crawlId=crawl_id))
    crawl = service.crawl(crawl_id)
    if q.strip():
        found = find(crawl, q, start, _HITS_PER_PAGE, _HITS_PER_SITE * group)
    else:
        found = None
        crawl.index.get(0)  # while the first query is being typed
    return render(
        request,
        "search.html",
        crawl_id=crawl.id,
        q=q,
        start=start,
        group=group,
        found=found,
        rows=_HITS_PER_PAGE,
    )
