"""The parser for EPUB: an archive of HTML pages."""

from __future__ import annotations

import posixpath
from urllib.parse import unquote

from nutchscrapy.parse import mime
from nutchscrapy.parse.document import Content, Parse
from nutchscrapy.parse.formats.extract import Extract
from nutchscrapy.parse.formats.package import Package
from nutchscrapy.parse.formats.text import read_html


def parse_epub(content: Content) -> Parse:
    package, extract = Package(content.body), Extract(content)
    if package.names & {"META-INF/rights.xml", "META-INF/sinf.xml", "META-INF/license.lcpl"}:
        raise ValueError("the book is encrypted")
    path = package.tree("META-INF/container.xml").find(".//{*}rootfile").get("full-path")
    book = package.tree(path)
    files = {item.get("id"): item.get("href", "") for item in book.iterfind("{*}manifest/{*}item")}
    for chapter in book.iterfind("{*}spine/{*}itemref"):
        name = posixpath.join(posixpath.dirname(path), unquote(files.get(chapter.get("idref"), "")))
        if (name := posixpath.normpath(name)) in package.names and not extract.is_full:
            read_html(Content("", package.read(name), mime.XHTML, "text/html; charset=utf-8"), extract)
    return extract.finish(book.findtext(".//{*}title") or "")
