"""The parser for XML, and for RSS and Atom, which are often served as plain XML."""

from __future__ import annotations

import re
from html import escape, unescape
from html.entities import html5

from lxml import etree

from nutchscrapy.config import Config
from nutchscrapy.parse.document import Content, Parse
from nutchscrapy.parse.formats.extract import Extract
from nutchscrapy.parse.formats.text import text_of
from nutchscrapy.parse.formats.trees import Element, attribute, child_text, children, local_name, read_tree
from nutchscrapy.parse.html.links import Links, addresses_of
from nutchscrapy.parse.html.tree import tree_of
from nutchscrapy.parse.mime import HTML
from nutchscrapy.urls.resolve import resolve

_AMPERSAND = re.compile(r"<!\[CDATA\[.*?(?:\]\]>|\Z)|&(?!#\d+;|#x[0-9a-fA-F]+;)(\w+;)?", re.DOTALL)
_XML_BASE = "{http://www.w3.org/XML/1998/namespace}base"
_PROSE = ("description", "subtitle", "summary", "content", "encoded")


class XmlParser:
    def __init__(self, config: Config) -> None:
        self._links = Links(config)

    def parse(self, content: Content) -> Parse:
        xml = _AMPERSAND.sub(_without_entity, text_of(content).lstrip())
        root = read_tree(xml.encode(), encoding="utf-8", recover=True)
        extract = Extract(content)
        channel = root if local_name(root) == "feed" else next(children(root, "channel"), None)
        if channel is None or local_name(root) not in ("feed", "rss", "RDF"):
            return _parse_any(root, extract)
        # RSS 1.0 has its items beside the channel, not in it.
        entries = [*children(channel, "item", "entry"), *children(root, "item")]
        for entry in (channel, *entries):
            self._read_entry(entry, extract)
        return extract.finish(self._title(channel))

    def _read_entry(self, entry: Element, extract: Extract) -> None:
        title = self._title(entry)
        extract.add_text(title)
        links = [link for link in children(entry, "link") if link.get("rel") not in ("self", "hub", "edit")]
        if not links:
            links = [guid for guid in children(entry, "guid") if _is_permalink(guid)]
        for link in (*links, *children(entry, "enclosure")):
            href = link.get("href") or link.get("url") or link.text
            extract.add_link(_based(link, href, extract), title)
        for element in children(entry, *_PROSE):
            prose = self._prose(element)
            extract.add_text(prose.text)
            for href, anchor in zip(prose.hrefs, prose.anchors, strict=True):
                extract.add_link(_based(element, href, extract), anchor)

    def _title(self, entry: Element) -> str:
        title = next(children(entry, "title"), None)
        return "" if title is None else self._prose(title).text

    def _prose(self, element: Element) -> Parse:
        """Atom says whether text is HTML. In RSS a description is, and a title is not."""
        is_html = local_name(element) in ("description", "encoded") or "html" in element.get("type", "")
        text = element.text or ""
        if len(element):
            text += "".join(etree.tostring(child, encoding="unicode") for child in element)
        elif not is_html:
            return Parse(text=text)
        tree = tree_of(Content("", text.encode(), HTML, "text/html; charset=utf-8"))
        links = self._links.elements(tree)
        text, anchors = self._links.text_and_anchors(tree, links)
        return Parse(text=text, hrefs=addresses_of(links), anchors=anchors)


def _parse_any(root: Element, extract: Extract) -> Parse:
    for text in root.itertext():
        extract.add_text(text)
    # A sitemap whose name does not say what it is, such as /map.php, is fetched as a page.
    is_sitemap = local_name(root) in ("urlset", "sitemapindex")
    for element in root.iter():
        if href := attribute(element, "href") or attribute(element, "src"):
            extract.add_link(_based(element, href, extract), element.text or "")
        elif (
            is_sitemap
            and local_name(element) in ("loc", "url", "sitemap")
            and (href := (element.text or "").strip())
        ):
            extract.add_link(href, "")
    titles = (child_text(parent, "title") for parent in (root, *root[:1]))
    return extract.finish(next(filter(None, titles), ""))


def _without_entity(match: re.Match[str]) -> str:
    """Feeds use HTML's names and bare ampersands, which XML forbids. Any other name stays as written."""
    if match[0].startswith("<"):
        return match[0]
    return escape(unescape(match[0]) if match[1] in html5 else match[0])


def _is_permalink(guid: Element) -> bool:
    return guid.get("isPermaLink") != "false" and (guid.text or "").strip().startswith("http")


def _based(element: Element, href: str | None, extract: Extract) -> str | None:
    """The reference, made absolute if an `xml:base` applies to it."""
    bases = [base for each in (element, *element.iterancestors()) if (base := each.get(_XML_BASE))]
    if not (href and bases):
        return href
    url: str | None = extract.parse.base
    for reference in (*reversed(bases), href):
        url = url and resolve(url, reference)
    return url
