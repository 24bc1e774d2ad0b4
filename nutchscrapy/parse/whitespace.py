"""Turning a run of text nodes and break marks into text."""

from __future__ import annotations

from collections.abc import Iterable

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
