"""The dashboard, and the page that lists the API."""

from __future__ import annotations

from fastapi import APIRouter, Request, Response

from nutchscrapy.server.api.control import CrawlId
from nutchscrapy.server.figures import version_of
from nutchscrapy.server.pages.rendering import render
from nutchscrapy.server.service import Service, TheService

router = APIRouter(include_in_schema=False)

# Seconds for which a page waits for new figures, before it shows the last ones.
_PATIENCE = 0.3
_JOBS_SHOWN = 4


@router.get("/dashboard")
def dashboard(service: TheService, request: Request, crawl_id: CrawlId = None) -> Response:
    return _dashboard(service, request, crawl_id, "dashboard.html")


@router.get("/dashboard-panels")
def dashboard_panels(service: TheService, request: Request, crawl_id: CrawlId = None) -> Response:
    return _dashboard(service, request, crawl_id, "panels.html")


def _dashboard(service: Service, request: Request, crawl_id: str | None, template: str) -> Response:
    place = service.folder.crawl(crawl_id)
    name, figures, live, state, problem = service.folder.id_of(place), None, None, None, None
    jobs = service.jobs.all(name)[-_JOBS_SHOWN:]
    running = [job for job in jobs if job.is_running]
    if exists := place.exists():
        crawl = service.crawl(name)
        figures, live = crawl.figures.get(_PATIENCE), crawl.live()
        problem = crawl.figures.error
        if figures and not (live or running or problem):
            # Figures that were read while the crawl ran would say that it has been stopped.
            if figures.version == version_of(place):
                state = figures.state
            else:
                crawl.figures.expire()
    return render(
        request,
        template,
        crawl_id=name,
        exists=exists,
        figures=figures,
        live=live,
        state=state,
        problem=problem,
        running=running,
        jobs=[job.info() for job in reversed(jobs)],
    )


@router.get("/api")
def api_page(request: Request, crawl_id: CrawlId = None) -> Response:
    return render(
        request, "api.html", crawl_id=crawl_id or "", api=request.app.openapi(), base=request.base_url
    )
