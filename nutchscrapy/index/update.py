"""Bringing an index up to date with a crawl."""

from __future__ import annotations

import hashlib
import logging
import math
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field

from nutchscrapy.config import Config
from nutchscrapy.index.anchors import Anchors, LinkDbAnchors, SegmentAnchors
from nutchscrapy.index.documents import Binary, DocumentMaker
from nutchscrapy.index.extension_points import LOCAL, IndexWriter
from nutchscrapy.index.pages import PageReader
from nutchscrapy.index.plan import Plan, Sources
from nutchscrapy.index.record import Record
from nutchscrapy.index.search.analysis import Analysis
from nutchscrapy.index.search.files import SearchFiles
from nutchscrapy.index.search.model import load_model
from nutchscrapy.index.sending import Indexed, Sender
from nutchscrapy.index.targets import Destination, named_destination, open_writer
from nutchscrapy.plugins import blaming
from nutchscrapy.status import Status
from nutchscrapy.steps.dedup import Rule, dedup
from nutchscrapy.steps.invertlinks import invertlinks
from nutchscrapy.steps.job import Job
from nutchscrapy.steps.pages import note_parses
from nutchscrapy.store import sql
from nutchscrapy.store.crawl import CrawlFolder
from nutchscrapy.store.files import Folder
from nutchscrapy.store.pages import PageDb, Parses, pages_beside
from nutchscrapy.store.segment import segments_in
from nutchscrapy.store.table import CrawlDb, LinkDb
from nutchscrapy.text import counted

__all__ = ["Indexed", "Indexer", "Options", "anchors_for", "check_target", "is_behind", "update_index"]

logger = logging.getLogger("nutchscrapy")

_MOST_PASSES = 4
_NEVER_INDEXED = (Status.DB_GONE, Status.DB_REDIR_TEMP, Status.DB_REDIR_PERM, Status.DB_DUPLICATE)


def check_target(config: Config, target: str) -> None:
    """Refuse a target or a setting that cannot work. No index is contacted."""
    destination = named_destination(config, target)
    Rule.of(config)
    DocumentMaker(config, is_local=destination.writer == LOCAL)
    if destination.writer != LOCAL:
        open_writer(config, destination.target()).close()
    elif config.search_model:
        load_model(config)


def update_index(
    job: Job,
    crawl: CrawlFolder,
    target: str,
    *,
    crawldb: CrawlDb | None = None,
    linkdb: LinkDb | None = None,
    folder: Folder | None = None,
    wait: float = math.inf,
    tell: Callable[[str], None] | None = None,
) -> Indexed:
    """Make an index mirror a crawl, which another process may be crawling.

    Duplicates always stay out. They are also marked in a `crawldb` that is given, and a `linkdb` that is
    given is first brought up to date. Both must be open for writing.
    """
    destination = named_destination(job.config, target)
    with ExitStack() as stack:
        if crawldb is None:
            crawl.require()
            crawldb = stack.enter_context(CrawlDb.read(crawl.crawldb))
        else:
            dedup(job, crawldb, Rule.of(job.config, crawldb.state.get("dedup", {})))
        if crawl.segments.exists():
            stack.enter_context(crawl.segments.watched())
        parses = Parses(segments_in(crawl.segments, missing_ok=True))
        if destination.writer != LOCAL and linkdb is not None:
            invertlinks(job, linkdb, parses.segments, normalize=False, filter=False)
        elif destination.writer != LOCAL:
            linkdb = stack.enter_context(LinkDb.read(crawl.linkdb, missing_ok=True))
        sources = Sources(crawldb, parses, anchors_for(job.config, destination, parses, linkdb))
        return Indexer(
            job, crawl, destination, sources, Options(folder=folder, wait=wait, tell=tell)
        ).update()


def is_behind(job: Job, crawl: CrawlFolder) -> bool:
    """Whether the built-in search may have something to catch up with. Nothing is written."""
    with CrawlDb.read(crawl.crawldb) as crawldb:
        parses = Parses(segments_in(crawl.segments, missing_ok=True))
        sources = Sources(crawldb, parses, SegmentAnchors(job.config, parses))
        return not Indexer(job, crawl, Destination(LOCAL), sources).is_current()


def anchors_for(config: Config, destination: Destination, parses: Parses, linkdb: LinkDb | None) -> Anchors:
    return SegmentAnchors(config, parses) if destination.writer == LOCAL else LinkDbAnchors(linkdb)


@dataclass(frozen=True, slots=True)
class Options:
    commit: bool = True
    # Whether to send every document, whatever the record says.
    again: bool = False
    binary: Binary = ""
    params: Mapping[str, str] = field(default_factory=dict)
    # In place of the crawl's `index` folder.
    folder: Folder | None = None
    # Seconds to wait for another process that is writing the same index, before LockedError.
    wait: float = math.inf
    # Is told how many pages the built-in search is about to read, and how embedding goes.
    tell: Callable[[str], None] | None = None


class Indexer:
    def __init__(
        self,
        job: Job,
        crawl: CrawlFolder,
        destination: Destination,
        sources: Sources,
        options: Options | None = None,
    ) -> None:
        self._job, self._crawl, self._destination, self._sources = job, crawl, destination, sources
        self._options = options = options or Options()
        self._target = destination.target(options.folder or crawl.root / "index", options.params)
        self._maker = DocumentMaker(job.config, is_local=destination.writer == LOCAL, binary=options.binary)
        limits = (job.config.skip_notmodified, job.config.max_inlinks, job.config.max_anchor_length)
        self._recipe = _digest(self._maker.recipe, destination.mapping, limits)
        self._result = Indexed(str(destination))

    def update(self) -> Indexed:
        config, options = self._job.config, self._options
        if not (self._target.writer == LOCAL and config.search_model):
            return self._send()
        model = load_model(config)  # first, so that a wrong name costs no time

        from nutchscrapy.index.search.vectors import embed_sections  # needs the extra

        result = self._send()
        with Record.locked(Record.folder_of(self._target), wait=options.wait):
            files = SearchFiles(self._target.folder, Analysis(config))
            embed_sections(files, model, options.tell or logger.info)
        return result

    def is_current(self) -> bool:
        with Record.read(Record.folder_of(self._target), missing_ok=True) as record:
            return record.state.get("stamp") == self._stamp()

    def _send(self) -> Indexed:
        stamp = self._stamp()
        with Record.read(Record.folder_of(self._target), missing_ok=True) as record:
            if stamp and record.state.get("stamp") == stamp and not self._options.again:
                with self._writer() as writer:
                    if self._is_intact(record, writer):
                        return Indexed(str(self._destination), documents=record.documents)
        with self._locked() as (db, record, writer):
            is_intact = self._is_intact(record, writer) and not self._options.again
            self._keep_newest(db)
            sender = self._sender(db, record, writer)
            # Which twin stays depends on what the filters discard, and that shows only as pages are sent.
            for _ in range(_MOST_PASSES):
                self._result.refused = sender.surprises = 0
                self._mirror(sender, is_intact and not getattr(writer, "is_snapshot", False))
                is_intact = True
                if not sender.surprises:
                    break
            record.save(db, stamp=None if self._result.refused or sender.surprises else stamp)
            self._result.documents = record.documents
        return self._result

    def clean(self) -> Indexed:
        """Only delete: what has to leave, and what the crawldb rules out, which others may have sent."""
        with self._writer() as writer:
            if getattr(writer, "is_snapshot", False):
                with Record.read(Record.folder_of(self._target), missing_ok=True) as record:
                    return Indexed(str(self._destination), documents=record.documents)
        with self._locked() as (db, record, writer):
            is_intact = self._is_intact(record, writer)
            if not is_intact and self._target.writer == LOCAL:
                return self._result
            if not is_intact:
                record.doubt_all(db)
            self._keep_newest(db)
            Plan(self._job, db, self._sources, record, self._recipe).choose()
            sender = self._sender(db, record, writer)
            if (crawldb := self._sources.crawldb) and self._target.writer != LOCAL:
                statuses = ", ".join(str(int(status)) for status in _NEVER_INDEXED)
                strangers = f"{crawldb.rows()} anti join {record.rows()} using (url)"
                self._result.deleted += sender.delete(
                    f"select url from {strangers} where status in ({statuses})"
                )
            sender.send_deletions()
            self._result.documents = record.documents
        return self._result

    def _mirror(self, sender: Sender, is_intact: bool) -> None:
        db, record, maker, sources = sender.db, sender.record, self._maker, self._sources
        if not is_intact:
            record.doubt_all(db)
            record.save(db, stamp=None, settled=False)
            with blaming(self._target.writer):
                sender.writer.reset()
            self._result.added = 0
        plan = Plan(self._job, db, sources, record, self._recipe)
        self._result.twins, self._result.not_found = plan.choose()
        if (due := plan.find_due()) and self._options.tell and self._target.writer == LOCAL:
            self._options.tell(f"Indexing {counted(due, 'page')}")
        if due or sql.count(db, "leaving"):
            needs = {"headers": maker.needs_headers, "bodies": maker.needs_bodies}
            sender.send(PageReader(self._job.config, db, sources.parses, **needs))
        elif not is_intact or record.state.get("uncommitted"):
            sender.commit()
        record.stage(anchors=sources.anchors.mark)

    @contextmanager
    def _locked(self) -> Iterator[tuple[sql.Database, Record, IndexWriter]]:
        # The writer is opened under the lock, since the last holder may have replaced its files.
        with (
            Record.locked(Record.folder_of(self._target), wait=self._options.wait) as record,
            self._writer() as writer,
            self._job.queries(record) as db,
        ):
            yield db, record, writer

    def _writer(self) -> closing[IndexWriter]:
        return closing(open_writer(self._job.config, self._target))

    def _is_intact(self, record: Record, writer: IndexWriter) -> bool:
        with blaming(self._target.writer):
            return record.is_borne_out_by(writer)

    def _sender(self, db: sql.Database, record: Record, writer: IndexWriter) -> Sender:
        # Only a server can hold documents that are not committed.
        commits = self._options.commit or not hasattr(writer, "holds")
        made = (self._maker, self._destination.mapping, self._recipe, self._result)
        return Sender(
            db, record, writer, self._target.writer, *made, commits, self._job.config.skip_notmodified
        )

    def _keep_newest(self, db: sql.Database) -> None:
        parses, folder = self._sources.parses, pages_beside(self._crawl.segments)
        # An index outside the crawl is for someone who must not write there.
        if self._target.folder.location == (self._crawl.root / "index").location:
            note_parses(self._job, folder, parses)
        with PageDb.read(folder, missing_ok=True) as table:
            sql.keep(db, "newest", f"from {parses.newest(table, signed=True)}")

    def _stamp(self) -> str | None:
        """Stands for everything that decides what the index should hold, if that is known."""
        config, sources = self._job.config, self._sources
        if sources.normalize or sources.filter:
            return None
        return _digest(
            sources.crawldb and sorted(sources.crawldb.manifest.file_names()),
            sources.parses.mark(),
            sources.anchors.mark,
            sources.only and [segment.identity for segment in sources.only],
            (
                sources.rule(self._job),
                self._recipe,
                self._options.commit,
                self._options.params,
                _without_secrets(self._target.parameters),
            ),
            (
                config.score_power,
                config.link_score_factor,
                config.boost_drift,
                config.skip_twins,
                config.skip_not_found,
                list(self._job.scoring.filters),
            ),
        )


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def _without_secrets(parameters: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in parameters.items() if not re.search("user|pass|key|token", name)}
