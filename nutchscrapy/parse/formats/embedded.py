"""Documents within documents: a PDF's attachments, and what an office file includes."""

from __future__ import annotations

import email
from contextlib import suppress
from contextvars import ContextVar
from fnmatch import fnmatchcase
from typing import cast

from nutchscrapy.config import Config
from nutchscrapy.parse import mime
from nutchscrapy.parse.document import Content
from nutchscrapy.parse.formats import PARSE_TIKA
from nutchscrapy.parse.formats.extract import Extract
from nutchscrapy.parse.formats.text import read_html

_DEEPEST = 2
_depth = ContextVar("depth", default=0)


def read_embedded(body: bytes, extract: Extract) -> None:
    """Add its text and links. One that cannot be read does not fail the document that holds it."""
    if _depth.get() == _DEEPEST or extract.is_full:
        return
    token = _depth.set(_depth.get() + 1)
    with suppress(Exception):
        _read(Content("", body, mime.mime_type("", "", body), ""), extract)
    _depth.reset(token)


def _read(content: Content, extract: Extract) -> None:
    if b"mime-version:" in content.body[:1024].lower():  # a web archive
        for piece in email.message_from_bytes(content.body).walk():
            if piece.get_content_type() == mime.HTML:
                page = cast(bytes, piece.get_payload(decode=True))
                read_html(Content("", page, mime.HTML, str(piece["Content-Type"])), extract)
        return
    if content.mime_type == mime.HTML:
        read_html(content, extract)
        return
    for each in PARSE_TIKA:
        if any(fnmatchcase(content.mime_type, pattern) for pattern in each.mime_types):
            parse = each.build(Config())(content)
            extract.add_text(parse.text)
            for href, anchor in zip(parse.hrefs, parse.anchors, strict=True):
                extract.add_link(href, anchor)
            return
