"""Hits on a terminal or in a pipe. Crawled text cannot put a control code in either."""

from __future__ import annotations

import json
import os
import shutil
import sys
import textwrap

from nutchscrapy.index.search.results import Results
from nutchscrapy.text import printable

_BOLD, _UNDERLINED, _GREEN, _PLAIN = "\x1b[1m", "\x1b[4m", "\x1b[32m", "\x1b[0m"
# One character each while a snippet is wrapped. `printable` leaves none of them in crawled text.
_MARK, _UNMARK = "\x01", "\x02"
_WIDEST = 110


def print_json(results: Results) -> None:
    for hit in results.hits:
        record = {
            "url": hit.url,
            "title": hit.title,
            "snippet": hit.snippet.text,
            "score": round(hit.score, 4),
        }
        record |= {"site": hit.site, "highlights": hit.snippet.highlights}
        record |= {"anchor": hit.anchor, "headings": hit.headings, "title_highlights": hit.title_highlights}
        line = json.dumps(record, ensure_ascii=False)
        print(line if line.isprintable() else json.dumps(record))


def print_table(results: Results, start: int = 0) -> None:
    on_screen = sys.stdout.isatty()
    styled = on_screen and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    bold, underlined, green, plain = (_BOLD, _UNDERLINED, _GREEN, _PLAIN) if styled else ("",) * 4
    digits = len(str(start + len(results.hits)))
    indent = " " * (digits + 2)
    width = min(shutil.get_terminal_size().columns, _WIDEST) if on_screen else sys.maxsize
    for number, hit in enumerate(results.hits, start + 1):
        title = "".join(
            f"{bold}{underlined * is_highlighted}{printable(text)}{plain}"
            for text, is_highlighted in hit.title_pieces()
        )
        print(f"{number:{digits}}. {title}  ({hit.score:.2f})")
        print(f"{indent}{green}{printable(hit.link)}{plain}")
        marked = "".join(
            f"{_MARK}{printable(text)}{_UNMARK}" if is_highlighted else printable(text)
            for text, is_highlighted in hit.snippet.pieces()
        )
        for line in textwrap.wrap(marked, width, initial_indent=indent, subsequent_indent=indent):
            print(line.replace(_MARK, bold).replace(_UNMARK, plain))
        print()
