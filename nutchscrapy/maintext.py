"""A page's main text: what is left of its HTML without the menus, banners, sidebars and footers."""

from __future__ import annotations

from nutchscrapy.parse import main_text as finder
from nutchscrapy.parse.document import Content
from nutchscrapy.parse.html.tree import tree_of


def main_text(content: Content) -> str:
    """Of an HTML page, with one newline between blocks."""
    return finder.main_text(tree_of(content))
