"""A page's main text as Markdown, in which nothing that the page said can act as HTML or a script."""

from __future__ import annotations

import re
from urllib.parse import quote

from turbohtml import Document, Element, Markdown, Text

from nutchscrapy.parse.document import Content
from nutchscrapy.parse.html.tree import tree_of
from nutchscrapy.parse.main_text import main_element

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
# Markdown spells out every empty and spanned cell.
_MOST_PADDING = 20

_MARKUP = re.compile(r"[\\`*\[\]<|~]|(?<![^\W_])_|&(?=#?\w+;)|^[-+=#>]|\{(?=#)", re.MULTILINE)
_LIST_NUMBER = re.compile(r"^(\d+)([.)](?= |$))", re.MULTILINE)
_CODE_OR_ESCAPE = re.compile(r"(`++)(?:.*?(?<!`)\1(?!`))?|\\.|\{#", re.DOTALL)
# Stands for an anchor until the text has been escaped. An HTML parser leaves no NUL in a page.
_ANCHOR = re.compile(r" ?\0(\d+)\0(\n?)")


def of_html(content: Content, anchors: bool = False) -> str:
    """With `anchors`, a heading or a defined term that a URL's fragment leads to ends in ` {#fragment}`."""
    tree = tree_of(content)
    base = _base(tree, content.url)
    main = main_element(tree, with_headline=True)
    fragments = _mark_anchors(main) if anchors else []
    _disarm(main, base)
    for element in list(main.iter_elements(_BLOCKS)):
        element.tag = "div"
    for table in reversed(main.select("table")):
        _make_grid(table)
    text = main.remove(_EMPTY).to_markdown(_OPTIONS) + "\n"
    if "\\_" in text or "{#" in text:
        text = _CODE_OR_ESCAPE.sub(_escaped, text)
    if fragments:
        text = _ANCHOR.sub(lambda mark: f" {{#{fragments[int(mark[1])]}}}\n" if mark[2] else "", text)
    return text


def of_text(text: str) -> str:
    """Each line as a paragraph."""
    lines = filter(None, map(str.strip, text.splitlines()))
    return _LIST_NUMBER.sub(r"\1\\\2", _MARKUP.sub(r"\\\g<0>", "\n\n".join(lines))) + "\n"


def _escaped(found: re.Match[str]) -> str:
    """snake_case needs no escape, and text that looks like an anchor does."""
    text, start, end = found.string, found.start(), found.end()
    if found[0] == "\\_" and text[start - 1].isalnum() and text[end].isalnum():
        return "_"
    return "\\{#" if found[0] == "{#" else found[0]


def _base(tree: Document, url: str) -> str:
    base = tree.base_url(url)
    return base if base.lower().startswith(_SCHEMES) else url


def _disarm(main: Element, base: str) -> None:
    main.resolve_links(base)
    for element in main.select(_UNSAFE):
        if element.tag == "img":
            element.extract()
        else:
            element.tag = "span"
    for element in main.select("a[title], img[title]"):
        del element.attrs["title"]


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


def _make_grid(table: Element) -> None:
    """Give each row one cell for each column. A table that lays out the page becomes plain blocks instead."""
    rows = [row.select(":scope > td, :scope > th") for row in table.select(":scope > * > tr")]
    is_layout = table.select_one("table, .layout-table, h1, h2, h3, pre")
    gaps = None if is_layout else _gaps(rows)
    if gaps is None:
        for element in [
            table,
            *table.select(":scope > *, :scope > * > tr"),
            *(cell for row in rows for cell in row),
        ]:
            element.tag = "div"
        table.add_class("layout-table")
        return
    for cell, count in gaps:
        cell.insert_before(*(Element("td") for _ in range(count)))
    for cell in table.select("[colspan], [rowspan]"):
        cell.attrs.clear()


def _gaps(rows: list[list[Element]]) -> list[tuple[Element, int]] | None:
    """The cells that spans have pushed to the right, and by how far. None if most would be padding."""
    budget = _MOST_PADDING * sum(map(len, rows))
    gaps = []
    covered: list[int] = []  # for each column, the first row that no cell reaches
    for number, row in enumerate(rows):
        column = written = 0
        for cell in row:
            while column < len(covered) and covered[column] > number:
                column += 1
            if column > written:
                gaps.append((cell, column - written))
            across = _span(cell.attr("colspan"))
            if (column + across) * len(rows) > budget:
                return None
            covered[column : column + across] = [number + _span(cell.attr("rowspan"))] * across
            written, column = column + 1, column + across
    return gaps


def _span(text: str | None) -> int:
    return max(int(re.sub("[^0-9]", "", text)[:9] or 1), 1) if text else 1
