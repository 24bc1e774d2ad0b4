"""Tells a page that is an empty shell until its scripts have run."""

from __future__ import annotations

import re
from html import unescape
from typing import NamedTuple

# A shell has a greeting, a notice, a menu or a footer at most.
MOST_TEXT = 800
_PLACEHOLDER_TEXT = 30
_SCRIPT = re.compile(rb"<script\b(?![^<>]*type=[\"']?[\w/+]*(?:json|template))")
_UNSEEN = re.compile(
    rb"<(script|style|noscript|template|title|svg)\b.*?(?:</\1|\Z)|<!--.*?(?:--(?=>)|\Z)", re.DOTALL
)
_CODE = re.compile(rb"<(script|style)\b.*?(?:</\1[^<>]*+>|\Z)", re.DOTALL)
_TAG = re.compile(rb"<[^<>]*+>|>")
_LINK = re.compile(rb"<(?:a|area|i?frame)\s")
# A spinner, or a word such as "Loading", and then the end of the element.
_PLACEHOLDER = b"|".join(
    rb"[^<]{0,80}+(?:<(?:div|p|span)\b[^<]{0,80}+){%d}(?:</[\w-]++>\s*+){%d}" % (depth, depth + 1)
    for depth in range(4)
)
# The element that a script fills. Frameworks' own names may hold a placeholder; a common name must be empty.
_MOUNT = re.compile(
    rb"<(?:(?:div|main|section)\s[^<>]*?\bid=[\"']?_*(?:[\w-]+-)?"
    rb"(?:next|nuxt|gatsby|svelte|react|vue|root|app|application|mount)(?=[\"'\s>])|\w+-(?:root|app)\b)"
    rb"[^<>]*+>(?:%s)"
    rb"|<(?:main|(?:div|section)\s[^<>]*?\bid=[\"']?(?:content|main|page|view|container)[\"']?)"
    rb"(?:\s[^<>]*+)?>\s*+</"
    rb"|>\s*+loading(?:\.\.\.|\xe2\x80\xa6|&hellip;)\s*+<" % _PLACEHOLDER
)


class Shown(NamedTuple):
    """How much a page shows without scripts."""

    characters: int
    links: int


def shown_by(html: bytes) -> Shown:
    seen = _UNSEEN.sub(b"", html.lower())
    text = unescape(_TAG.sub(b" ", seen).decode(errors="replace"))
    return Shown(len("".join(text.split())), len(_LINK.findall(seen)))


def is_shell(html: bytes) -> bool:
    lower = html.lower()
    if not _SCRIPT.search(lower):
        return False
    shown = shown_by(lower)
    if shown.characters <= _PLACEHOLDER_TEXT and not shown.links:
        return True
    return shown.characters <= MOST_TEXT and bool(_MOUNT.search(_CODE.sub(b"", lower)))
