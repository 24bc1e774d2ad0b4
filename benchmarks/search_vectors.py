"""Queries by words and by meaning at a million sections, and the cost of embedding beside the bare model.

The sections are sentences of the manuals, ten to a page. Their vectors are random, which is the hardest case
for recall, and the queries' vectors come from the real model.
"""

from __future__ import annotations

import json
import random
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean, median, quantiles

import numpy as np
import pyarrow as pa
import tantivy

from benchmarks.manuals import MANUALS
from benchmarks.report import Figure, print_figures, progress
from benchmarks.search_questions import MODEL, questions
from benchmarks.search_web import paragraphs
from nutchscrapy.config import Config
from nutchscrapy.index.extension_points import LOCAL, Target
from nutchscrapy.index.search import Searcher
from nutchscrapy.index.search.analysis import Analysis
from nutchscrapy.index.search.files import SearchFiles
from nutchscrapy.index.search.layout import StoredSection
from nutchscrapy.index.search.model import load_model
from nutchscrapy.index.search.vectors import Rows, Vectors, embed_sections
from nutchscrapy.index.search.writer import SearchWriter
from nutchscrapy.store.files import Folder

MOST_FUSED_MS, MOST_WORD_MS, MOST_MB, LEAST_RECALL, MOST_EMBEDDING_RATIO = 100, 10, 1000, 0.95, 1.1
SECTIONS_PER_PAGE, CHARACTERS, DEPTH, BLOCK = 10, 200, 10, 65_536
QUESTIONS = [question for package in MANUALS for question in questions(package, "tuning")]


def run(scratch: Path, *, sections: int = 1_000_000, model: str = MODEL, keep: str = "") -> bool:
    texts, rng, root = paragraphs(), random.Random(1), Path(keep or scratch) / "large"
    sentences = [each for text in texts for each in re.split(r"(?<=\.) ", text) if 105 < len(each) < 190]
    config = Config(search_model=model, chunk_characters=CHARACTERS)
    if not root.exists():
        progress(f"Indexing {sections:,} sections")
        _index(root, config, _pages(sentences, sections // SECTIONS_PER_PAGE, SECTIONS_PER_PAGE))
    count, recall = _made_up_vectors(root, config)
    words = [re.findall(r"[A-Za-z]\w*", sentence) for sentence in rng.sample(sentences, len(QUESTIONS))]
    keywords = [" ".join(each[2 : 2 + rng.randint(1, 4)]) for each in words]
    figures = [
        Figure(
            "recall of the nearest ten", [f"{recall:.3f}"], f"at least {LEAST_RECALL}", recall >= LEAST_RECALL
        )
    ]
    for name, queries, used, most in (
        ("keywords by words", keywords, "", MOST_WORD_MS),
        ("questions by words", QUESTIONS, "", MOST_WORD_MS),
        ("keywords with the model", keywords, model, MOST_FUSED_MS),
        ("questions with the model", QUESTIONS, model, MOST_FUSED_MS),
    ):
        # A process of its own, for its peak memory.
        command = [sys.executable, "-m", __name__, str(root), used, *queries]
        times, megabytes = json.loads(subprocess.check_output(command))
        said = f"{median(times):.1f}, {fmean(times):.1f}, {quantiles(times, n=20)[-1]:.1f}"
        target = f"mean under {most}", fmean(times) < most
        figures.append(Figure(f"{name}: median, mean and 95th percentile CPU ms", [said], *target))
    figures.append(
        Figure("peak MB with the model", [f"{megabytes:.0f}"], f"under {MOST_MB}", megabytes < MOST_MB)
    )
    ratio = _embedding_ratio(scratch / "small", Config(search_model=model), texts)
    is_met = ratio <= MOST_EMBEDDING_RATIO
    figures.append(
        Figure(
            "embedding, CPU beside the bare model's",
            [f"{ratio:.2f}x"],
            f"at most {MOST_EMBEDDING_RATIO}x",
            is_met,
        )
    )
    return print_figures([f"{count:,} sections"], figures)


def _pages(texts: list[str], count: int, each: int) -> Iterator[pa.Table]:
    rng = random.Random(2)

    def page(number: int) -> dict[str, str]:
        start, host = rng.randrange(len(texts) - each), f"h{number % 100}.example"
        title = f"{' '.join(rng.choice(texts).split()[:4])} {number}"
        content = "\n".join(texts[start : start + each])
        return {"id": f"http://{host}/{number}", "host": host, "title": title, "content": content}

    for first in range(0, count, 4096):
        yield pa.Table.from_pylist(list(map(page, range(first, min(first + 4096, count)))))


def _index(root: Path, config: Config, batches: Iterator[pa.Table]) -> None:
    writer = SearchWriter(config, Target(LOCAL, "", Folder(root) / "index"))
    writer.reset()
    for batch in batches:
        writer.write(batch)
    writer.commit()


def _sections(root: Path, config: Config) -> tuple[SearchFiles, tantivy.Searcher, list[tantivy.DocAddress]]:
    files = SearchFiles(Folder(root) / "index", Analysis(config))
    reader = files.sections.reader()
    hits = reader.search(tantivy.Query.all_query(), reader.num_docs).hits
    return files, reader, [address for _, address in hits]


def _made_up_vectors(root: Path, config: Config) -> tuple[int, float]:
    """Store a vector for each section. Return their number, and the recall against exact search in floats."""
    model, (files, reader, addresses) = load_model(config), _sections(root, config)
    (files.folder / "vectors").delete_all()
    keys = np.unique(np.array(reader.fast_field_values("passage", addresses), np.uint64))
    vectors, rng = Vectors(files.folder, model), np.random.default_rng(3)
    queries, cosines = np.stack([model.query(each) for each in QUESTIONS]), []
    for start in range(0, len(keys), BLOCK):
        block = rng.standard_normal((len(keys[start : start + BLOCK]), model.dimensions), np.float32)
        block /= np.linalg.norm(block, axis=1, keepdims=True)
        vectors.add([Rows.of(keys[start : start + BLOCK], block)])
        cosines.append(queries @ block.T)
    exact = (keys[np.argpartition(row, -DEPTH)[-DEPTH:]].tolist() for row in np.hstack(cosines))
    found = (vectors.nearest(query, DEPTH).keys() for query in queries)
    return len(keys), fmean(len(ours & set(right)) / DEPTH for ours, right in zip(found, exact, strict=True))


def _embedding_ratio(root: Path, config: Config, texts: list[str]) -> float:
    """The bare model is given its tokens ready, and its output is dropped."""
    _index(root, config, _pages(texts, 200, 12))
    model, (files, reader, addresses) = load_model(config), _sections(root, config)
    inputs = [model.inputs(StoredSection.of(reader.doc(address)).passage) for address in addresses]
    began = time.process_time()
    for each in inputs:
        model.session.run(None, each)
    bare = time.process_time() - began
    embed_sections(files, model, progress)
    return (time.process_time() - began - bare) / bare


def _time_queries(root: str, model: str, *queries: str) -> None:
    searcher, times = Searcher(root, Config(search_model=model)), []
    searcher.search("warm up")
    for query in queries:
        began = time.process_time()
        searcher.search(query)
        times.append((time.process_time() - began) * 1000)
    # The peak of `resource` would include the parent's.
    peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    print(json.dumps([times, int(peak[1]) / 1024]))


if __name__ == "__main__":
    _time_queries(*sys.argv[1:])
