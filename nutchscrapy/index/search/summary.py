"""A snippet: the passage of a section with most of the query, and where the query's words are in it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import accumulate

from nutchscrapy.config import Config
from nutchscrapy.index.search.analysis import OPTIONAL_MARKS, UNSPACED
from nutchscrapy.index.search.extension_points import Words
from nutchscrapy.index.search.results import Snippet

_ASCII_WORD = re.compile(r"([A-Za-z]+(?:\+\+|#)?|[0-9]+)")
_UNUSUAL_LETTER = re.compile("[^\x00-\xac\xae-\xbf\u2000-\u200a\u2010-\u205f\u2190-\u2bff]")
_SENTENCE_END = re.compile(r"[.!?]['\")”]? |[。！？\n]")
_PLACES_TRIED = 30

Spans = tuple[tuple[int, int], ...]
# Start, end, and which of the query's terms it is.
_Place = tuple[int, int, int]


class BasicSummariser:
    def __init__(self, config: Config) -> None:
        self._length = config.summary_length
        # Ours keeps the first letter of a plain word. Another analyser may make anything of it.
        self._keeps_initials = config.search_analyser == Config.search_analyser

    def __call__(self, text: str, terms: Sequence[str], words: Words, /) -> Snippet:
        places = sorted(_places(text, terms, words, self._keeps_initials))
        start, end, opening = self._passage(text, self._best(places))
        shift = len(opening) - start
        spans = ((first + shift, min(last, end) + shift) for first, last, _ in places if start <= first < end)
        passage = text[start:end].replace("\n", " ")
        return Snippet(f"{opening}{passage}{' …' if end < len(text) else ''}", _merged(spans))

    def _best(self, places: list[_Place]) -> int:
        """The place that most of the terms follow, and that soonest."""

        def worth(place: _Place) -> tuple[int, int]:
            reach = place[0] + self._length * 2 // 3
            firsts = {term: end for start, end, term in reversed(places) if place[0] <= start < reach}
            return len(firsts), place[0] - max(firsts.values()) if len(firsts) > 1 else 0

        if len({term for _, _, term in places}) < 2:
            return places[0][0] if places else 0
        return max(places[:_PLACES_TRIED], key=worth)[0]

    def _passage(self, text: str, place: int) -> tuple[int, int, str]:
        """From a little before the place: the start of its sentence if that is near, else of a word."""
        start = max(min(place - self._length // 4, len(text) - self._length), 0)
        opening = "… " if start else ""
        if start and (stop := _SENTENCE_END.search(text, start, place)):
            start, opening = stop.end(), ""
        elif start and (space := text.find(" ", start, place)) >= 0:
            start = space + 1
        end = start + self._length
        if end < len(text) and (space := text.rfind(" ", end - self._length // 8, end)) >= 0:
            end = space
        return start, min(end, len(text)), opening


def highlights(text: str, terms: Sequence[str], words: Words) -> Spans:
    return _merged((start, end) for start, end, _ in _places(text, terms, words))


def shortened(snippet: Snippet, limit: int) -> Snippet:
    """At most so many characters, from the first highlight on if it would be cut off."""
    if len(snippet.text) <= limit:
        return snippet
    start, end = snippet.highlights[0] if snippet.highlights else (0, 0)
    start = start if end > limit else 0
    text = snippet.text[start : start + limit]
    if " " in text and snippet.text[start + limit : start + limit + 1].strip():
        text = text.rpartition(" ")[0]
    spans = ((first - start, min(last - start, len(text))) for first, last in snippet.highlights)
    return Snippet(text, tuple(span for span in spans if span[0] < span[1]))


def _places(text: str, terms: Sequence[str], words: Words, keeps_initials: bool = False) -> Iterator[_Place]:
    """A phrase that runs over the end of a sentence or a line has a place on each side."""
    phrases = [list(words(term)) for term in terms]
    pattern = _ASCII_WORD if text.isascii() or not _UNUSUAL_LETTER.search(text) else _any_word()
    if keeps_initials and pattern is _ASCII_WORD and phrases and all(len(phrase) == 1 for phrase in phrases):
        pattern = _words_starting("".join(sorted({phrase[0][0] for phrase in phrases})))
    # The words are at the odd indexes, and what separates them at the even ones.
    pieces = pattern.split(text)
    analysed = list(map(words, pieces[1::2]))
    sequence = [word for each in analysed for word in each]
    if not any(phrase[0] in sequence for phrase in phrases if phrase):
        return
    indexes = [index for index, each in zip(range(1, len(pieces), 2), analysed, strict=True) for _ in each]
    ends = list(accumulate(map(len, pieces)))
    for term, phrase in enumerate(phrases):
        at = -1
        for _ in range(sequence.count(phrase[0]) if phrase else 0):
            at = sequence.index(phrase[0], at + 1)
            if sequence[at : at + len(phrase)] == phrase:
                first, last = indexes[at], indexes[at + len(phrase) - 1]
                for gap in range(first + 1, last, 2):
                    if _SENTENCE_END.search(pieces[gap]):
                        yield ends[first - 1], ends[gap - 1], term
                        first = gap + 1
                yield ends[first - 1], ends[last], term


def _merged(spans: Iterable[tuple[int, int]]) -> Spans:
    merged: list[tuple[int, int]] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            earlier = merged.pop()
            start, end = earlier[0], max(end, earlier[1])
        merged.append((start, end))
    return tuple(merged)


@lru_cache(512)
def _words_starting(initials: str) -> re.Pattern[str]:
    """Most words need no analysis, since they cannot be the query's."""
    if not (initials.isascii() and initials.isalpha()):
        return _ASCII_WORD
    return re.compile(rf"([{initials}{initials.upper()}](?<![A-Za-z].)[A-Za-z]*(?:\+\+|#)?)")


@cache
def _any_word() -> re.Pattern[str]:
    # Python does not count the vowel signs of India's scripts as letters.
    letter = rf"[^\W\d_{UNSPACED}]|[{OPTIONAL_MARKS}\u0900-\u0963\u0970-\u0dff]"
    return re.compile(rf"([{UNSPACED}][\u3099\u309a\uff9e\uff9f]?|(?:{letter})+(?:\+\+|#)?|\d+)")
