"""The parser for plain text and Markdown, and the reading of HTML that lies within another document."""

from __future__ import annotations

import re
from collections.abc import Iterator

from nutchscrapy.parse.document import Content, Parse
from nutchscrapy.parse.formats.extract import Extract
from nutchscrapy.parse.html.text import visible_text
from nutchscrapy.parse.html.tree import tree_of
from nutchscrapy.text import decode_page

# A link's text may hold one pair of brackets, as a linked image does, and its address a pair of parentheses.
_MARKDOWN_LINK = re.compile(
    r"(?<![!\\])\[(?P<text>(?:[^][]|\[[^][]*+\]){0,500}+)\]\(\s*+"
    r"""(?:<(?P<angled>[^<>\n]*+)>|(?P<bare>(?:[^\s()]|\([^\s()]*+\))++))(?:\s++["'][^\n)]{0,500}+)?\s*+\)"""
    r"|^ {0,3}\[(?!\^)(?P<label>[^][\n]++)\]:[ \t]*+<?(?P<defined>[^\s<>]++)>?[ \t]*+(?=[\"'(]|$)",
    re.MULTILINE,
)
_CODE = re.compile(r"^ {0,3}(```|~~~).*?(?:^ {0,3}\1|\Z)|`[^`\n]*+`", re.MULTILINE | re.DOTALL)
_HEADING = re.compile(r"\s*+# ++([^\n]++)")
_MARKDOWN_NAME = re.compile(r"(?:\.md|\.markdown|/llms(?:-full)?\.txt)(?:[?#]|$)", re.IGNORECASE)


def text_of(content: Content) -> str:
    return decode_page(content.body, content.content_type, content.url)[1]


def parse_text(content: Content) -> Parse:
    text, extract = text_of(content).replace("\r", "\n"), Extract(content)
    extract.add_text(text)
    heading = _HEADING.match(text)
    # Servers call most Markdown plain text.
    if not ("markdown" in content.mime_type or heading or _MARKDOWN_NAME.search(content.url)):
        return extract.finish()
    for href, anchor in _markdown_links(_CODE.sub(_without_links, text)):
        extract.add_link(href, anchor)
    return extract.finish(heading[1] if heading else "")


def _markdown_links(text: str) -> Iterator[tuple[str, str]]:
    for link in _MARKDOWN_LINK.finditer(text):
        href = link["angled"] or link["bare"] or link["defined"]
        yield href, (link["text"] or link["label"] or "").strip("*_")


def read_html(content: Content, extract: Extract) -> None:
    """Its relative links lead within the document, so only the others count."""
    tree = tree_of(content)
    extract.add_text(visible_text(tree))
    for link in tree.select("a[href^='http' i]:not(:has(a))"):
        extract.add_link(link.attr("href"), link.text)


def _without_links(code: re.Match[str]) -> str:
    return code[0].replace("[", " ").replace("]", " ").strip("`")
