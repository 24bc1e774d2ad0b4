"""The blocks that may be main text. What surely is not is removed first, by selectors that run in C."""

from __future__ import annotations

from turbohtml import Document, Element, Text
from turbohtml.clean import collapse_whitespace_node

from nutchscrapy.parse.main_text.outline import Outline, outline_of
from nutchscrapy.parse.main_text.prices import is_price

_UNREAD = "svg, canvas, iframe, noembed, noframes, select, textarea, title, a.headerlink"
_MAIN = "main, [role=main]"
_ARTICLE_MARKS = ("[itemprop=articleBody]", "article:has(h1)", "h1, article:has(p + p)")
# A menu or a footer that holds one of these has not been closed.
_CONTENT = "main, article, h1"
_FOOTER = "footer, .footer, #footer, [role=contentinfo]"


def candidates_of(tree: Document) -> Outline:
    """The page without its marked menus and its last footer, which are often most of its elements."""
    body = next(tree.iter_elements("body"), None) or Element("body")
    body.remove(_UNREAD)
    # Fewer and longer texts are quicker to walk, and measure the same however the source was laid out.
    body.strip_tags("span:not([id]), font").normalize()
    collapse_whitespace_node(body)
    _drop_rivals(body.select(_MAIN))
    menus = [
        each for each in body.select("nav, [role=navigation]") if not each.select_one(f"{_CONTENT}, p + p")
    ]
    gaps = [(Text(" "), menu) for menu in (*menus, *_page_footer(body))]
    for gap, menu in gaps:
        menu.replace_with(gap)
    if (outline := outline_of(body)).texts:
        return outline
    for gap, menu in gaps:
        gap.replace_with(menu)
    return outline_of(body)


def _page_footer(body: Element) -> list[Element]:
    """The last footer, unless it belongs to the content."""
    if not (footers := body.select(_FOOTER)):
        return []
    last = footers[-1]
    around = {last, *last.ancestors}
    footer = next(each for each in footers if each in around)
    is_content = footer.closest("main, article, li") or footer.select_one(_CONTENT) or is_price(footer.text)
    return [] if is_content else [footer]


def _drop_rivals(mains: list[Element]) -> None:
    """Of several main elements side by side, the only one with a marked article is the page's."""
    apart = [each for each in mains if not each.select_one(_MAIN)] if len(mains) > 1 else []
    for mark in _ARTICLE_MARKS:
        others = [each for each in apart if not each.matches(mark) and not each.select_one(mark)]
        if len(others) == len(apart) - 1:
            for each in others:
                each.clear()
            return
