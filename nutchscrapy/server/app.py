"""The web application: its routes, and how a failure is answered."""

from __future__ import annotations

import logging
from pathlib import Path

import duckdb
from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.security import APIKeyQuery, HTTPBearer
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from nutchscrapy.errors import NutchError
from nutchscrapy.server.api import control, db, metrics, search
from nutchscrapy.server.errors import status_of
from nutchscrapy.server.guard import Guard
from nutchscrapy.server.models import Problem
from nutchscrapy.server.pages import routes
from nutchscrapy.server.pages import search as search_page
from nutchscrapy.server.pages.rendering import render
from nutchscrapy.server.service import Service
from nutchscrapy.steps.job import explained
from nutchscrapy.text import printable
from nutchscrapy.version import __version__

logger = logging.getLogger("nutchscrapy")

LARGEST_BODY = 8 * 1024 * 1024


def build_app(service: Service) -> FastAPI:
    # These only describe the token. The guard checks it, before any body is read.
    schemes = [Depends(HTTPBearer(auto_error=False)), Depends(APIKeyQuery(name="token", auto_error=False))]
    refusal = {"application/json": {"schema": Problem.model_json_schema()}}
    app = FastAPI(
        title="nutchserver",
        version=__version__,
        # FastAPI's own pages load their scripts from another site.
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        max_body_size=LARGEST_BODY,
        dependencies=[] if service.is_public else schemes,
        responses={"4XX": {"description": "The request was refused.", "content": refusal}},
        generate_unique_id_function=lambda route: f"{min(route.methods or '').lower()}_{route.name}",
    )
    app.state.service = service
    private = () if service.is_public else (control.router, db.router, metrics.router, routes.private)
    for router in (*private, search.router, search_page.router):
        app.include_router(router)
    app.mount("/static", StaticFiles(directory=Path(routes.__file__).with_name("static")))
    for kind in (NutchError, OSError, duckdb.Error, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _failure)
    app.add_middleware(Guard, access=service.access, refuse=_problem)
    return app


def _failure(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        answer = _problem(request, error.status_code, error.detail)
        answer.headers.update(error.headers or {})
        return answer
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        is_json = "json" in request.headers.get("content-type", "") or first["loc"][0] != "body"
        said = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
        return _problem(request, 400, said if is_json else "send the body as Content-Type: application/json")
    if (known := explained(error)) is None:
        raise error
    status, message = status_of(known), str(known)
    if status == 500:
        logger.error("%s", printable(message))
    if request.app.state.service.is_public:  # the message may name files
        message = "search is not available" if status == 500 else "there is no such crawl"
    return _problem(request, status, message)


def _problem(request: Request, status: int, message: str) -> Response:
    message = message.encode(errors="replace").decode()
    if "text/html" in request.headers.get("accept", ""):
        return render(request, "problem.html", status=status, message=message)
    return JSONResponse({"detail": message}, status)
