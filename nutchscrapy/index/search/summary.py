"""A page's snippet: the passage with most of the query, and where the query's words are in it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import islice

from nutchscrapy.config import Config
from nutchscrapy.index.search.analysis import OPTIONAL_MARKS, UNSPACED
from nutchscrapy.index.search.extension_points import Words
from nutchscrapy.index.search.results import Snippet

_ASCII_WORD = re.compile(r"[A-Za-z0-9]+(?:\+\+|#)?")
_UNUSUAL_LETTER = re.compile("[^\x00-\xac\xae-\xbf\u2000-\u200b\u200e-\u205f\u2190-\u2bff]")
_SENTENCE_END = re.compile(r"[.!?] |[。！？\n]")
_STARTS_TRIED, _PLACES_TRIED = 500, 12
# How far to look word by word, when no term is spelled as it was typed.
_ANALYSED_CHARACTERS = 50_000

Spans = tuple[tuple[int, int], ...]


class BasicSummariser:
    """Finds the passage by plain searches of the text, so that only the passage need be analysed."""

    def __init__(self, config: Config) -> None:
        self._length = config.summary_length
        # Ours changes only the ending of a plain word. Another analyser may make anything of it.
        self._keeps_starts = config.search_analyser == Config.search_analyser

    def __call__(self, text: str, terms: Sequence[str], words: Words, /) -> Snippet:
        phrases = [tuple(words(term)) for term in terms]
        # İ is the one letter whose lower case is longer.
        lowered = text.replace("İ", "I").lower()
        places = self._likely_places(lowered, terms, words)
        for candidates in (places[:3], self._analysed_places(text, phrases, words)):
            for place in candidates:
                passage = self._passage(text, place)
                if highlights := self._highlights(passage, phrases, words):
                    return Snippet(passage, highlights)
        return Snippet(self._passage(text, 0))

    def _likely_places(self, lowered: str, terms: Sequence[str], words: Words) -> list[int]:
        """Where a term may start, those with most of the other terms nearby first."""
        whole = next(_word_starts(lowered, " ".join(terms).lower()), None) if len(terms) > 1 else None
        if whole is not None:
            return [whole]
        phrases = [tuple(words(term)) for term in terms]
        needles = [_needle(*each, lowered) for each in zip(terms, phrases, strict=True)]
        before, after = self._length // 4, self._length * 2 // 3
        found = [_places(lowered, *each, words) for each in zip(needles, phrases, strict=True)]
        # A term that is rare in the page, or a long one, says more.
        worth = {
            needle: len(needle) ** 0.5 * (1 + 1 / len(places))
            for needle, places in zip(needles, found, strict=True)
            if places
        }

        def nearby(place: int) -> float:
            window = lowered[max(place - before, 0) : place + after]
            return sum([value for needle, value in worth.items() if needle in window])

        return sorted(sorted(place for places in found for place in places), key=nearby, reverse=True)

    def _analysed_places(self, text: str, phrases: list[tuple[str, ...]], words: Words) -> Iterator[int]:
        firsts = {phrase[0] for phrase in phrases}
        end = min(len(text), _ANALYSED_CHARACTERS) if firsts else 0
        if self._keeps_starts and (text.isascii() or not _UNUSUAL_LETTER.search(text, 0, end)):
            return
        for start in range(0, end, self._length // 2):
            piece = text[start : start + self._length * 2 // 3]
            is_unsearched = not self._keeps_starts or _UNUSUAL_LETTER.search(piece)
            if is_unsearched and firsts.intersection(words(piece)):
                yield start

    def _passage(self, text: str, place: int) -> str:
        """From a little before the place: the start of its sentence if that is near, else of a word."""
        start = max(min(place - self._length // 4, len(text) - self._length), 0)
        opening = "… " if start else ""
        if start and (stop := _SENTENCE_END.search(text, start, place)):
            start, opening = stop.end(), ""
        elif start and (space := text.find(" ", start, place)) >= 0:
            start = space
        end = start + self._length
        if end < len(text) and (space := text.rfind(" ", end - self._length // 8, end)) >= 0:
            end = space
        return f"{opening}{' '.join(text[start:end].split())}{' …' if end < len(text) else ''}"

    def _highlights(self, passage: str, phrases: list[tuple[str, ...]], words: Words) -> Spans:
        is_plain = not _UNUSUAL_LETTER.search(passage)
        initials = {word[0] for phrase in phrases for word in phrase}
        skips = is_plain and self._keeps_starts
        found = [
            (word, match)
            for match in (_ASCII_WORD if is_plain else _any_word()).finditer(passage)
            for word in (("",) if skips and match[0][0].lower() not in initials else words(match[0]))
        ]
        sequence = tuple([word for word, _ in found])
        return _merged(
            (found[at][1].start(), found[at + len(phrase) - 1][1].end())
            for phrase in phrases
            for at, word in enumerate(sequence)
            if word == phrase[0] and sequence[at : at + len(phrase)] == phrase
        )


def _needle(typed: str, phrase: tuple[str, ...], lowered: str) -> str:
    """What the term starts with in a text. For `happiness`, whose stem is `happi`, it is `happ`."""
    typed, stem = typed.lower().strip("().,;:!?'"), phrase[0]
    start = stem[:-1] if len(stem) > 5 or (len(stem) > 2 and stem.endswith("i")) else stem
    spellings = [typed, start] if len(phrase) > 1 or not typed.isascii() else [start, typed]
    spellings.append(stem.removesuffix("ie") + "ying")
    return next((spelling for spelling in spellings if spelling and spelling in lowered), start)


def _places(lowered: str, needle: str, phrase: tuple[str, ...], words: Words) -> list[int]:
    """The first few places of a term, less those of another word that starts alike."""

    def is_the_term(place: int) -> bool:
        word = _ASCII_WORD.match(lowered, place)
        return not (word and needle.isascii()) or phrase[0] in words(word[0])

    starts = islice(_word_starts(lowered, needle), _STARTS_TRIED)
    return list(islice(filter(is_the_term, starts), _PLACES_TRIED))


def _word_starts(lowered: str, needle: str) -> Iterator[int]:
    place = lowered.find(needle)
    while place >= 0:
        if not (place and needle.isascii() and lowered[place - 1].isalnum()):
            yield place
        place = lowered.find(needle, place + 1)


def _merged(spans: Iterable[tuple[int, int]]) -> Spans:
    merged: list[tuple[int, int]] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            earlier = merged.pop()
            start, end = earlier[0], max(end, earlier[1])
        merged.append((start, end))
    return tuple(merged)


@cache
def _any_word() -> re.Pattern[str]:
    # Python does not count the vowel signs of India's scripts as letters.
    letter = rf"[^\W_{UNSPACED}]|[{OPTIONAL_MARKS}\u0900-\u0963\u0966-\u0dff]"
    return re.compile(rf"[{UNSPACED}][\u3099\u309a\uff9e\uff9f]?|(?:{letter})+(?:\+\+|#)?")
