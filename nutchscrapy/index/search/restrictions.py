"""`site:`, `type:`, `lang:` and dates: the keys that a page has, and the query for what was typed."""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import date
from functools import lru_cache

from tantivy import FieldType, Query, Schema

_ADDRESS = re.compile(r"(?:[a-z]+://)?(?:\*?\.)?(?P<authority>[^/]*)(?P<path>.*)", re.IGNORECASE | re.DOTALL)
_DATE = re.compile(r"(\d{4})(?:[-/.](\d\d?)(?:[-/.](\d\d?))?)?(?![-/.]?\d)")
_OPEN_XML = "application/vnd.openxmlformats-officedocument."
_OPEN_DOCUMENT = "application/vnd.oasis.opendocument."
_SHORT_NAMES = {
    "text/plain": ("txt",),
    "text/html": ("htm",),
    "text/markdown": ("md",),
    "application/xhtml+xml": ("html", "htm"),
    "application/vnd.ms-excel": ("xls",),
    f"{_OPEN_XML}wordprocessingml.document": ("docx",),
    f"{_OPEN_XML}spreadsheetml.sheet": ("xlsx",),
    f"{_OPEN_XML}presentationml.presentation": ("pptx",),
    f"{_OPEN_DOCUMENT}text": ("odt",),
    f"{_OPEN_DOCUMENT}spreadsheet": ("ods",),
    f"{_OPEN_DOCUMENT}presentation": ("odp",),
}
# tantivy refuses a pattern of over 1,000 states, which is one for each byte.
_LONGEST_START = 230


@lru_cache(1024)
def type_keys(content_type: str) -> list[str]:
    """The type, its halves as Nutch has them, each side of a `+`, and its file extension."""
    whole = content_type.lower()
    parts = [*whole.split("/"), *re.split("[/+]", whole)]
    return list(dict.fromkeys([whole, *parts, *_SHORT_NAMES.get(whole, ())]))


def type_query(schema: Schema, typed: str) -> Query:
    return Query.term_query(schema, "type", typed.lower().strip(". "), "basic")


@lru_cache(4096)
def site_keys(authority: str, host: str) -> list[str]:
    """The host with and without its port, and the domains above it. `=host` stands for it alone."""
    from nutchscrapy.urls.hosts import parents_of  # imports pyarrow, which a search does without

    is_address = host.startswith("[") or host.rpartition(".")[2].isdigit()
    return list(dict.fromkeys([f"={host}", authority, *([host] if is_address else parents_of(host))]))


def host_query(schema: Schema, host: str) -> Query:
    return Query.term_query(schema, "site", f"={host}", "basic")


def site_query(schema: Schema, typed: str) -> Query:
    """A host and those below it; or, with a path, the URLs that start so."""
    from ada_url import URL

    address = _ADDRESS.fullmatch(typed.strip())
    assert address
    authority, path = address["authority"].lower().removesuffix("."), address["path"]
    # The crawl has hosts in punycode, and paths escaped.
    with suppress(ValueError):
        url = URL(f"http://{authority}{path}")
        authority, path = url.host, url.pathname + url.search
    if path in ("", "/"):
        return Query.term_query(schema, "site", authority, "basic")
    start = "".join(rf"\x{{{ord(letter):x}}}" for letter in (authority + path)[:_LONGEST_START])
    return Query.regex_query(schema, "id", rf"https?://(www\.)?{start}.*")


def language_query(schema: Schema, typed: str) -> Query:
    """A page has a language without a region, so `pt-BR` is `pt`."""
    return Query.term_query(schema, "lang", re.split("[-_]", typed.strip().lower())[0], "basic")


def day_of(text: str) -> int | None:
    """The number of the first day of a year, a month or a date, written with the year first."""
    with suppress(ValueError):
        if found := _DATE.match(text.strip()):
            year, month, day = (int(part or 1) for part in found.groups())
            return date(year, month, day).toordinal()
    return None


def after_query(schema: Schema, typed: str) -> Query:
    return Query.range_query(schema, "day", FieldType.Unsigned, day_of(typed), date.max.toordinal())


def before_query(schema: Schema, typed: str) -> Query:
    return Query.range_query(schema, "day", FieldType.Unsigned, 0, day_of(typed), include_upper=False)


DATES = {"after": after_query, "before": before_query}
RESTRICTIONS = {"site": site_query, "type": type_query, "lang": language_query, **DATES}
