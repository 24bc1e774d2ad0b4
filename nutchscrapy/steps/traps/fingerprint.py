"""What a page says, apart from its furniture and its clocks."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable
from typing import NamedTuple

from selectolax.lexbor import LexborNode

from nutchscrapy.maintext import main_text, text_within
from nutchscrapy.parse.document import Content

HTML_TYPES = ("text/html", "application/xhtml+xml")
# Scripts that put no spaces between words are taken a character at a time.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
WORD = re.compile(rf"[^\W_{_UNSPACED}]+|[{_UNSPACED}]")

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6},? )?"
_CLOCK = re.compile(
    r"(?<![^\W_])(?:"
    r"\d{4}-\d\d-\d\d(?:t[\d:.+-]{5,24}z?)?|\d{1,2}[/.]\d{1,2}[/.]\d{4}|\d{4}/\d\d?/\d\d?"
    r"|\d\d?:\d\d(?::\d\d(?:[.,]\d{1,9})?)?(?: ?[ap]m)?"
    rf"|{_DAY}(?:\d\d?(?:st|nd|rd|th)? {_MONTH}|{_MONTH} {{1,2}}\d\d?(?:st|nd|rd|th)?)"
    r",? (?:[\d:]{8} )?\d{4}"
    r"|\d{1,4} (?:second|sec|minute|min|hour|day|week|month|year)s? ago"
    r"|\d{1,4}\.\d{1,20} ?(?:ms|s|secs?|seconds)|1\d{9}(?:\d{3}|\.\d{1,9})?"
    r")(?![^\W_])"
)
_DIGIT = re.compile(r"\d")
_TIME_OF_DAY = re.compile(r"(?<![\w:+-])\d\d?:\d\d(?![\d:])")
# So many different times are a timetable, and no clock.
_TIMETABLE = 5
_MEDIA = "img, video, audio, source, embed, object"
# A picture that loads late has its address in an attribute of the site's choosing, and a blank in `src`.
_ADDRESS = re.compile(r"src|^data(?:-original|-url)?$")


class Gist(NamedTuple):
    title: str
    # In lower case, a line for each block, without times and dates.
    text: str
    # The addresses of the pictures and players among that text.
    media: tuple[str, ...] = ()

    @classmethod
    def within(cls, main: LexborNode) -> Gist:
        title = main.parser.css_first("title")
        shown = [node for node in main.css(_MEDIA) if node.attrs.get("width") not in ("0", "1")]
        return cls(
            " ".join(title.text().lower().split()) if title else "",
            without_clocks(text_within(main)),
            tuple(address for node in shown for address in _addresses(node)),
        )


def _addresses(node: LexborNode) -> list[str]:
    return [value for name, value in node.attributes.items() if value and _ADDRESS.search(name)]


def fingerprint(content: Content, text: str = "") -> bytes:
    """Eight bytes that change with a page's main text, and not with its menus, adverts or clocks.

    For a document that is not HTML, give its parsed `text`. Without any text, the body stands for it.
    """
    # A clock beside a forum's times of posting would pass for part of a timetable.
    said = _without_times(main_text(content) if content.mime_type in HTML_TYPES else text)
    return digest(words) if (words := said.split()) else hashlib.blake2b(content.body, digest_size=8).digest()


def without_clocks(text: str) -> str:
    """In lower case. A timetable stays."""
    if text.count(":") >= _TIMETABLE and len(set(_TIME_OF_DAY.findall(text))) >= _TIMETABLE:
        text = _TIME_OF_DAY.sub(lambda time: time[0].replace(":", "h"), text)
    return _without_times(text)


def _without_times(text: str) -> str:
    lines = text.lower().split("\n")
    return "\n".join(_CLOCK.sub(" ", line) if _DIGIT.search(line) else line for line in lines)


def digest(words: Iterable[str]) -> bytes:
    return hashlib.blake2b(" ".join(words).encode(errors="replace"), digest_size=8).digest()
