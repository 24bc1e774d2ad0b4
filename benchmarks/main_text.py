"""Word F1 and CPU time of main text on WCXB, beside trafilatura's if that is installed.

python -m benchmarks.main_text WCXB [--split test] [--news CHECKOUT]

The network was trained on the dev split.
`--news` names a checkout of scrapinghub/article-extraction-benchmark.
"""

from __future__ import annotations

import argparse
import gzip
import json
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean

from benchmarks import wcxb
from benchmarks.report import Figure, print_figures
from nutchscrapy.maintext import main_text
from nutchscrapy.parse.html.text import visible_text
from nutchscrapy.parse.html.tree import tree_of
from nutchscrapy.parse.main_text.markdown import of_html

_LEAST_F1 = 0.90

Extractor = Callable[[wcxb.Page], str]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--split", choices=("dev", "test"), default="dev")
    parser.add_argument("--news", type=Path)
    arguments = parser.parse_args()
    pages = list(wcxb.pages_of(arguments.checkout, arguments.split))
    news = _news(arguments.news) if arguments.news else []
    figures, on_news = [], {}
    for name, extract in _extractors().items():
        texts, cost = _timed(extract, pages)
        scores = _scores(texts, pages)
        figure = wcxb.figure(name, pages, scores)
        figure = replace(figure, values=[*figure.values, f"{cost:.2f}"])
        if name == "main text" and arguments.split == "test":
            figure = replace(figure, target=f"at least {_LEAST_F1}", met=fmean(scores) >= _LEAST_F1)
        figures.append(figure)
        if news:
            on_news[name] = fmean(_scores(_timed(extract, news)[0], news))
    markdown = _timed(lambda page: of_html(page.content), pages)[1]
    figures.append(Figure("Markdown", [*[""] * len(wcxb.COLUMNS), f"{markdown:.2f}"]))
    for name, score in on_news.items():
        figures.append(Figure(f"{name}, on news", [f"{score:.3f}"]))
    return 0 if print_figures((*wcxb.COLUMNS, "CPU ms, with parsing"), figures) else 1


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


def _news(checkout: Path) -> list[wcxb.Page]:
    return [
        wcxb.Page(
            name,
            labels["url"],
            "article",
            gzip.decompress((checkout / "html" / f"{name}.html.gz").read_bytes()),
            labels["articleBody"],
        )
        for name, labels in json.loads((checkout / "ground-truth.json").read_bytes()).items()
    ]


def _timed(extract: Extractor, pages: Sequence[wcxb.Page]) -> tuple[list[str], float]:
    """The texts, and the CPU milliseconds that one took."""
    for page in pages[:3]:  # loads what is loaded once
        extract(page)
    start = time.process_time()
    texts = list(map(extract, pages))
    return texts, (time.process_time() - start) * 1000 / len(pages)


def _scores(texts: Sequence[str], pages: Sequence[wcxb.Page]) -> list[float]:
    return [wcxb.word_f1(text, page.main_text) for text, page in zip(texts, pages, strict=True)]


if __name__ == "__main__":
    sys.exit(main())
