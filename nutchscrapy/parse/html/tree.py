"""From a body to a tree of bounded size."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import cast

import numpy as np
import turbohtml
from turbohtml import Document, Namespace

from nutchscrapy.config import Config
from nutchscrapy.parse.document import Content
from nutchscrapy.parse.mime import XHTML
from nutchscrapy.parse.results import MAX_TEXT_LENGTH
from nutchscrapy.text import decode_page

TAGS = "parser.html.max.tags"
NESTING = "parser.html.max.nesting"

_SELF_CLOSED = re.compile(r"<(a|iframe|noscript|script|style|textarea|title)(\s[^<>]*+(?<=/)|/)>")
# The parser copies up to 16 unclosed formatting elements, with their attributes, into each block, so one tag
# may take 8 KB. A large page is read in steps of this size, and its tree is measured after each.
_STEP_TAGS = 24_000
_STEP_LENGTH = 2_000_000
_ELEMENT_BYTES, _ATTRIBUTE_BYTES, _SYNTAX_ERROR_BYTES = 200, 100, 150
# Past this depth elements become siblings, as in Chromium, but the parser still searches them at many tags.
_DEEPEST = 512
_TREE_BYTES = 160_000_000
# The markup inside <noframes> and <iframe> is parsed on its own, so a page gets only so much of it.
_FALLBACK_TAGS = 8000


@dataclass(slots=True)
class Page:
    tree: Document
    encoding: str  # a Python codec's name
    size: float  # in steps, which bounds the memory that it holds
    cut_at: str = ""  # the name of the limit, if the page passed one


def read_page(
    content: Content, max_tags: int = Config.max_tags, max_nesting: int = Config.max_nesting
) -> Page:
    """The tree as the parser built it, of as much of the page as the limits allow."""
    encoding, html = decode_page(content.body, content.content_type, content.url)
    html = html.lstrip("\ufeff")
    if content.mime_type == XHTML:
        # Read as HTML, `<script/>` would swallow the rest of the page.
        html = _SELF_CLOSED.sub(r"<\1\2></\1>", html)
    tags = _count_tags(content.body)
    size = max(len(html) / _STEP_LENGTH, tags / _STEP_TAGS)
    if size <= 1 and tags <= max_tags:
        return Page(_parse(html), encoding, size)
    # Raising the limit on tags also raises the memory they may take.
    most_bytes = _TREE_BYTES * max(1, max_tags / Config.max_tags)
    too_deep = f"boolean({'/node()' * (min(max_nesting, _DEEPEST) + 4)})"
    last, end, limit = _after_tags(html, 0, max_tags) if tags > max_tags else len(html), 0, ""
    step = _STEP_TAGS if tags > _STEP_TAGS else len(html)  # most long pages are mostly script
    while not limit and (end := min(_after_tags(html, end, step), end + _STEP_LENGTH, last)) < last:
        tree = _parse(html[:end] + "'\">")  # a tag that is cut short counts too
        limit = TAGS if _is_larger(tree, most_bytes) else NESTING if tree.xpath(too_deep) else ""
        if not limit and end > MAX_TEXT_LENGTH:
            remove_code(tree)
            limit = "text" if cast(float, tree.xpath("string-length(/)")) > MAX_TEXT_LENGTH else ""
        del tree
    return Page(_parse(html[:end]), encoding, size, limit or (TAGS if end < len(html) else ""))


def visible_page(content: Content) -> Page:
    """What a reader sees, with the default limits."""
    page = read_page(content)
    open_inert_markup(page.tree)
    remove_code(page.tree)
    return page


def tree_of(content: Content) -> Document:
    return visible_page(content).tree


def open_inert_markup(tree: Document) -> None:
    """Put shadow roots and the markup for browsers without frames in place, and drop other templates."""
    # One kind of element is found through the tree's index, which lasts until the tree changes.
    fallbacks = [*tree.select("noframes"), *tree.select("iframe"), *tree.select("noembed")]
    for template in tree.select("template"):
        if template.attr("shadowrootmode"):
            template.insert_before(*(node for content in template for node in content))
        template.extract()
    tags_left = _FALLBACK_TAGS
    for element in fallbacks:
        markup = element.text if element.namespace is Namespace.HTML else ""
        if "<" in markup or "&" in markup:
            markup = markup[: min(_after_tags(markup, 0, tags_left), _STEP_LENGTH)] if tags_left else ""
            tags_left = max(0, tags_left - markup.count("<") - 1)
            fragment = turbohtml.parse_fragment(markup, positions=False)
            element.clear()
            element.extend(list(fragment.remove("base, meta, template, title").children))


def remove_code(tree: Document) -> None:
    """Ruby readings go too, since they would split the words that they explain."""
    tree.remove("script, style, rt, rp, rtc")


def _parse(html: str) -> Document:
    return turbohtml.parse(html, allow_declarative_shadow_roots=False)


def _count_tags(body: bytes) -> int:
    """At least as many as there are. numpy is six times as quick as `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(body, np.uint8) == ord("<")))


def _after_tags(html: str, start: int, count: int) -> int:
    """Where the tag begins that follows the next `count` tags."""
    if count >= len(html):
        return len(html)
    tags = re.compile(rf"(?:[^<]*+(?:<(?![a-zA-Z/!?])[^<]*+)*+<){{{count + 1}}}+").match(html, start)
    return tags.end() - 1 if tags else len(html)


def _is_larger(tree: Document, most_bytes: float) -> bool:
    size = cast(float, tree.xpath("count(//*)")) * _ELEMENT_BYTES + len(tree.errors) * _SYNTAX_ERROR_BYTES
    return size > most_bytes or size + cast(float, tree.xpath("count(//@*)")) * _ATTRIBUTE_BYTES > most_bytes
