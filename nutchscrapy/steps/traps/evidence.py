"""Reads a few fetched pages back from their segments."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from typing import Any

from nutchscrapy.maintext import main_element
from nutchscrapy.status import Status
from nutchscrapy.steps.parse import content_of
from nutchscrapy.steps.traps.fingerprint import HTML_TYPES, Gist, digest, without_clocks
from nutchscrapy.store import schemas, sql
from nutchscrapy.store.pages import files_of, numbered_rows
from nutchscrapy.store.segment import Segment, rows_of
from nutchscrapy.urls.resolve import resolve

# The rest of a longer text is known only by its digest.
_MOST_CHARACTERS = 30_000
_MOST_BYTES = 2 * 1024 * 1024
_MOST_LINKS = 500
_SHORT_TEXT = 200
_MOST_UNSEEN = 20_000
_UNSEEN = re.compile(rb"(?is)<(script|textarea|iframe)\b([^<>]{0,2000})>(.*?)(?:</\1|\Z)")
_PROSE = re.compile(rb"(?<![a-zA-Z\x80-\xff])[a-zA-Z\x80-\xff]{2,40}(?: [a-zA-Z\x80-\xff]{1,40})+")
# Without the query, which differs in each advert.
_FRAMED = re.compile(rb"""src=["']?([^"'\s?#]+)""")
_REFRESHED = re.compile(rb"""(?i)content=["']?\d{1,3} ?; ?url=["']?([^"'\s?#>]+)""")


class Evidence:
    """The first fetches of some URLs: the temporary table `firsts` has `url`, `segment`, `file` and `row`."""

    def __init__(self, db: sql.Database, segments: list[Segment], hosts: str, urls: str) -> None:
        self._db, self._files = db, files_of(segments, "fetch")
        self._segments = {segment.name: segment for segment in segments}
        listed = f"""
            select url, segment from {rows_of(segments, "generate")}
            where host in ({hosts}) and last_fetch_time is null"""
        fetched = f"""
            select url, segment, file_index as file, file_row_number as row
            from {numbered_rows(self._files, "fetch")}
            where status = {Status.FETCH_SUCCESS} and url in ({urls})"""
        firsts = f"from ({fetched}) semi join ({listed}) using (url, segment)"
        sql.keep(db, "firsts", f"select distinct on (url) * {firsts} order by url, segment")

    def gists(self, places: Iterable[tuple[str, int, int]]) -> dict[str, Gist]:
        """Of rows (`url`, `file`, `row`) of `firsts`."""
        by_file: defaultdict[int, list[int]] = defaultdict(list)
        for _, file, row in places:
            by_file[file].append(row)
        found: dict[str, Gist] = {}
        others: defaultdict[str, list[str]] = defaultdict(list)
        for file, rows in by_file.items():
            segment = self._files[file][0]
            for url, body, mime_type, headers in self._read(file, rows):
                if body and mime_type in HTML_TYPES and len(body) <= _MOST_BYTES:
                    with suppress(Exception):  # a page that breaks the parser must not stop every generate
                        found[url] = _of_html(url, body, mime_type, headers)
                if url not in found:
                    others[segment.name].append(url)
        for name, urls in others.items():
            found |= self._of_parses(self._segments[name], urls)
        return found

    def _read(self, file: int, rows: list[int]) -> Iterator[tuple[Any, ...]]:
        segment, stored = self._files[file]
        with segment.reader("fetch", stored, ("url", "body", "content_type", "headers")) as reader:
            for batch in reader.take(sorted(rows)):
                yield from schemas.rows_of(batch, batch.column_names)

    def _of_parses(self, segment: Segment, urls: Collection[str]) -> dict[str, Gist]:
        """Other documents, and pages that are huge or were not kept. A signature stands for no text."""
        wanted = ", ".join(map(sql.quote, urls))
        parses = self._db.execute(f"""
            select url, coalesce(title, ''), coalesce(text, ''), hex(signature), content_type in {HTML_TYPES}
            from {segment.rows("parse")} where url in ({wanted})""").fetchall()
        return {
            url: _bounded(Gist(title.lower(), without_clocks(text), () if text and is_html else (signature,)))
            for url, title, text, signature, is_html in parses
        }


def _of_html(url: str, body: bytes, mime_type: str, headers: str) -> Gist:
    main, shape = main_element(content_of(url, body, mime_type, headers)), _shape(url)
    # A trap's pages name the URLs that they mint. A real page has more to say than its siblings' names.
    for link in main.css("a[href]")[:_MOST_LINKS]:
        if _shape(resolve(url, link.attrs.get("href") or "") or "") == shape and not link.css_first("img"):
            link.decompose(recursive=False)
    return _with_unseen(Gist.within(main), body)


def _with_unseen(gist: Gist, body: bytes) -> Gist:
    """A page's content may be in a frame, a text box, a script that would draw it, or behind a refresh."""
    is_shell = len(gist.text) < _SHORT_TEXT
    parts, addresses = [], _REFRESHED.findall(body)[:1]
    for tag, attributes, inside in _UNSEEN.findall(body):
        if tag.lower() == b"iframe":
            addresses += _FRAMED.findall(attributes)
        elif is_shell or tag.lower() == b"textarea" or b"application/json" in attributes:
            parts.append(inside)
        else:  # of code only its phrases, since the rest has tokens that differ in each answer
            parts += _PROSE.findall(inside[:_MOST_UNSEEN])
    unseen = b"\n".join(parts)[: None if is_shell else _MOST_UNSEEN].decode(errors="replace")
    gist = gist._replace(media=(*gist.media, *(each.decode(errors="replace") for each in addresses)))
    if is_shell:
        return _bounded(gist._replace(text=f"{gist.text}\n{without_clocks(unseen)}"))
    gist = _bounded(gist)
    return gist._replace(text=f"{gist.text}\n{without_clocks(unseen)}")


def _shape(url: str) -> tuple[object, ...]:
    """Roughly the same for the URLs of one pattern, even of one that mints hosts."""
    address, _, query = url.partition("#")[0].partition("?")
    steps = address.rstrip("/").split("/")[3:]
    folder = steps[0] if (len(steps) > 1 or (steps and query)) and steps[0].isalpha() else ""
    return folder, min(len(steps), 4), "&" in query or query.partition("=")[0]


def _bounded(gist: Gist) -> Gist:
    if not (rest := gist.text[_MOST_CHARACTERS:]):
        return gist
    return Gist(gist.title, gist.text[:_MOST_CHARACTERS], (*gist.media, digest([rest]).hex()))
