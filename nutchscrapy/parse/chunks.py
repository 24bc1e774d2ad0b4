"""A page's Markdown as chunks: its sections, cut to a bounded size. Search and `export -chunks` share them.

Sections are never joined, so a change in one moves no boundary in another.
"""

from __future__ import annotations

import html
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

_FENCE = re.compile(r"[ >]*(?:(?:[-*+:]|\d+[.)]) +)*(`{3,}(?=[^`]*$)|~{3,})")
_HEADING = re.compile(r"(#{1,6}) ")
_ANCHOR = re.compile(r" \{#([^\s{}]+)\}$")
_TABLE_RULE = r"[ >]*\|(?: *:?-+:? *\|)+ *"
_TABLE_HEAD = re.compile(rf".*\n{_TABLE_RULE}\n")
# A term of a definition list, such as a function in a manual, stands below every heading.
_TERM_LEVEL = 7
_LONGEST_HEADING = 200
# Where to cut a long block, best first: after a line, a sentence or a word.
_CUTS = tuple(map(re.compile, (r"(?s).*\n", r"(?s).*(?:[.!?] |[。！？])", r"(?s).* ")))

# Each starts with a plain character or class, which the engine can skip ahead to.
_LINE_START = re.compile(
    rf"\n(?:{_TABLE_RULE}$|-{{3,}}$|(?:[ >]|#{{1,6}} |[-*+:] |\d+\. |\| )+)", re.MULTILINE
)
_INLINE = re.compile(
    r"""[\\`\]!\[*~|<&](?:
      (?<=\\)(?:(?P<escaped>[!-/:-@\[-`{-~])|$)
    | (?<=`)(?P<ticks>`*+)(?P<code>.{1,2000}?)(?<!`)`(?P=ticks)(?!`)
    | (?<=\])\((?:<[^<>\n]*+>|(?:[^()\s\\]++|\\.|\([^()\s]*+\))*+)\)
    | (?<=<)(?P<address>[a-z]+:[^<>\s]++)>
    | (?<=&)(?P<entity>\#?\w++;)
    | (?<=\|)(?P<gap>)
    | (?<=!)\[ | (?<=\[) | (?<=\*)\** | (?<=~)~)""",
    re.MULTILINE | re.VERBOSE,
)


class Chunk(NamedTuple):
    # The fragment of a URL that leads to the section or to the nearest one above it, or "".
    anchor: str
    # From the outermost to the section's own, as plain text.
    headings: tuple[str, ...]
    markdown: str
    # Without markup, one line for each paragraph, list item, table row or line of code.
    text: str


def chunks_of(markdown: str, size: int) -> Iterator[Chunk]:
    """Chunks of at most `size` characters. A line that ends in ` {#id}` starts a section with that anchor."""
    path: list[tuple[int, str, str]] = []
    blocks: list[str] = []
    has_text = False

    def section() -> Iterator[Chunk]:
        anchor = next((anchor for _, _, anchor in reversed(path) if anchor), "")
        headings = tuple(heading for _, heading, _ in path if heading)
        for piece in _packed(blocks, size):
            if text := plain_text(piece):
                yield Chunk(anchor, headings, piece, text)

    for block, level in _blocks(markdown):
        if level:
            # A heading that has only subsections opens the first of them.
            if has_text or (path and path[-1][0] >= level):
                yield from section()
                blocks = []
            mark = _ANCHOR.search(block)
            block = block[: mark.start()] if mark else block
            path = [each for each in path if each[0] < level]
            path.append((level, plain_text(block)[:_LONGEST_HEADING], mark[1] if mark else ""))
        has_text = not level
        blocks.append(block)
    yield from section()


def plain_text(markdown: str) -> str:
    parts = (
        "\n".join(_code_lines(block))
        if _FENCE.match(block.partition("\n")[0])
        else _INLINE.sub(_unmarked, _LINE_START.sub("\n", f"\n{block}"))
        for block, _ in (_blocks(markdown) if "```" in markdown or "~~~" in markdown else [(markdown, 0)])
    )
    lines = (line for part in parts for line in part.split("\n") if line)
    tidy = [
        line.strip() if line.isprintable() and "  " not in line else " ".join(line.split()) for line in lines
    ]
    return "\n".join(filter(None, tidy))


def _unmarked(found: re.Match[str]) -> str:
    kind = found.lastgroup
    if kind == "entity":
        return html.unescape(found[0])
    return "" if kind is None else " " if kind == "gap" else found[kind]


def _code_lines(block: str) -> list[str]:
    lines = block.split("\n")[1:]
    return lines[:-1] if lines and _FENCE.match(lines[-1]) else lines


def _blocks(markdown: str) -> Iterator[tuple[str, int]]:
    """Paragraphs, lists, tables, fenced code and headings, each with its level if it starts a section."""
    lines: list[str] = []
    fence = ""
    for line in [*markdown.split("\n"), ""]:
        if fence:
            lines.append(line)
            if line.lstrip(" >").startswith(fence) and not line.strip(f" >{fence[0]}"):
                yield "\n".join(lines), 0
                lines, fence = [], ""
            continue
        heading, opening = _HEADING.match(line), ("```" in line or "~~~" in line) and _FENCE.match(line)
        is_term = line.endswith("}") and _ANCHOR.search(line)
        if lines and (heading or is_term or opening or not line.strip()):
            yield "\n".join(lines), 0
            lines = []
        if opening:
            lines, fence = [line], opening[1]
        elif heading or is_term:
            yield line, len(heading[1]) if heading else _TERM_LEVEL
        elif line.strip():
            lines.append(line)
    if lines:
        yield "\n".join(lines).rstrip(), 0


def _packed(blocks: Iterable[str], size: int) -> Iterator[str]:
    """A block that fits in a chunk stays whole."""
    chunk = ""
    for block in blocks:
        room = size - len(chunk) - 2
        for piece in [block] if len(block) <= size else _split(block, size, room):
            if chunk and len(chunk) + 2 + len(piece) > size:
                yield chunk
                chunk = ""
            chunk = f"{chunk}\n\n{piece}" if chunk else piece
    if chunk:
        yield chunk


def _split(block: str, size: int, room: int) -> Iterator[str]:
    """Each piece of a table has its header, and each piece of code its fences. The first fills `room`."""
    first, head, tail = block.partition("\n")[0], "", ""
    if len(first) < size // 4 and (fence := _FENCE.match(first)):
        head, tail = f"{first}\n", f"\n{' ' * fence.start(1)}{fence[1]}"
        block = "\n".join(_code_lines(block))
    elif (header := _TABLE_HEAD.match(block)) and header.end() < size // 2:
        head, block = header[0], block[header.end() :]
    start, frame = 0, len(head) + len(tail)
    length = (room if room - frame > size // 2 else size) - frame
    while start < len(block):
        end = start + length
        if end < len(block):
            cuts = (cut.match(block, start + (0 if head else length // 3), end) for cut in _CUTS)
            end = next((cut.end() for cut in cuts if cut), end)
        if piece := block[start:end].rstrip():
            yield f"{head}{piece}{tail}"
        start, length = end, size - frame
