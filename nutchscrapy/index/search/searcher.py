"""Answering queries from a crawl's index."""

from __future__ import annotations

import os
import threading
import weakref
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import mkdtemp
from typing import cast

import tantivy

from nutchscrapy.config import Config
from nutchscrapy.errors import is_read_only
from nutchscrapy.index.search.analysis import Analysis
from nutchscrapy.index.search.extension_points import QUERY_FILTERS, SUMMARISERS
from nutchscrapy.index.search.files import IndexFiles
from nutchscrapy.index.search.query import FIELDS, Clause, parse
from nutchscrapy.index.search.ranking import (
    RERANKED,
    WEIGHT_SCALE,
    Ranked,
    Ranking,
    loosened,
    place_of,
    top,
    wanted_terms,
)
from nutchscrapy.index.search.refresh import refresh
from nutchscrapy.index.search.restrictions import host_query
from nutchscrapy.index.search.results import Hit, Results, Snippet
from nutchscrapy.plugins import blaming
from nutchscrapy.store.files import Folder

MOST_ROWS = 1000
MOST_HITS = 10_000
MOST_CHARACTERS = 1000
MOST_WORDS = 64
PAGING_LIMITS = f"the first {MOST_HITS:,} hits can be shown, {MOST_ROWS:,} at a time"


class Searcher:
    """Keep one for as long as you like, and share it between threads: each search sees the last commit."""

    def __init__(self, crawl_dir: str | os.PathLike[str], config: Config | None = None) -> None:
        self._config = config or Config()
        self._root = Folder(crawl_dir, self._config.storage)
        self._analysis = Analysis(self._config)
        self._files = IndexFiles(self._root / "index", self._analysis)
        self._ranking = Ranking(self._files.schema, self._analysis.words, self._config)
        self._filters = QUERY_FILTERS.build_all(self._config)
        self._summariser = SUMMARISERS.build(self._config.search_summariser, self._config)
        self._opening = threading.Lock()
        self._scratch: Folder | None = None
        self._commit = b""
        self._reader: tantivy.Searcher | None = None

    def refresh(self, tell: Callable[[str], None] = lambda progress: None) -> None:
        """Bring the index up to date with the crawl, unless another process is doing so."""
        try:
            refresh(self._root, self._files, self._config, tell)
        except OSError as error:
            if not is_read_only(error) or self._scratch or self.has_index:
                raise
            tell("The crawl is read-only and has no index, so one is built that lasts only for now")
            self._scratch = Folder(Path(mkdtemp(prefix="nutchscrapy-")))
            weakref.finalize(self, self._scratch.delete_all)
            self._files = IndexFiles(self._scratch, self._analysis)
            refresh(self._root, self._files, self._config, tell)

    @property
    def has_index(self) -> bool:
        return self._files.count() is not None

    def search(self, query: str, start: int = 0, rows: int = 10, per_site: int = 0) -> Results:
        """The best hits after the first `start`. `per_site`, unless 0, is the most that one host may have."""
        if per_site < 0 or not can_show(start, rows):
            return Results(message=f"Only {PAGING_LIMITS}.")
        if len(query) > MOST_CHARACTERS:
            return Results(message=f"The query is too long: the most is {MOST_CHARACTERS:,} characters.")
        typed = parse(query)
        if sum(len(self._analysis.words(term.text)) for each in typed for term in each.terms) > MOST_WORDS:
            return Results(message=f"The query is too long: the most is {MOST_WORDS} words.")
        clauses = self._ranking.searchable(self._filtered(typed))
        if all(clause.excluded for clause in clauses):
            besides = ", not only to leave out" if clauses else ""
            return Results(message=f"Type a word to search for{besides}.")
        with self._files.explaining("read"):
            reader = self._current()
            if reader is None or not reader.num_docs:
                return Results(message="No pages have been indexed yet.")
            return self._answer(reader, clauses, start, rows, per_site)

    def _filtered(self, clauses: list[Clause]) -> list[Clause]:
        for name, query_filter in self._filters.items():
            with blaming(name):
                clauses = list(query_filter(clauses))
                if unknown := {term.field for each in clauses for term in each.terms} - {"", *FIELDS}:
                    raise ValueError(f"there is no field {min(unknown)!r}")
        return clauses

    def _current(self) -> tantivy.Searcher | None:
        with self._opening:
            if (commit := self._files.last_commit()) != self._commit:
                self._reader = self._files.reader()
                self._files.forget(self._commit, commit)
                self._commit = commit
            return self._reader

    def _answer(
        self, reader: tantivy.Searcher, clauses: list[Clause], start: int, rows: int, per_site: int
    ) -> Results:
        # One more than is shown tells whether another page follows.
        wanted, message = start + rows + 1, ""
        total, ranked = self._best(reader, clauses, wanted, per_site)
        if not total and Counter(loose := self._ranking.searchable(loosened(clauses))) != Counter(clauses):
            clauses, message = loose, "No page has all of these words. These pages have some of them."
            total, ranked = self._best(reader, clauses, wanted, per_site)
        if not total:
            return Results(message="No page matches.")
        if len(ranked) <= start:
            return Results(total, message="There are no more hits.")
        terms = list(dict.fromkeys(term.text for term in wanted_terms(clauses)))
        hits = tuple(self._hit(reader, *each, terms) for each in ranked[start : start + rows])
        return Results(total, hits, message, more=start + rows < min(len(ranked), MOST_HITS))

    def _best(
        self, reader: tantivy.Searcher, clauses: list[Clause], wanted: int, per_site: int
    ) -> tuple[int, Ranked]:
        """The number of matches, and the best. Sites that have their share are left out of further tries."""
        query, limit = self._ranking.query(clauses), max(wanted * 10 if per_site else wanted, RERANKED)
        total, ranked = top(reader, query, limit)
        ranked = self._ranking.by_nearness(reader, clauses, ranked)
        if not per_site:
            return total, ranked
        kept: dict[tuple[int, int], tuple[float, tantivy.DocAddress]] = {}
        shares: Counter[object] = Counter()
        full: list[tantivy.DocAddress] = []
        while True:
            hosts = reader.fast_field_values("host_hash", [address for _, address in ranked])
            for (score, address), host in zip(ranked, hosts, strict=True):
                if shares[host] < per_site and (key := place_of(address)) not in kept:
                    kept[key] = score, address
                    shares[host] += 1
                    if shares[host] == per_site:
                        full.append(address)
            if len(kept) >= wanted or len(ranked) < limit:
                return total, list(kept.values())[:wanted]
            left_out = (host_query(self._files.schema, _shown(reader.doc(address))[0]) for address in full)
            limit *= 2
            ranked = top(reader, query.and_must_not_match(*left_out), limit)[1]

    def _hit(
        self, reader: tantivy.Searcher, score: float, address: tantivy.DocAddress, terms: Sequence[str]
    ) -> Hit:
        document = reader.doc(address)
        host, title, text = _shown(document)
        with blaming(self._config.search_summariser):
            made = self._summariser(text, terms, self._analysis.words)
            snippet = Snippet(made) if isinstance(made, str) else Snippet(made.text, made.highlights)
        return Hit(document["id"][0], title, score / WEIGHT_SCALE, host, snippet)


def can_show(start: int, rows: int) -> bool:
    return 0 <= rows <= MOST_ROWS and 0 <= start <= MOST_HITS - rows


def _shown(document: tantivy.Document) -> list[str]:
    """The host, title and text."""
    return cast(bytes, document["shown"][0]).decode().split("\n", 2)
