"""What a page asks of crawlers, by meta tag or X-Robots-Tag header."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping

from nutchscrapy.config.properties import Config
from nutchscrapy.parse.document import Parse
from nutchscrapy.urls.allowed import as_hosts, is_allowed
from nutchscrapy.urls.hosts import host_of

# A word, and the colon if it labels what follows: "googlebot:" or "max-snippet:".
_WORD = re.compile(r"([\w.*/-]++)(\s*:)?")
_TAKES_A_VALUE = {"max-image-preview", "max-snippet", "max-video-preview", "unavailable_after"}
_MARKS = frozenset({"noarchive", "nofollow", "noimageindex", "noindex", "nosnippet"})
_MAX_SNIPPET = re.compile(r"max-snippet:([0-9]{1,9})")
_OPT_OUTS = frozenset({"noai", "noimageai"})
_REFUSED_USE = re.compile(r"\b(ai-input|ai-train|search)\s*+=\s*+no\b")


class RobotsDirectives:
    def __init__(self, config: Config) -> None:
        names = (config.agent_name, *config.robots_agents)
        self.names = {"robots", "*", *(name.strip().lower() for name in names)}
        self._own_hosts = as_hosts(config.own_hosts)

    def obey(self, values: Iterable[str], parse: Parse, url: str) -> None:
        """Take out of the parse what the directives forbid. Nothing can allow it again."""
        words = {word for value in values for word in self._binding_words(value)}
        if "none" in words:
            words |= {"noindex", "nofollow"}
        if self._own_hosts and is_allowed(host_of(url), self._own_hosts):
            words -= {"noindex", "nofollow"}
        lengths = [int(match[1]) for match in map(_MAX_SNIPPET.fullmatch, [*words, *parse.robots]) if match]
        marks = _MARKS.intersection([*words, *parse.robots])
        parse.robots = sorted([*marks, f"max-snippet:{min(lengths)}"] if lengths else marks)
        parse.opt_outs = sorted({*parse.opt_outs, *(words & _OPT_OUTS)})
        if "noindex" in words:
            parse.noindex = True
            parse.title = parse.text = parse.main_text = ""
            parse.structured = None
        if "nofollow" in words:
            parse.hrefs, parse.anchors = [], []
        if "noarchive" in words:
            parse.metadata["caching.forbidden"] = "content"

    def _binding_words(self, value: str) -> Iterable[str]:
        binds_us = True
        awaits_value = ""
        for match in _WORD.finditer(value.lower()):
            word, is_label = match.groups()
            if awaits_value or not is_label:
                if binds_us:
                    yield awaits_value + word
                awaits_value = ""
            elif word in _TAKES_A_VALUE:
                awaits_value = f"{word}:"
            elif not word[0].isdigit():  # a time of day names no agent
                binds_us = word.partition("/")[0] in self.names


def note_opt_outs(values: Mapping[str, str], parse: Parse) -> None:
    """From headers or meta tags, by lower-case name."""
    found = {f"{use}=no" for use in _REFUSED_USE.findall(values.get("content-signal", "").lower())}
    if values.get("tdm-reservation", "").strip().startswith("1"):
        found.add("tdm-reservation")
    if found:
        parse.opt_outs = sorted(found.union(parse.opt_outs))
