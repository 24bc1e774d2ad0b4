"""The links of a page: those that a reader can follow, or those that Nutch takes."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from operator import attrgetter

from turbohtml import Document, Element, Node, Text

from nutchscrapy.config import Config
from nutchscrapy.parse.html.text import laid_out, names, visible_text
from nutchscrapy.parse.results import MAX_ANCHOR_LENGTH
from nutchscrapy.parse.whitespace import ASCII_WHITESPACE, TRIMMED, collapse

# For each element that refers to something, the attribute that holds the address.
ADDRESSES = {
    **dict.fromkeys(("a", "area", "link"), "href"),
    **dict.fromkeys(("embed", "frame", "iframe", "img", "script", "source"), "src"),
    "form": "action",
    "object": "data",
}
NOFOLLOW = "[rel~=nofollow i], " + ", ".join(
    f"[rel*='{mark}nofollow' i], [rel*='nofollow{mark}' i]" for mark in ",;"
)

NUTCH_TAGS = ("a", "area", "form", "frame", "iframe", "img", "link", "script", "source")
_BROWSER_TAGS = ("a", "area", "embed", "form", "frame", "iframe", "link", "object")
# A <link> leads to a page or a feed if it has one of these relations, and one of these types or none.
_RELATIONS = names(
    "alternate appendix canonical chapter contents first glossary help home index last next prev previous"
    " section start subsection toc top up"
)
_TYPES = names(
    "application/atom+xml application/pdf application/rss+xml application/xhtml+xml text/html text/markdown"
    " text/plain text/xml"
)
LEADS_TO_A_PAGE = (
    f":is({', '.join(f'[rel~={relation} i]' for relation in sorted(_RELATIONS))}):not([rel~=stylesheet i])"
    f":is(:not([type]), {', '.join(f'[type^={name!r} i]' for name in sorted(_TYPES))})"
)
# Nutch's parser.html.line.separators.
_LINES = names(
    "article aside blockquote canvas dd div dl dt fieldset figcaption figure footer form h1 h2 h3 h4 h5 h6"
    " header hr li main nav noscript ol output p pre section table tfoot ul video"
)
_HAVE_TEXT = ("a", "form", "iframe")
_MOST_ANCHOR_NODES = 10_000
_position = attrgetter("position")


class Links:
    def __init__(self, config: Config) -> None:
        self.as_nutch = config.html_links == "nutch"
        ignored = {tag.lower() for tag in config.ignored_link_tags} | (
            set() if config.form_links else {"form"}
        )
        self.tags = [tag for tag in (NUTCH_TAGS if self.as_nutch else _BROWSER_TAGS) if tag not in ignored]
        conditions = {"form": ":not([method=post i])", "link": "" if self.as_nutch else LEADS_TO_A_PAGE}
        self._selector = ", ".join(
            f"{tag}[{ADDRESSES[tag]}]{conditions.get(tag, '')}:not([rel]:is({NOFOLLOW}))" for tag in self.tags
        )

    def elements(self, tree: Document) -> list[Element]:
        found = without_copies(tree.select(self._selector)) if self._selector else []
        return list(filter(_has_own_content, found)) if self.as_nutch else found

    def text_and_anchors(self, tree: Document, elements: list[Element]) -> tuple[str, list[str]]:
        """The page's text, and that of each link. One layout serves both."""
        # The whole text of each of many nested links would take quadratic time.
        if self.as_nutch or any(map(tree.select_one, ("a a", "form form", "object object"))):
            anchors = list(map(_nutch_anchor, elements))
            return visible_text(tree), anchors
        with laid_out(tree) as text:
            return text, _anchors(elements)


def addresses_of(elements: list[Element]) -> list[str]:
    return [element.attr(ADDRESSES[element.tag]) or "" for element in elements]


def without_copies(elements: list[Element]) -> list[Element]:
    """The parser copies an unclosed <a> into each block that follows. A copy has the original's position."""
    positions = list(map(_position, elements))
    if len(set(positions)) == len(elements):
        return elements
    first: dict[object, Element] = {}
    for position, element in zip(positions, elements, strict=True):
        key = position or element
        if key not in first or not len(first[key]):
            first[key] = element
    return list(first.values())


def _anchors(elements: list[Element]) -> list[str]:
    texts = list(map(Element.to_text, elements))
    if max(map(len, texts), default=0) > MAX_ANCHOR_LENGTH:
        texts = [text[:MAX_ANCHOR_LENGTH] for text in texts]
    # All at once. An HTML parser leaves no NUL in text.
    anchors = map(str.strip, collapse("\0".join(texts)).split("\0"))
    return [anchor or _label(element) for anchor, element in zip(anchors, elements, strict=False)]


def _label(element: Element) -> str:
    """What a screen reader says of a link that has no text."""
    for image in element.iter_elements("img") if len(element) else (element,):
        if label := image.attr("alt"):
            break
    else:
        label = element.attr("aria-label") or element.attr("title")
    return " ".join(label[:MAX_ANCHOR_LENGTH].split()) if label else ""


def _has_own_content(element: Element) -> bool:
    """Nutch takes an empty <a> or form, or a form with nothing but a link, for a parser's mistake."""
    if element.tag == "form":
        held = [
            getattr(child, "tag", "")
            for child in element
            if not (isinstance(child, Text) and child.data.isspace())
        ]
        return len(element) > 0 and held != ["a"]
    return element.tag != "a" or len(element) > 0


def _nutch_anchor(element: Element) -> str:
    """Text nodes are joined by a space, or by a newline where a block or a blank node parts them."""
    if element.tag not in _HAVE_TEXT:
        return (element.attr("alt") or "")[:MAX_ANCHOR_LENGTH].strip(TRIMMED) if element.tag == "img" else ""
    text = separator = ""
    alts = []
    for node in islice(_up_to_next_link(element), _MOST_ANCHOR_NODES):
        if isinstance(node, Text) and (words := node.data[: 2 * MAX_ANCHOR_LENGTH].strip(ASCII_WHITESPACE)):
            text, separator = text + separator + collapse(words), " "
            if len(text) >= MAX_ANCHOR_LENGTH:
                break
        elif isinstance(node, Text) or (isinstance(node, Element) and node.tag in _LINES):
            separator = "\n"
        elif (
            isinstance(node, Element) and node.tag == "img" and (alt := node.attr("alt") or "").strip(TRIMMED)
        ):
            alts.append(alt[:MAX_ANCHOR_LENGTH])
    return (text or " ".join(alts))[:MAX_ANCHOR_LENGTH].strip(TRIMMED)


def _up_to_next_link(link: Element) -> Iterator[Node]:
    """The nodes inside a link. A block comes at its start and again at its end."""
    opened: list[tuple[Element, Iterator[Node]]] = [(link, iter(link))]
    while opened:
        parent, children = opened[-1]
        node = next(children, None)
        if node is None:
            opened.pop()
            if parent.tag in _LINES:
                yield parent
        elif isinstance(node, Element) and node.tag == "a":
            return
        else:
            yield node
            if isinstance(node, Element):
                opened.append((node, iter(node)))
