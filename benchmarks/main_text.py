"""Word F1 and CPU time of main text on a checkout of WCXB, beside trafilatura's if that is installed."""

from __future__ import annotations

import gzip
import json
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean

from benchmarks.report import Figure, print_figures
from benchmarks.wcxb import COLUMNS, Page, figure_of, pages_of, word_f1
from nutchscrapy.maintext import main_text
from nutchscrapy.parse.html.text import visible_text
from nutchscrapy.parse.html.tree import tree_of
from nutchscrapy.parse.main_text.markdown import of_html

_LEAST_F1 = 0.90

Extractor = Callable[[Page], str]


def run(scratch: Path, *, wcxb: str = "", split: str = "test", news: str = "") -> bool:
    """The network was trained on the dev split. `news` names a checkout of article-extraction-benchmark."""
    pages = list(pages_of(Path(wcxb), split))
    articles = _articles(Path(news)) if news else []
    figures, on_news = [], {}
    for name, extract in _extractors().items():
        texts, cost = _timed(extract, pages)
        scores = _scores(texts, pages)
        figure = figure_of(name, pages, scores)
        figure = replace(figure, values=[*figure.values, f"{cost:.2f}"])
        if name == "main text" and split == "test":
            figure = replace(figure, target=f"at least {_LEAST_F1}", met=fmean(scores) >= _LEAST_F1)
        figures.append(figure)
        if articles:
            on_news[name] = fmean(_scores(_timed(extract, articles)[0], articles))
    markdown = _timed(lambda page: next(of_html([page.content])), pages)[1]
    figures.append(Figure("Markdown", [*[""] * len(COLUMNS), f"{markdown:.2f}"]))
    for name, score in on_news.items():
        figures.append(Figure(f"{name}, on news", [f"{score:.3f}"]))
    return print_figures((*COLUMNS, "CPU ms, with parsing"), figures)


def _extractors() -> dict[str, Extractor]:
    extractors: dict[str, Extractor] = {
        "whole text": lambda page: visible_text(tree_of(page.content)),
        "main text": lambda page: main_text(page.content),
    }
    if find_spec("trafilatura"):
        from trafilatura import extract

        extractors["trafilatura"] = lambda page: extract(page.html) or ""
        extractors["trafilatura without comments"] = lambda page: (
            extract(page.html, include_comments=False) or ""
        )
    return extractors


def _articles(checkout: Path) -> list[Page]:
    return [
        Page(
            name,
            labels["url"],
            "article",
            gzip.decompress((checkout / "html" / f"{name}.html.gz").read_bytes()),
            labels["articleBody"],
        )
        for name, labels in json.loads((checkout / "ground-truth.json").read_bytes()).items()
    ]


def _timed(extract: Extractor, pages: Sequence[Page]) -> tuple[list[str], float]:
    """The texts, and the CPU milliseconds that one took."""
    for page in pages[:3]:  # loads what is loaded once
        extract(page)
    start = time.process_time()
    texts = list(map(extract, pages))
    return texts, (time.process_time() - start) * 1000 / len(pages)


def _scores(texts: Sequence[str], pages: Sequence[Page]) -> list[float]:
    return [word_f1(text, page.main_text) for text, page in zip(texts, pages, strict=True)]
