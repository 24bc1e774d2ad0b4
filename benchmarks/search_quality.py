"""Mean reciprocal rank in the first ten hits, for every entry of a manual's index, beside plain BM25.

The ranking was tuned on PostgreSQL's whole entries. Python's manual was held out, and has the target. Its
whole entries name their module, which leaves BM25 little to get wrong; the headwords were added for that.
Each headword is also typed with one slip in a word of five letters or more.
"""

from __future__ import annotations

import random
import re
import string
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from statistics import fmean
from urllib.parse import urlsplit

import tantivy

import nutchscrapy
from benchmarks.lab_web import HOSTS, LabWeb, claim_port
from benchmarks.manuals import MANUALS
from benchmarks.report import BenchmarkError, Figure, print_figures, progress
from benchmarks.runs import run_ours
from benchmarks.search_entries import INDEX_PAGES, queries_of
from nutchscrapy.config import Config
from nutchscrapy.config.objects import name_of
from nutchscrapy.index.search import Searcher

HELD_OUT = "python3.11-doc"
LEAST_GAIN = 0.2
LEAST_KEPT = 0.9
DEPTH, DEPTH_AFTER_A_SLIP = 10, 3

Engine = Callable[[str], list[str]]


def run(scratch: Path, *, only: str = "", keep: str = "", every: int = 1) -> bool:
    """`keep` is a folder in which the crawls last. With `every`, only one query in so many is run."""
    figures = [
        figure
        for package in MANUALS
        if package.startswith(only)
        for figure in _measure(crawl_manual(Path(keep or scratch) / package, package), package, every)
    ]
    columns = ["queries", "BM25", "BM25, stemmed", "nutchscrapy", "gain on the better", "a perfect engine's"]
    return print_figures(columns, figures)


def _measure(crawl: Path, package: str, every: int) -> Iterator[Figure]:
    texts = texts_of(crawl)
    crawled = {urlsplit(url).path for url in texts}
    # Snippets play no part in the order.
    searcher = Searcher(crawl, Config(search_summariser=name_of(lambda *_: "")))
    searcher.refresh(progress)
    engines = [bm25(texts, stems=False), bm25(texts, stems=True), engine_of(searcher)]
    for kind, whole in (("whole entries", True), ("headwords", False)):
        listed = queries_of(MANUALS[package], whole=whole)
        queries = dict([(query, paths) for query, paths in listed.items() if paths & crawled][::every])
        each_rank = [reciprocal_ranks(engine, queries) for engine in engines]
        *plain, ours = ranks = list(map(fmean, each_rank))
        gain, most = ours / max(plain) - 1, 1 / max(plain) - 1
        values = [f"{len(queries):,}", *(f"{rank:.3f}" for rank in ranks), f"{gain:+.1%}", f"{most:+.1%}"]
        if package == HELD_OUT:
            yield Figure(f"{package}, {kind}", values, f"at least +{LEAST_GAIN:.0%}", gain >= LEAST_GAIN)
        else:
            yield Figure(f"{package}, {kind}", values)
    found = [
        query for query, rank in zip(queries, each_rank[-1], strict=True) if rank >= 1 / DEPTH_AFTER_A_SLIP
    ]
    rng = random.Random(1)
    slipped = {typed: queries[query] for query in found if (typed := with_a_slip(query, rng))}
    kept = fmean(rank >= 1 / DEPTH_AFTER_A_SLIP for rank in reciprocal_ranks(engines[-1], slipped))
    values = [f"{len(slipped):,}", "", "", f"{kept:.1%}", "", ""]
    name = f"{package}, headwords that stay in the first three after a slip"
    yield Figure(name, values, f"at least {LEAST_KEPT:.0%}", kept >= LEAST_KEPT)


def with_a_slip(query: str, rng: random.Random) -> str | None:
    """A letter is left out, added or replaced, or two are swapped."""
    if not (words := list(re.finditer("[A-Za-z]{5,}", query))):
        return None
    word, letter = rng.choice(words), rng.choice(string.ascii_lowercase)
    place = rng.randrange(word.start(), word.end())
    start, end = query[:place], query[place:]
    swapped = [end[1] + end[0] + end[2:]] if place + 1 < word.end() else []
    typed = start + rng.choice([end[1:], letter + end, letter + end[1:], *swapped])
    return typed if typed.lower() != query.lower() else with_a_slip(query, rng)


def texts_of(crawl: Path) -> dict[str, str]:
    with nutchscrapy.open(crawl) as views:
        return dict(views.execute("select url, text from pages where text <> ''").fetchall())


def engine_of(searcher: Searcher) -> Engine:
    return lambda query: [hit.url for hit in searcher.search(query, rows=DEPTH).hits]


def crawl_manual(scratch: Path, package: str) -> Path:
    if (crawl := scratch / "run" / "output").exists():
        return crawl
    if not MANUALS[package].is_dir():
        raise BenchmarkError(f"This benchmark needs Debian's {package}.")
    web = LabWeb(scratch / "web", claim_port(0))
    web.root.mkdir(parents=True)
    (web.root / HOSTS[0]).symlink_to(MANUALS[package])
    # Only HTML, and not the index: its links would hand the answers to the ranking as anchors.
    settings = {"DOWNLOAD_DELAY": 0, "NUTCH_URLFILTER_REGEX_RULES": f"-{INDEX_PAGES}\n+\\.html$"}
    run_ours(web, scratch / "run", [web.url(HOSTS[0], "/index.html")], settings, scope="host", depth=20)
    return crawl


def reciprocal_ranks(engine: Engine, queries: Mapping[str, set[str]]) -> list[float]:
    return [
        next(
            (1 / rank for rank, url in enumerate(engine(query)[:DEPTH], 1) if urlsplit(url).path in paths), 0
        )
        for query, paths in queries.items()
    ]


def bm25(texts: Mapping[str, str], stems: bool, depth: int = DEPTH) -> Engine:
    """Any of the query's words, on each page's whole text, which starts with its title."""
    words = tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.simple()).filter(tantivy.Filter.lowercase())
    analyser = (words.filter(tantivy.Filter.stemmer("english")) if stems else words).build()
    builder = tantivy.SchemaBuilder().add_text_field("text", tokenizer_name="words")
    schema = builder.add_text_field("url", stored=True, tokenizer_name="raw").build()
    index = tantivy.Index(schema)
    index.register_tokenizer("words", analyser)
    with index.writer(num_threads=1) as writer:
        for url, text in texts.items():
            writer.add_document(tantivy.Document(url=url, text=text))
    index.reload()
    searcher = index.searcher()

    def search(query: str) -> list[str]:
        terms = (tantivy.Query.term_query(schema, "text", word) for word in analyser.analyze(query))
        any_word = tantivy.Query.boolean_query([(tantivy.Occur.Should, term) for term in terms])
        return [searcher.doc(address)["url"][0] for _, address in searcher.search(any_word, depth).hits]

    return search
