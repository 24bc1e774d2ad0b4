"""The parsers for spreadsheets, and for the doc and ppt files of Office 97 to 2003, on office-oxide."""

from __future__ import annotations

import json
import re
from typing import Literal

from office_oxide import Document, OfficeOxideError

from nutchscrapy.parse import mime
from nutchscrapy.parse.document import Content, Parse
from nutchscrapy.parse.formats.extract import Extract
from nutchscrapy.parse.formats.office import read_inserted, title_of
from nutchscrapy.parse.formats.package import Package

_FORMATS: dict[str, Literal["doc", "xls", "ppt"]] = {mime.DOC: "doc", mime.XLS: "xls", mime.PPT: "ppt"}
# The library's rule between slides, a printed header's fields, and its note of an embedded object.
_MARKS = re.compile(r"^---$|&\[\w+\]|\[Embedded [^][\n]*+\]", re.MULTILINE)
# The library's tree is searched as JSON text, since a large sheet would make millions of objects.
_STRING = r'("(?:[^"\\]|\\.)*+")'
_TITLE = re.compile(rf'"metadata":\{{[^{{}}]*?"title":{_STRING}')
_LINK = re.compile(rf'"text":{_STRING}[^{{}}]*?"hyperlink":{_STRING}')


def parse_xlsx(content: Content) -> Parse:
    package, extract = Package(content.body), Extract(content)
    _read(Document.from_bytes(content.body, "xlsx"), extract)
    read_inserted(package, extract)
    return extract.finish(title_of(package))


def parse_compound_file(content: Content) -> Parse:
    extract = Extract(content)
    return extract.finish(_read(_opened(content), extract))


def _opened(content: Content) -> Document:
    """The three formats share a container, and one may hold another, so the type can be wrong."""
    errors = []
    for name in sorted(_FORMATS.values(), key=lambda name: name != _FORMATS.get(content.mime_type)):
        try:
            return Document.from_bytes(content.body, name)
        except OfficeOxideError as error:
            errors.append(error)
    raise errors[0]


def _read(document: Document, extract: Extract) -> str:
    """Add the text and links, and return the title."""
    extract.add_text(_MARKS.sub("", document.plain_text()))
    tree = document.to_ir_json()
    for anchor, href in _LINK.findall(tree) if '"hyperlink":' in tree else ():
        extract.add_link(json.loads(href), json.loads(anchor))
    title = _TITLE.search(tree)
    return str(json.loads(title[1])) if title else ""
