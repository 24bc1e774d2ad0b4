"""Where a document's anchors come from, and which documents' may have changed."""

from __future__ import annotations

from typing import Protocol

from nutchscrapy.config import Config
from nutchscrapy.index.record import digest
from nutchscrapy.status import LinkKind, Status
from nutchscrapy.store import schemas, sql, views
from nutchscrapy.store.pages import Parses, numbered_rows
from nutchscrapy.store.segment import rows_of
from nutchscrapy.store.table import LinkDb


class Anchors(Protocol):
    @property
    def mark(self) -> object:
        """What to store, to tell later what has changed."""

    def touched(self, db: sql.Database, mark: object) -> str:
        """A condition on `page` that holds for at least the URLs whose anchors have changed since a mark."""

    def to(self, db: sql.Database, pages: str) -> str:
        """SQL for links to a table's rows: `place`, `anchor`, and `origin`, for which a text counts once."""


class LinkDbAnchors:
    """Nutch's: those of a linkdb, or none."""

    def __init__(self, linkdb: LinkDb | None) -> None:
        self._linkdb = linkdb

    @property
    def mark(self) -> object:
        return sorted(self._linkdb.manifest.file_names()) if self._linkdb else []

    def touched(self, db: sql.Database, mark: object) -> str:
        return str(mark != self.mark)

    def to(self, db: sql.Database, pages: str) -> str:
        links = views.linkdb_view(self._linkdb) if self._linkdb else sql.no_rows(schemas.LINKDB)
        origin = digest(sql.host_of("from_url"))
        return f"(select place, anchor, {origin} as origin from {links} join {pages} on to_url = page)"


class SegmentAnchors:
    """Those of every page's newest parse, within a host too. The table `newest` must hold those parses."""

    def __init__(self, config: Config, parses: Parses) -> None:
        self._parses, self._length = parses, config.max_anchor_length

    @property
    def mark(self) -> object:
        return self._parses.mark()

    def touched(self, db: sql.Database, mark: object) -> str:
        parses = self._parses
        seen = parses.seen(mark if isinstance(mark, list) else None)
        if seen in (0, len(parses.files)):
            return str(not seen)
        # What a page linked to before counts as well as what it links to now.
        fresh = f"select url from newest where file >= {seen}"
        earlier = f"select distinct file_index from {numbered_rows(parses.files[:seen], 'parse')}"
        numbers = [number for (number,) in db.execute(f"{earlier} where url in ({fresh})").fetchall()]
        segments = dict.fromkeys(parses.files[n][0] for n in (*numbers, *range(seen, len(parses.files))))
        linked = f"select distinct to_url from {rows_of(segments, 'links')} where from_url in ({fresh})"
        sql.keep(db, "touched", linked)
        return "page in (from touched)"

    def to(self, db: sql.Database, pages: str) -> str:
        segments = self._parses.segments
        links = f"""
            select place, anchor, hash(from_url, segment) as parse, hash(page) as target
            from {rows_of(segments, "links")} join {pages} on to_url = page
            where kind = {LinkKind.OUTLINK} and from_url != to_url"""
        sql.keep(db, "anchor_texts", links)
        # A public page must not be found by what a page behind a login calls it.
        unsure = f"""
            select hash(url) as url, hash(url, segment) as parse from {rows_of(segments, "fetch")}
            where authenticated is not false and status = {Status.FETCH_SUCCESS}
                and hash(url, segment) in (select hash(url, segment) from newest)"""
        if sql.keep(db, "not_public", unsure):
            leaking = "parse in (select parse from not_public) and target not in (select url from not_public)"
            db.execute(f"delete from anchor_texts where {leaking}")
        return f"""(
            select place, left(anchor, {self._length}) as anchor, 0 as origin from anchor_texts
            where parse in (select hash(url, segment) from newest))"""
