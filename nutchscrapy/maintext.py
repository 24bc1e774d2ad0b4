"""A page's main text: what is left of its HTML without the menus, banners, sidebars and footers."""

from __future__ import annotations

import re

from selectolax.lexbor import LexborNode

from nutchscrapy.config import Config
from nutchscrapy.parse import main_text as finder
from nutchscrapy.parse.document import Content
from nutchscrapy.parse.html import as_utf8, tree
from nutchscrapy.parse.limits import Limits
from nutchscrapy.parse.walk import Walk, tree_of
from nutchscrapy.parse.whitespace import page_text

_LIMITS = Limits(Config.max_tags, Config.max_nesting)
_UNSEEN = "script, style, template, iframe, noembed, noframes, svg, canvas, select, textarea"
_CLAIMS_TO_BE_MAIN = ("main, [role=main]", "article", "#content, #main, #main-content, #mw-content-text")
_BLOCKS = "div, section, ul, ol, table, form, nav, aside, header, footer, dialog, noscript, button"
_FURNITURE_TAGS = frozenset({"nav", "aside", "dialog", "noscript", "button"})
_FURNITURE_ROLES = frozenset(
    {"navigation", "banner", "contentinfo", "complementary", "search", "dialog", "alertdialog", "menu"}
)
_FURNITURE_NAME = re.compile(
    r"(?<![a-z])(?:nav(?:bar|box|header|footer|igation)?|menu|(?:sphinx)?sidebar|footer|masthead|breadcrumbs?"
    r"|cookies?|consent|share|sharing|social|related|newsletter|ads|advert(?:isement)?|pagination|pager)(?![a-z])"
)
# Measuring nested blocks is quadratic. Past this many characters, the remaining blocks are simply kept.
_MOST_MEASURED = 20_000_000
_COST_OF_A_SEARCH = 20_000


def main_text(content: Content) -> str:
    """Of an HTML page, with one newline between blocks."""
    return finder.main_text(tree.tree_of(content))


def text_within(main: LexborNode) -> str:
    walk = Walk({}, _LIMITS)
    walk.run(main)
    return page_text(walk.pieces)


def main_element(content: Content) -> LexborNode:
    """The element that holds the main text, cleared of all else."""
    root = tree_of(_LIMITS.cut(as_utf8(content)[1])[0])
    body = root.parser.body or root
    for node in body.css(_UNSEEN):
        node.decompose(recursive=False)
    main = _Clearing(body).run()
    while following := main.next:  # a walk would go on to them
        following.decompose(recursive=False)
    return main


class _Clearing:
    def __init__(self, body: LexborNode) -> None:
        self._body = body
        self._budget = _MOST_MEASURED

    def run(self) -> LexborNode:
        main = self._claimant() or self._body
        prose = self._prose(main)
        if not prose:
            return main  # a page of links
        is_article = main is not self._body
        spared = {block.mem_id for block in main.css("article header")} | {main.mem_id}
        for block in main.css(_BLOCKS):
            # A wrapper named "has-sidebar" holds the page itself.
            is_suspect = block.mem_id not in spared and _is_furniture(block, is_article)
            if is_suspect and self._prose(block) * 2 <= prose and self._budget > 0:
                block.decompose(recursive=False)
        if not is_article:
            self._drop_link_lists(main)
        for mark in main.css("a.headerlink, [hidden]:not([hidden=until-found])"):
            if self._size(mark) * 2 <= prose and self._budget > 0:
                mark.decompose(recursive=False)
        return main

    def _claimant(self) -> LexborNode | None:
        """The one element that the page marks as its content, if it holds a fair share of the text."""
        for selector in _CLAIMS_TO_BE_MAIN:
            found = [(self._prose(node), node) for node in self._body.css(selector)[:20]]
            if found:
                prose, node = max(found, key=lambda each: each[0])
                # Of several articles, as on a blog's front page, none is the page.
                others = sum(size for size, _ in found) - prose
                if others <= prose // 2 and prose * 5 > self._prose(self._body):
                    return node
        return None

    def _drop_link_lists(self, main: LexborNode) -> None:
        """Menus that nothing names as such, unless links are what the page is for."""
        lists = []
        for block in main.css("ul, table"):
            if len(links := self._links(block)) >= 3:
                size = self._size(block)
                if sum(map(self._size, links)) * 10 >= size * 8:
                    lists.append((block, size))
        if lists and sum(size for _, size in lists) * 4 <= self._size(main) * 3 and self._budget > 0:
            for block, _ in lists:
                block.decompose(recursive=False)

    def _prose(self, node: LexborNode) -> int:
        """How much of its text is not in links."""
        return max(self._size(node) - sum(map(self._size, self._links(node))), 0)

    def _links(self, node: LexborNode) -> list[LexborNode]:
        self._budget -= _COST_OF_A_SEARCH
        return node.css("a[href]") if self._budget > 0 else []

    def _size(self, node: LexborNode) -> int:
        text = node.text() if self._budget > 0 else ""
        self._budget -= len(text) + 100
        return len(text) - text.count(" ") - text.count("\n") - text.count("\t")


def _is_furniture(block: LexborNode, is_article: bool) -> bool:
    tag, attributes = block.tag, block.attributes
    names = f"{attributes.get('class') or ''} {attributes.get('role') or ''}".lower()
    if "footnote" in names or "doc-" in names:
        return False
    if tag in _FURNITURE_TAGS or tag == "footer" or (tag == "header" and not is_article):
        return True
    # A section's id is made from its heading, and says nothing of its part in the layout.
    if tag != "section" and not is_article:
        names += f" {attributes.get('id') or ''}".lower()
    return attributes.get("role") in _FURNITURE_ROLES or bool(_FURNITURE_NAME.search(names))
