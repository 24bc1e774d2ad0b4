"""A page's main text: what is left of it without menus, banners, sidebars, comments and footers."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from turbohtml import Document, Element

from nutchscrapy.parse.html.text import visible_text
from nutchscrapy.parse.html.tree import Page
from nutchscrapy.parse.main_text import choice, markup
from nutchscrapy.parse.main_text.candidates import candidates_of
from nutchscrapy.parse.main_text.comments import without_comments
from nutchscrapy.parse.main_text.network import Weights
from nutchscrapy.parse.main_text.outline import Outline

T = TypeVar("T")

# The network has seen few pages with fewer texts than this, or with fewer classes and no OpenGraph type,
# such as manuals. Rules do as well on those, and are less apt to lose a note or a last section.
_FEW_TEXTS = 40
_FEW_CLASSES = 35


def main_text(tree: Document) -> str:
    """With one line for each block. This changes the tree."""
    return visible_text(main_element(tree))


def main_element(tree: Document, weights: Weights | None = None) -> Element:
    """Empty the blocks that are not main text, and return the element that holds the rest."""
    return _main_elements([candidates_of(tree)], with_headline=False, weights=weights)[0]


def with_main_elements(
    pages: Iterable[tuple[T, Page]], with_headline: bool = False
) -> Iterator[tuple[T, Element]]:
    """As `main_element`, a few pages at a time, since the network then takes half as long for each.

    Without `with_headline`, an <h1> may be left out if the page's title or description repeats it.
    """
    waiting: list[T] = []
    outlines: list[Outline] = []
    size = 0.0
    for each, page in pages:
        waiting.append(each)
        outlines.append(candidates_of(page.tree))
        if (size := size + page.size) >= 1:  # about seven usual pages
            yield from zip(waiting, _main_elements(outlines, with_headline), strict=True)
            waiting, outlines, size = [], [], 0
    yield from zip(waiting, _main_elements(outlines, with_headline), strict=True)


def _main_elements(
    outlines: Sequence[Outline], with_headline: bool, weights: Weights | None = None
) -> list[Element]:
    usual = list(filter(_is_usual, outlines))
    chosen = iter(choice.kept_blocks(usual, weights) if usual else ())
    found = []
    for outline in outlines:
        kept = (_is_usual(outline) and next(chosen)) or markup.kept_blocks(outline)
        if kept := without_comments(outline, kept):
            kept = sorted({*kept, *_headline(outline, kept, with_headline)})
        found.append(prune(outline, kept))
    return found


def _is_usual(outline: Outline) -> bool:
    return len(outline.texts) >= _FEW_TEXTS and (outline.classes >= _FEW_CLASSES or outline.has_type)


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
