"""Nutch's regex normaliser: a list of replacements, applied in order."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Self

import pyarrow as pa

from nutchscrapy.config import Config
from nutchscrapy.config.folder import RULE_FIELDS
from nutchscrapy.config.xml_reader import XmlReader
from nutchscrapy.urls.columns import matches
from nutchscrapy.urls.javaregex import PatternError, found_in_any, translate
from nutchscrapy.urls.ruletext import RuleText

_ID = "urlnormalizer-regex"
_SESSION = (
    r"jsessionid|phpsessid|aspsessionid[a-z]*|(?:bv)?_sessionid|cfid|cftoken|oscsid|zenid"
    r"|cgisessid|asp\.net_sessionid|cakephp|ci_session|moodlesession|xtcsid|force_sid|jservsessionid\w*"
)
_TRACKING = (
    r"utm_\w+|[gd]clid|[gw]braid|fbclid|msclkid|yclid|twclid|ttclid|igshid|mc_[ce]id|_hsenc|_hsmi|mkt_tok"
)
# A short `sessionid` may well be a talk at a conference.
_LONG_SESSION = r"_?sess(?:ion)?_?id=\w{16}|sid=[0-9a-f]{32}"
_PARAMETER = rf"(?i:(?:{_SESSION}|{_TRACKING})=|{_LONG_SESSION})[^&]*"

DEFAULT_REPLACEMENTS = (
    (rf"(?i)(?:;|%3B)(?:(?:{_SESSION}|sessionid)(?:=|%3D)|sid=[\w-]{{16}})[^;?&/]*", ""),
    # ASP.NET without cookies: /(S(id))/page, or /(id)/page in its first version.
    (r"/\((?:(?:[ASFX]\([\w-]+\))+|[a-z0-5]{24})\)/", "/"),
    (r"(?i)/(?:phpsessid|jsessionid)[/=][\w.-]{16,}", ""),
    # Each page of a DokuWiki has an address of its own for the list of all pages.
    (r"(/doku\.php\?)id=[^&]*&(do=index|idx=[^&]*)$", "$1$2"),
    # vBulletin's name for it is WordPress's for a search.
    (r"(\.php\?)s=[0-9a-f]{32}(?:&|$)", "$1"),
    (rf"&{_PARAMETER}", ""),
    # Only the first ? starts the query; a later one is part of a value.
    (rf"^([^?]*\?){_PARAMETER}", "$1"),
    (r"&&+", "&"),
    (r"^([^?]*\?)&", "$1"),
    (r"^([^?]*)\?$", "$1"),
    (r"&$", ""),
)


class RegexNormalizer:
    def __init__(self, replacements: Iterable[tuple[str, str]] = DEFAULT_REPLACEMENTS) -> None:
        """Take pairs of a pattern and its replacement, both in Java's syntax."""
        rules = [(translate(pattern), replacement) for pattern, replacement in replacements]
        self._replacers = [pattern.replacer(replacement) for pattern, replacement in rules]
        self._any_pattern = found_in_any([pattern for pattern, _ in rules])

    @classmethod
    def from_config(cls, config: Config) -> Self:
        if not RULE_FIELDS[_ID].are_given(config):
            return cls()
        return cls(_RuleReader(RuleText.of(_ID, config)).replacements)

    def normalize(self, url: str) -> str:
        for replace in self._replacers:
            url = replace(url)
        return url

    def may_change(self, urls: pa.Array) -> pa.Array:
        return matches(urls, self._any_pattern if self._replacers else "^$")


class _RuleReader(XmlReader):
    """Reads `regex-normalize.xml`."""

    def __init__(self, rules: RuleText) -> None:
        super().__init__(rules.location, "regex-normalize")
        self.replacements: list[tuple[str, str]] = []
        self._rules = rules
        self._fields: dict[str, str] = {}
        self._pattern_line = 0
        self.parse(rules.text)

    def start(self, tag: str, parent: str, attributes: dict[str, str]) -> None:
        if (parent, tag) == ("regex-normalize", "regex"):
            self._fields = {}
        elif parent == "regex" and tag in ("pattern", "substitution") and tag not in self._fields:
            self._fields[tag] = ""
            if tag == "pattern":
                self._pattern_line = self.line
        elif (parent, tag) != ("regex", "description"):
            raise self.error(
                f"<{tag}> is not read here: a <regex> holds one <pattern> and one <substitution>"
            )

    def characters(self, text: str) -> None:
        if self.open_tags[-1] in self._fields:
            self._fields[self.open_tags[-1]] += text

    def end(self, tag: str) -> None:
        if tag != "regex":
            return
        # No URL has a space or a line break in it: they come from indenting the file.
        pattern, replacement = (self._fields.get(name, "").strip() for name in ("pattern", "substitution"))
        if not pattern or "substitution" not in self._fields:
            raise self.error("a <regex> needs a <pattern> and a <substitution>, which may be empty")
        try:
            translate(pattern).replacer(replacement)
        except PatternError as error:
            raise self._rules.bad_pattern(self._pattern_line, pattern, error) from error
        self.replacements.append((pattern, replacement))
