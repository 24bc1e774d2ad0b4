"""The blocks of a page that hold text, as flat lists in document order."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from turbohtml import Element, Node, NodeFilter, NodeIterator, Text

HEADINGS = frozenset({"h1", "h2", "h3", "h4", "h5", "h6"})
_BLOCKS = HEADINGS | {
    *("address", "article", "aside", "blockquote", "button", "center", "dd", "details", "dialog", "div"),
    *("dl", "dt", "fieldset", "figcaption", "figure", "footer", "form", "header", "label", "li", "main"),
    *("nav", "noscript", "ol", "p", "pre", "section", "summary", "table", "td", "th", "tr", "ul"),
}
_TITLED = HEADINGS | {"section", "dt"}


@dataclass(slots=True)
class Outline:
    # For each block. The first is the body, which is its own parent.
    elements: list[Element]
    parents: list[int]
    tags: list[str]
    # As in "@hidden @itemprop @role class #id", with the parts that it has.
    names: list[str]
    # For each text node that is not blank: its text, its innermost block, and whether it is in a link.
    texts: list[str]
    owners: list[int]
    linked: list[bool]
    # The page's title and descriptions, which often repeat the start of its main text.
    summary: str
    # How many different class attributes its blocks have, and whether it has an OpenGraph type.
    classes: int
    has_type: bool

    def lineage(self, block: int) -> Iterator[int]:
        """A block and those around it, without the body."""
        while block:
            yield block
            block = self.parents[block]

    def within(self, blocks: Iterable[int]) -> set[int]:
        """These blocks, given in order, and their descendants."""
        found: set[int] = set()
        for block in blocks:
            if block not in found:
                end = block + 1
                while end < len(self.parents) and self.parents[end] >= block:
                    end += 1
                found.update(range(block, end))
        return found


def outline_of(body: Element) -> Outline:
    """Climbs from each text to an element already seen, so elements without text cost nothing."""
    elements, parents, tags = [body], [0], ["body"]
    texts: list[str] = []
    owners: list[int] = []
    linked: list[bool] = []
    # Each element's innermost block, and whether it is in a link.
    seen: dict[Node, tuple[int, bool]] = {body: (0, False)}
    path: list[Element] = []
    nodes: Iterator[Text] = NodeIterator(body, NodeFilter.SHOW_TEXT)  # type: ignore[assignment]
    for node in nodes:
        if not (text := node.data.strip()):
            continue
        element: Element = node.parent  # type: ignore[assignment]
        while element not in seen:
            path.append(element)
            element = element.parent  # type: ignore[assignment]
        block, is_link = seen[element]
        while path:
            element = path.pop()
            tag = element.tag
            if tag in _BLOCKS:
                parents.append(block)
                block = len(tags)
                elements.append(element)
                tags.append(tag)
            elif tag == "a" and element.attr("href") is not None:
                is_link = True
            seen[element] = block, is_link
        texts.append(text)
        owners.append(block)
        linked.append(is_link)
    head = (body.parent and body.parent.select_one("head")) or Element("head")
    summaries = head.select("title, meta[name=description i], meta[property='og:description']")
    summary = " ".join([(each.attr("content") or each.text)[:300] for each in summaries[:3]])
    names = [element.attr("class") or "" for element in elements]
    classes = len(set(names))
    _add_marks(names, elements)
    if kind := head.select_one("meta[property='og:type']"):
        names[0] = f"@{kind.attr('content')} {names[0]}"
    return Outline(elements, parents, tags, names, texts, owners, linked, summary, classes, bool(kind))


def _add_marks(names: list[str], elements: list[Element]) -> None:
    blocks = dict(zip(elements, range(len(elements)), strict=True))
    # The id of a section, a heading or a term is made from its words, and says nothing of the layout.
    for element in elements[0].select("[id]"):
        if (block := blocks.get(element)) and element.tag not in _TITLED:
            names[block] += f" #{element.attr('id')}"
    for element in elements[0].select("[role], [itemprop], [hidden], [style*=none]"):
        if block := blocks.get(element):
            marks = (_is_hidden(element) and "hidden", element.attr("itemprop"), element.attr("role"))
            names[block] = "".join([f"@{mark} " for mark in marks if mark]) + names[block]


def _is_hidden(element: Element) -> bool:
    style = element.attr("style") or ""
    return element.attr("hidden") not in (None, "until-found") or "display:none" in style.replace(" ", "")
