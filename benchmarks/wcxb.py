"""Pages and their main text from WCXB, by Murrough Foley (CC BY 4.0), and its measure."""

from __future__ import annotations

import gzip
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from urllib.parse import urlsplit

from benchmarks.report import BenchmarkError, Figure
from nutchscrapy.parse.document import Content

KINDS = ("article", "forum", "product", "collection", "listing", "documentation", "service")
COLUMNS = ("all", *KINDS)


@dataclass(frozen=True, slots=True)
class Page:
    name: str
    url: str
    kind: str
    html: bytes
    main_text: str

    @property
    def content(self) -> Content:
        return Content(self.url, self.html, "text/html", "text/html; charset=utf-8")

    @property
    def domain(self) -> str:
        return (urlsplit(self.url).hostname or self.name).removeprefix("www.")


def pages_of(checkout: Path, split: str) -> Iterator[Page]:
    files = sorted((checkout / split / "ground-truth").glob("*.json"))
    if not files:
        raise BenchmarkError(f"name a checkout of WCXB: there is no {checkout / split}/ground-truth")
    for file in files:
        labels = json.loads(file.read_bytes())
        kind = labels.get("_internal", {}).get("page_type", "article")
        kind = kind if isinstance(kind, str) else kind.get("primary", "article")
        yield Page(
            file.stem,
            labels.get("url") or "",
            "collection" if kind == "category" else kind,
            gzip.decompress((checkout / split / "html" / f"{file.stem}.html.gz").read_bytes()),
            labels["ground_truth"].get("main_content") or "",
        )


def words_of(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def word_f1(found: str, wanted: str) -> float:
    ours, theirs = Counter(words_of(found)), Counter(words_of(wanted))
    total = ours.total() + theirs.total()
    return 2 * (ours & theirs).total() / total if total else 1.0


def figure_of(name: str, pages: Sequence[Page], scores: Sequence[float]) -> Figure:
    """The mean score, for each of COLUMNS."""
    pairs = list(zip(pages, scores, strict=True))
    means = (fmean(score for page, score in pairs if kind in ("all", page.kind)) for kind in COLUMNS)
    return Figure(name, [f"{mean:.3f}" for mean in means])
