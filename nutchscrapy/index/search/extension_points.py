"""The extension points of the built-in search."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Protocol

from nutchscrapy.plugins import ExtensionPoint

if TYPE_CHECKING:
    from nutchscrapy.index.search.query import Clause
    from nutchscrapy.index.search.results import Snippet

Words = Callable[[str], Sequence[str]]


class Analyser(Protocol):
    """The index is built again when its name changes, or its `version` attribute if it has one.

    If a word's analysis never depends on its neighbours, `word_by_word = True` makes indexing much quicker.
    """

    def __call__(self, text: str, /) -> Sequence[str]:
        """The words of a page or of a query, as they are indexed."""


class QueryFilter(Protocol):
    def __call__(self, clauses: list[Clause], /) -> Sequence[Clause]:
        """The clauses to search for, in place of those that were typed."""


class Summariser(Protocol):
    def __call__(self, text: str, terms: Sequence[str], words: Words, /) -> Snippet | str:
        """A section's snippet. `terms` are the query's words and phrases; `words` is the analyser."""


ANALYSERS = ExtensionPoint(
    "analysers", "search_analyser", {"analysis-basic": "nutchscrapy.index.search.analysis:BasicAnalyser"}
)
QUERY_FILTERS = ExtensionPoint("query_filters", "search_query_filters")
SUMMARISERS = ExtensionPoint(
    "summarisers", "search_summariser", {"summary-basic": "nutchscrapy.index.search.summary:BasicSummariser"}
)
