"""Answering queries from a crawl's index."""

from __future__ import annotations

import os
import re
import threading
import weakref
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path
from tempfile import mkdtemp
from typing import TYPE_CHECKING

from nutchscrapy.config import Config
from nutchscrapy.errors import is_read_only
from nutchscrapy.index.search.analysis import Analysis
from nutchscrapy.index.search.extension_points import QUERY_FILTERS, SUMMARISERS
from nutchscrapy.index.search.files import SearchFiles
from nutchscrapy.index.search.layout import StoredPage, StoredSection
from nutchscrapy.index.search.model import Model, load_model
from nutchscrapy.index.search.query import FIELDS, Clause, Term, parse
from nutchscrapy.index.search.ranking import Ranking, wanted_terms
from nutchscrapy.index.search.refresh import refresh
from nutchscrapy.index.search.restrictions import DATES, day_of
from nutchscrapy.index.search.results import Hit, Results, Snippet
from nutchscrapy.index.search.retrieval import Found, Nearest, Retrieval
from nutchscrapy.index.search.snapshot import Match, Snapshot
from nutchscrapy.index.search.spelling import Speller
from nutchscrapy.index.search.summary import highlights, shortened
from nutchscrapy.plugins import blaming
from nutchscrapy.store.files import Folder

if TYPE_CHECKING:
    from nutchscrapy.index.search.vectors import Vectors

MOST_ROWS = 1000
MOST_HITS = 10_000
MOST_CHARACTERS = 1000
MOST_WORDS = 64
PAGING_LIMITS = f"the first {MOST_HITS:,} hits can be shown, {MOST_ROWS:,} at a time"
# In scripts without spaces each character is indexed as a word, so several of them count as one.
_CHARACTERS_IN_A_WORD = 4


class Searcher:
    """Keep one for as long as you like, and share it between threads: each search sees the last commit.

    A `public` one knows only the pages that are sure to have been fetched without credentials.
    """

    def __init__(
        self, crawl_dir: str | os.PathLike[str], config: Config | None = None, *, public: bool = False
    ) -> None:
        self._config, self._is_public = config or Config(), public
        self._root = Folder(crawl_dir, self._config.storage)
        self._analysis = Analysis(self._config)
        self._files = files = SearchFiles(self._root / "index", self._analysis)
        self._ranking = Ranking(files.pages.schema, files.sections.schema, self._analysis.words, self._config)
        self._filters = QUERY_FILTERS.build_all(self._config)
        self._summariser = SUMMARISERS.build(self._config.search_summariser, self._config)
        self._opening = threading.Lock()
        self._is_temporary = False
        self._commits = (b"", b"")
        self._snapshot: Snapshot | None = None

    def refresh(self, tell: Callable[[str], None] = lambda progress: None) -> None:
        """Bring the index up to date with the crawl, unless another process is doing so."""
        try:
            refresh(self._root, self._files, self._config, tell)
        except OSError as error:
            if not is_read_only(error) or self._is_temporary or self.has_index:
                raise
            tell("The crawl is read-only and has no index, so one is built that lasts only for now")
            self.use_temporary_index()
            refresh(self._root, self._files, self._config, tell)

    def use_temporary_index(self) -> None:
        """From now on `refresh` writes nothing in the crawl. Call it before the first search."""
        scratch = Folder(Path(mkdtemp(prefix="nutchscrapy-")))
        weakref.finalize(self, scratch.delete_all)
        self._files, self._is_temporary = SearchFiles(scratch, self._analysis), True

    def load_model(self) -> None:
        """Load `searcher.model` now, if it is set, rather than fail at the first search."""
        if self._config.search_model:
            load_model(self._config)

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
        if sum(self._length(term.text) for each in typed for term in each.terms) > MOST_WORDS:
            return Results(message=f"The query is too long: the most is {MOST_WORDS} words.")
        clauses = self._ranking.searchable(self._filtered(typed))
        if all(clause.excluded for clause in clauses):
            besides = ", not only to leave out" if clauses else ""
            return Results(message=f"Type a word to search for{besides}.")
        for term in (term for clause in clauses for term in clause.terms):
            if term.field in DATES and day_of(term.text) is None:
                return Results(message=f"{term.field}: needs a date, such as 2024, 2024-03 or 2024-03-31.")
        with self._files.pages.explaining("read"):
            snapshot = self._current()
            if snapshot is None or not snapshot.size:
                return Results(message="No pages have been indexed yet.")
            return self._answer(snapshot, query, clauses, start, rows, per_site)

    def _length(self, text: str) -> float:
        words = self._analysis.words(text)
        return sum(1 / _CHARACTERS_IN_A_WORD if len(word) == 1 and word > "\xff" else 1 for word in words)

    def _filtered(self, clauses: list[Clause]) -> list[Clause]:
        for name, query_filter in self._filters.items():
            with blaming(name):
                clauses = list(query_filter(clauses))
                if unknown := {term.field for each in clauses for term in each.terms} - {"", *FIELDS}:
                    raise ValueError(f"there is no field {min(unknown)!r}")
        return clauses

    def _current(self) -> Snapshot | None:
        files = self._files
        with self._opening:
            if (commits := (files.pages.last_commit(), files.sections.last_commit())) != self._commits:
                pages, sections = files.pages.reader(), files.sections.reader()
                self._snapshot = None
                if pages and sections:
                    self._snapshot = Snapshot(files, pages, sections, public=self._is_public)
                for part, old, new in zip((files.pages, files.sections), self._commits, commits, strict=True):
                    part.forget(old, new)
                self._commits = commits
            return self._snapshot

    def _answer(
        self, snapshot: Snapshot, query: str, clauses: list[Clause], start: int, rows: int, per_site: int
    ) -> Results:
        def find(clauses: list[Clause], *, is_loose: bool) -> tuple[list[Clause], Found]:
            nearest = self._nearest(clauses)
            if is_loose:
                clauses = self._ranking.searchable(self._ranking.questions.loosened(clauses))
            retrieval = Retrieval(snapshot, self._ranking, clauses, nearest, is_loose=is_loose)
            # One more than is shown tells whether another page follows.
            return clauses, retrieval.find(start + rows + 1, per_site)

        speller = Speller(snapshot, self._ranking, self._analysis)
        is_question = self._ranking.questions.is_question(query, clauses)
        clauses = speller.with_options(clauses, needs_all=not is_question)
        used, found = (clauses, Found(0, 0, [], {})) if is_question else find(clauses, is_loose=False)
        notes, corrected = [], ""
        if not found.by_words:
            meant = speller.corrections(self._ranking.questions.telling(clauses), needs_all=not is_question)
            clauses = [_respelled(clause, meant) for clause in clauses]
            if meant:
                corrected = _respelled_query(query, meant)
                notes.append(f"Showing results for “{corrected}”.")
            if meant and not is_question:
                used, found = find(clauses, is_loose=False)
        if not found.by_words and any(clause.is_plain for clause in clauses):
            used, found = find(clauses, is_loose=True)
            if found.by_meaning and not found.by_words:
                notes.append("No page has these words. These pages are the nearest in meaning.")
            elif found.by_words and not is_question and Counter(used) != Counter(clauses):
                notes.append("No page has all of these words. These pages have some of them.")
        if left_out := [_as_typed(term) for clause in clauses if clause.excluded for term in clause.terms]:
            notes.append(f"Pages with {' or '.join(dict.fromkeys(left_out))} are left out.")
        total = found.by_words + found.by_meaning
        if len(found.ranked) <= start:
            notes.insert(0, "There are no more hits." if total else "No page matches.")
        hits = self._hits(snapshot, used, found, start, rows)
        more = start + rows < min(len(found.ranked), MOST_HITS)
        return Results(total, hits, " ".join(notes), more, corrected)

    @cached_property
    def _meaning(self) -> tuple[Model, Vectors]:
        model = load_model(self._config)  # first, since it says which extra is missing

        from nutchscrapy.index.search.vectors import Vectors

        return model, Vectors(self._files.folder, model)

    def _nearest(self, clauses: Sequence[Clause]) -> Nearest | None:
        if not (self._config.search_model and any(clause.is_plain for clause in clauses)):
            return None
        model, vectors = self._meaning
        text = " ".join(term.text for term in wanted_terms(clauses))
        return lambda count, among: vectors.nearest(model.query(text), count, among)

    def _hits(
        self, snapshot: Snapshot, clauses: list[Clause], found: Found, start: int, rows: int
    ) -> tuple[Hit, ...]:
        terms = list(dict.fromkeys(term.text for term in wanted_terms(clauses)))
        best_sections = partial(snapshot.sections, self._ranking.sections(clauses), 1)
        wanted = {word for term in terms for word in self._analysis.words(term)}

        def hit(rank: int, match: Match) -> Hit:
            page = snapshot.page(match.address)
            # Scores depend on how common a word is in all pages, those withheld too.
            score = 1 / rank if snapshot.withholds else match.score
            marked = highlights(page.title, terms, self._analysis.words)
            # Someone who names a page wants it from the top.
            is_named = wanted.issubset(self._analysis.words(page.title))
            address = None if is_named else found.sections.get(match.page)
            if address is None and not is_named:
                address = next((each.address for each in best_sections([match.page])), None)
            section = snapshot.section(address) if address else self._top(snapshot, match.page, page, terms)
            snippet, headings = self._snippet(page, section, terms), tuple(section.headings)
            if page.snippet_limit is not None:  # headings are the page's text too
                snippet, headings = shortened(snippet, page.snippet_limit), ()
            return Hit(page.url, page.title, score, page.host, snippet, section.anchor, headings, marked)

        return tuple(hit(*each) for each in enumerate(found.ranked[start : start + rows], start + 1))

    def _top(self, snapshot: Snapshot, key: int, page: StoredPage, terms: Sequence[str]) -> StoredSection:
        """A page's first section, or its description if there is none or only that has the words."""
        described = StoredSection("", (), "", page.description, continues=False)
        if (address := snapshot.first_section(key)) is None:
            return described
        first, words = snapshot.section(address), self._analysis.words
        if highlights(described.text, terms, words) and not highlights(first.text, terms, words):
            return described
        return first._replace(anchor="")

    def _snippet(self, page: StoredPage, section: StoredSection, terms: Sequence[str]) -> Snippet:
        heading, _, rest = section.text.partition("\n")
        # A snippet need not repeat the title.
        text = rest if rest and heading in page.title and heading in section.headings else section.text
        with blaming(self._config.search_summariser):
            made = self._summariser(text + " …" * section.continues, terms, self._analysis.words)
            return Snippet(made) if isinstance(made, str) else Snippet(made.text, made.highlights)


def can_show(start: int, rows: int) -> bool:
    return 0 <= rows <= MOST_ROWS and 0 <= start <= MOST_HITS - rows


def _respelled(clause: Clause, meant: dict[str, str]) -> Clause:
    return Clause(tuple(Term(meant.get(t.text, t.text)) for t in clause.terms)) if clause.is_plain else clause


def _respelled_query(query: str, meant: dict[str, str]) -> str:
    typed = re.compile(rf"(?<![A-Za-z:\-])(?:{'|'.join(map(re.escape, meant))})(?![A-Za-z])")
    words = typed.sub(lambda found: meant[found[0]], query).split()
    return " ".join(words).encode(errors="replace").decode()


def _as_typed(term: Term) -> str:
    return f"“{term.field}{':' * bool(term.field)}{term.text}”"
