"""The language that a text is written in."""

from __future__ import annotations

import re
import threading
from typing import Any

_SEARCHED, _LINES, _LINE_BYTES = 10_000, 6, 100
# Below this the model mostly guesses, and what the page declares is worth more.
_ENOUGH_BYTES = 60
_DECLARED = re.compile(r"\s*([a-z]{2,3})(?![a-z])")
_LETTER = re.compile(r"[^\W\d_]")
_LATIN = re.compile("[\0-\u02ff\u1e00-\u2bff]+")
_KANA, _HANGUL, _HAN = map(re.compile, ("[\u3041-\u30fa]", "[\uac00-\ud7a3]", "[\u3400-\u9fff]"))
# The model has ISO 639-1's old code for Hebrew, and one code for both forms of Norwegian.
_CODES = {"iw": "he", "nb": "no", "nn": "no", "und": None}
# Frequent in English. No other language has many of them.
_ENGLISH = frozenset(
    {
        "the",
        "and",
        "of",
        "with",
        "that",
        "this",
        "you",
        "your",
        "from",
        "are",
        "it",
        "or",
        "not",
        "can",
        "has",
    }
    | {"to", "is", "for", "be", "was", "have", "which", "their", "they", "our", "more", "when", "how", "what"}
)
_BYTES_PER_COMMON_WORD = 45
# The model is never sure between these, but either is better than none.
_ALIKE = ("id", "ms")
_models = threading.local()


def language_of(text: str, declared: str = "") -> str | None:
    """An ISO 639 code. The words decide, since many templates declare English whatever they hold."""
    tag = _DECLARED.match(declared.lower())
    fallback = _CODES.get(tag[1], tag[1]) if tag else None
    # The longest lines are the prose; the others are menus and code, often in another language.
    lines = sorted(text[:_SEARCHED].encode().split(b"\n"), key=len, reverse=True)[:_LINES]
    each = _LINE_BYTES * _LINES // len(lines)
    sample = b"\n".join([line[:each] for line in lines]).decode(errors="ignore")
    if _is_plainly_english(sample):
        return "en"
    if not sample.isascii():
        # Text in another script is full of Latin names and commands, but seldom the other way round.
        other = _LATIN.sub(" ", sample)
        if (len(other.encode()) - other.count(" ")) * 4 > len(sample.encode()):
            sample = other
            if code := _east_asian(sample):
                return code
    if not _LETTER.search(sample) or (fallback and len(sample.encode()) < _ENOUGH_BYTES):
        return fallback
    guess = _model().FindLanguage(sample)
    code, _, script = str(guess.language).partition("-")
    # Languages spelt out in Latin letters, such as "hi-Latn", are what the model makes of code and lists.
    is_sure = guess.is_reliable or (fallback is None and code in _ALIKE)
    return _CODES.get(code, code) if is_sure and not script else fallback


def _is_plainly_english(sample: str) -> bool:
    """A tenth of the model's cost, for half of the web."""
    words = sample.split()
    common = list(filter(_ENGLISH.__contains__, words))
    # Chinese and Japanese have few spaces, so the share is of the bytes.
    return len(set(common)) >= 4 and len(common) * _BYTES_PER_COMMON_WORD >= len(sample.encode())


def _east_asian(sample: str) -> str | None:
    """These three are told apart by their scripts alone."""
    kana, hangul, han = (len(script.findall(sample)) for script in (_KANA, _HANGUL, _HAN))
    if (kana + hangul + han) * 2 < len(sample) - sample.count(" "):
        return None
    if hangul > kana + han:
        return "ko"
    return "ja" if kana * 10 > han else "zh"


def _model() -> Any:
    if not hasattr(_models, "model"):
        import gcld3

        _models.model = gcld3.NNetLanguageIdentifier(min_num_bytes=0, max_num_bytes=_LINES * _LINE_BYTES)
    return _models.model
