"""The text of a tree, laid out as a browser does: one line for each block."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from turbohtml import Node, PlainText, Text

from nutchscrapy.parse.whitespace import tidy_lines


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
    with laid_out(node):
        return plain_text(node)


def plain_text(node: Node) -> str:
    """For use within `laid_out`."""
    return tidy_lines(node.to_text(_PLAIN))


@contextmanager
def laid_out(node: Node) -> Iterator[None]:
    """For this time, the elements under a node have names that make `to_text` part them as a browser does."""
    renamed = []
    for element in list(node.iter_elements(_ADJUSTED, include_self=True)):
        tag = element.tag
        if tag in _CELLS:
            element.append(Text(" "))
        # turbohtml reads nothing but the text inside a <pre>.
        elif tag != "pre" or element.select_one("br, div, li, p, pre, tr"):
            renamed.append((element, tag))
            element.tag = "div"
    try:
        yield
    finally:
        for element, tag in renamed:
            element.tag = tag
