"""The parsers for docx and pptx."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple
from urllib.parse import unquote

from nutchscrapy.parse.document import Content, Parse
from nutchscrapy.parse.formats.embedded import read_embedded
from nutchscrapy.parse.formats.extract import Extract
from nutchscrapy.parse.formats.package import Package
from nutchscrapy.parse.formats.trees import Element, Vocabulary, attribute, child_text, local_name

# A Fallback repeats a text box for older programs, moveFrom is where moved text used to be, and rt is a
# ruby reading. `v` is a value in a chart, and `text` a comment on a slide.
_WORDS = Vocabulary(
    text=("t", "text", "v"),
    paragraphs=("p", "pt", "text", "v"),
    unseen=("Fallback", "moveFrom", "fld", "rt"),
    marks={"tab": " ", "ptab": " ", "br": "\n", "cr": "\n", "noBreakHyphen": "-"},
)
_FIELD_LINK = re.compile(r'\s*HYPERLINK\s+"([^"]+)"')
# The kinds of part that hold text. aFChunk is a piece in another format, which Word merges when it opens.
_EMBEDDED = ("aFChunk", "oleObject", "package")
_TEMPLATES = ("slideLayout", "slideMaster")
_WITH_TEXT = (
    *(*_EMBEDDED, "diagramData", "chart", "footnotes", "endnotes", "header", "footer"),
    *("notesSlide", "comments", *_TEMPLATES),
)


class _Relation(NamedTuple):
    kind: str
    # A URL for a hyperlink, and otherwise a part's name.
    target: str


def parse_docx(content: Content) -> Parse:
    package, extract = Package(content.body), Extract(content)
    _read_parts(package, [_main_part(package)], extract)
    return extract.finish(title_of(package))


def parse_pptx(content: Content) -> Parse:
    package, extract = Package(content.body), Extract(content)
    presentation = _main_part(package)
    relations = _relations(package, presentation)
    listed = package.tree(presentation).iterfind("{*}sldIdLst/{*}sldId")
    _read_parts(package, [relations[_relation_id(slide)].target for slide in listed], extract)
    return extract.finish(title_of(package))


def read_inserted(package: Package, extract: Extract) -> None:
    """The SmartArt of a workbook, and the documents within it."""
    kinds = ("worksheet", "drawing", "diagramData", *_EMBEDDED)
    for kind, part in _reached(package, [_main_part(package)], kinds):
        if kind in _EMBEDDED:
            read_embedded(package.read(part), extract)
        elif kind == "diagramData":
            _read_part(package, part, extract)


def _read_parts(package: Package, parts: Sequence[str], extract: Extract) -> None:
    for kind, part in _reached(package, parts, _WITH_TEXT):
        if kind in _EMBEDDED:
            read_embedded(package.read(part), extract)
        else:
            _read_part(package, part, extract, is_template=kind in _TEMPLATES)


def _reached(package: Package, parts: Sequence[str], kinds: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each part with its kind, followed by the parts of these kinds that it leads to. None comes twice."""
    waiting, seen = [("", part) for part in reversed(parts)], set()
    while waiting:
        kind, part = waiting.pop()
        if part not in seen:
            seen.add(part)
            yield kind, part
            # A master leads to every layout, used or not, and a chart to a workbook of the same numbers.
            if kind not in ("slideMaster", "chart"):
                waiting += reversed(list(_related(package, part, kinds)))


def _read_part(package: Package, part: str, extract: Extract, *, is_template: bool = False) -> None:
    urls = {key: each.target for key, each in _relations(package, part).items() if each.kind == "hyperlink"}

    def link_of(element: Element) -> str | None:
        name = local_name(element)
        if name == "hyperlink":
            return urls.get(_relation_id(element))
        # On a slide the link is among the properties of its text, or of a shape.
        if name in ("r", "cNvPr") and urls and (click := element.find(".//{*}hlinkClick")) is not None:
            return urls.get(_relation_id(click))
        if name in ("instrText", "fldSimple"):
            field = _FIELD_LINK.match(attribute(element, "instr") or element.text or "")
            return field[1] if field else None
        return None

    root = package.tree(part)
    if is_template:
        # Its placeholders hold prompts, such as "Click to add a title", which no slide shows.
        for placeholder in root.findall(".//{*}sp/{*}nvSpPr/{*}nvPr/{*}ph"):
            placeholder.getparent().getparent().getparent().clear()
    _WORDS.read(root, extract, link_of)


def _relation_id(element: Element) -> str:
    return next((value for key, value in element.items() if key.endswith("relationships}id")), "")


def _relations(package: Package, part: str) -> dict[str, _Relation]:
    folder, name = posixpath.split(part)
    listing = posixpath.join(folder, "_rels", f"{name}.rels")
    relations = {}
    for relation in package.tree(listing) if listing in package.names else ():
        kind, target = relation.get("Type", "").rpartition("/")[2], relation.get("Target", "")
        if kind != "hyperlink":
            target = posixpath.normpath(posixpath.join("/", folder, target)).lstrip("/")
            target = target if target in package.names else unquote(target)
        relations[relation.get("Id")] = _Relation(kind, target)
    return relations


def _related(package: Package, part: str, kinds: Sequence[str]) -> Iterable[_Relation]:
    relations = _relations(package, part).values()
    return (
        each for kind in kinds for each in relations if each.kind == kind and each.target in package.names
    )


def _main_part(package: Package) -> str:
    for relation in _related(package, "", ["officeDocument"]):
        return relation.target
    raise ValueError("the archive holds no office document")


def title_of(package: Package) -> str:
    for relation in _related(package, "", ["core-properties"]):
        return child_text(package.tree(relation.target), "title")
    return ""
