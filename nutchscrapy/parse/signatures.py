"""Nutch's three ways to tell whether two pages have the same content."""

from __future__ import annotations

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from struct import pack, unpack
from typing import Protocol, Self

from nutchscrapy.config.properties import Config
from nutchscrapy.errors import InputError
from nutchscrapy.parse.document import Content, Parse, failed_parse
from nutchscrapy.parse.extension_points import SIGNATURES
from nutchscrapy.plugins import PluginError

_LONGEST_DIGEST = 64
# Java reads UTF-16 units, so to Nutch no character beyond U+FFFF is a letter.
_ALPHANUMERIC_RUN = re.compile(r"[^\W_\U00010000-\U0010ffff]+")


class Signature(Protocol):
    def __call__(self, content: Content, text: str) -> bytes: ...


def md5_signature(content: Content, text: str) -> bytes:
    return _md5(content.body or content.url.encode())


def text_md5_signature(content: Content, text: str) -> bytes:
    return _md5(text.encode()) if text else md5_signature(content, text)


@dataclass(frozen=True, slots=True)
class TextProfileSignature:
    """A digest of rounded word counts, which small edits leave unchanged."""

    min_token_length: int
    quant_rate: float

    @classmethod
    def from_config(cls, config: Config) -> Self:
        return cls(config.min_token_length, config.quant_rate)

    def __call__(self, content: Content, text: str) -> bytes:
        return _md5(self.profile(text).encode()) if text else md5_signature(content, text)

    def profile(self, text: str) -> str:
        counts: Counter[str] = Counter()
        for run, count in Counter(match[0] for match in _ALPHANUMERIC_RUN.finditer(text)).items():
            for token in _tokens(run):
                if len(token) > self.min_token_length:
                    counts[token] += count
        highest = max(counts.values(), default=0)
        quantum = int(_float32(highest * _float32(self.quant_rate)) + 0.5)
        if quantum < 2:
            quantum = 2 if highest > 1 else 1
        rounded = [(token, count - count % quantum) for token, count in counts.items() if count >= quantum]
        rounded.sort(key=lambda entry: (-entry[1], entry[0]))
        return "\n".join(f"{token} {count}" for token, count in rounded)


def signature_for(config: Config) -> Signature:
    """A signature that is not ours raises PluginError where it fails; `signed` deals with that."""
    ((name, plugin),) = SIGNATURES.build_all(config).items()
    function = getattr(plugin, "calculate", plugin)
    if not callable(function):
        raise InputError(f"the signature {name} needs a method calculate(content, text)")
    return function if name in SIGNATURES.built_in else partial(_guarded, name, function)


def signed(signature: Signature, content: Content, parse: Parse) -> tuple[Parse, bytes]:
    """The parse and its signature, or if that cannot be had a failed parse and the body's MD5."""
    try:
        return parse, signature(content, parse.text)
    except PluginError as error:
        return failed_parse(content, error.__cause__ or error, str(error)), md5_signature(content, "")


def _guarded(name: str, function: Callable[[Content, str], object], content: Content, text: str) -> bytes:
    try:
        value = function(content, text)
        if not isinstance(value, bytes | str):
            raise TypeError(f"it returned {type(value).__name__}, not bytes or str")
        data = value.encode() if isinstance(value, str) else value
    except (Exception, SystemExit) as error:
        raise PluginError(f"the signature {name}") from error
    # A plug-in may simply return the part of the page that matters.
    return data if isinstance(value, bytes) and 0 < len(data) <= _LONGEST_DIGEST else _md5(data)


def _tokens(run: str) -> Iterator[str]:
    if run.isascii():
        yield run.lower()
        return
    # Python's \w also takes "²" and "½", and its lower() looks at context and can lengthen a word.
    for is_token, characters in groupby(run, lambda character: character.isalpha() or character.isdecimal()):
        if is_token:
            yield "".join(character.lower()[0] for character in characters)


def _float32(number: float) -> float:
    """Nutch computes in single precision, which decides where a half rounds to."""
    return float(unpack("f", pack("f", number))[0])


def _md5(data: bytes) -> bytes:
    return hashlib.md5(data, usedforsecurity=False).digest()
