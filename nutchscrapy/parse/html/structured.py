"""What a page says to machines: JSON-LD, microdata and OpenGraph."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from turbohtml import Document, MicrodataItem

MAX_STRUCTURED_LENGTH = 2_000_000

_OPENGRAPH = ("og:", "article:", "book:", "music:", "product:", "profile:", "video:")
# Control characters inside strings are not JSON, but many pages have them.
_read = json.JSONDecoder(strict=False, parse_constant=lambda _: None).raw_decode
_write = json.JSONEncoder(
    ensure_ascii=False, allow_nan=False, check_circular=False, separators=(",", ":")
).encode
_AMOUNT = re.compile(r"[0-9][0-9.,'’\s]{0,20}")
_MOST_PRICES = 500
_PRICE_IN_JSON = re.compile(r"price\W{1,20}+([0-9][0-9.,]{0,20})", re.IGNORECASE)
_NEXT_VALUE = re.compile(r"[\s,;]*+(?=[{\[])")


def named_prices(tree: Document) -> str:
    """A style sheet or a script may draw the currency, so that only a name says what a number is."""
    named = tree.select("[class*=price i]")[:_MOST_PRICES]
    tags = tree.select("meta:is([itemprop*=price i], [property*=price i])")[:_MOST_PRICES]
    texts = [text for each in named for text in islice(each.stripped_strings, 3)]
    return " ".join(filter(_AMOUNT.fullmatch, [*texts, *(tag.attr("content") or "" for tag in tags)]))


@dataclass(slots=True)
class Structured:
    json_ld: list[Any] = field(default_factory=list)
    microdata: list[dict[str, Any]] = field(default_factory=list)
    opengraph: dict[str, str] = field(default_factory=dict)
    unread_prices: list[str] = field(default_factory=list)  # in JSON-LD that is no valid JSON
    _room: int = field(default_factory=lambda: MAX_STRUCTURED_LENGTH)  # what does not fit is left out

    def read_json_ld(self, tree: Document) -> None:
        for script in tree.select("script[type*='application/ld+json' i]"):
            text = script.text
            # Some pages wrap the value in a comment or a CDATA section.
            starts = [start for start in (text.find("{"), text.find("[")) if start >= 0]
            start = text.find("{") if "<![CDATA[" in text[:100] else min(starts, default=-1)
            if start >= 0 and len(text) <= self._room:
                self._room -= len(text)
                self._read_values(text, start)

    def _read_values(self, text: str, end: int) -> None:
        """Some scripts hold several, one after another."""
        with suppress(ValueError, RecursionError):
            while gap := _NEXT_VALUE.match(text, end):
                value, end = _read(text, gap.end())
                self.json_ld += value if isinstance(value, list) else [value]
        self.unread_prices += _PRICE_IN_JSON.findall(text, end)

    def read_opengraph(self, values: Mapping[str, str]) -> None:
        for name, value in values.items():
            if name.startswith(_OPENGRAPH) and len(name) + len(value) <= self._room:
                self._room -= len(name) + len(value)
                self.opengraph[name] = value

    def read_microdata(self, tree: Document) -> None:
        # Nested properties repeat their text, so a page with too much of it gives none.
        if tree.select_one("[itemscope]") and len(tree.text) <= MAX_STRUCTURED_LENGTH:
            try:
                for item in tree.microdata():
                    self.microdata.append(self._plain(item))
            except (ValueError, RecursionError):
                return

    def as_json(self) -> str | None:
        if not (self.json_ld or self.microdata or self.opengraph):
            return None
        try:
            text = _write({"json_ld": self.json_ld, "microdata": self.microdata, "opengraph": self.opengraph})
        except (ValueError, RecursionError):  # such as the number 1e999
            text = _write({"json_ld": [], "microdata": [], "opengraph": self.opengraph})
        # An escape may have spelt half of a surrogate pair.
        return text if text.isascii() else text.encode(errors="replace").decode()

    def _plain(self, item: MicrodataItem) -> dict[str, Any]:
        """In the shape of JSON-LD, so that one query reads both."""
        plain: dict[str, Any] = {
            key: value for key, value in (("@type", item.type), ("@id", item.id)) if value
        }
        self._take(sum(map(len, plain.values())))
        for name, values in item.properties.items():
            found = []
            for value in values:
                self._take(len(name) + (len(value) if isinstance(value, str) else 0))
                found.append(" ".join(value.split()) if isinstance(value, str) else self._plain(value))
            plain[name] = found[0] if len(found) == 1 else found
        return plain

    def _take(self, length: int) -> None:
        self._room -= length + 1
        if self._room < 0:
            raise ValueError("too much structured data")
