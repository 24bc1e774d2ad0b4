"""Clauses as a tantivy query: what must match, and what ranks a match higher."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, pairwise
from operator import itemgetter

from tantivy import DocAddress, Occur, Query, Schema, Searcher

from nutchscrapy.config import Config
from nutchscrapy.index.search.analysis import UNSPACED
from nutchscrapy.index.search.extension_points import Words
from nutchscrapy.index.search.layout import EDGE
from nutchscrapy.index.search.query import Clause, Term
from nutchscrapy.index.search.restrictions import site_query, type_query

_RESTRICTIONS = {"site": site_query, "type": type_query}
# tantivy multiplies a score by log2(2 + weight), which cannot be under 1. Scores are divided by this after.
WEIGHT_SCALE = 4.0
RERANKED = 50

Ranked = list[tuple[float, DocAddress]]


def weight_of(boost: float, anchors: int, characters: int) -> float:
    """What a page is worth whatever the query: from 0.6 to 7 times its score.

    The link score tips the balance between close matches. A page that is linked to in many different words
    has much to offer, and BM25 is too hard on long pages.
    """
    links = (min(boost, 1e3) if boost > 1e-3 else 1e-3) ** 0.03 * (1 + min(anchors, 1000)) ** 0.2
    length = (min(max(characters, 100), 1_000_000) / 3000) ** 0.06
    return float(2 ** (WEIGHT_SCALE * links * length) - 2)


class Ranking:
    def __init__(self, schema: Schema, words: Words, config: Config) -> None:
        self._schema, self._words, self._config = schema, words, config

    def searchable(self, clauses: Iterable[Clause]) -> list[Clause]:
        """Without the terms that have no words, such as `&`."""
        kept = (replace(each, terms=tuple(filter(self._has_words, each.terms))) for each in clauses)
        return [clause for clause in kept if clause.terms]

    def query(self, clauses: Sequence[Clause]) -> Query:
        parts = [
            (Occur.MustNot if clause.excluded else Occur.Must, _any(map(self._matching, clause.terms)))
            for clause in dict.fromkeys(clauses)
        ]
        terms = [self._words(term.text) for term in wanted_terms(clauses)]
        bonuses = ((Occur.Should, Query.boost_query(*bonus)) for bonus in self._bonuses(terms) if bonus[1])
        return Query.boolean_query([*parts, *bonuses])

    def by_nearness(self, reader: Searcher, clauses: Sequence[Clause], ranked: Ranked) -> Ranked:
        """Lift those of the best that have the words side by side. It costs too much to try every match."""
        terms = [self._words(term.text) for term in wanted_terms(clauses)]
        pairs = dict.fromkeys((first[-1], second[0]) for first, second in pairwise(terms))
        if not (pairs and ranked and self._config.phrase_boost):
            return ranked
        best, rest = ranked[:RERANKED], ranked[RERANKED:]
        hashes = reader.fast_field_values("url_hash", [address for _, address in best])
        among = Query.const_score_query(
            _any(Query.term_query(self._schema, "url_hash", each, "basic") for each in hashes), 0
        )
        bonuses: defaultdict[tuple[int, int], float] = defaultdict(float)
        for pair in pairs:
            near = Query.boolean_query([(Occur.Must, among), (Occur.Must, self._together("text", pair))])
            for score, address in top(reader, near, RERANKED)[1]:
                bonuses[place_of(address)] += score * self._config.phrase_boost
        lifted = ((score + bonuses[place_of(address)], address) for score, address in best)
        return sorted(lifted, key=itemgetter(0), reverse=True) + rest

    def _has_words(self, term: Term) -> bool:
        return bool(term.text.strip() if term.field in _RESTRICTIONS else self._words(term.text))

    def _matching(self, term: Term) -> Query:
        if restriction := _RESTRICTIONS.get(term.field):
            # Next to nothing, so that a query of restrictions alone is in the order of the link score.
            return Query.const_score_query(restriction(self._schema, term.text), 1e-3)
        words = self._words(term.text)
        together = self._together(term.field or "text", words)
        return together if len(words) == 1 else Query.boost_query(together, 0.5)

    def _bonuses(self, terms: list[Sequence[str]]) -> Iterator[tuple[Query, float]]:
        """In each field, a term of several words earns half as a phrase, and half word by word."""
        config = self._config
        fields = {"names": config.anchor_boost, "title": config.title_boost, "url": config.url_boost}
        for term in dict.fromkeys(terms):
            is_phrase = len(term) > 1
            for field, boost in fields.items():
                yield self._together(field, term), boost / (1 + is_phrase)
            for field, boost in {"text": 1, **fields}.items() if is_phrase else ():
                yield from ((self._together(field, [word]), boost / 2) for word in dict.fromkeys(term))
        if terms:
            yield self._together("names", [EDGE, *chain(*terms), EDGE]), config.name_boost

    def _together(self, field: str, words: Sequence[str]) -> Query:
        if len(words) == 1:
            return Query.term_query(self._schema, field, words[0], "freq")
        return Query.phrase_query(self._schema, field, list(words))


def top(reader: Searcher, query: Query, limit: int) -> tuple[int, Ranked]:
    """The number of matches, and the best."""
    found = reader.search(query, limit, weight_by_field="weight")
    return found.count, found.hits  # type: ignore[attr-defined]


def place_of(address: DocAddress) -> tuple[int, int]:
    return address.segment_ord, address.doc


def wanted_terms(clauses: Iterable[Clause]) -> list[Term]:
    """The terms that rank pages, and that snippets show."""
    terms = (term for clause in clauses if not clause.excluded for term in clause.terms)
    return [term for term in terms if term.field not in _RESTRICTIONS]


def loosened(clauses: Sequence[Clause]) -> list[Clause]:
    """Any of the plain words in place of all of them. Phrases, exclusions and fields still bind."""
    strict = [each for each in clauses if each.excluded or any(t.field or t.quoted for t in each.terms)]
    plain = (term.text for clause in clauses if clause not in strict for term in clause.terms)
    pieces = dict.fromkeys(Term(piece) for text in plain for piece in _pieces(text))
    return [Clause(tuple(pieces)), *strict]


def _pieces(text: str) -> Iterator[str]:
    """`os.path` as its two words; unspaced text as each pair of characters, which most of its words are."""
    if not text.isascii():
        for run in re.findall(f"[{UNSPACED}]+", text):
            yield from map("".join, pairwise(run)) if len(run) > 1 else run
        text = re.sub(f"[{UNSPACED}]", " ", text)
    yield from re.split(r"[-_./:,;()\s]+", text)


def _any(queries: Iterable[Query]) -> Query:
    first, *others = queries
    return Query.boolean_query([(Occur.Should, each) for each in (first, *others)]) if others else first
