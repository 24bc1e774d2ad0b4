"""Nutch's regex filter: the first rule whose pattern is found in a URL accepts or rejects it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Self

import pyarrow as pa

from nutchscrapy.config import Config
from nutchscrapy.config.folder import RULE_FIELDS
from nutchscrapy.urls.columns import strings
from nutchscrapy.urls.javaregex import JavaPattern, PatternError, translate
from nutchscrapy.urls.rulelist import Rule, RuleList
from nutchscrapy.urls.ruletext import RuleText, as_host

REGEX_FILTER = "urlfilter-regex"
_SKIPPED_SUFFIXES = (
    "avif|bmp|eps|gif|heic|ico|jpe?g|png|psd|svgz?|tiff?|webp|wmf"
    "|css|m?js|wasm"
    "|eot|otf|ttf|woff2?"
    "|aac|avi|flac|flv|m4[av]|mkv|mov|mp[34]|mpe?g|og[agv]|opus|swf|wav|webm|wm[av]"
    "|7z|apk|bz2|deb|dmg|exe|gz|iso|jar|msi|rar|rpm|sit|tar|tgz|whl|xz|zip|zst"
)
_PATH = r"^[^/]*//[^/?#]*/[^?#]*"
# A wiki's title may end in anything, and many programs are called Something.js.
_NAMED_LIKE_A_FILE = (
    r"/(?:wiki|title|index\.php|doku\.php)/(?:[A-Z0-9%.][^/?#]*|[^/?#.]+\.js)$"
    r"|/(?:[A-Z][^/?#.]*|(?:tags?|tagged|topics?|category|packages?|projects?|docs|blog|posts?)/[^/?#.]+)\.js$"
    r"|//github\.com/[^/]+/[^/]+$"
)
# Each has what it is for, its pattern, and whether it accepts.
_DEFAULT_RULES = (
    ("a path that repeats itself", r"^[^?#]*(/[^/?#]+)/[^/?#]+\1/[^/?#]+\1/", False),
    ("a page that is named like a file", _NAMED_LIKE_A_FILE, True),
    (
        "images, scripts, styles, fonts, media and archives",
        rf"{_PATH}\.(?i:{_SKIPPED_SUFFIXES})(?:[?#]|$)",
        False,
    ),
)
# It cannot change whether a pattern is found, but makes a backtracking search quadratic.
_LEADING_WILDCARD = re.compile(r"^\.\*\??(?![*+?{])")
_TRAILING_SPACE = re.compile(r"(?<=[^\s\\|])\s+$")
# Early Nutch's loop rule, still in many conf folders, takes seconds on one long URL. This finds the same.
_FASTER_FORMS = {r"(/.+?)/.*?\1/.*?\1/": r"(/.[^/]*/)(?>.*?\1).*?\1"}


class RegexFilter:
    def __init__(self, rules: Sequence[Rule], otherwise: str | None) -> None:
        """`otherwise` is the rejection for a URL that no rule applies to; None accepts it."""
        self._rules = RuleList(rules)
        self._labels = [*(rule.label for rule in rules), otherwise]
        self._rejections = strings([*(None if rule.accepts else rule.label for rule in rules), otherwise])

    @classmethod
    def from_config(cls, config: Config) -> Self:
        if RULE_FIELDS[REGEX_FILTER].are_given(config):
            return cls.from_text(RuleText.of(REGEX_FILTER, config))
        return cls.default()

    @classmethod
    def default(cls) -> Self:
        rules = [
            Rule(translate(form), f"default rule: {what}", accepts) for what, form, accepts in _DEFAULT_RULES
        ]
        return cls(rules, None)

    @classmethod
    def from_file(cls, path: Path) -> Self:
        return cls.from_text(RuleText.from_file(path))

    @classmethod
    def from_text(cls, text: RuleText) -> Self:
        return cls(list(cls._read(text)), f"no rule in {text.name} accepts it")

    @staticmethod
    def pattern(source: str) -> JavaPattern:
        source = _LEADING_WILDCARD.sub("", source)
        return translate(_FASTER_FORMS.get(source, source))

    def rejections(self, urls: pa.Array) -> pa.Array:
        return self._rejections.take(self._rules.first_to_apply(urls))

    def deciding_rule(self, url: str) -> str | None:
        number: int = self._rules.first_to_apply(strings([url]))[0].as_py()
        return self._labels[number]

    @classmethod
    def _read(cls, text: RuleText) -> Iterator[Rule]:
        only_for = ""
        for number, line in text.lines():
            if not line.strip() or line.lstrip().startswith("#"):
                continue
            sign, rest = line[0], line[1:]
            if sign == " ":
                if rest.lstrip()[0] in "+-":
                    text.skip(number, "it starts with a space", line)
            elif sign == "<":
                only_for = ""
            elif sign == ">":
                only_for = as_host(rest.strip()) or ""
                if not only_for:
                    raise text.error(number, "> must be followed by a host or a domain", line)
            elif sign in "+-":
                try:
                    # No URL has a space in it, so one left at the end would only switch the rule off.
                    pattern = cls.pattern(_TRAILING_SPACE.sub("", rest))
                except PatternError as error:
                    raise text.bad_pattern(number, line, error) from error
                yield Rule(pattern, text.label(number, line.rstrip()), sign == "+", only_for)
            else:
                raise text.error(number, "a rule must start with + or -", line)
