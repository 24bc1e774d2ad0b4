"""A page's main text: what is left of it without menus, banners, sidebars, comments and footers."""

from __future__ import annotations

from typing import TYPE_CHECKING

from turbohtml import Document, Element, Text
from turbohtml.clean import collapse_whitespace_node

from nutchscrapy.parse.html.text import visible_text
from nutchscrapy.parse.main_text import markup
from nutchscrapy.parse.main_text.comments import without_comments
from nutchscrapy.parse.main_text.outline import Outline, outline_of
from nutchscrapy.parse.main_text.prices import is_price

if TYPE_CHECKING:
    from nutchscrapy.parse.main_text.network import Weights

# The network has seen few pages with fewer texts than this, or with fewer classes and no OpenGraph type,
# such as manuals. Rules do as well on those, and are less apt to lose a note or a last section.
_FEW_TEXTS = 40
_FEW_CLASSES = 35

_UNREAD = "svg, canvas, iframe, noembed, noframes, select, textarea, title, a.headerlink"
_ARTICLE = "[itemprop=articleBody], article:has(p + p), article:has(h1)"
# A menu or a footer that holds one of these has not been closed.
_CONTENT = "main, article, h1"
_FOOTER = "footer, .footer, #footer, [role=contentinfo]"


def main_text(tree: Document) -> str:
    """With one line for each block. This changes the tree."""
    return visible_text(main_element(tree))


def main_element(tree: Document, with_headline: bool = False, weights: Weights | None = None) -> Element:
    """Empty the blocks that are not main text, and return the element that holds the rest.

    Without `with_headline`, an <h1> may be left out if the page's title or description repeats it.
    """
    outline = candidates(tree)
    if kept := without_comments(outline, _kept_blocks(outline, weights)):
        kept = sorted({*kept, *_headline(outline, kept, with_headline)})
    return prune(outline, kept)


def _kept_blocks(outline: Outline, weights: Weights | None) -> list[int]:
    if len(outline.texts) < _FEW_TEXTS or (outline.classes < _FEW_CLASSES and not outline.has_type):
        return markup.kept_blocks(outline)
    # numpy is slow to import, and many commands never need it.
    from nutchscrapy.parse.main_text import choice

    return choice.kept_blocks(outline, weights) or markup.kept_blocks(outline)


def _headline(outline: Outline, kept: list[int], even_if_repeated: bool) -> list[int]:
    """The blocks of the last <h1> before the main text, or else of the first one within it."""
    found = [block for block, tag in enumerate(outline.tags[: kept[-1]]) if tag == "h1"]
    if not found or not set(found).isdisjoint(kept):
        return []
    block = max((each for each in found if each < kept[0]), default=found[0])
    headline = outline.elements[block]
    if headline.closest("body > header") and headline.select_one("a"):
        return []  # the site's name
    if not even_if_repeated and " ".join(headline.text.split()) in outline.summary:
        return []
    return list(outline.within([block]))


def candidates(tree: Document) -> Outline:
    """The page without its marked menus and its last footer, which are often most of its elements."""
    body = tree.select_one("body") or Element("body")
    body.remove(_UNREAD)
    # Fewer and longer texts are quicker to walk, and measure the same however the source was laid out.
    body.strip_tags("span:not([id]), font").normalize()
    collapse_whitespace_node(body)
    _drop_rivals(body.select("main, [role=main]"))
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
    if len(mains) > 1:
        apart = [each for each in mains if not each.select_one("main, [role=main]")]
        others = [each for each in apart if not each.matches(_ARTICLE) and not each.select_one(_ARTICLE)]
        if len(others) == len(apart) - 1:
            for each in others:
                each.clear()


def prune(outline: Outline, kept: list[int]) -> Element:
    """`kept` lists, in order, the blocks whose own text stays. Those around them keep theirs too."""
    elements, parents, tags = outline.elements, outline.parents, outline.tags
    if not kept:
        return elements[0]
    stays = [True] + [False] * (len(parents) - 1)
    for block in kept:
        while not stays[block]:
            stays[block], block = True, parents[block]
    for block in [block for block, parent in enumerate(parents) if stays[parent] and not stays[block]]:
        element = elements[block]
        picture = element.select_one("img") if tags[block] == "figure" else None
        # An empty block still parts its neighbours, and a picture stays without its caption.
        element.clear()
        if picture:
            element.append(picture)
    common = kept[-1]
    while common > kept[0]:
        common = parents[common]
    return elements[common].closest("main, [role=main], article, body") or elements[0]
