"""How often the language is right, on those pages of Debian's translated manuals that are in one language."""

from __future__ import annotations

import re
from collections import Counter
from contextlib import closing
from pathlib import Path

import turbohtml

from benchmarks.report import BenchmarkError, Figure, print_figures, progress
from nutchscrapy.config import Config
from nutchscrapy.parse.document import Content
from nutchscrapy.parse.parsers import Parsers

MANUALS = ("aptitude", "debian-reference", "FAQ", "installation-guide-amd64", "maint-guide")
TARGET = 0.98
# A translation is named like `index.zh-cn.html`, or is in a folder like `zh_CN`.
_LANGUAGE = re.compile(r"\.([a-z]{2})(?:-\w\w)?\.html$|/([a-z]{2})(?:_\w\w)?/[^/]+$")
# A paragraph of a translation that has not been translated is in the English manual too.
_MOST_UNTRANSLATED = 0.05


def _paragraphs(body: bytes) -> list[str]:
    """The first words of each, since the references within a paragraph are translated even if it is not."""
    texts = (paragraph.text.split() for paragraph in turbohtml.parse(body).select("p"))
    return [" ".join(words[:6]) for words in texts if len("".join(words)) > 40]


def run(scratch: Path, *, folder: str = "/usr/share") -> bool:
    """Install the packages `installation-guide-amd64`, `debian-faq-*`, `debian-reference-*`, and the like."""
    pages = [
        (path, named[1] or named[2], _paragraphs(path.read_bytes()))
        for path in sorted(Path(folder).rglob("*.html"))
        if any(manual in str(path) for manual in MANUALS) and not path.is_symlink()
        if (named := _LANGUAGE.search(str(path)))
    ]
    if not pages:
        raise BenchmarkError(f"{folder} has none of Debian's translated manuals: {', '.join(MANUALS)}")
    english = {start for _, language, starts in pages if language == "en" for start in starts}
    counts, right = Counter(), Counter()
    with closing(Parsers(Config())) as parsers:
        for path, language, starts in pages:
            untranslated = 0 if language == "en" else sum(start in english for start in starts)
            if starts and untranslated <= _MOST_UNTRANSLATED * len(starts):
                found = parsers.parse(
                    Content("http://127.0.0.1/", path.read_bytes(), "text/html", "")
                ).language
                counts[language] += 1
                right[language] += found == language
                if found != language:
                    progress(f"{path}: {found}")
    figures = [
        Figure(code, [str(counts[code]), f"{right[code] / counts[code]:.1%}"]) for code in sorted(counts)
    ]
    share = right.total() / counts.total()
    figures.append(
        Figure("all", [str(counts.total()), f"{share:.1%}"], f"at least {TARGET:.0%}", share >= TARGET)
    )
    return print_figures(["pages", "right"], figures)
