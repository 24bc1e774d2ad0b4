"""One commit of the index. Every look-up of pages goes through here, so that none shows a withheld page."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple, cast

import tantivy
from tantivy import DocAddress, Occur, Query

from nutchscrapy.index.search.files import SearchFiles
from nutchscrapy.index.search.layout import ACCESS, StoredPage, StoredSection
from nutchscrapy.index.search.ranking import WEIGHT_SCALE, any_of


class Match(NamedTuple):
    score: float
    # The key of the page, or of the section's page.
    page: int
    address: DocAddress


class Snapshot:
    def __init__(
        self, files: SearchFiles, pages: tantivy.Searcher, sections: tantivy.Searcher, *, public: bool
    ) -> None:
        self._files, self._pages, self._sections = files, pages, sections
        self._is_public = Query.term_query(files.pages.schema, "access", ACCESS[False], "basic")
        self.size = pages.num_docs
        self.withholds = public and _count(pages.search(self._is_public, 1)) < self.size

    def pages(
        self, query: Query, limit: int, among: Collection[int] | None = None, *, weighted: bool = True
    ) -> tuple[int, list[Match]]:
        """The number of matches, and the best. `weighted` multiplies scores by the pages' own weights."""
        if among is not None:
            query = _within(query, _keyed(self._files.pages.schema, "page", among))
        if self.withholds:
            query = _within(query, self._is_public)
        found = self._pages.search(query, limit, weight_by_field="weight" if weighted else None)
        return _count(found), _matches(self._pages, found, WEIGHT_SCALE if weighted else 1)

    def may_have(self, word: str) -> bool:
        """A quick test before a query. It counts withheld pages, so only a False may be acted on."""
        return self._pages.doc_freq("text", word) > 0

    def sections(
        self, query: Query, limit: int, among: Collection[int], *, first: bool = False
    ) -> list[Match]:
        """The best among all the sections of some pages, or among their `first` ones."""
        query = _within(query, _keyed(self._files.sections.schema, "opens" if first else "page", among))
        return _matches(self._sections, self._sections.search(query, limit, count=False))

    def first_section(self, page: int) -> DocAddress | None:
        hits = self._sections.search(
            _keyed(self._files.sections.schema, "opens", [page]), 1, count=False
        ).hits
        return hits[0][1] if hits else None

    def sections_with(
        self, field: str, keys: Collection[int], limit: int
    ) -> list[tuple[int, int, DocAddress]]:
        """By `page` or by `passage`: each section's two keys and its address. Its page may be withheld."""
        found = self._sections.search(_keyed(self._files.sections.schema, field, keys), limit, count=False)
        addresses = [address for _, address in found.hits]
        pages, passages = (_values(self._sections, name, addresses) for name in ("page", "passage"))
        return list(zip(pages, passages, addresses, strict=True))

    def hosts(self, matches: Sequence[Match]) -> list[int]:
        return _values(self._pages, "host_hash", [match.address for match in matches])

    def page(self, address: DocAddress) -> StoredPage:
        return StoredPage.of(self._pages.doc(address))

    def section(self, address: DocAddress) -> StoredSection:
        return StoredSection.of(self._sections.doc(address))


def _within(query: Query, restriction: Query) -> Query:
    return Query.boolean_query([(Occur.Must, Query.const_score_query(restriction, 0)), (Occur.Must, query)])


def _keyed(schema: tantivy.Schema, field: str, keys: Collection[int]) -> Query:
    return any_of(Query.term_query(schema, field, key, "basic") for key in keys)


def _count(found: tantivy.SearchResult) -> int:
    return cast(int, found.count)  # type: ignore[attr-defined]


def _matches(reader: tantivy.Searcher, found: tantivy.SearchResult, scale: float = 1) -> list[Match]:
    hits = found.hits
    keys = _values(reader, "page", [address for _, address in hits])
    return [Match(score / scale, key, address) for (score, address), key in zip(hits, keys, strict=True)]


def _values(reader: tantivy.Searcher, field: str, addresses: list[DocAddress]) -> list[int]:
    return cast("list[int]", reader.fast_field_values(field, addresses))
