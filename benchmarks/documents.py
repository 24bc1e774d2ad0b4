"""The words that we find in PDF and office files, beside those that Apache Tika finds."""

from __future__ import annotations

import re
import resource
import time
from collections import Counter, defaultdict
from contextlib import closing
from pathlib import Path

from benchmarks.report import BenchmarkError, Figure, print_figures, progress
from nutchscrapy.config import Config
from nutchscrapy.parse.document import Content
from nutchscrapy.parse.mime import mime_type
from nutchscrapy.parse.parsers import Parsers

TARGET = 0.98
_WORD = re.compile(r"\w+")


def words_of(text: str) -> Counter[str]:
    # Tika keeps the hyphens that show only at the end of a line.
    return Counter(_WORD.findall(text.lower().replace("\xad", "").replace("\u200b", "")))


def run(scratch: Path, *, folder: str = "", texts: str = "") -> bool:
    """`folder` holds the documents. `texts` holds Tika's text of each that it can read, as `NAME.txt`."""
    paths = sorted(Path(folder).glob("*.*")) if folder and texts else []
    if not paths:
        raise BenchmarkError("give --folder, with documents, and --texts, with Tika's text of each")
    counts = defaultdict(Counter)
    seconds = time.process_time()
    with closing(Parsers(Config())) as parsers:
        for path in paths:
            url, body = f"http://127.0.0.1/{path.name}", path.read_bytes()
            parse = parsers.parse(Content(url, body, mime_type("", url, body), ""))
            if not (text := Path(texts, f"{path.name}.txt")).exists():
                continue
            if failed := parse is None or parse.failed:
                progress(f"{path.name}: {parse.status if parse else 'no parser'}")
            theirs, ours = words_of(text.read_text()), words_of("" if failed else parse.text)
            for kind in (path.suffix, "all"):
                counts[kind].update(
                    files=1, failed=int(failed), words=theirs.total(), found=(theirs & ours).total()
                )
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = time.process_time() - seconds + children.ru_utime + children.ru_stime
    figures = []
    for kind, count in sorted(counts.items()):
        share = count["found"] / max(1, count["words"])
        values = [str(count["files"]), str(count["failed"]), f"{count['words']:,}", f"{share:.1%}"]
        target = (f"at least {TARGET:.0%}", share >= TARGET) if kind == "all" else ()
        figures.append(Figure(kind, values, *target))
    figures.append(Figure(f"CPU seconds for {len(paths)} files", [f"{seconds:.1f}"]))
    return print_figures(["files", "failed", "Tika's words", "of which we find"], figures)
