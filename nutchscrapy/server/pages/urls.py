"""The list of URLs, and the page about one of them."""

from __future__ import annotations

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import RedirectResponse

from nutchscrapy.explain.answer import explain, located
from nutchscrapy.readers.query import answer
from nutchscrapy.server.api.control import CrawlId
from nutchscrapy.server.downloads import download
from nutchscrapy.server.pages.rendering import link_to, render
from nutchscrapy.server.service import TheService
from nutchscrapy.server.url_facts import PageFacts
from nutchscrapy.server.url_list import ROWS_PER_PAGE, Selection, UrlList
from nutchscrapy.status import Status
from nutchscrapy.store.outcomes import OUTCOMES
from nutchscrapy.store.snapshot import Snapshot

router = APIRouter(include_in_schema=False)

Url = Annotated[str, Query(pattern=r"^[^\x00]*$", max_length=20_000)]


@router.get("/urls")
def url_list(service: TheService, request: Request, wanted: Annotated[Selection, Query()]) -> Response:
    crawl = service.crawl(wanted.crawl_id)
    with service.readers, Snapshot(crawl.folder) as now:
        found = UrlList(now, wanted).page()
    chosen = wanted.model_dump(exclude_defaults=True, exclude={"crawl_id", "page"})
    return render(
        request,
        "urls.html",
        crawl_id=crawl.id,
        wanted=wanted,
        filters={name: str(value) for name, value in chosen.items()},
        found=found,
        per_page=ROWS_PER_PAGE,
        outcomes=OUTCOMES,
        statuses=[each.label for each in Status if each.label.startswith(("db_", "fetch_"))],
    )


@router.get("/urls.csv")
def url_list_as_csv(service: TheService, wanted: Annotated[Selection, Query()]) -> Response:
    crawl = service.crawl(wanted.crawl_id)
    with service.readers, Snapshot(crawl.folder) as now:
        return download("urls.csv", answer(now.db, UrlList(now, wanted).everything(), "csv"))


@router.get("/url")
def url_page(service: TheService, request: Request, url: Url = "", crawl_id: CrawlId = None) -> Response:
    crawl = service.crawl(crawl_id)
    with service.readers:
        stored = url and located(crawl.folder, url, service.config)[1]
        with PageFacts(crawl.folder, stored) as facts:
            if facts.record and stored != url:
                return RedirectResponse(link_to(request, "url", url=stored, crawlId=crawl.id))
            return render(
                request,
                "url.html",
                status=200 if facts.record or not url else 404,
                crawl_id=crawl.id,
                typed=url,
                facts=facts,
                why=explain(crawl.folder, url, service.config) if url and facts.why_is_quick else None,
            )


@router.get("/url-why")
def url_why(service: TheService, request: Request, url: Url, crawl_id: CrawlId = None) -> Response:
    crawl = service.crawl(crawl_id)
    with service.readers:
        why = explain(crawl.folder, url, service.config)
    return render(request, "url/why.html", crawl_id=crawl.id, why=why)


@router.get("/url-inlinks")
def url_inlinks(service: TheService, request: Request, url: Url, crawl_id: CrawlId = None) -> Response:
    crawl = service.crawl(crawl_id)
    with service.readers, PageFacts(crawl.folder, url) as facts:
        # A link that was not followed is not stored, and only `why` finds it.
        is_unlinked = not (facts.record or facts.inlinks.total)
        why = explain(crawl.folder, url, service.config) if is_unlinked else None
        return render(request, "url/inlinks.html", crawl_id=crawl.id, facts=facts, why=why)
