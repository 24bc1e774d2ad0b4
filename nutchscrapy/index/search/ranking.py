"""Clauses as tantivy's queries: what must match, and what ranks a page or a section higher."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, pairwise

from tantivy import Occur, Query, Schema

from nutchscrapy.config import Config
from nutchscrapy.index.search.extension_points import Words
from nutchscrapy.index.search.layout import EDGE
from nutchscrapy.index.search.query import Clause, Term
from nutchscrapy.index.search.questions import Questions
from nutchscrapy.index.search.restrictions import RESTRICTIONS, host_query

# tantivy multiplies a score by log2(2 + weight), which cannot be under 1. Scores are divided by this after.
WEIGHT_SCALE = 4.0
# In a section, beside 1 for a word in its text: a keyword in its heading, and two words together.
_HEADING_BOOST, _PAIR_BOOST = 0.5, 0.4
_NEAR_WORDS = 6


def weight_of(boost: float, anchors: int, characters: int) -> float:
    """What a page is worth whatever the query: from 0.6 to 7 times its score.

    The link score tips the balance between close matches. A page that is linked to in many different words
    has much to offer, and BM25 is too hard on long pages.
    """
    links = (min(boost, 1e3) if boost > 1e-3 else 1e-3) ** 0.03 * (1 + min(anchors, 1000)) ** 0.2
    length = (min(max(characters, 100), 1_000_000) / 3000) ** 0.06
    return float(2 ** (WEIGHT_SCALE * links * length) - 2)


class Ranking:
    def __init__(self, pages: Schema, sections: Schema, words: Words, config: Config) -> None:
        self._pages, self._sections, self._words, self._config = pages, sections, words, config
        self.questions = Questions(config.search_language)

    def searchable(self, clauses: Iterable[Clause]) -> list[Clause]:
        """Without the terms that have no words, such as `&`."""
        kept = (replace(each, terms=tuple(filter(self._has_words, each.terms))) for each in clauses)
        return [clause for clause in kept if clause.terms]

    def matching(self, clauses: Iterable[Clause]) -> list[tuple[Occur, Query]]:
        return [
            (Occur.MustNot if clause.excluded else Occur.Must, any_of(map(self._matching, clause.terms)))
            for clause in dict.fromkeys(clauses)
        ]

    def pages(self, clauses: Sequence[Clause], *, is_loose: bool = False) -> Query:
        """Titles and link texts name what keywords ask for. They seldom hold the words of a question."""
        if is_loose:
            return Query.boolean_query(self.matching(clauses))
        bonuses = list(self._bonuses(self._phrases(clauses)))
        # A command's options are no part of its name.
        if name := [
            self._words(term.text) for term in wanted_terms(clauses) if not term.text.startswith("-")
        ]:
            bonuses.append(
                (_together(self._pages, "names", [EDGE, *chain(*name), EDGE]), self._config.name_boost)
            )
        boosted = ((Occur.Should, Query.boost_query(*bonus)) for bonus in bonuses if bonus[1])
        return Query.boolean_query([*self.matching(clauses), *boosted])

    def host(self, name: str) -> Query:
        return host_query(self._pages, name)

    def nearness(self, clauses: Sequence[Clause]) -> list[Query]:
        """For pages that have two of the words side by side."""
        boost = self._config.phrase_boost
        pairs = _pairs(self._phrases(clauses)) if boost else ()
        return [Query.boost_query(_together(self._pages, "text", pair), boost) for pair in pairs]

    def sections(self, clauses: Sequence[Clause], *, is_loose: bool = False) -> Query:
        """Keywords must find the best place to show, where they are near each other or in the heading."""
        schema, phrases = (
            self._sections,
            self._phrases(self.questions.telling(clauses)) or self._phrases(clauses),
        )
        parts = [_together(schema, "text", phrase) for phrase in dict.fromkeys(phrases)]
        for pair in _pairs(phrases):
            near = Query.phrase_query(schema, "text", list(pair), 0 if is_loose else _NEAR_WORDS)
            parts.append(Query.boost_query(near, _PAIR_BOOST))
        for phrase in () if is_loose else dict.fromkeys(phrases):
            parts.append(Query.boost_query(_together(schema, "heading", phrase), _HEADING_BOOST))
        return any_of(parts)

    def _phrases(self, clauses: Sequence[Clause]) -> list[Sequence[str]]:
        return [self._words(term.text) for term in wanted_terms(clauses)]

    def _has_words(self, term: Term) -> bool:
        return bool(term.text.strip() if term.field in RESTRICTIONS else self._words(term.text))

    def _matching(self, term: Term) -> Query:
        if restriction := RESTRICTIONS.get(term.field):
            # Next to nothing, so that a query of restrictions alone is in the order of the link score.
            return Query.const_score_query(restriction(self._pages, term.text), 1e-3)
        words = self._words(term.text)
        together = _together(self._pages, term.field or "text", words)
        return together if len(words) == 1 else Query.boost_query(together, 0.5)

    def _bonuses(self, terms: list[Sequence[str]]) -> Iterator[tuple[Query, float]]:
        """In each field, a term of several words earns half as a phrase, and half word by word."""
        config, schema = self._config, self._pages
        fields = {"names": config.anchor_boost, "title": config.title_boost, "url": config.url_boost}
        for term in dict.fromkeys(terms):
            is_phrase = len(term) > 1
            for field, boost in fields.items():
                yield _together(schema, field, term), boost / (1 + is_phrase)
            for field, boost in {"text": 1, **fields}.items() if is_phrase else ():
                yield from ((_together(schema, field, [word]), boost / 2) for word in dict.fromkeys(term))


def wanted_terms(clauses: Iterable[Clause]) -> list[Term]:
    """The terms that rank pages, and that snippets show."""
    terms = (term for clause in clauses if not clause.excluded for term in clause.terms)
    return [term for term in terms if term.field not in RESTRICTIONS]


def any_of(queries: Iterable[Query]) -> Query:
    every = list(queries)
    return every[0] if len(every) == 1 else Query.boolean_query([(Occur.Should, each) for each in every])


def _pairs(phrases: Iterable[Sequence[str]]) -> list[Sequence[str]]:
    return list(dict.fromkeys((first[-1], second[0]) for first, second in pairwise(phrases)))


def _together(schema: Schema, field: str, words: Sequence[str]) -> Query:
    if len(words) == 1:
        return Query.term_query(schema, field, words[0], "freq")
    return Query.phrase_query(schema, field, list(words))
