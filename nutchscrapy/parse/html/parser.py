"""The parser for HTML and XHTML."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from turbohtml import Document, Element

from nutchscrapy.config.properties import Config
from nutchscrapy.parse.directives import RobotsDirectives, note_opt_outs
from nutchscrapy.parse.document import TRUNCATED, Content, Parse
from nutchscrapy.parse.filters import ParseFilters
from nutchscrapy.parse.html.byline import Byline
from nutchscrapy.parse.html.head import Head
from nutchscrapy.parse.html.links import Links, addresses_of
from nutchscrapy.parse.html.structured import Structured, named_prices
from nutchscrapy.parse.html.text import visible_text
from nutchscrapy.parse.html.tree import Page, open_inert_markup, read_page, remove_code
from nutchscrapy.parse.language import language_of
from nutchscrapy.parse.main_text import with_main_elements
from nutchscrapy.parse.refresh import follow_scripts

if TYPE_CHECKING:
    from selectolax.lexbor import LexborHTMLParser

_WEB_NAMES = {"cp874": "windows-874", "cp932": "shift_jis", "cp949": "euc-kr", "big5hkscs": "big5"}
# A page with less text than this may be there only for its script to send the reader on.
_NEARLY_EMPTY = 300


class _Begun(NamedTuple):
    content: Content
    parse: Parse
    head: Head
    declared_language: str
    # For other people's parse filters.
    copy: LexborHTMLParser | None


class HtmlParser:
    def __init__(self, config: Config) -> None:
        self._filters = ParseFilters(config)
        self._links = Links(config)
        self._directives = RobotsDirectives(config)
        self._limits = (config.max_tags, config.max_nesting)

    def parse(self, content: Content) -> Parse:
        return next(self.parse_all([content]))

    def parse_all(self, contents: Iterable[Content]) -> Iterator[Parse]:
        for begun, main in with_main_elements(map(self._begin, contents)):
            yield self._finish(begun, main)

    def _begin(self, content: Content) -> tuple[_Begun, Page]:
        page = read_page(content, *self._limits)
        tree, parse = page.tree, Parse(base=content.url, encoding=page.encoding)
        copy = self._filters.copy_of(tree)
        open_inert_markup(tree)
        head = Head(tree, content.url, parse, self._directives.names)
        parse.metadata["OriginalCharEncoding"] = _web_name(page.encoding)
        parse.metadata["CharEncodingForConversion"] = _web_name(page.encoding)
        if page.cut_at:
            parse.metadata[TRUNCATED] = page.cut_at

        structured = Structured()
        structured.read_opengraph(head.values)
        structured.read_json_ld(tree)
        links, scripts = self._links.elements(tree), tree.select("script")
        parse.hrefs = addresses_of(links)
        self._filters.run_built_in(parse, tree)

        remove_code(tree)
        structured.read_microdata(tree)
        _describe(tree, head, structured, parse)
        body, anchors = self._links.text_and_anchors(tree, links)
        parse.anchors[:0] = anchors  # our filters' links come after these
        parse.text = "\n".join(filter(None, (parse.title, body)))
        if len(body) < _NEARLY_EMPTY and not parse.refresh and not self._links.as_nutch:
            follow_scripts(_code_run_at_once(tree, scripts), content.url, parse)
        return _Begun(content, parse, head, _declared_language(tree, head), copy), page

    def _finish(self, begun: _Begun, main: Element) -> Parse:
        content, parse, head, declared, copy = begun
        parse.main_text = visible_text(main)
        parse.language = language_of(parse.main_text or parse.text, declared)
        if copy is not None:
            parse = self._filters.run_others(content, parse, copy)
        note_opt_outs(head.values, parse)
        if head.directives:
            self._directives.obey(head.directives, parse, content.url)
        return parse


def _describe(tree: Document, head: Head, structured: Structured, parse: Parse) -> None:
    parse.description = head.description
    byline = Byline(tree, structured, head.values)
    parse.author, parse.published = byline.author(), byline.published()
    parse.structured = structured.as_json()
    parse.prices = " ".join([named_prices(tree), *structured.unread_prices])


def _declared_language(tree: Document, head: Head) -> str:
    root = tree.root
    return (root and (root.attr("lang") or root.attr("xml:lang"))) or head.values.get("content-language", "")


def _code_run_at_once(tree: Document, scripts: list[Element]) -> Iterator[str]:
    for script in scripts:
        kind = (script.attr("type") or "").lower()
        if script.attr("src") is None and (kind in ("", "module") or "script" in kind):
            yield script.text
    if body := tree.select_one("body[onload]"):
        yield (body.attr("onload") or "").removeprefix("javascript:")


@cache
def _web_name(codec: str) -> str:
    name = codec.replace("cp125", "windows-125").replace("iso8859", "iso-8859").replace("_", "-")
    return _WEB_NAMES.get(codec, name)
