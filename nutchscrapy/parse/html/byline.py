"""Who wrote a page and when, as the page itself declares it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from datetime import date, datetime
from html import unescape
from itertools import islice
from typing import Any

from turbohtml import Document

from nutchscrapy.parse.html.structured import Structured

_AUTHOR_TAGS = (
    "author",
    "article:author",
    "citation_author",
    "dc.creator",
    "dcterms.creator",
    "parsely-author",
)
_DATE_TAGS = (
    *(
        "article:published_time",
        "og:article:published_time",
        "og:published_time",
        "citation_publication_date",
    ),
    *(
        "citation_date",
        "dcterms.issued",
        "dc.date.issued",
        "parsely-pub-date",
        "datepublished",
        "publishdate",
    ),
    *("publish_date", "publish-date", "pubdate", "dcterms.created", "dc.date", "date"),
)
# Things on a page, whose authors and dates are not the page's.
_PARTS = re.compile("Comment|Review$|Answer|ImageObject|Person|Organization")
_LONGEST_NAME = 200
_MOST_THINGS = 50
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]*\.?"
_DATES = [
    re.compile(pattern, re.IGNORECASE | re.ASCII)
    for pattern in (
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
        rf"{_MONTH} (?P<day>\d\d?)(?:st|nd|rd|th)?,? (?P<year>\d{{4}})",
        rf"(?P<day>\d\d?)(?:st|nd|rd|th)? {_MONTH},? (?P<year>\d{{4}})",
    )
]
_FIRST_YEAR = 1000  # programs write the year 1 for no date


class Byline:
    """Structured data is believed first, then meta tags, then the markup."""

    def __init__(self, tree: Document, structured: Structured, values: Mapping[str, str]) -> None:
        self._tree = tree
        self._values = values
        self._things = list(islice(_things([*structured.json_ld, *structured.microdata]), _MOST_THINGS))

    def author(self) -> str | None:
        for names in self._authors():
            tidy = (
                " ".join(unescape(name).split()).strip(", ") for name in names if len(name) <= _LONGEST_NAME
            )
            kept = (
                name.removeprefix("By ").removeprefix("by ") for name in tidy if name and "//" not in name
            )
            if author := ", ".join(dict.fromkeys(kept)):
                return author.encode(errors="replace").decode()  # JSON may spell half of a surrogate pair
        return None

    def published(self) -> str | None:
        dates = (iso_date(value) for value in self._dates() if value and isinstance(value, str))
        return next(filter(None, dates), None)

    def _authors(self) -> Iterator[list[str]]:
        for thing in self._own_things():
            people = _as_list(thing.get("author"))[:_MOST_THINGS]
            yield [name for name in map(self._name, people) if isinstance(name, str)]
        for tag in _AUTHOR_TAGS:
            if tag in self._values:
                yield [self._values[tag]]
        if link := self._tree.select_one("a[rel~=author i]"):
            yield [link.text]

    def _dates(self) -> Iterator[object]:
        for thing in self._own_things():
            yield thing.get("datePublished") or thing.get("datePosted") or thing.get("uploadDate")
        yield from map(self._values.get, _DATE_TAGS)
        # Of several times, as on a list of articles, none is the page's.
        times = self._tree.select("time")
        if len(times) == 1:
            yield times[0].attr("datetime") or times[0].text

    def _own_things(self) -> Iterator[dict[str, Any]]:
        return (thing for thing in self._things if not _PARTS.search(str(thing.get("@type"))))

    def _name(self, person: object) -> object:
        if isinstance(person, dict) and "name" not in person and "@id" in person:
            person = next((thing for thing in self._things if thing.get("@id") == person["@id"]), None)
        return person.get("name") if isinstance(person, dict) else person


def iso_date(text: str) -> str | None:
    """In ISO 8601, with the time if the text is in that form already."""
    text = " ".join(text[:100].split())
    try:
        moment = datetime.fromisoformat(text)
        written = moment.isoformat(timespec="seconds") if ":" in text else moment.date().isoformat()
        return written if moment.year >= _FIRST_YEAR else None
    except ValueError:
        match = next(filter(None, (pattern.search(text) for pattern in _DATES)), None)
    if match is None or int(match["year"]) < _FIRST_YEAR:
        return None
    month = int(match["month"]) if match["month"].isdigit() else _MONTHS.index(match["month"].lower()) + 1
    try:
        return date(int(match["year"]), month, int(match["day"])).isoformat()
    except ValueError:
        return None


def _things(values: list[Any]) -> Iterator[dict[str, Any]]:
    for value in values:
        if isinstance(value, dict):
            inner = (*_as_list(value.get("@graph")), value.get("mainEntity"))
            yield from (thing for thing in (value, *inner) if isinstance(thing, dict))


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
