"""parse: from stored bodies to text, signatures and scored links."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import closing
from itertools import chain
from operator import attrgetter
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from nutchscrapy.errors import InputError
from nutchscrapy.parse.content_hash import content_hash
from nutchscrapy.parse.document import READ_HEADERS, TRUNCATED, Content, Parse
from nutchscrapy.parse.outlinks import OutlinkPipeline, RawLinks
from nutchscrapy.parse.page_keys import not_found_key, twin_key
from nutchscrapy.parse.parsers import Parsers
from nutchscrapy.parse.shells import MOST_TEXT, is_shell
from nutchscrapy.parse.signatures import signature_for, signed
from nutchscrapy.scoring.filters import replaced
from nutchscrapy.status import REQUEST_KEY, LinkKind, Status
from nutchscrapy.steps.job import Job
from nutchscrapy.store import bodies, schemas
from nutchscrapy.store.manifest import DataFile
from nutchscrapy.store.segment import Segment
from nutchscrapy.urls.allowed import are_allowed
from nutchscrapy.urls.basic import is_file
from nutchscrapy.urls.hosts import host_of
from nutchscrapy.urls.representative import choose_repr

NOT_PARSED = "notparsed(0,0)"
NO_PARSER = "stored but not parsed: "
MARKED = "marked {} by the site; if it is your own, name its host in NUTCH_PARSER_ROBOTS_IGNORE_HOSTS"
SHELL = "an empty shell until its scripts run; -a render=auto renders such pages"
_PARSER_HEADERS = re.compile(rf"\n((?i:content-type|x-robots-tag|{'|'.join(READ_HEADERS)})): ([^\n]*)")
_said = attrgetter(*schemas.SAID)
_NO_PARSE = Parse(NOT_PARSED)
# Nutch counts a meta refresh that is quicker than this as a temporary redirect.
_QUICK_REFRESH = 5
_READ_AT_ONCE = 8
_PAYING = pa.array([Status.FETCH_SUCCESS, Status.FETCH_REDIR_TEMP, Status.FETCH_REDIR_PERM], pa.int8())

# Links before scoring: `page` is the row of the page that they come from.
_DRAFT = pa.schema(
    [("page", pa.int32())]
    + [
        schemas.LINKS.field(name)
        for name in ("to_url", "anchor", "internal", "kind", "seed", "repr_url", "metadata", "vouched")
    ]
)


Signed = tuple[Parse, bytes]


class Parsed(NamedTuple):
    pages: pa.Table
    links: pa.Table
    refreshes: int


class SegmentParser:
    """Works on rows of a segment's `fetch` part, whether just fetched or read back."""

    def __init__(self, job: Job, *, normalize: bool = True, filter: bool = True) -> None:
        self._job = job
        self._parsers = Parsers.from_config(job.config)
        self._signature = signature_for(job.config)
        self._outlinks = OutlinkPipeline(job.config, job.rules, normalize=normalize, filter=filter)
        self._scoring = job.scoring
        # The spider's, which it may change as it runs.
        self.allowed_domains: Callable[[], Collection[str]] = frozenset

    def close(self) -> None:
        self._parsers.close()

    def parse_one(self, content: Content) -> Parse:
        return self._parsers.parse(content) or _NO_PARSE

    def read(self, pages: Sequence[tuple[Content, Parse | None]]) -> list[Signed]:
        """Each page's parse, which is made unless it is given, and its signature."""
        made = iter(self._parsers.parse_all([content for content, parse in pages if parse is None]))
        return [
            signed(self._signature, content, parse or next(made) or _NO_PARSE) for content, parse in pages
        ]

    def parse(self, fetched: pa.Table, already: Mapping[str, Signed] = {}) -> Parsed:
        """`already` holds the pages that were read as they arrived."""
        rows, raw_links, refreshes = [], [], []
        unread = [
            page
            for page, (url, status) in enumerate(schemas.rows_of(fetched, ("url", "status")))
            if status == Status.FETCH_SUCCESS and url not in already
        ]
        newly_read = chain.from_iterable(
            self.read([(_content_at(fetched, page), None) for page in unread[start : start + _READ_AT_ONCE]])
            for start in range(0, len(unread), _READ_AT_ONCE)
        )
        wanted = ("url", "status", "content_type", "truncated", "segment", "only_requests")
        for page, (url, status, mime_type, truncated, segment, only_requests) in enumerate(
            schemas.rows_of(fetched, wanted)
        ):
            parse = _NO_PARSE
            if status == Status.FETCH_SUCCESS:
                parse, signature = already.get(url) or next(newly_read)
                if parse is _NO_PARSE:
                    advice = self._parsers.advice(mime_type)
                    self._job.notes[NO_PARSER + mime_type + (f"; {advice}" if advice else "")] += 1
                if limit := parse.metadata.get(TRUNCATED):
                    self._job.notes[f"cut at {limit}"] += 1
                is_bare = (
                    len(parse.text) <= MOST_TEXT
                    and "html" in mime_type
                    and not (parse.refresh or parse.noindex)
                )
                if shell := is_bare and is_shell(_content_at(fetched, page).body):
                    self._job.notes[SHELL] += 1
                if marks := [mark for mark in ("noindex", "nofollow") if mark in parse.robots]:
                    self._job.notes[MARKED.format(" and ".join(marks))] += 1
                metadata = {**parse.metadata, TRUNCATED: truncated} if truncated else parse.metadata
                parsed = parse is not _NO_PARSE and not parse.failed
                described = (parse.status, mime_type, parse.title, parse.text, metadata, parse.noindex)
                rows.append(
                    (
                        url,
                        segment,
                        parsed,
                        *described,
                        signature,
                        *_said(parse),
                        content_hash(parse, signature),
                        twin_key(parse),
                        not_found_key(url, parse),
                        shell,
                    )
                )
            followed = _NO_PARSE if only_requests else parse
            raw_links.append(
                RawLinks(url, parse.base or url, parse.encoding, followed.hrefs, followed.anchors)
            )
            # For a spider with callbacks, Scrapy has made a Request of it.
            if parse.refresh and not only_requests:
                refreshes += self._refresh(fetched, page, *parse.refresh)
        outlinks = self._outlinks.accept(raw_links, self._job.dropped)
        draft = _filled(outlinks, _DRAFT, kind=LinkKind.OUTLINK, seed=False)
        if others := refreshes + self._requests(fetched):
            draft = pa.concat_tables([draft, pa.table(schemas.batch_of(others, _DRAFT))])
        found = pa.array([len(links.hrefs) for links in raw_links], pa.int64())
        table = pa.table(schemas.batch_of(rows, schemas.PARSE))
        return Parsed(table, self._scored(fetched, draft, found, table), len(refreshes))

    def redirects(self, fetched: pa.Table) -> pa.Table:
        """The links that the rows' HTTP redirects amount to."""
        moved = fetched.drop_columns("body").filter(pc.is_valid(fetched["location"]))
        rows = []
        wanted = ("url", "status", "location", "seed", "repr_url", "metadata")
        for page, (url, status, location, seed, repr_url, metadata) in enumerate(
            schemas.rows_of(moved, wanted)
        ):
            if target := self._outlinks.redirect_target(url, location, self._job.dropped):
                chosen = choose_repr(repr_url or url, target, status == Status.FETCH_REDIR_TEMP)
                internal = host_of(url) == host_of(target)
                rows.append((page, target, "", internal, LinkKind.REDIRECT, seed, chosen, metadata, None))
        if not rows:
            return schemas.LINKS.empty_table()
        return self._scored(
            moved,
            pa.table(schemas.batch_of(rows, _DRAFT)),
            pa.repeat(1, len(moved)),
            schemas.PARSE.empty_table(),
        )

    def _refresh(self, fetched: pa.Table, page: int, location: str, seconds: float) -> list[tuple[Any, ...]]:
        url, seed = fetched["url"][page].as_py(), fetched["seed"][page].as_py()
        target = self._outlinks.redirect_target(url, location, self._job.dropped)
        if target is None:
            return []
        chosen = choose_repr(url, target, seconds < _QUICK_REFRESH)
        internal = host_of(url) == host_of(target)
        request = [entry for entry in fetched["metadata"][page].as_py() or () if entry[0] == REQUEST_KEY]
        repr_url = None if chosen == target else chosen
        # A seed's folder may be read, and a page must not be able to name another.
        seed = seed and not is_file(target)
        return [(page, target, "", internal, LinkKind.REFRESH, seed, repr_url, request or None, None)]

    def _requests(self, fetched: pa.Table) -> list[tuple[Any, ...]]:
        """The outlinks that a spider's callbacks yielded."""
        if fetched["requests"].null_count == len(fetched):
            return []
        made: list[dict[str, Any]] = []
        pages = []
        for url, requests in schemas.rows_of(fetched, ("url", "requests")):
            # The anchor's place holds the request's number, by which to know it once it is accepted.
            numbers = list(map(str, range(len(made), len(made) + len(requests or ()))))
            made += requests or ()
            pages.append(RawLinks(url, url, "utf-8", [each["url"] for each in requests or ()], numbers))
        accepted = self._outlinks.accept(pages, self._job.dropped, requested=True)
        rows = []
        for page, to_url, number, internal in schemas.rows_of(
            accepted, ("page", "to_url", "anchor", "internal")
        ):
            _, anchor, request, vouched = made[int(number)].values()
            metadata = [(REQUEST_KEY, request)]
            rows.append((page, to_url, anchor, internal, LinkKind.OUTLINK, False, None, metadata, vouched))
        return rows

    def _scored(self, fetched: pa.Table, draft: pa.Table, found: pa.Array, parsed: pa.Table) -> pa.Table:
        pages = fetched.select(
            ["url", "segment", "status", "private", "headers", *schemas.CARRIED]
        ).combine_chunks()
        # A callback also yields links for a 304 or an error, but such a page pays nothing.
        pays = pc.is_in(pages["status"], _PAYING)
        pages = replaced(pages, score=pc.if_else(pays, pages["score"], pa.scalar(0, pa.float32())))
        pages = replaced(pages, page=pa.array(range(len(pages)), pa.int32()), links_found=found)
        if list(self._scoring.filters) != ["scoring-opic"]:  # which has no use for them
            said = parsed.take(pc.index_in(pages["url"], parsed["url"]))
            title, text = pc.fill_null(said["title"], ""), pc.fill_null(said["text"], "")
            pages = replaced(pages, title=title, text=text, parse_metadata=said["metadata"])
        page = draft["page"].combine_chunks()
        links = replaced(draft, score=pa.repeat(pa.scalar(0, pa.float32()), len(draft)))
        links = self._scoring.distribute(pages, links)
        if (domains := self.allowed_domains()) and len(links):
            is_wanted = pc.or_(are_allowed(links["to_url"].combine_chunks(), domains), links["seed"])
            self._job.dropped["outside allowed_domains"] += len(links) - pc.sum(is_wanted).as_py()
            links = replaced(
                links, score=pc.if_else(is_wanted, links["score"], pa.scalar(None, pa.float32()))
            )
        # Dictionaries, so that a page's URL is neither copied nor hashed for each of its links.
        sources = pa.DictionaryArray.from_arrays(page, pages["url"].chunk(0))
        segment = pc.take(pc.dictionary_encode(pages["segment"]), page)
        vouched = pc.coalesce(links["vouched"], pc.take(pages["private"], page), pa.scalar(False))
        return replaced(links, from_url=sources, segment=segment, vouched=vouched).select(schemas.LINKS.names)


def _content_at(fetched: pa.Table, page: int) -> Content:
    names = ("url", "body", bodies.ENCODING, "content_type", "headers", "content_signal")
    url, body, encoding, *rest = (fetched[name][page].as_py() for name in names)
    return content_of(url, bodies.decode(body, encoding) if encoding else body, *rest)


def content_of(url: str, body: bytes, mime_type: str, headers: str, signal: str | None = None) -> Content:
    """`signal` is the Content-Signal of robots.txt, which counts as the header of that name does."""
    content = Content(url, body, mime_type, "", headers={"content-signal": signal} if signal else {})
    for name, value in _PARSER_HEADERS.findall("\n" + headers):
        name = name.lower()
        if name == "content-type":
            content.content_type = value
        elif name == "x-robots-tag":
            content.robots_tags = (*content.robots_tags, value)
        else:
            content.headers[name] = f"{content.headers[name]}, {value}" if name in content.headers else value
    return content


def save_parsed(segment: Segment, parsed: Parsed) -> dict[str, list[DataFile]]:
    tables = {"parse": parsed.pages, "links": parsed.links}
    return {part: [segment.save_table(part, table)] for part, table in tables.items() if len(table)}


def parse_segment(job: Job, segment: Segment, *, normalize: bool = True, filter: bool = True) -> int:
    """Parse every stored body, replacing an earlier parse. Return the number of pages."""
    if not segment.is_fetched:
        raise InputError(f"{segment.folder} is not fetched yet: run `nutchscrapy fetch {segment.folder}`")
    if segment.state.get("bodies_dropped"):
        raise InputError(f"{segment.folder} has no bodies to parse: fetcher.store.content was false")
    parser = SegmentParser(job, normalize=normalize, filter=filter)
    parser.allowed_domains = lambda: frozenset(segment.state.get("allowed_domains", ()))
    files: dict[str, list[DataFile]] = {"parse": [], "links": []}
    with closing(parser):
        # A page that has moved on is parsed whenever this segment is read.
        held = (rows.filter(rows["moved"].is_null()) for rows in segment.tables("fetch"))
        for fetched in (rows for rows in held if len(rows)):
            for part, saved in save_parsed(segment, parser.parse(fetched)).items():
                files[part] += saved
    segment.commit(files, parse_version=segment.parse_version + 1)
    return segment.count("parse")


def _filled(table: pa.Table, schema: pa.Schema, **constants: object) -> pa.Table:
    """The table with the schema's other columns added, as constants or null."""
    columns = [
        table[column.name]
        if column.name in table.column_names
        else pa.repeat(pa.scalar(constants[column.name], column.type), len(table))
        if column.name in constants
        else pa.nulls(len(table), column.type)
        for column in schema
    ]
    return pa.table(columns, schema=schema)
