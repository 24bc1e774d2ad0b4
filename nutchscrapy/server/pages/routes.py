"""The pages. Each is a template and the values that it shows."""

from __future__ import annotations

from itertools import chain, count
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import RedirectResponse

from nutchscrapy.explain.answer import explain, stored_form
from nutchscrapy.server.api.control import CrawlId
from nutchscrapy.server.folder import USUAL_CRAWL
from nutchscrapy.server.pages.rendering import link_to, render
from nutchscrapy.server.service import Service, TheService
from nutchscrapy.server.url_facts import facts_about

private = APIRouter(include_in_schema=False)

Url = Annotated[str, Query(pattern=r"^[^\x00]*$", max_length=20_000)]

# Seconds for which a page waits for new figures, before it shows the last ones.
_PATIENCE = 0.3
_JOBS_SHOWN = 4


@private.get("/dashboard")
def dashboard(service: TheService, request: Request, crawl_id: CrawlId = None) -> Response:
    return _dashboard(service, request, crawl_id, "dashboard.html")


@private.get("/dashboard-panels")
def dashboard_panels(service: TheService, request: Request, crawl_id: CrawlId = None) -> Response:
    return _dashboard(service, request, crawl_id, "panels.html")


def _dashboard(service: Service, request: Request, crawl_id: str | None, template: str) -> Response:
    place = service.folder.crawl(crawl_id)
    name, figures, live, problem = service.folder.id_of(place), None, None, None
    jobs = [job.info() for job in service.jobs.all(name)[-_JOBS_SHOWN:]]
    if exists := place.exists():
        crawl = service.crawl(name)
        figures, live = crawl.figures.get(_PATIENCE), crawl.live()
        problem = crawl.figures.error
    return render(
        request,
        template,
        crawl_id=name,
        crawl_ids=service.folder.crawl_ids(),
        exists=exists,
        figures=figures,
        live=live,
        problem=problem,
        jobs=jobs[::-1],
    )


@private.get("/url")
def url_page(service: TheService, request: Request, url: Url = "", crawl_id: CrawlId = None) -> Response:
    crawl = service.crawl(crawl_id)
    with service.readers, facts_about(crawl.folder, url) as facts:
        if url and not facts.record and (stored := stored_form(facts, service.config)) != url:
            with facts_about(crawl.folder, stored) as other:
                if other.record:
                    return RedirectResponse(link_to(request, "url", url=stored, crawlId=crawl.id))
        return render(
            request,
            "url.html",
            status=200 if facts.record or not url else 404,
            crawl_id=crawl.id,
            facts=facts,
            why=explain(crawl.folder, url, service.config) if url and facts.why_is_quick else None,
        )


@private.get("/url-why")
def url_why(service: TheService, request: Request, url: Url, crawl_id: CrawlId = None) -> Response:
    crawl = service.crawl(crawl_id)
    with service.readers:
        why = explain(crawl.folder, url, service.config)
    return render(request, "url/why.html", crawl_id=crawl.id, why=why)


@private.get("/url-inlinks")
def url_inlinks(service: TheService, request: Request, url: Url, crawl_id: CrawlId = None) -> Response:
    crawl = service.crawl(crawl_id)
    with service.readers, facts_about(crawl.folder, url) as facts:
        return render(request, "url/inlinks.html", crawl_id=crawl.id, facts=facts)


@private.get("/new")
def new_crawl(service: TheService, request: Request, crawl_id: CrawlId = None) -> Response:
    folder = service.folder
    current, taken = folder.id_of(folder.crawl(crawl_id)), folder.root.names()
    names = chain([current, USUAL_CRAWL], (f"{USUAL_CRAWL}-{number}" for number in count(2)))
    return render(
        request,
        "new.html",
        crawl_id=current,
        name=current if folder.is_one_crawl else next(name for name in names if name not in taken),
        crawl_ids=folder.crawl_ids(),
        is_one_crawl=folder.is_one_crawl,
        delay=service.configurations.value("default", "fetcher.server.delay"),
    )


@private.get("/api")
def api_page(request: Request, crawl_id: CrawlId = None) -> Response:
    return render(
        request, "api.html", crawl_id=crawl_id or "", api=request.app.openapi(), base=request.base_url
    )
