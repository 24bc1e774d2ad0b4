"""The formats that we parse. A format's module is imported when its first document turns up."""

from __future__ import annotations

import pkgutil
from dataclasses import dataclass
from typing import cast

from nutchscrapy.config import Config
from nutchscrapy.parse import mime
from nutchscrapy.parse.document import ParseFunction


@dataclass(frozen=True, slots=True)
class Format:
    # "module:object" under nutchscrapy.parse: a function, or a class that is built with the Config.
    name: str
    mime_types: tuple[str, ...]
    isolated: bool = True
    # The module from the `documents` extra that it needs.
    library: str = ""

    def build(self, config: Config) -> ParseFunction:
        found = pkgutil.resolve_name(f"nutchscrapy.parse.{self.name}")
        return cast(ParseFunction, found(config).parse if hasattr(found, "parse") else found)


_TEXT_TYPES = (
    mime.PLAIN,
    "text/csv",
    "text/markdown",
    "text/x-markdown",
    "text/tab-separated-values",
    "text/x-rst",
)
_SCRIPT_TYPES = ("application/javascript", "application/x-javascript", "text/javascript", "*/ecmascript")
_FEED_TYPES = (mime.RSS, mime.ATOM, "application/rdf+xml", mime.XML, "text/xml")

# Each of Nutch's plug-ins is a list of formats, of which the first that fits a type is used.
PARSE_HTML = (Format("html.parser:HtmlParser", (mime.HTML, mime.XHTML), isolated=False),)
PARSE_TEXT = (Format("formats.text:parse_text", _TEXT_TYPES, isolated=False),)
PARSE_JS = (Format("formats.javascript:parse_script", _SCRIPT_TYPES, isolated=False),)
FEED = (Format("formats.xml:XmlParser", _FEED_TYPES),)
PARSE_TIKA = (
    *PARSE_HTML,
    *PARSE_TEXT,
    Format("formats.xml:XmlParser", (*_FEED_TYPES, "application/*+xml")),
    Format("formats.pdf:parse_pdf", (mime.PDF, "application/x-pdf"), library="pypdfium2"),
    Format("formats.office:parse_docx", (mime.DOCX,)),
    Format("formats.office:parse_pptx", (mime.PPTX,)),
    Format("formats.binary_office:parse_xlsx", (mime.XLSX,), library="office_oxide"),
    Format(
        "formats.binary_office:parse_compound_file", (mime.DOC, mime.XLS, mime.PPT), library="office_oxide"
    ),
    Format("formats.rtf:parse_rtf", (mime.RTF,), library="striprtf"),
    Format("formats.epub:parse_epub", (mime.EPUB,)),
    Format("formats.opendocument:parse_opendocument", (f"{mime.ODT}*", f"{mime.ODS}*", f"{mime.ODP}*")),
)
