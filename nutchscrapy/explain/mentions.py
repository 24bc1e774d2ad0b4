"""Finding the stored pages that may link to a URL. A link that was dropped is only in its page's body."""

from __future__ import annotations

import re
from collections.abc import Iterator
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc

from nutchscrapy.explain.facts import Row, UrlFacts
from nutchscrapy.store import sql
from nutchscrapy.store.pages import SegmentFile, files_of, numbered_rows
from nutchscrapy.urls.hosts import host_of, origin_of

_WORD = re.compile(r"[A-Za-z0-9_.-]+")
_MOST_WORDS = 3
_PAGES_AT_ONCE = 256
_ASKED_FOR = "array_to_string(list_transform(requests, lambda request: request.url), ' ')"
_COLUMNS = f"""url, segment, status, content_type, headers, body, location, requests, only_requests,
    encode(concat_ws(' ', location, {_ASKED_FOR})) as targets"""


class Mentions:
    """Reads the likeliest files first, until `most_bytes` of them are read."""

    def __init__(self, facts: UrlFacts, most_bytes: float) -> None:
        self._facts, self._most_bytes = facts, most_bytes
        self._files = files_of(facts.segments, "fetch")
        self.total = sum(file.rows for _, file in self._files)
        self.searched = self.bodiless = 0
        self._origin = origin_of(facts.url)
        self._path, _, self._query = facts.url.removeprefix(self._origin).partition("?")

    def __iter__(self) -> Iterator[Row]:
        """Rows of `fetch`. The caller may use the facts' connection in between."""
        db, spent = self._facts.db, 0.0
        yield from self._among(sql.fetch(db, f"select {_COLUMNS} from {self._facts.unsealed}"))
        for segment, file in self._likeliest_first():
            query = f"select {_COLUMNS} from {numbered_rows([(segment, file)], 'fetch')}"
            with db.cursor() as cursor:
                # A merged segment's file may be far larger than memory, or than the bound.
                for batch in cursor.sql(query).to_arrow_reader(_PAGES_AT_ONCE):
                    spent += file.size * len(batch) / file.rows
                    self.searched += len(batch)
                    self.bodiless += len(batch) if segment.state.get("bodies_dropped") else 0
                    yield from self._among(pa.table(batch))
                    if spent >= self._most_bytes:
                        return

    def _likeliest_first(self) -> list[SegmentFile]:
        """Those with the pages above it, then with pages beside it, then with the most of its site."""
        if sum(file.size for _, file in self._files) <= self._most_bytes:
            return self._files[::-1]
        folder = sql.quote(self._origin + self._path.rstrip("/").rpartition("/")[0] + "/")
        ranked = self._facts.db.execute(f"""
            select file_index from {numbered_rows(self._files, "fetch")}
            where starts_with(url, {sql.quote(self._origin + "/")}) group by 1
            order by bool_or(starts_with({self._facts.quoted}, url)) desc,
                count(*) filter (starts_with(url, {folder})) desc, count(*) desc, 1 desc""").fetchall()
        order = dict.fromkeys([*(index for (index,) in ranked), *reversed(range(len(self._files)))])
        return [self._files[index] for index in order]

    def _among(self, pages: pa.Table) -> Iterator[Row]:
        if len(pages):
            for batch in pages.filter(self._may_link(pages)).to_batches(16):
                yield from (page for page in batch.to_pylist() if page["url"] != self._facts.url)

    def _may_link(self, pages: pa.Table) -> pa.ChunkedArray:
        def has_words(text: str) -> pa.ChunkedArray:
            """However a link is spelt, it has these as they are."""
            found = pc.is_valid(pages["url"])
            for word in sorted(set(_WORD.findall(unquote(text))), key=len, reverse=True)[:_MOST_WORDS]:
                places = (pc.match_substring(pages[column], word) for column in ("body", "targets"))
                found = pc.and_(found, pc.fill_null(pc.or_kleene(*places), False))
            return found

        host = host_of(self._facts.url)
        # A name in another script may be written either way.
        site = re.sub(r"xn--[^.]*", " ", host.removeprefix("www."))
        knows_site = pc.or_(pc.match_substring(pages["url"], f"://{host}"), has_words(site))
        named = pc.and_(knows_site, has_words(self._path.rstrip("/").rpartition("/")[2]))
        if self._query or self._path.endswith("/"):
            # From the page itself, a query needs no path; from below, a folder is `..`.
            named = pc.or_(named, pc.starts_with(pages["url"], self._origin + self._path))
        return pc.and_(named, has_words(self._query))
