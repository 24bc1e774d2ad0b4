"""Text as the words that are indexed and searched for."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache, lru_cache
from typing import cast

from tantivy import Filter, TextAnalyzerBuilder, Tokenizer

from nutchscrapy.config import Config
from nutchscrapy.index.search.extension_points import ANALYSERS, Analyser
from nutchscrapy.plugins import blaming

# Scripts that put no spaces between words: Thai, Lao, Myanmar, Khmer, kana and Han; and Hangul, whose words
# carry endings. Each character is indexed as a word, and a run of them is searched for as a phrase.
UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
    "\uf900-\ufaff\uff66-\uff9f\U00020000-\U000323af"
)
# The last five are what NFKC makes of the wide ones.
UNSPACED_STOPS = "、。，！？；：,!?;:"
# Marks that spelling may leave out: combining accents, Hebrew and Arabic vowels, and characters of no width.
OPTIONAL_MARKS = (
    "\u00ad\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u061c\u0640\u064b-\u065f\u0670\u180e"
    "\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufe00-\ufe0f\ufeff"
)
# Greek and ё, whose accents tantivy does not fold; Arabic letters with a hamza; and Arabic's other forms.
_VARIANTS = "\u0386-\u0390\u03aa-\u03b0\u03c2\u03ca-\u03ce\u1f00-\u1fff\u0401\u0451\u0622-\u0626"
_SAME_LETTERS = dict(zip("ςٱةۀەىیک٠١٢٣٤٥٦٧٨٩۰۱۲۳۴۵۶۷۸۹", "σاهههييك01234567890123456789", strict=True))
# Stands for a stop, so that a word is not found across the end of a sentence.
_GAP = "\u01c2"
# Letters and digits are separate words, so `iPhone15` and `iPhone 15` find each other.
_WORD = r"\p{Alphabetic}+|\p{N}+"
_LONGEST_WORD_BYTES = 130
_PLUS_PLUS = re.compile(r"\+\+(?<=\b[cCgG]\+\+)")
_SHARP = re.compile(r"#(?<=\b[cCfF]#)(?!\w)")
_NOT_SPACE = re.compile(r"[^ \t\n\f\r]+")
_REMEMBERED_WORDS = 100_000


class BasicAnalyser:
    """Folds case, accents and letter forms, and stems."""

    word_by_word = True

    def __init__(self, config: Config) -> None:
        self.version = config.search_language
        # Folding comes first, since Rust's lower case of İ keeps a dot.
        filters = [Filter.remove_long(_LONGEST_WORD_BYTES), Filter.ascii_fold(), Filter.lowercase()]
        if config.search_language != "none":
            filters.append(Filter.stemmer(config.search_language))
        builder = TextAnalyzerBuilder(Tokenizer.regex(_WORD))
        for each in filters:
            builder = builder.filter(each)
        self._split = builder.build().analyze

    def __call__(self, text: str, /) -> list[str]:
        return self._split(self._prepared(text))

    def _prepared(self, text: str) -> str:
        if "+" in text:
            text = _PLUS_PLUS.sub("plusplus ", text)
        if "#" in text:
            text = _SHARP.sub("sharp", text)
        if text.isascii():
            return text
        # NFKC joins kana's voicing marks and Hangul's letters, widens half-width kana, and undoes the shapes
        # that Arabic letters have in PDFs. It would also make letters of symbols such as ™.
        text = unicodedata.normalize("NFKC", _pattern("[™℠№]").sub(" ", text))
        text = _pattern(f"[{OPTIONAL_MARKS}]").sub("", text)
        text = _pattern(f"[{_VARIANTS}{''.join(_SAME_LETTERS)}]").sub(
            lambda form: _plain_letter(form[0]), text
        )
        if max(text, default="") < UNSPACED[0]:
            return text
        return _pattern(f"[{UNSPACED}]+(?:[{UNSPACED_STOPS}]+[{UNSPACED}]+)*").sub(_spaced, text)


class Analysis:
    """The analyser that is switched on."""

    def __init__(self, config: Config) -> None:
        self._name = config.search_analyser
        self._analyser: Analyser = ANALYSERS.build(self._name, config)
        self.identity = f"{self._name} {getattr(self._analyser, 'version', '')}"
        self.is_word_by_word = getattr(self._analyser, "word_by_word", False)
        # For the short texts of queries and snippets.
        self.words = lru_cache(_REMEMBERED_WORDS)(self._words)
        # For indexing a spelling at a time.
        self.spelling = lru_cache(_REMEMBERED_WORDS)(self.spaced)

    def spaced(self, text: str) -> str:
        """The words with spaces between. Call it under `blamed`."""
        return " ".join(self._analyser(text))

    def blamed(self) -> AbstractContextManager[None]:
        return blaming(self._name)

    def _words(self, text: str) -> tuple[str, ...]:
        try:
            # Split as the index splits it.
            return tuple(_NOT_SPACE.findall(self.spaced(text)))
        except Exception:
            with self.blamed():  # only now, since it costs more than a word does
                raise


@cache
def _pattern(source: str) -> re.Pattern[str]:
    """Classes this wide take milliseconds to compile, and most searches never need them."""
    return re.compile(source)


@cache
def _plain_letter(letter: str) -> str:
    bare = unicodedata.normalize("NFD", letter)[0]
    return _SAME_LETTERS.get(bare, bare)


def _spaced(run: re.Match[str]) -> str:
    joined = _pattern(f"[{UNSPACED_STOPS}]+").sub(_GAP, run[0])
    return f" {' '.join(map(_simplified, joined))} "


@cache
def _simplified(character: str) -> str:
    """One at a time, so that a character is the same word whatever stands beside it."""
    return _converter()(character) if character >= "\u3400" else character


@cache
def _converter() -> Callable[[str], str]:
    from opencc import OpenCC

    return cast("Callable[[str], str]", OpenCC("t2s").convert)
