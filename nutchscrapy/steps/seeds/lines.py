"""Reading one seed line that is more than a URL: quotes, remarks, and Nutch's `key=value` items."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

from nutchscrapy.steps.seeds.addresses import as_url, unwrapped
from nutchscrapy.steps.seeds.report import SeedReport, shown

Seed = dict[str, Any]

SCORE_KEY = "nutch.score"
# Metadata keys with a column of their own.
NUMBER_COLUMNS = {
    SCORE_KEY: "score",
    "nutch.fetchInterval": "interval",
    "nutch.fetchInterval.fixed": "fixed_interval",
    "_maxdepth_": "max_depth",
}
NOT_A_URL = "not a URL or a host name"
COLUMN_NAME = re.compile(
    r"(?<![a-z])(?:urls?|uris?|links?|href|seeds?|(?:web ?)?sites?|domains?|host(?:name)?s?|homepage|address)"
    r"(?![a-z])|网址|链接",
    re.IGNORECASE,
)

_LARGEST_FLOAT32 = 3.4e38
_LARGEST_INT32 = 2**31 - 1
_BULLET = re.compile(r"^(?:[-*•]|\d+[.)])\s+")
_REMARK = re.compile(r"\s#.*")
# Where an editor has turned a TAB into spaces.
_SPACES_BEFORE_ITEM = re.compile(r"(?<! ) +(?=[\w.-]+ ?=)")
_SPACED_COOKIE = re.compile(r"[\s,;](?=cookie ?=)", re.IGNORECASE)
_BETWEEN_URLS = re.compile(r"(?<![\s,;])[\s,;]+(?=[\"'“‘<]?https?://)", re.IGNORECASE)
# A host, then one value that is no item.
_BARE_SCORE = re.compile(r"""^(\s*[^\s,;]+)(?:\s*\t[^\S\t]*|[,; ]+(?="?[-+.\d]))"?([^\t="]+)"?(?=\t|$)""")
_DECIMAL_COMMA = re.compile(rf"({SCORE_KEY}=\d+),(?=\d\d?\b)")
_MEANT_AS_URL = re.compile(r"\S*(?:/|www\.)", re.IGNORECASE)


def is_blank_or_comment(line: str) -> bool:
    return unwrapped(line)[:1] in ("", "#")


class LineReader:
    """Reads the lines of one file, in order."""

    def __init__(self, name: str, report: SeedReport, *, bare_scores: bool = False) -> None:
        self.bare_scores = bare_scores
        self.name = name
        self.report = report
        # Lines above this one that hold no URL are titles, not mistakes.
        self.first_seed_line: float = float("inf")
        self._noted_cookie = False

    def seeds(self, number: int, line: str) -> list[Seed]:
        if is_blank_or_comment(line):
            return []
        if self.bare_scores:
            line = _BARE_SCORE.sub(rf"\1\t{SCORE_KEY}=\2", line)
            line = _DECIMAL_COMMA.sub(r"\1.", line)
        address, *items = line.strip().split("\t")
        address, *spaced_items = _split_at_spaces(_REMARK.sub("", _BULLET.sub("", address)))
        urls = [url for piece in _split_urls(address) if (url := as_url(piece))]
        if not urls:
            self._pass_over(number, line)
            return []
        self.first_seed_line = min(self.first_seed_line, number)
        if any(" " in url for url in urls):
            self.report.note(
                self.name, number, address, "the text after the space is read as part of the URL"
            )
        fields = self._fields(number, urls[0], spaced_items + items)
        return [{"line": number, "url": url, **fields} for url in urls]

    def items(self, ending: str) -> Seed | None:
        """The fields of a line that has this after its address. None if the line needs a remark."""
        trial = LineReader(self.name, SeedReport(), bare_scores=self.bare_scores)
        (seed,) = trial.seeds(0, "http://host/" + ending)
        return None if trial.report.examples else seed

    def _pass_over(self, number: int, line: str) -> None:
        text = line.strip().partition("\t")[0]
        if not text.strip(",; "):
            return  # a spreadsheet's empty row
        if number > self.first_seed_line or _MEANT_AS_URL.match(text):
            self.report.count_rejected(NOT_A_URL)
            self.report.note(self.name, number, text, NOT_A_URL)
        elif not COLUMN_NAME.fullmatch(unwrapped(text)):
            self.report.note(self.name, number, text, "taken for a title")

    def _fields(self, number: int, url: str, items: Iterable[str]) -> Seed:
        fields: Seed = {}
        metadata: dict[str, str] = {}
        for item in items:
            key, equals, value = item.partition("=")
            name = key.strip()
            if not equals:
                if name.startswith(("http://", "https://")):
                    self.report.note(
                        self.name, number, name, "left out: only a line's first column is a seed"
                    )
            elif name.lower() == "cookie":
                if not self._noted_cookie:
                    self.report.note(self.name, number, url, "Cookie metadata is left out, here and below")
                self._noted_cookie = True
            elif name not in NUMBER_COLUMNS:
                metadata[key] = value
            elif (parsed := _number(NUMBER_COLUMNS[name], value)) is None:
                self.report.note(self.name, number, url, f"{shown(item)} is ignored: not a usable number")
            elif parsed >= 0 or NUMBER_COLUMNS[name] != "fixed_interval":
                fields[NUMBER_COLUMNS[name]] = parsed
        return fields | {"metadata": list(metadata.items()) or None}


def _split_at_spaces(text: str) -> list[str]:
    """The address, then any items that follow it after spaces. A cookie's own spaces split nothing."""
    cookie = _SPACED_COOKIE.search(text)
    if cookie is None:
        return _SPACES_BEFORE_ITEM.split(text)
    return [*_SPACES_BEFORE_ITEM.split(text[: cookie.start()]), text[cookie.end() :]]


def _split_urls(address: str) -> list[str]:
    """The URLs on a line. One inside another's query is part of it, unless a space comes first."""
    if "?" in address and " " not in address:
        return [unwrapped(address)]
    pieces = [unwrapped(piece) for piece in _BETWEEN_URLS.split(address)]
    if not as_url(pieces[0]):
        words = [unwrapped(word) for word in re.findall(r"[^\s,;]+", address)]
        return words if all(map(as_url, words)) else []
    return pieces


def _number(column: str, text: str) -> float | None:
    try:
        number = float(text)
    except ValueError:
        return None
    if column == "score":
        return number if abs(number) <= _LARGEST_FLOAT32 else None
    least = 0 if column == "interval" else -_LARGEST_INT32
    return int(number) if number.is_integer() and least <= number <= _LARGEST_INT32 else None
