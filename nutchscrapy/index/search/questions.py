"""Telling a question from keywords. A page needs every keyword, but only some of a question's words."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise

from tantivy import Filter, TextAnalyzerBuilder, Tokenizer

from nutchscrapy.index.search.analysis import UNSPACED
from nutchscrapy.index.search.query import Clause, Term

# English words that keywords seldom have. Other languages' questions show by their length or their mark.
_ASKING_WORDS = "how what why when where which who can could should would do does did i me my we our you your"
_SMALL_WORDS = """a about am an and any are as at be been but by from for get has have if in into is it its
    make of on or please so some than that the their them then there these they this to use using want was
    way were will with"""
_ASKING = frozenset(_ASKING_WORDS.split())
_ENGLISH = _ASKING | frozenset(_SMALL_WORDS.split())
_MARKS = ("?", "？", "؟")
_FEWEST_WORDS, _WORDS_OF_A_SENTENCE, _TOO_MANY_FOR_KEYWORDS = 3, 5, 7
_CONTRACTED = re.compile(r"(?<=\w)(?:(?<!ca)n['’]t|['’](?:s|t|m|d|re|ve|ll))\b")
_PUNCTUATION = re.compile(r"[-_./:,;()?!¿'’\s]+")


class Questions:
    def __init__(self, language: str) -> None:
        self._unless_stopped = TextAnalyzerBuilder(Tokenizer.raw()).build().analyze
        with suppress(ValueError):  # tantivy has no list for some languages
            if language != "english":
                builder = TextAnalyzerBuilder(Tokenizer.raw()).filter(Filter.stopword(language))
                self._unless_stopped = builder.build().analyze
        self._own = _ENGLISH if language in ("english", "none") else frozenset()

    def is_question(self, query: str, clauses: Sequence[Clause]) -> bool:
        words = [_CONTRACTED.sub("", each.terms[0].text.lower()) for each in clauses if each.is_plain]
        stopped = sum(map(self._says_little, words))
        if len(words) < _FEWEST_WORDS or stopped == len(words):
            return False
        is_marked = any(word.endswith(_MARKS) for word in words) or query.rstrip().endswith(_MARKS)
        is_long = len(words) >= (_WORDS_OF_A_SENTENCE if stopped else _TOO_MANY_FOR_KEYWORDS)
        return is_marked or is_long or not _ASKING.isdisjoint(words)

    def loosened(self, clauses: Sequence[Clause]) -> list[Clause]:
        """Any of the plain words in place of all of them. Phrases, exclusions and fields still bind."""
        plain = (term.text for clause in clauses if clause.is_plain for term in clause.terms)
        pieces = list(dict.fromkeys(piece for text in plain for piece in _pieces(text) if piece))
        telling = [piece for piece in pieces if not self._says_little(piece)] or pieces
        binding = [each for each in clauses if not each.is_plain]
        # A page with a quoted phrase has some of the words already.
        quoted = [
            term
            for each in binding
            if not each.excluded
            for term in each.terms
            if term.quoted and not term.field
        ]
        return [Clause((*map(Term, telling), *quoted)), *binding]

    def telling(self, clauses: Sequence[Clause]) -> list[Clause]:
        """Without the plain words that say little."""
        return [
            each
            for each in clauses
            if not (each.is_plain and all(self._says_little(t.text) for t in each.terms))
        ]

    def _says_little(self, word: str) -> bool:
        word = _CONTRACTED.sub("", word.lower()).rstrip("?,")
        return word in self._own or not self._unless_stopped(word)


def _pieces(text: str) -> Iterator[str]:
    """`os.path` as its two words; unspaced text as each pair of characters, which most of its words are."""
    if not text.isascii():
        for run in re.findall(f"[{UNSPACED}]+", text):
            yield from map("".join, pairwise(run)) if len(run) > 1 else run
        text = re.sub(f"[{UNSPACED}]", " ", text)
    yield from _PUNCTUATION.split(_CONTRACTED.sub("", text))
