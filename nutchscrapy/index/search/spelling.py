"""What was meant by what was typed: a slip in a word, and a command's option that looks like an exclusion.

The index is the dictionary. A word is corrected only if no page has it, and only to one that a page has.
"""

from __future__ import annotations

import re
import string
from collections.abc import Iterator, Sequence
from dataclasses import replace

from tantivy import Query

from nutchscrapy.index.search.analysis import UNSPACED, Analysis
from nutchscrapy.index.search.query import Clause, Term
from nutchscrapy.index.search.ranking import Ranking
from nutchscrapy.index.search.snapshot import Snapshot

_LETTERS = re.compile(r"[^\W\d_]+")
_JOINED = re.compile(rf"{_LETTERS.pattern}(?:[-']{_LETTERS.pattern})*")
_SHORTEST_WORD, _LONGEST_WORD = 4, 40
# Bounds on the work for one query.
_MOST_TERMS, _MOST_WORDS, _MOST_CHECKED = 4, 4, 3
_PAGES_READ, _SECTIONS_READ = 5, 20
# A letter left out, doubled or swapped is one slip of few. A wrong or a stray letter is one of very many.
_LIKELY, _UNLIKELY, _TWO_WORDS = 1.0, 0.1, 0.01
# A hyphen or an apostrophe left out. Where no page writes one, two words are likelier.
_NO_MARK = 0.4
# For a spelling that shares a word's stem, but was seen in no page.
_UNSEEN = 0.02
_ALPHABETS = (
    string.ascii_lowercase,
    *("".join(map(chr, range(ord(first), ord(last) + 1))) for first, last in ("αω", "ая", "את", "ءي")),
)


class Speller:
    def __init__(self, snapshot: Snapshot, ranking: Ranking, analysis: Analysis) -> None:
        self._snapshot, self._ranking, self._analysis = snapshot, ranking, analysis

    def with_options(self, clauses: Sequence[Clause], *, needs_all: bool) -> list[Clause]:
        """`-Fc` is a word to search for if the best pages for the whole query write it so, dash and all."""
        rest = [clause for clause in clauses if not clause.excluded]
        if not needs_all and len(rest) < len(clauses):
            rest = self._ranking.searchable(self._ranking.questions.loosened(rest))

        def as_meant(clause: Clause) -> Clause:
            word = replace(clause, excluded=False)
            if not (
                clause.excluded and word.is_plain and len(word.terms) == 1 and word.terms[0].text.isascii()
            ):
                return clause
            written = re.compile(
                rf"(?<![^\s\[(|`'\"])-{re.escape(word.terms[0].text.rstrip('?.,'))}(?![\w-])"
            )
            is_option = written.search(self._text_with(word, rest))
            return Clause((Term(f"-{word.terms[0].text}"),)) if is_option else clause

        return list(map(as_meant, clauses)) if rest else list(clauses)

    def corrections(self, clauses: Sequence[Clause], *, needs_all: bool) -> dict[str, str]:
        """For each plain term that no page has, the likeliest that one has."""
        terms = dict.fromkeys(each.terms[0] for each in clauses if each.is_plain and len(each.terms) == 1)
        unknown = [term for term in terms if not self._count([Clause((term,))])]
        rest = [each for each in clauses if each.terms[0] not in unknown and (needs_all or not each.is_plain)]
        found = {term.text: self._correction(term.text, rest) for term in unknown[:_MOST_TERMS]}
        return {typed: meant for typed, meant in found.items() if meant}

    def _correction(self, typed: str, rest: Sequence[Clause]) -> str:
        # The index has stems, which several spellings may share.
        by_stems: dict[Sequence[str], dict[str, float]] = {}
        for spelling, chance in self._candidates(typed):
            by_stems.setdefault(self._analysis.words(spelling), {}).setdefault(spelling, chance)
        scored = []
        for spellings in by_stems.values():
            clause = Clause((Term(next(iter(spellings))),))
            if count := self._count([clause]):
                # One that goes with the rest of the query comes first.
                with_rest = self._count([clause, *rest]) if rest else count
                scored.append(((with_rest or count * 1e-6) ** 0.5, clause, spellings))
        scored.sort(key=lambda each: each[0] * max(each[2].values()), reverse=True)
        # A mark that was typed is taken on trust.
        choices, word = [(0.0, "")], _LETTERS if "-" in typed or "'" in typed else _JOINED
        for worth, clause, spellings in scored[:_MOST_CHECKED]:
            text = self._text_with(clause, []).lower().replace("’", "'")
            seen = {*_LETTERS.findall(text), *_JOINED.findall(text)}
            for spelling, chance in spellings.items():
                is_seen = seen.issuperset(word.findall(spelling.lower()))
                choices.append((worth * chance * (1 if is_seen else _UNSEEN), spelling))
        return max(choices)[1]

    def _candidates(self, typed: str) -> Iterator[tuple[str, float]]:
        """The term with one slip undone, where the index may have the word that this gives."""
        words = [word for word in _LETTERS.finditer(typed) if _SHORTEST_WORD <= len(word[0]) <= _LONGEST_WORD]
        for word in words[:_MOST_WORDS] if typed.isascii() or not re.search(f"[{UNSPACED}]", typed) else ():
            for edit, chance in _edits(word[0].lower()).items():
                with self._analysis.blamed():
                    stems = self._analysis.spaced(edit).split()
                if stems and all(map(self._snapshot.may_have, stems)):
                    cased = edit.upper() if word[0].isupper() else edit
                    yield typed[: word.start()] + cased + typed[word.end() :], chance

    def _count(self, clauses: Sequence[Clause]) -> int:
        return self._snapshot.pages(Query.boolean_query(self._ranking.matching(clauses)), 1)[0]

    def _text_with(self, clause: Clause, rest: Sequence[Clause]) -> str:
        """Sections that have a clause, from the best pages for it and the rest."""
        snapshot, ranking = self._snapshot, self._ranking
        pages = [match.page for match in snapshot.pages(ranking.pages([*rest, clause]), _PAGES_READ)[1]]
        sections = (
            snapshot.section(match.address)
            for match in snapshot.sections(ranking.sections([clause]), _SECTIONS_READ, pages)
        )
        return "\n".join(section.passage for section in sections)


def _edits(word: str) -> dict[str, float]:
    """What a word may have been before one slip, each with its chance."""
    letters = sorted({*word, *(letter for each in _ALPHABETS if set(each) & set(word) for letter in each)})
    cuts = [(word[:place], word[place:]) for place in range(len(word) + 1)]
    edits = {f"{start} {end}": _TWO_WORDS for start, end in cuts[2:-2]}
    edits |= {start + mark + end: _NO_MARK for start, end in cuts[1:-1] for mark in "-'"}
    edits |= {start + letter + end[1:]: _UNLIKELY for start, end in cuts[:-1] for letter in letters}
    edits |= {start + end[1:]: _LIKELY if start[-1:] == end[0] else _UNLIKELY for start, end in cuts[:-1]}
    edits |= {start + letter + end: _LIKELY for start, end in cuts for letter in letters}
    edits |= {start + end[1] + end[0] + end[2:]: _LIKELY for start, end in cuts[:-2]}
    del edits[word]
    return edits
