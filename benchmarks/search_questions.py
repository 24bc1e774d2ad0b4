"""Mean reciprocal rank in ten hits for questions about two manuals, by words alone and with a model.

The questions and their right pages are model-labelled. They were split at random before any tuning, and the
ranking was tuned on one half and on 80 `extra` ones, never on the other half.
The model alone ranks pages by the nearest of the same sections.
"""

from __future__ import annotations

import csv
import time
from collections import Counter
from pathlib import Path
from statistics import fmean

import tantivy

from benchmarks.manuals import MANUALS
from benchmarks.report import Figure, print_figures, progress
from benchmarks.search_quality import DEPTH, Engine, bm25, crawl_manual, engine_of, reciprocal_ranks, texts_of
from nutchscrapy.config import Config
from nutchscrapy.index.search import Searcher
from nutchscrapy.index.search.analysis import Analysis
from nutchscrapy.index.search.files import SearchFiles
from nutchscrapy.index.search.model import load_model
from nutchscrapy.index.search.snapshot import Snapshot
from nutchscrapy.index.search.vectors import Vectors
from nutchscrapy.store.files import Folder

QUESTIONS = Path(__file__).with_suffix(".tsv")
MODEL = "Xenova/all-MiniLM-L6-v2"
LEAST_BY_WORDS, LEAST_WITH_A_MODEL = 0.55, 0.72
FUSED_DEPTH, FUSION_CONSTANT = 50, 60


def run(scratch: Path, *, half: str = "held-out", only: str = "", model: str = MODEL, keep: str = "") -> bool:
    """`keep` is a folder in which the crawls and their vectors last from one run to the next."""
    ranks: dict[str, dict[str, list[float]]] = {}
    packages = [package for package in MANUALS if package.startswith(only)]
    for package in packages:
        crawl = crawl_manual(Path(keep or scratch) / package, package)
        searcher = Searcher(crawl, Config(search_model=model))
        began = time.process_time()
        searcher.refresh(progress)
        progress(f"{package}: indexed and embedded in {time.process_time() - began:.0f} CPU seconds")
        plain, by_model = bm25(texts_of(crawl), stems=True, depth=FUSED_DEPTH), model_alone(crawl, model)
        engines = {
            "plain BM25": plain,
            "the model alone": by_model,
            "their rank fusion": rank_fusion(plain, by_model),
            "ours by words": engine_of(Searcher(crawl)),
            "ours with the model": engine_of(searcher),
        }
        for name, engine in engines.items():
            ranks.setdefault(name, {})[package] = reciprocal_ranks(engine, questions(package, half))

    means = {name: fmean(rank for each in ranks[name].values() for rank in each) for name in ranks}
    bars = {
        "ours by words": max(LEAST_BY_WORDS, means["plain BM25"]),
        "ours with the model": max(LEAST_WITH_A_MODEL, *list(means.values())[:3]),
    }
    figures = []
    for name, mean in means.items():
        values = [f"{each:.3f}" for each in (*map(fmean, ranks[name].values()), mean)]
        target = (f"over {bars[name]:.3f}", mean > bars[name]) if name in bars else ()
        figures.append(Figure(name, values, *target))
    return print_figures([*packages, "all"], figures)


def questions(package: str, half: str) -> dict[str, set[str]]:
    with QUESTIONS.open(newline="") as file:
        return {
            row["question"]: {f"/{page}.html" for page in row["pages"].split()}
            for row in csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
            if (row["half"], row["manual"]) == (half, package)
        }


def model_alone(crawl: Path, name: str) -> Engine:
    config = Config(search_model=name)
    model, files = load_model(config), SearchFiles(Folder(crawl) / "index", Analysis(config))
    snapshot = Snapshot(files, files.pages.reader(), files.sections.reader(), public=False)
    pages = snapshot.pages(tantivy.Query.all_query(), snapshot.size)[1]
    urls, vectors = (
        {each.page: snapshot.page(each.address).url for each in pages},
        Vectors(files.folder, model),
    )

    def search(question: str) -> list[str]:
        cosines = vectors.nearest(model.query(question), FUSED_DEPTH * DEPTH)
        sections = snapshot.sections_with("passage", cosines, 10 * len(cosines))
        nearest = sorted(sections, key=lambda section: -cosines[section[1]])
        return list(dict.fromkeys(urls[page] for page, _, _ in nearest))[:FUSED_DEPTH]

    return search


def rank_fusion(*engines: Engine) -> Engine:
    def search(question: str) -> list[str]:
        scores: Counter[str] = Counter()
        for engine in engines:
            scores.update({url: 1 / (FUSION_CONSTANT + rank) for rank, url in enumerate(engine(question), 1)})
        return [url for url, _ in scores.most_common()]

    return search
