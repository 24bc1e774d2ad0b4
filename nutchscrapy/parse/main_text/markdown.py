"""A page's main text as Markdown, in which nothing that the page said can act as HTML or a script."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from urllib.parse import quote

from turbohtml import Element, Markdown, Text

from nutchscrapy.parse.document import Content
from nutchscrapy.parse.html.tree import Page, visible_page
from nutchscrapy.parse.main_text import with_main_elements
from nutchscrapy.parse.main_text.tables import make_grid

_OPTIONS = Markdown(links=Markdown.Links(autolink=False), tables=Markdown.Tables(cell_blocks="text"))
_SCHEMES = ("http:", "https:", "ftp:", "file:", "mailto:", "tel:")
_UNSAFE = ", ".join(
    f"{tag}:not({', '.join(f'[{name}^={scheme!r} i]' for scheme in _SCHEMES)})"
    for tag, name in (("a[href]", "href"), ("img", "src"))
)
_HEADINGS = "h1, h2, h3, h4, h5, h6, dt"
_EMPTY = f":is({_HEADINGS}, li, a, blockquote, pre):empty"
# turbohtml runs these into their neighbours.
_BLOCKS = ("button", "center", "dialog", "fieldset", "form", "hgroup", "label", "legend", "noscript")

_MARKUP = re.compile(r"[\\`*\[\]<|~]|(?<![^\W_])_|&(?=#?\w+;)|^[-+=#>]|\{(?=#)", re.MULTILINE)
_LIST_NUMBER = re.compile(r"^(\d+)([.)](?= |$))", re.MULTILINE)
# Code, which is left alone; an escape; and the HTML that turbohtml writes where Markdown has no way.
# Each choice starts with a character, which lets the search skip ahead.
_TO_TIDY = re.compile(
    r"`(`*+)(?:.*?(?<!`)`\1(?!`))?|\\.|\{#|</?(?:strong|em|s|del|code|br)>|&#160;", re.DOTALL
)
_REPLACED = {"{#": "\\{#", "<br>": " ", "&#160;": "\xa0"}
# Stands for an anchor until the text has been escaped. An HTML parser leaves no NUL in a page.
_ANCHOR = re.compile(r"\0(\d+)\0(\n?)")


def of_html(contents: Iterable[Content], anchors: bool = False, without: str = "") -> Iterator[str]:
    """With `anchors`, a heading or a defined term that a URL's fragment leads to ends in ` {#fragment}`.

    `without` is a CSS selector for elements to leave out.
    """
    pages = (_opened(content, without) for content in contents)
    return (_written(main, base, anchors) for base, main in with_main_elements(pages, with_headline=True))


def _opened(content: Content, without: str) -> tuple[str, Page]:
    page = visible_page(content)
    base = page.tree.base_url(content.url)
    for element in page.tree.select(without) if without else ():
        element.clear()
    return base if base.lower().startswith(_SCHEMES) else content.url, page


def _written(main: Element, base: str, anchors: bool) -> str:
    fragments = _mark_anchors(main) if anchors else []
    _disarm(main, base)
    for element in list(main.iter_elements(_BLOCKS)):
        element.tag = "div"
    for table in reversed(main.select("table")):
        make_grid(table)
    text = main.remove(_EMPTY).to_markdown(_OPTIONS) + "\n"
    text = _TO_TIDY.sub(_tidied, text)
    if fragments:
        text = text.replace(" \0", "\0")
        text = _ANCHOR.sub(lambda mark: f" {{#{fragments[int(mark[1])]}}}\n" if mark[2] else "", text)
    return text


def of_text(text: str) -> str:
    """Each line as a paragraph."""
    lines = filter(None, map(str.strip, text.splitlines()))
    return _LIST_NUMBER.sub(r"\1\\\2", _MARKUP.sub(r"\\\g<0>", "\n\n".join(lines))) + "\n"


def _tidied(found: re.Match[str]) -> str:
    """snake_case needs no escape, and text that looks like an anchor does."""
    piece, text = found[0], found.string
    if piece == "\\_" and text[found.start() - 1].isalnum() and text[found.end()].isalnum():
        return "_"
    return _REPLACED.get(piece, "" if piece[0] == "<" else piece)


def _disarm(main: Element, base: str) -> None:
    # Markdown has no use for a picture's other sizes, which would be most of the URLs to resolve.
    for element in main.remove("source").select("a[title], img[title], img[srcset]"):
        element.attrs.pop("title", None)
        element.attrs.pop("srcset", None)
    main.resolve_links(base)
    for element in main.select(_UNSAFE):
        if element.tag == "img":
            element.extract()
        else:
            element.tag = "span"


def _mark_anchors(main: Element) -> list[str]:
    fragments: list[str] = []
    for heading in main.select(_HEADINGS):
        if heading.text.strip() and not heading.closest("pre") and (fragment := _fragment(heading)):
            heading.append(Text(f" \0{len(fragments)}\0"))
            fragments.append(quote(fragment, safe=":", errors="replace"))
    return fragments


def _fragment(heading: Element) -> str | None:
    """Its own id, one within it, that of a block that it opens, or that of an empty one just before."""
    if own := heading.attr("id") or _name(heading.select_one("[id], a[name]")):
        return own
    before = None
    for element in (heading, *heading.ancestors):
        if not isinstance(element, Element) or element.tag == "body":
            break
        if name := _name(element):
            return name
        for sibling in element.previous_siblings:
            if isinstance(sibling, Element | Text) and sibling.text.strip():
                return before
            before = before or (_name(sibling) if isinstance(sibling, Element) else None)
    return before


def _name(element: Element | None) -> str | None:
    if element is None:
        return None
    return element.attr("id") or (element.attr("name") if element.tag == "a" else None)
