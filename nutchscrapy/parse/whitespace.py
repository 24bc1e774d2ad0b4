"""Turning a run of text nodes and break marks into text."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import repeat

# Marks that stand between text nodes. An HTML parser never leaves a NUL in text.
LINE_BREAK = "\0"
WORD_BREAK = "\f"

ASCII_WHITESPACE = " \t\n\f\r"
# What Java's trim() removes.
TRIMMED = "".join(map(chr, range(33)))

# Long text is worked on in slices, since a list of its words would take many times its size.
_SLICE = 262_144


def collapse(text: str) -> str:
    """Make each run of ASCII whitespace one space. A no-break space stays."""
    return single_spaces(text.replace("\n", " "))


def trimmed_lines(text: str) -> str:
    """Without blank lines or indentation."""
    slices = []
    start = 0
    while start < len(text):
        end = text.find("\n", start + _SLICE) + 1 or len(text)
        slices.append("\n".join(filter(None, map(str.strip, text[start:end].split("\n")))))
        start = end
    return "\n".join(filter(None, slices))


def single_spaces(text: str) -> str:
    """As `collapse`, but newlines stay."""
    text = text.replace("\t", " ").replace("\f", " ").replace("\r", " ")
    while text.rfind("  ") >= 0:  # rfind is twice as quick as `in`
        text = text.replace("        ", " ").replace("  ", " ")
    return text


def page_text(pieces: list[str]) -> str:
    """As a browser shows it, with one newline between blocks. Empties `pieces`, to keep memory down."""
    raw = "".join(pieces)
    pieces.clear()
    if len(raw) <= _SLICE:
        return _lay_out(raw)
    slices: list[str] = []
    gap = ""
    for start in range(0, len(raw), _SLICE):
        part = gap + raw[start : start + _SLICE]
        words = part.rstrip(ASCII_WHITESPACE + LINE_BREAK)
        gap = LINE_BREAK if LINE_BREAK in part[len(words) :] else part[len(words) :][:1]
        if words:
            # A letter in front keeps the gap between this slice and the last from being trimmed.
            slices.append(_lay_out("x" + words)[1:] if slices else _lay_out(words))
    del raw
    return "".join(slices)


def _lay_out(raw: str) -> str:
    lines = map(str.strip, filter(None, raw.split(LINE_BREAK)), repeat(ASCII_WHITESPACE))
    return collapse(LINE_BREAK.join(filter(None, lines))).replace(LINE_BREAK, "\n")


def anchor_text(pieces: Iterable[str], limit: int) -> str:
    """By Nutch's rule: a space between text nodes, or a newline where a block or a blank node parts them."""
    text = separator = ""
    for piece in pieces:
        if piece == WORD_BREAK:
            continue
        if piece != LINE_BREAK and (words := piece[: 2 * limit].strip(ASCII_WHITESPACE)):
            text += separator + (words if words.isprintable() and "  " not in words else collapse(words))
            if len(text) >= limit:
                break
            separator = " "
        else:
            separator = "\n"
    return text[:limit].strip(TRIMMED)
