"""The parser for OpenDocument text, spreadsheets and presentations."""

from __future__ import annotations

from nutchscrapy.parse.document import Content, Parse
from nutchscrapy.parse.formats.extract import Extract
from nutchscrapy.parse.formats.package import Package
from nutchscrapy.parse.formats.trees import Element, Vocabulary, attribute, local_name, read_tree

_WORDS = Vocabulary(
    text=("p", "h"),
    paragraphs=("p", "h", "annotation"),
    unseen=(
        "creator",
        "binary-data",
        "note-citation",
        "page-count",
        "page-number",
        "ruby-text",
        "tracked-changes",
    ),
    marks={"s": " ", "tab": " ", "line-break": "\n"},
)


def parse_opendocument(content: Content) -> Parse:
    package, extract = Package(content.body), Extract(content)
    if "META-INF/manifest.xml" in package.names and b"encryption-data" in package.read(
        "META-INF/manifest.xml"
    ):
        raise ValueError("the document is encrypted")
    _WORDS.read(package.tree("content.xml"), extract, _link_of)
    # Charts and formulas are documents of their own.
    for name in sorted(name for name in package.names if name.endswith("/content.xml")):
        if part := package.read(name):
            _WORDS.read(read_tree(part), extract, _link_of)
    if "styles.xml" in package.names:
        for element in package.tree("styles.xml").iterfind("{*}master-styles/*/*"):
            # Headers, footers and the drawings on a master slide, but not its prompts.
            if attribute(element, "class") in ("", "footer", "header") and local_name(element) != "notes":
                _WORDS.read(element, extract, _link_of)
    title = package.tree("meta.xml").findtext("{*}meta/{*}title") if "meta.xml" in package.names else ""
    return extract.finish(title or "")


def _link_of(element: Element) -> str | None:
    if local_name(element) != "a":
        return None
    # A relative link starts inside the archive, as if that were a folder.
    return attribute(element, "href").removeprefix("../")
