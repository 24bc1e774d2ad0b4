"""Tidying the white space of text."""

from __future__ import annotations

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
