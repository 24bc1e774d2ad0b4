"""Parsing a page the way a crawl does."""

from contextlib import closing
from pathlib import Path

from nutchscrapy.config.properties import Config
from nutchscrapy.parse.document import Content
from nutchscrapy.parse.mime import mime_type
from nutchscrapy.parse.parsers import Parsers
from nutchscrapy.steps.parse import content_of

URL = "http://example.org/dir/page.html"
# Written by LibreOffice.
DOCUMENTS = Path(__file__).with_name("documents")


def content(body, header="text/html", url=URL, robots_tags=()):
    body = body.encode() if isinstance(body, str) else body
    return Content(url, body, mime_type(header, url, body), header, robots_tags)


def parsers(**settings):
    return closing(Parsers.from_config(Config(**settings)))


def links(parse):
    return list(zip(parse.hrefs, parse.anchors, strict=True))


def parse(body, url=URL, header="text/html", robots_tags=(), **settings):
    with parsers(**settings) as chosen:
        return chosen.parse(content(body, header, url, robots_tags))


def answer(body, headers, kind="text/html"):
    """The parse of a body that came with these header lines."""
    with parsers() as chosen:
        return chosen.parse(content_of(URL, body.encode(), kind, f"Content-Type: {kind}\n{headers}"))
