"""Text as the words that are indexed and searched for."""

from __future__ import annotations

import re
import unicodedata
from contextlib import AbstractContextManager
from functools import cache, lru_cache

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
UNSPACED_STOPS = "、。，！？；："
# Marks that spelling may leave out: combining accents, Hebrew and Arabic vowels, soft hyphens and joiners.
OPTIONAL_MARKS = (
    "\u00ad\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u0640\u064b-\u0652\u0670\u200c\u200d\u2060"
)
# Greek and ё, whose accents tantivy does not fold.
_ACCENTED = "\u0386-\u0390\u03aa-\u03b0\u03c2\u03ca-\u03ce\u1f00-\u1fff\u0401\u0451"
# Kana's voicing marks and Hangul's letters, which NFC joins.
_DECOMPOSED = "\u1100-\u11ff\u3099\u309a"
# Stands for a stop, so that a word is not found across the end of a sentence.
_GAP = "\u01c2"
_LONGEST_WORD_BYTES = 130
_PLUS_PLUS = re.compile(r"\+\+(?<=\b[cCgG]\+\+)")
_SHARP = re.compile(r"#(?<=\b[cCfF]#)(?!\w)")
_NOT_SPACE = re.compile(r"[^ \t\n\f\r]+")
_REMEMBERED_WORDS = 20_000


class BasicAnalyser:
    """Folds case and accents, and stems."""

    word_by_word = True

    def __init__(self, config: Config) -> None:
        self.version = config.search_language
        # Folding comes first, since Rust's lower case of İ keeps a dot.
        filters = [Filter.remove_long(_LONGEST_WORD_BYTES), Filter.ascii_fold(), Filter.lowercase()]
        if config.search_language != "none":
            filters.append(Filter.stemmer(config.search_language))
        builder = TextAnalyzerBuilder(Tokenizer.simple())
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
        if text.isascii() or not _pattern(f"[{OPTIONAL_MARKS}\u0386-\u1fff\u3005-\U000323af]").search(text):
            return text
        if _pattern(f"[{OPTIONAL_MARKS}{_ACCENTED}{_DECOMPOSED}]").search(text):
            text = _pattern(f"[{OPTIONAL_MARKS}]").sub("", unicodedata.normalize("NFC", text))
            text = _pattern(f"[{_ACCENTED}]").sub(lambda letter: _unaccented(letter[0]), text)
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

    def spaced(self, text: str) -> str:
        """The words with spaces between. Call it under `blamed`."""
        return " ".join(self._analyser(text))

    def blamed(self) -> AbstractContextManager[None]:
        return blaming(self._name)

    def _words(self, text: str) -> tuple[str, ...]:
        with self.blamed():
            # Split as the index splits it.
            return tuple(_NOT_SPACE.findall(self.spaced(text)))


@cache
def _pattern(source: str) -> re.Pattern[str]:
    """Classes this wide take milliseconds to compile, and most searches never need them."""
    return re.compile(source)


@cache
def _unaccented(letter: str) -> str:
    return unicodedata.normalize("NFD", letter)[0].replace("ς", "σ")


def _spaced(run: re.Match[str]) -> str:
    # NFKC widens half-width kana.
    parts = (unicodedata.normalize("NFKC", part) for part in _pattern(f"[{UNSPACED_STOPS}]+").split(run[0]))
    return f" {' '.join(_GAP.join(parts))} "
