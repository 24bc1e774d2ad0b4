"""The form that starts a crawl, and the button that continues one."""

from __future__ import annotations

from itertools import chain, count
from urllib.parse import parse_qsl

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse

from nutchscrapy.errors import InputError, LockedError
from nutchscrapy.server.api.control import CrawlId
from nutchscrapy.server.crawl_form import start_crawl
from nutchscrapy.server.errors import status_of
from nutchscrapy.server.folder import USUAL_CRAWL
from nutchscrapy.server.pages.rendering import link_to, render
from nutchscrapy.server.service import Service, TheService

router = APIRouter(include_in_schema=False)


@router.get("/new")
def new_crawl(service: TheService, request: Request, crawl_id: CrawlId = None) -> Response:
    folder = service.folder
    current, taken = folder.id_of(folder.crawl(crawl_id)), folder.root.names()
    names = chain([current, USUAL_CRAWL], (f"{USUAL_CRAWL}-{number}" for number in count(2)))
    name = current if folder.is_one_crawl else next(name for name in names if name not in taken)
    return _form(service, request, crawl_id, {"name": name})


@router.post("/new")
async def start_from_form(service: TheService, request: Request, crawl_id: CrawlId = None) -> Response:
    fields = dict(parse_qsl((await request.body()).decode(errors="replace")))
    try:
        name = await run_in_threadpool(start_crawl, service, fields)
    except (InputError, LockedError) as error:
        return await run_in_threadpool(_form, service, request, crawl_id, fields, error)
    return RedirectResponse(link_to(request, "dashboard", crawlId=name), 303)


@router.post("/continue", status_code=204)
def continue_crawl(service: TheService, crawl_id: CrawlId = None) -> None:
    start_crawl(service, {"name": service.crawl(crawl_id).id})


def _form(
    service: Service,
    request: Request,
    crawl_id: str | None,
    fields: dict[str, str],
    refusal: InputError | LockedError | None = None,
) -> Response:
    folder = service.folder
    return render(
        request,
        "new.html",
        status=status_of(refusal) if refusal else 200,
        crawl_id=folder.id_of(folder.crawl(crawl_id)),
        fields=fields,
        refusal=str(refusal or ""),
        is_one_crawl=folder.is_one_crawl,
        delay=service.config.delay,
    )
