"""The text of a tree, laid out as a browser does: one line for each block."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from turbohtml import Node, PlainText, Text

from nutchscrapy.parse.whitespace import single_spaces, trimmed_lines


def names(words: str) -> frozenset[str]:
    return frozenset(words.split())


_PLAIN = PlainText(layout="strict", bullet="")
# turbohtml runs these into their neighbours, leaves them out, numbers them or draws them as a grid.
_BLOCKS = names(
    "audio button canvas caption center dialog dir embed fieldset form hgroup iframe input legend listing"
    " marquee noembed noframes noscript object ol optgroup option plaintext search select table textarea tr"
    " video xmp"
)
# These share a line. `text`, `title` and `desc` are SVG's.
_CELLS = names("td th text title desc")
_ADJUSTED = (*_BLOCKS, *_CELLS, "pre")


def visible_text(node: Node) -> str:
    with laid_out(node) as text:
        return text


@contextmanager
def laid_out(node: Node) -> Iterator[str]:
    """Gives the node's text. Meanwhile `to_text` parts the elements under it as a browser does."""
    keeps_spaces = False
    renamed = []
    for element in list(node.iter_elements(_ADJUSTED, include_self=True)):
        tag = element.tag
        if tag in _CELLS:
            element.append(Text(" "))
        # turbohtml reads nothing but the text inside a <pre>.
        elif tag != "pre" or element.select_one("br, div, li, p, pre, tr"):
            renamed.append((element, tag))
            element.tag = "div"
        else:
            keeps_spaces = True
    try:
        text = trimmed_lines(node.to_text(_PLAIN))
        yield single_spaces(text) if keeps_spaces else text
    finally:
        for element, tag in renamed:
            element.tag = tag
