"""The best pages for some clauses: by their words, then lifted by their best sections and by meaning."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from operator import attrgetter
from typing import NamedTuple

from tantivy import DocAddress, Occur, Query, Schema

from nutchscrapy.index.search.query import Clause
from nutchscrapy.index.search.ranking import Ranking
from nutchscrapy.index.search.restrictions import host_query
from nutchscrapy.index.search.snapshot import Match, Snapshot

# Given a count, and the keys to choose among or None: the nearest passages' keys, each with its cosine.
Nearest = Callable[[int, Collection[int] | None], dict[int, float]]

# Only this many of the best pages are lifted. It costs too much to try every match.
_RERANKED = 50
_SECTIONS, _NEAREST = 300, 200
# When a query allows at most this many pages, only their vectors are compared. Otherwise more are fetched.
_FEW_PAGES, _SECTIONS_OF_FEW_PAGES, _NEAREST_BEFORE_FILTERS = 500, 20_000, 2000
# The most pages that are hits without having the words.
_BY_MEANING_ALONE = 20
# What each can add to a page's score, as a multiple of the best score by words.
SECTION_WEIGHT, QUESTION_MEANING, KEYWORD_MEANING = 1.0, 2.0, 0.3
# The share that a page's second best section adds, and so on.
FURTHER_SECTIONS = 0.0


class Found(NamedTuple):
    # How many pages have the words, and how many more are near in meaning.
    by_words: int
    by_meaning: int
    ranked: list[Match]
    # The best section of each page for which the ranking has found one.
    sections: dict[int, DocAddress]


class Retrieval:
    def __init__(self, snapshot: Snapshot, ranking: Ranking, schema: Schema, nearest: Nearest | None) -> None:
        self._snapshot, self._ranking, self._schema, self._nearest = snapshot, ranking, schema, nearest

    def find(self, clauses: Sequence[Clause], wanted: int, per_site: int, *, is_loose: bool) -> Found:
        """At least `wanted` pages, if there are so many. The order does not depend on that number."""
        query, limit = self._ranking.pages(clauses), max(wanted * 10 if per_site else wanted, _RERANKED)
        total, ranked = self._snapshot.pages(query, limit)
        if not (total or is_loose):
            return Found(0, 0, [], {})
        best, unit = ranked[:_RERANKED], ranked[0].score if ranked else 1.0
        near, others, unmatched = self._by_meaning(clauses, query, best)
        pool = {match.page: match for match in (*best, *others)}
        lifts: defaultdict[int, float] = defaultdict(float)
        for nearness in () if is_loose else self._ranking.nearness(clauses):
            for match in self._snapshot.pages(nearness, len(pool), pool)[1]:
                lifts[match.page] += match.score
        worded = self._snapshot.sections(self._ranking.sections(clauses), _SECTIONS, pool) if is_loose else []
        signals = [
            (_scaled(worded, 0), SECTION_WEIGHT),
            (near, QUESTION_MEANING if is_loose else KEYWORD_MEANING),
        ]
        for sections, weight in signals:
            seen: Counter[int] = Counter()
            for section in sections:
                lifts[section.page] += section.score * weight * unit * FURTHER_SECTIONS ** seen[section.page]
                seen[section.page] += 1
        lifted = [match._replace(score=match.score + lifts[page]) for page, match in pool.items()]
        # Below this score there may be pages that have not been read.
        floor = ranked[-1].score if total > limit else 0
        ranked = [each for each in lifted if each.score >= floor] + [m for m in ranked if m.page not in pool]
        ranked.sort(key=attrgetter("score"), reverse=True)
        if per_site:
            ranked = self._shared(query, ranked, wanted, per_site, limit if total > limit else 0)
        return Found(total, unmatched, ranked, _best_sections(signals if is_loose else [(near, 1)], pool))

    def _by_meaning(
        self, clauses: Sequence[Clause], query: Query, best: Sequence[Match]
    ) -> tuple[list[Match], list[Match], int]:
        """The nearest sections, their best pages beyond `best`, and how many of those lack the words."""
        if self._nearest is None:
            return [], [], 0
        snapshot, count, among = self._snapshot, _NEAREST, None
        binding = self._ranking.matching(clause for clause in clauses if not clause.is_plain)
        allowed = Query.const_score_query(Query.boolean_query([(Occur.Must, Query.all_query()), *binding]), 0)
        if binding or snapshot.withholds:
            total, pages = snapshot.pages(allowed, _FEW_PAGES)
            if total <= _FEW_PAGES:
                rows = snapshot.sections_with("page", [each.page for each in pages], _SECTIONS_OF_FEW_PAGES)
                among = [passage for _, passage, _ in rows] if len(rows) < _SECTIONS_OF_FEW_PAGES else None
            count = _NEAREST if among is not None else _NEAREST_BEFORE_FILTERS
        cosines = self._nearest(count, among)
        # Many pages may have the same passage.
        rows = snapshot.sections_with("passage", cosines, 5 * count)
        keys = {page for page, _, _ in rows}
        scored = Query.boolean_query([(Occur.Must, allowed), (Occur.Should, query)])
        found = {match.page: match for match in snapshot.pages(scored, max(len(keys), 1), keys)[1]}
        near = [Match(cosines[passage], page, address) for page, passage, address in rows if page in found]
        near = sorted(near, key=attrgetter("score"), reverse=True)[:_NEAREST]
        nearest_pages = list(dict.fromkeys(section.page for section in near))[:_BY_MEANING_ALONE]
        others = [found[page] for page in nearest_pages if page not in {match.page for match in best}]
        # Cosines differ from model to model, so only their place between the first and the last counts.
        least = near[-1].score - 1e-6 if near else 0
        return _scaled(near, least), others, sum(not match.score for match in others)

    def _shared(
        self, query: Query, ranked: list[Match], wanted: int, per_site: int, limit: int
    ) -> list[Match]:
        """At most `per_site` from each host. While more matches remain, the full hosts are left out."""
        kept: dict[int, Match] = {}
        shares: Counter[int] = Counter()
        full: list[Query] = []
        while True:
            for match, host in zip(ranked, self._snapshot.hosts(ranked), strict=True):
                if shares[host] < per_site and match.page not in kept:
                    kept[match.page] = match
                    shares[host] += 1
                    if shares[host] == per_site:
                        full.append(host_query(self._schema, self._snapshot.page(match.address).host))
            if len(kept) >= wanted or not limit:
                return list(kept.values())[:wanted]
            total, ranked = self._snapshot.pages(query.and_must_not_match(*full), limit * 2)
            limit = limit * 2 if total > limit * 2 else 0


def _scaled(sections: list[Match], least: float) -> list[Match]:
    """From 1 for the first to 0 for `least`."""
    span = sections[0].score - least if sections else 0
    return [section._replace(score=(section.score - least) / (span or 1)) for section in sections]


def _best_sections(signals: list[tuple[list[Match], float]], pages: Collection[int]) -> dict[int, DocAddress]:
    sums: defaultdict[tuple[int, int, int], float] = defaultdict(float)
    for sections, weight in signals:
        for score, page, address in sections:
            if page in pages:
                sums[page, address.segment_ord, address.doc] += score * weight
    return {page: DocAddress(*place) for page, *place in sorted(sums, key=sums.__getitem__)}
