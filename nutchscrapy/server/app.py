"""The web application: its routes, and how a failure is answered."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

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
from nutchscrapy.server.pages import audit, dashboard, form, urls
from nutchscrapy.server.pages import search as search_page
from nutchscrapy.server.pages.rendering import render
from nutchscrapy.server.service import Service
from nutchscrapy.steps.job import explained
from nutchscrapy.text import printable
from nutchscrapy.version import __version__

logger = logging.getLogger("nutchscrapy")

LARGEST_BODY = 8 * 1024 * 1024
_ALLOWED = {
    "int_parsing": "must be a whole number",
    "bool_parsing": "must be 1 or 0",
    "greater_than_equal": "must be {ge:,} or more",
    "less_than_equal": "must be at most {le:,}",
    "literal_error": "must be {expected}",
    "string_too_long": "may have at most {max_length:,} characters",
    "string_pattern_mismatch": "cannot hold a control character",
}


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
    private = () if service.is_public else (control, db, metrics, dashboard, urls, audit, form)
    for module in (*private, search, search_page):
        app.include_router(module.router)
    app.mount("/static", StaticFiles(directory=Path(dashboard.__file__).with_name("static")))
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
        if first["loc"][0] == "query":
            said = _about_parameter(first)
        return _problem(request, 400, said if is_json else "send the body as Content-Type: application/json")
    if (known := explained(error)) is None:
        raise error
    status, message = status_of(known), str(known)
    if status == 500:
        logger.error("%s", printable(message))
    if request.app.state.service.is_public:  # the message may name files
        message = "search is not available" if status == 500 else "there is no such crawl"
    return _problem(request, status, message)


def _about_parameter(error: Mapping[str, Any]) -> str:
    """Pydantic's messages are written for programmers, and a parameter may be typed by anyone."""
    name, limits = error["loc"][-1], error.get("ctx", {})
    if error["type"] == "missing":
        return f"the address needs the parameter {name}"
    allowed = _ALLOWED.get(error["type"], "must be something else").format_map(limits)
    return f"{name} is {str(error['input'])[:40]!r}, but {allowed}"


def _problem(request: Request, status: int, message: str) -> Response:
    message = message.encode(errors="replace").decode()
    if "text/html" in request.headers.get("accept", ""):
        return render(request, "problem.html", status=status, message=message)
    return JSONResponse({"detail": message}, status)
