"""robots.txt, by RFC 9309."""

from __future__ import annotations

import copy
import re
from collections.abc import Collection, Iterator
from difflib import SequenceMatcher
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote_from_bytes, unquote_to_bytes

from nutchscrapy.status import SITEMAP_LINE
from nutchscrapy.text import without_credentials

# Section 2.5 asks for at least 500 KiB, and 2.4 for at most a day in the cache.
SIZE_LIMIT = 512 * 1024
LIFETIME_MS = 86_400_000

# Without a colon, only a path or a single word is a value: anything else is prose.
_LINE = re.compile(
    rb"([A-Za-z]{1,16}?(?:[_ -]{1,3}[A-Za-z]{1,8}?)??)"
    rb"(?:\s*+[:;=]++(?!//)|\s*+(?=[/*])|\s++(?=(?:https?:)?[^\s:]++$))\s*+(.*)"
)
# A file that was written as a web page, or whose lines have run together.
_LOST_BREAK = re.compile(
    rb"(?i)</?(?:br|p|pre|div|body|html)\b[^<>\n]{0,200}>|[ \t](?=(?:user-agent|disallow|allow|crawl-delay):)"
)
_COMMENT = re.compile(rb"#[^\r\n]*")
# What word processors and joined files leave: a no-break space, a zero-width one, a byte-order mark.
_ODD_SPACE = re.compile(rb"\xc2\xa0|\xe2\x80\x8b|\xef\xbb\xbf")
_NEXT_PATH = re.compile(rb"(?<![\s,])[\s,]*\s(?=/)|,(?=/)")
_ANYONE = re.compile(rb"\*(?![^\s,])")
_SECONDS = re.compile(rb"\d{1,9}(?:\.\d{1,9})?|\.\d{1,9}")
# Escapes that mean something else once decoded.
_STRUCTURAL = re.compile(rb"(%2[Ff]|%3[Ff])")
_PLAIN = re.compile(r"[A-Za-z0-9/_.~?=&-]*")
_FIELDS = {
    b"useragent": "agent",
    b"allow": "allow",
    b"disallow": "disallow",
    b"crawldelay": "delay",
    b"sitemap": "sitemap",
    b"contentsignal": "signal",
}
_USE = re.compile(rb"([a-z-]{1,16})\s*+=\s*+(yes|no)\b")
_LEAST_LIKENESS = 0.8


class _Rule(NamedTuple):
    length: int
    allows: bool
    # The text between the pattern's stars.
    pieces: tuple[str, ...]
    to_end: bool

    def matches(self, path: str) -> bool:
        first, *rest = self.pieces
        if not path.startswith(first):
            return False
        at = len(first)
        if not rest:
            return not self.to_end or at == len(path)
        for piece in rest[:-1] if self.to_end else rest:
            at = path.find(piece, at)
            if at < 0:
                return False
            at += len(piece)
        return not self.to_end or path.endswith(rest[-1], at)


def _rule(pattern: str, allows: bool) -> _Rule:
    return _Rule(len(pattern), allows, tuple(pattern.removesuffix("$").split("*")), pattern.endswith("$"))


class Robots:
    """The rules that bind one crawler. `text` holds them and the sitemaps, as `from_text` reads them."""

    __slots__ = ("_rules", "_signals", "_starts", "crawl_delay", "text")

    def __init__(self, text: str) -> None:
        self.text = text
        self.crawl_delay = 0.0
        rules, signals = [], []
        for line in text.split("\n")[1:]:
            field, _, value = line.partition(": ")
            if field == "delay":
                self.crawl_delay = max(self.crawl_delay, float(value))
            elif field == "signal":
                uses, _, pattern = value.partition(" ")
                signals.append((_rule(pattern, True), uses.split(",")))
            else:
                rules.append(_rule(value, field == "allow"))
        self._signals = sorted(signals)
        # Section 2.2.2: the longest rule wins, and Allow wins a tie.
        self._rules = sorted(rules, reverse=True)
        self._starts = tuple({rule.pieces[0] for rule in rules if not rule.allows})

    @property
    def sitemaps(self) -> list[str]:
        return self.text.split(SITEMAP_LINE)[1:]

    def allows(self, path: str) -> bool:
        """`path` includes the query."""
        return self.denial(path) is None

    def denial(self, path: str) -> str | None:
        """The line that forbids a path, if one does."""
        path = _as_in_rules(path)
        if not path.startswith(self._starts):
            return None
        # A rule that reaches the query by a star may have the slash either way.
        spellings = {path, _with_query_slashes(path, "/", "%2F")}
        deciding = next((rule for rule in self._rules if any(map(rule.matches, spellings))), None)
        if deciding is None or deciding.allows or path == "/robots.txt":
            return None
        return f"Disallow: {'*'.join(deciding.pieces)}{'$' * deciding.to_end}"

    def content_signal(self, path: str) -> str | None:
        """The uses of a path that the site refuses, as in "ai-train=no". For each, the longest path wins."""
        if not self._signals:
            return None
        path = _as_in_rules(path)
        said = dict(use.split("=") for rule, uses in self._signals if rule.matches(path) for use in uses)
        return ", ".join(sorted(f"{use}=no" for use, answer in said.items() if answer == "no")) or None


def parse(body: bytes, agents: Collection[str]) -> Robots:
    """Merge the groups that name one of the agents, or if there are none the groups for `*`."""
    if len(body) >= SIZE_LIMIT:
        # A rule cut in half would mean something else.
        body = body[: max(body.rfind(b"\n", 0, SIZE_LIMIT), body.rfind(b"\r", 0, SIZE_LIMIT), 0)]
    if body.startswith((b"\xff\xfe", b"\xfe\xff")):
        body = body.decode("utf-16", "replace").encode()
    names_us = _naming(agents).search
    ours: list[str] = []
    anyones: list[str] = []
    sitemaps: dict[str, None] = {}
    signals: dict[bool, list[str]] = {True: [], False: []}
    is_named = is_ours = False
    # Rules before the first User-agent line are meant for anyone.
    is_anyones = in_rules = True
    for field, value in _lines(body):
        if field == "sitemap":  # which belongs to no group, and ends none
            if value:
                sitemaps[SITEMAP_LINE + without_credentials(value.decode(errors="replace"))] = None
            continue
        if field == "signal":  # which ends no group either
            if (is_ours or is_anyones) and (line := _stored_signal(value)):
                signals[is_ours].append(line)
            continue
        if field == "agent":
            if in_rules:
                is_ours = is_anyones = in_rules = False
            is_ours = is_ours or bool(names_us(value))
            is_anyones = is_anyones or bool(_ANYONE.match(value))
            is_named = is_named or is_ours
            continue
        # Crawl-delay closes the list of agents too: sites write groups that hold nothing else.
        in_rules = True
        if (is_ours or is_anyones) and (line := _stored_line(field, value)):
            (ours if is_ours else anyones).append(line)
    lines = [*(ours if is_named else anyones), *(signals[True] or signals[False])]
    rules = "\n".join([_heading(agents), *dict.fromkeys(lines)])
    return _shared(rules + "".join(sitemaps))


def allowing_all(agents: Collection[str]) -> Robots:
    return parse(b"", agents)


def forbidding_all(agents: Collection[str]) -> Robots:
    return parse(b"User-agent: *\nDisallow: /", agents)


def from_text(text: str, agents: Collection[str]) -> Robots | None:
    """Stored rules, unless they were chosen for other agents."""
    return _shared(text) if text.partition("\n")[0] == _heading(agents) else None


def _shared(text: str) -> Robots:
    rules = text.partition(SITEMAP_LINE)[0]
    robots = _common(rules) if len(rules) < 4096 else Robots(rules)
    if len(rules) < len(text):
        robots = copy.copy(robots)
        robots.text = text
    return robots


# Most sites have one of a few short files.
_common = lru_cache(maxsize=1024)(Robots)


def _heading(agents: Collection[str]) -> str:
    return "agents: " + " ".join(sorted(agent.lower() for agent in agents))


def _lines(body: bytes) -> Iterator[tuple[str, bytes]]:
    body = _ODD_SPACE.sub(b" ", _COMMENT.sub(b"", body)).replace("\uff1a".encode(), b":")
    for line in _LOST_BREAK.sub(b"\n", body).splitlines():
        match = _LINE.match(line.strip())
        if match and (field := _field(match[1].lower().translate(None, b"_- "))):
            yield field, (value := match[2].strip(b"\"'"))
            if field == "disallow" and len(paths := _NEXT_PATH.split(value)) > 1:
                yield from ((field, path) for path in paths if path != b"/")


@lru_cache(maxsize=256)
def _field(name: bytes) -> str | None:
    """The field that a name stands for, even if it is misspelt."""
    for known, field in _FIELDS.items():
        if name[0] == known[0] and SequenceMatcher(None, name, known).ratio() >= _LEAST_LIKENESS:
            return field
    return None


def _naming(agents: Collection[str]) -> re.Pattern[bytes]:
    """Matches a User-agent line that lists the whole of one name, whatever version follows."""
    # Nutch's lists of agents often end in a star, which is no name.
    names = {agent.partition("/")[0].strip().encode() for agent in agents} - {b"", b"*"}
    return re.compile(
        rb"(?i)(?:^|, ?)(?:%s)(?![\w-])" % (b"|".join(map(re.escape, sorted(names))) or b"(?!)")
    )


def _stored_line(field: str, value: bytes) -> str | None:
    if field == "delay":
        seconds = _SECONDS.match(value.replace(b",", b"."))
        return f"delay: {float(seconds[0])}" if seconds else None
    return f"{field}: {_pattern(value)}" if value else None


def _stored_signal(value: bytes) -> str | None:
    """A path may come before the uses."""
    path = value.split()[0] if value.startswith((b"/", b"*")) else b""
    uses = b",".join(map(b"=".join, _USE.findall(value[len(path) :].lower())))
    return f"signal: {uses.decode()} {_pattern(path)}" if uses else None


def _pattern(value: bytes) -> str:
    if value.lower().startswith((b"http://", b"https://")):
        value = b"/" + b"".join(value.split(b"/", 3)[3:])
    elif not value.startswith((b"/", b"*")):
        value = b"/" + value
    pieces = re.split(rb"\*+", value.removesuffix(b"$"))
    pattern = _with_query_slashes("*".join(map(_canonical, pieces)), "%2F", "/")
    return pattern + "$" * value.endswith(b"$")


def _as_in_rules(path: str) -> str:
    return path if _PLAIN.fullmatch(path) else _with_query_slashes(_canonical(path.encode()), "%2F", "/")


def _with_query_slashes(path: str, old: str, new: str) -> str:
    """In a query, a slash is the same escaped or not (section 2.2.2, figure 4)."""
    before, mark, query = path.partition("?")
    return before + mark + query.replace(old, new)


def _canonical(text: bytes) -> str:
    """One spelling for each path, so that a rule and a URL compare however either is escaped."""
    if _PLAIN.fullmatch(plain := text.decode("latin-1")):
        return plain
    return "".join(
        piece.upper().decode() if index % 2 else quote_from_bytes(unquote_to_bytes(piece), safe="/?=&")
        for index, piece in enumerate(_STRUCTURAL.split(text))
    )
