"""The parser for Rich Text Format, on striprtf."""

from __future__ import annotations

import re

from striprtf.striprtf import rtf_to_text

from nutchscrapy.parse.document import Content, Parse
from nutchscrapy.parse.formats.extract import Extract

_CODE_PAGE = re.compile(rb"\\ansicpg(874|9(?:32|36|49|50)|125[0-8])(?!\d)")
_EIGHT_BIT = re.compile(rb"[\x80-\xff]")
# Pictures are most of many files, and the library reads them a character at a time.
_PICTURE = re.compile(r"(?<![0-9a-fA-F])[0-9a-fA-F]{64,}+[0-9a-fA-F\s]*+")
# The library skips the groups that these open: headers, footers, notes and text boxes.
_SKIPPED = re.compile(
    r"(?<=\{)(?:\\\*)?\\(?:(?:header|footer)[lrf]?|footnote|annotation|shp|shpinst|shptxt)(?![a-z])"
)
# It also skips the rest of a paragraph after a character style that is marked as optional.
_OPTIONAL_STYLE = re.compile(r"(?<!\{)\\\*(?=\\cs\d)")
_TITLE = re.compile(r"\{\\title ([^{}]*+)\}")
_LINK = re.compile(r'HYPERLINK\s++"([^"]++)"(?:[^"]{0,500}?(\{\\fldrslt(?:[^{}]|\{[^{}]*+\}){0,500}+\}))?')


def parse_rtf(content: Content) -> Parse:
    page = _CODE_PAGE.search(content.body)
    encoding = f"cp{int(page[1])}" if page else "cp1252"
    source = _EIGHT_BIT.sub(lambda byte: b"\\'%02x" % byte[0][0], content.body).decode()
    source = _OPTIONAL_STYLE.sub("", _SKIPPED.sub(r"\\par", _PICTURE.sub("", source)))
    extract = Extract(content)
    # Without the field's name the library keeps a link's text and leaves out its address.
    extract.add_text(_text(source.replace("HYPERLINK", ""), encoding))
    for href, anchor in _LINK.findall(source):
        extract.add_link(href, _text(anchor, encoding))
    title = _TITLE.search(source)
    return extract.finish(_text(title[1], encoding) if title else "")


def _text(source: str, encoding: str) -> str:
    source = re.sub(r"\\cell(?![a-z])", r"\\tab", source)  # the library would end each with a bar
    text = rtf_to_text(source, encoding, errors="replace")  # type: ignore[no-untyped-call]
    # RTF spells a character past U+FFFF as two surrogates.
    return str(text.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))
