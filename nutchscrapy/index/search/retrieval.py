"""The best pages for some clauses: by their words, then lifted by their best sections and by meaning."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from functools import partial
from operator import attrgetter
from typing import NamedTuple

from tantivy import DocAddress, Occur, Query

from nutchscrapy.index.search.query import Clause
from nutchscrapy.index.search.ranking import Ranking, wanted_terms
from nutchscrapy.index.search.snapshot import Match, Snapshot

# Given a count, and the keys to choose among or None: the nearest passages' keys, each with its cosine.
Nearest = Callable[[int, Collection[int] | None], dict[int, float]]

# Only this many of the best pages are lifted. It costs too much to try every match.
_RERANKED, _RERANKED_BY_SECTIONS_OF_KEYWORDS = 50, 20
_SECTIONS_PER_PAGE, _NEAREST = 5, 200
# When a query allows at most this many pages, only their vectors are compared. Otherwise more are fetched.
_FEW_PAGES, _SECTIONS_OF_FEW_PAGES, _NEAREST_BEFORE_FILTERS = 500, 20_000, 2000
# The most pages that are hits without having the words.
_BY_MEANING_ALONE = 20
# What a page can gain, as a multiple of the best score by words: from its best section by words, from its
# first section, which says what the page is about, and from its nearest section in meaning.
_SECTION, _FIRST_SECTION, _MEANING = 2.0, 1.0, 1.5
# The shares of that which sections and meaning have, for each kind of query.
_OF_A_QUESTION, _OF_KEYWORDS, _OF_A_NAME = (1.0, 1.0), (0.5, 0.7), (0.0, 0.3)
# With a model, the words of sections count for this share of that.
_BESIDE_MEANING = 0.5
# Each further section of a page adds this share of what the one before it can.
_DECAY = 0.5

# Sections, best first, with scores from 0 to 1; and what they are worth.
_Signal = tuple[list[Match], float]


class Found(NamedTuple):
    # How many pages have the words, and how many more are near in meaning.
    by_words: int
    by_meaning: int
    ranked: list[Match]
    # The best section of each page for which the ranking has found one.
    sections: dict[int, DocAddress]


class Retrieval:
    """For one query. A loose one is a question, or keywords that no page has all of."""

    def __init__(
        self,
        snapshot: Snapshot,
        ranking: Ranking,
        clauses: Sequence[Clause],
        nearest: Nearest | None,
        *,
        is_loose: bool,
    ) -> None:
        self._snapshot, self._ranking, self._clauses = snapshot, ranking, clauses
        self._nearest, self._is_loose = nearest, is_loose
        self._query = ranking.pages(clauses, is_loose=is_loose)
        self._pages = partial(snapshot.pages, weighted=not is_loose)

    def find(self, wanted: int, per_site: int) -> Found:
        """At least `wanted` pages, if there are so many. The order does not depend on that number."""
        limit = max(wanted * 10 if per_site else wanted, _RERANKED)
        total, ranked = self._pages(self._query, limit)
        if not (total or self._is_loose):
            return Found(0, 0, [], {})
        pool, unit = {match.page: match for match in ranked[:_RERANKED]}, ranked[0].score if ranked else 1.0
        near, nearest_pages = self._by_meaning()
        pool = {match.page: match for match in nearest_pages} | pool
        lifts: defaultdict[int, float] = defaultdict(float)
        of_sections, of_meaning = self._shares()
        signals = [(near, _MEANING * of_meaning)]
        if of_sections:
            best = ranked[: _RERANKED if self._is_loose else _RERANKED_BY_SECTIONS_OF_KEYWORDS]
            pages = {match.page for match in (*best, *nearest_pages)}
            signals += self._by_sections(pages, of_sections * (_BESIDE_MEANING if near else 1))
        if not self._is_loose:
            for nearness in self._ranking.nearness(self._clauses):
                for match in self._pages(nearness, len(pool), pool)[1]:
                    lifts[match.page] += match.score
        for sections, weight in signals:
            seen: Counter[int] = Counter()
            for section in sections:
                lifts[section.page] += section.score * weight * unit * _DECAY ** seen[section.page]
                seen[section.page] += 1
        lifted = [Match(match.score + lifts[page], page, match.address) for page, match in pool.items()]
        # Below this score there may be pages that have not been read.
        floor = ranked[-1].score if total > limit else 0
        ranked = [each for each in lifted if each.score >= floor] + [m for m in ranked if m.page not in pool]
        ranked.sort(key=attrgetter("score"), reverse=True)
        if per_site:
            ranked = self._shared(ranked, wanted, per_site, limit if total > limit else 0)
        unmatched = {match.page for match in nearest_pages if not match.score}
        # A page that has a name shows where it has it.
        return Found(
            total, len(unmatched), ranked, _best_sections(signals[:2], pool if of_sections else unmatched)
        )

    def _shares(self) -> tuple[float, float]:
        """How much sections and meaning count. A name is one word, or has one such as `pg_dump`."""
        terms = wanted_terms(self._clauses)
        is_name = len(terms) < 2 or not all(term.text.isalpha() for term in terms)
        return _OF_A_QUESTION if self._is_loose else _OF_A_NAME if is_name else _OF_KEYWORDS

    def _by_sections(self, pages: Collection[int], share: float) -> list[_Signal]:
        query = self._ranking.sections(self._clauses, is_loose=self._is_loose)
        if not (best := self._snapshot.sections(query, _SECTIONS_PER_PAGE * len(pages) + 1, pages)):
            return []
        firsts = self._snapshot.sections(query, len(pages), pages, first=True)
        most = best[0].score
        return [
            (_scaled(best, 0, most), _SECTION * share),
            (_scaled(firsts, 0, most), _FIRST_SECTION * share),
        ]

    def _by_meaning(self) -> tuple[list[Match], list[Match]]:
        """The nearest sections, and the first of their pages, each with its score by words."""
        if self._nearest is None:
            return [], []
        snapshot, count, among = self._snapshot, _NEAREST, None
        binding = self._ranking.matching(clause for clause in self._clauses if not clause.is_plain)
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
        scored = Query.boolean_query([(Occur.Must, allowed), (Occur.Should, self._query)])
        found = {match.page: match for match in self._pages(scored, max(len(keys), 1), keys)[1]}
        near = [Match(cosines[passage], page, address) for page, passage, address in rows if page in found]
        near = sorted(near, key=attrgetter("score"), reverse=True)[:_NEAREST]
        nearest_pages = list(dict.fromkeys(section.page for section in near))[:_BY_MEANING_ALONE]
        # Cosines differ from model to model, so only their place between the last and the first counts.
        scaled = _scaled(near, near[-1].score - 1e-6, near[0].score) if near else []
        return scaled, [found[page] for page in nearest_pages]

    def _shared(self, ranked: list[Match], wanted: int, per_site: int, limit: int) -> list[Match]:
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
                        full.append(self._ranking.host(self._snapshot.page(match.address).host))
            if len(kept) >= wanted or not limit:
                return list(kept.values())[:wanted]
            total, ranked = self._pages(self._query.and_must_not_match(*full), limit * 2)
            limit = limit * 2 if total > limit * 2 else 0


def _scaled(sections: list[Match], least: float, most: float) -> list[Match]:
    return [Match((score - least) / (most - least), page, address) for score, page, address in sections]


def _best_sections(signals: list[_Signal], pages: Collection[int]) -> dict[int, DocAddress]:
    sums: defaultdict[tuple[int, int, int], float] = defaultdict(float)
    for sections, weight in signals:
        for score, page, address in sections:
            if page in pages:
                sums[page, address.segment_ord, address.doc] += score * weight
    return {page: DocAddress(*place) for page, *place in sorted(sums, key=sums.__getitem__)}
