"""Templates. Every value is escaped, and none is ever marked safe."""

from __future__ import annotations

from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import urlencode

from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from nutchscrapy.explain.findings import span
from nutchscrapy.server.pages import charts
from nutchscrapy.server.service import Service
from nutchscrapy.text import as_sentence, counted, printable


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 or isinstance(value, int) else f"{value:.3g}"


def _brief(value: float) -> str:
    """For an axis."""
    size, suffix = next((each for each in ((1e9, "G"), (1e6, "M"), (1e3, "k")) if value >= each[0]), (1, ""))
    return f"{value / size:g}{suffix}"


def _moment(utc: datetime) -> str:
    return f"{utc.replace(tzinfo=UTC).astimezone():%Y-%m-%d %H:%M:%S}"


_templates = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.filters |= {
    "number": _number,
    "brief": _brief,
    "moment": _moment,
    "span": span,
    "counted": counted,
    "printable": printable,
    "sentence": lambda text: printable(as_sentence(text)),
}
# Only these become links: a javascript: URL would run in the page.
_templates.tests["web_url"] = lambda url: url.startswith(("http://", "https://"))
_templates.globals["charts"] = charts


def link_to(request: Request, page: str, /, **parameters: object) -> str:
    """A relative link, which works below a proxy's prefix too. It has the token only if the request had."""
    access = request.app.state.service.access
    token = access.token if access.admits(request) and not page.startswith("static/") else None
    query = urlencode({name: value for name, value in {**parameters, "token": token}.items() if value})
    return f"{'../' * (request.scope['path'].count('/') - 1) or './'}{page}{query and '?' + query}"


def render(
    request: Request, template: str, *, status: int = 200, crawl_id: str = "", **values: object
) -> HTMLResponse:
    service: Service = request.app.state.service
    # The public is not told the name of the crawl's folder.
    named = None if service.is_public else crawl_id

    def link(page: str, /, **parameters: object) -> str:
        return link_to(
            request, page, **({} if page.startswith("static/") else {"crawlId": named}) | parameters
        )

    is_admitted = service.access.admits(request)
    text = _templates.get_template(template).render(
        link=link,
        status=status,
        request=request,
        crawl_id=named,
        token=service.access.token if is_admitted else None,
        served=service.folder,
        is_private=is_admitted and not service.is_public,
        **values,
    )
    return HTMLResponse(text, status)
