"""Keeps what has been read from each stored page, so that a later audit parses only new pages."""

from __future__ import annotations

import signal
import tempfile
from collections import deque
from collections.abc import Generator, Iterable
from concurrent.futures import Future
from contextlib import closing
from pathlib import Path

import pyarrow as pa

from nutchscrapy.audit.references import LINKS, PAGES, read_references
from nutchscrapy.config import Config
from nutchscrapy.errors import LockedError, is_read_only
from nutchscrapy.steps.validators import link_rules
from nutchscrapy.store import sql
from nutchscrapy.store.dataset import Dataset
from nutchscrapy.store.files import Folder
from nutchscrapy.store.snapshot import Snapshot
from nutchscrapy.store.stored_pages import PLACE, Stored
from nutchscrapy.urls.rules import UrlRules
from nutchscrapy.version import __version__

_SCHEMAS = {"pages": PAGES, "links": LINKS}
_PAGES_PER_SHARD = 100_000
# Fewer pages are read sooner than processes start, and each process takes about 350 MB.
_PAGES_PER_PROCESS, _MOST_PROCESSES = 10_000, 2
_BYTES_PER_FILE = 16 * 1024 * 1024
# An audit with -since needs two versions of a page.
_MOST_PER_CURRENT_PAGE = 3


class ReferenceCache(Dataset):
    """Only a short cut: it may be deleted."""

    kind = "references"

    def rows(self, role: str) -> str:
        return sql.parquet(self.paths(role), _SCHEMAS[role])


def cached_references(
    now: Snapshot, stored: Stored, config: Config, rules: UrlRules, *, prunes: bool
) -> ReferenceCache:
    """A cache that has all of the temporary table `fetched`. If it `prunes`, it need keep no others."""
    folder, read_with = now.crawl.audit / "references", [__version__, link_rules(config, now.crawldb)]

    def missing(cache: ReferenceCache) -> str:
        return f"(select page, {PLACE} from fetched anti join {cache.rows('pages')} using (page))"

    cache = now.pins.enter_context(ReferenceCache.read(folder, missing_ok=True))
    is_valid = cache.state.get("read_with", read_with) == read_with
    if is_valid and not sql.count(now.db, missing(cache)):
        return cache
    with _writer(now, folder) as cache:
        if cache.state.get("read_with") != read_with:
            cache.stage(dict.fromkeys(_SCHEMAS, ()), read_with=read_with)
        elif prunes and cache.count("pages") > _MOST_PER_CURRENT_PAGE * sql.count(now.db, "fetched"):
            for role in _SCHEMAS:
                wanted = f"from {cache.rows(role)} semi join fetched using (page)"
                cache.stage({role: [cache.save_query(now.db, role, wanted)]})
        waiting: list[tuple[pa.Table, pa.Table]] = []
        shards = stored.shards(now.db, missing(cache), _PAGES_PER_SHARD)
        pieces = (piece for shard in shards for piece in shard.pages(("body", "headers", "truncated")))
        with closing(_read_all(pieces, sql.count(now.db, missing(cache)), config, rules)) as results:
            for read in results:
                sql.check(now.db)
                waiting.append(read)
                if sum(table.nbytes for pair in waiting for table in pair) > _BYTES_PER_FILE:
                    _commit(cache, waiting)
        _commit(cache, waiting)
        return now.pins.enter_context(ReferenceCache.read(cache.folder))


def _read_all(
    pieces: Iterable[pa.Table], pages: int, config: Config, rules: UrlRules
) -> Generator[tuple[pa.Table, pa.Table]]:
    if (processes := min(pages // _PAGES_PER_PROCESS, _MOST_PROCESSES)) > 1:
        # Not multiprocessing, which would fork our locks or run the user's script again.
        from loky import ProcessPoolExecutor, cpu_count

        processes = min(processes, cpu_count())
    if processes < 2:
        yield from (read_references(piece, config, rules) for piece in pieces)
        return
    # Ctrl-C is for us alone. Should we be killed, the idle processes end by the timeout.
    quiet = (signal.SIGINT, signal.SIG_IGN)
    with ProcessPoolExecutor(processes, timeout=30, initializer=signal.signal, initargs=quiet) as pool:
        running: deque[Future[tuple[pa.Table, pa.Table]]] = deque()
        for piece in pieces:
            running.append(pool.submit(read_references, piece, config, rules))
            if len(running) > processes + 1:
                yield running.popleft().result()
        yield from (each.result() for each in running)


def _writer(now: Snapshot, folder: Folder) -> ReferenceCache:
    """In a temporary folder, if the crawl is read-only or another audit is writing."""
    try:
        return ReferenceCache.write(folder, create=True)
    except (LockedError, OSError) as error:
        if isinstance(error, OSError) and not is_read_only(error):
            raise
    scratch = now.pins.enter_context(tempfile.TemporaryDirectory(prefix="nutchscrapy-"))
    return ReferenceCache.write(Folder(Path(scratch) / "references"), create=True)


def _commit(cache: ReferenceCache, waiting: list[tuple[pa.Table, pa.Table]]) -> None:
    for role, tables in zip(_SCHEMAS, zip(*waiting, strict=True), strict=False):
        cache.stage({role: [*cache.files(role), cache.save_table(role, pa.concat_tables(tables))]})
    cache.commit()
    waiting.clear()
