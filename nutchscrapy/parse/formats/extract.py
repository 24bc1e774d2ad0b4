"""Gathering a document's lines and links into a Parse."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import chain
from urllib.parse import unquote

from nutchscrapy.parse.document import Content, Parse
from nutchscrapy.parse.results import MAX_LINKS, MAX_TEXT_LENGTH, bounded
from nutchscrapy.parse.whitespace import collapse, single_spaces, trimmed_lines

_MADE_UP_TITLE_LENGTH, _TITLE_SEARCHED = 100, 5000
# What programs call a thing that nobody has named: "Sheet1" in any language, or the name of a file.
_NO_TITLE = re.compile(
    r"[^\W\d]{3,12}[1-9]|(?:slide|folie|diapositiv[ae]|dia|слайд|スライド|幻灯片|page|sheet) \d+"
    r"|(?:untitled|no slide title|ohne titel|unbenannt|sans titre|sin título|無題)[\W\d]*(?:document)?"
    r"|title|document|(?:\S+ ){0,2}powerpoint(?:[ -]\S+)?|microsoft (?:word|powerpoint|excel) - .*"
    r"|.*\.(?:docx?|dvi|indd|od[pst]|pdf|pptx?|qxd|rtf|tex|txt|xlsx?)"
    r"|.*[\x80-\x9f].*",  # decoded wrongly
    re.IGNORECASE,
)
_LETTER = re.compile(r"[^\W\d_]")
_CONTROLS = {code: " " for code in range(32) if chr(code) not in "\t\n\f\r"}
_CONTROL = re.compile(f"[{''.join(map(chr, _CONTROLS))}]")
# CJK punctuation and curly quotes end a URL, as no space follows it in such text.
_URL = re.compile(r"""https?://[^\s<>"`\\^{|}\u2018-\u201f\u3000-\u303f\uff00-\uff65]+""", re.IGNORECASE)
_BRACKET = re.compile(r"[][()]")


class Extract:
    def __init__(self, content: Content) -> None:
        self.parse = Parse(base=content.url)
        self._lines: list[str] = []
        self._length = 0

    @property
    def is_full(self) -> bool:
        return self._length > MAX_TEXT_LENGTH + 1

    def add_text(self, text: str) -> None:
        if self.is_full:
            return
        if lines := single_spaces(trimmed_lines(_without_controls(text).replace("\r", "\n"))):
            self._lines.append(lines)
            self._length += len(lines) + 1

    def add_link(self, href: str | None, anchor: str = "") -> None:
        if href and (href := href.strip()) and not href.startswith("#") and self._has_room_for_links:
            self.parse.add_link(href, one_line(anchor))

    def finish(self, title: str = "", *, find_urls: bool = True) -> Parse:
        """URLs that are spelt out in the text are links too. The first words stand in for a missing title."""
        parse = self.parse
        parse.text = "\n".join(self._lines)
        lines = (line[:_MADE_UP_TITLE_LENGTH].rstrip() for line in parse.text[:_TITLE_SEARCHED].split("\n"))
        parse.title = next(filter(_is_title, chain([one_line(title)], lines)), "")
        if parse.text and not parse.title:
            parse.title = one_line(unquote(parse.base.partition("?")[0].rpartition("/")[2]))
        known = set(parse.hrefs)
        for url in _urls_in(parse.text) if find_urls else ():
            if not self._has_room_for_links:
                break
            if url not in known:
                known.add(url)
                parse.add_link(url)
        return bounded(parse)

    @property
    def _has_room_for_links(self) -> bool:
        # One too many, by which `bounded` sees that some were lost.
        return len(self.parse.hrefs) <= MAX_LINKS


def _is_title(line: str) -> bool:
    return bool(_LETTER.search(line)) and not _NO_TITLE.fullmatch(line)


def one_line(text: str) -> str:
    return collapse(_without_controls(text)).strip()


def _without_controls(text: str) -> str:
    return text.translate(_CONTROLS) if _CONTROL.search(text) else text


def _urls_in(text: str) -> Iterator[str]:
    for match in _URL.finditer(text):
        url = _within_brackets(match[0]).rstrip(".,;:!?'*")
        if url.partition("//")[2]:
            yield url


def _within_brackets(url: str) -> str:
    """Up to the first bracket that it closes but did not open."""
    depth = 0
    for bracket in _BRACKET.finditer(url):
        depth += 1 if bracket[0] in "([" else -1
        if depth < 0:
            return url[: bracket.start()]
    return url
