"""A stored page's main text as Markdown."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from nutchscrapy.parse.main_text.markdown import of_html, of_text
from nutchscrapy.parse.mime import HTML, XHTML
from nutchscrapy.steps.parse import content_of

# What `page_markdown` reads, beside `url` and `content_type`.
SOURCES = ("headers", "body", "main_text", "text")


def page_markdown(page: Mapping[str, Any], *, anchors: bool = False, without: str = "") -> str | None:
    """Only a stored HTML body gives headings and tables. None for a page that has no text."""
    if page.get("body") is not None and page["content_type"] in (HTML, XHTML):
        content = content_of(page["url"], page["body"], page["content_type"], page.get("headers") or "")
        return of_html(content, anchors, without)
    text = page.get("main_text") or page.get("text")
    return None if text is None else of_text(text)
