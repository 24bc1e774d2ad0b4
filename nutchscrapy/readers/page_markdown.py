"""A stored page's main text as Markdown."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from nutchscrapy.parse.main_text.markdown import of_html, of_text
from nutchscrapy.parse.mime import HTML, XHTML
from nutchscrapy.steps.parse import content_of

# What `markdown_of` reads, beside `url` and `content_type`.
SOURCES = ("headers", "body", "main_text", "text")


def markdown_of(
    pages: Sequence[Mapping[str, Any]], *, anchors: bool = False, without: str = ""
) -> Iterator[str | None]:
    """Only a stored HTML body gives headings and tables. None for a page that has no text."""
    contents = (
        content_of(page["url"], page["body"], page["content_type"], page.get("headers") or "")
        for page in filter(_has_html, pages)
    )
    made = of_html(contents, anchors, without)
    for page in pages:
        if _has_html(page):
            yield next(made)
        else:
            text = page.get("main_text") or page.get("text")
            yield None if text is None else of_text(text)


def _has_html(page: Mapping[str, Any]) -> bool:
    return page.get("body") is not None and page["content_type"] in (HTML, XHTML)
