"""import: a whole Nutch crawl. Its crawldb is put in place last, so until then there is no crawl."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

from nutchscrapy.errors import InputError, LockedError, NutchError
from nutchscrapy.importing import trust
from nutchscrapy.importing.crawldb import Progress, find_progress, stage_crawldb, with_last_fetch
from nutchscrapy.importing.layout import NutchCrawl, find_crawl
from nutchscrapy.importing.linkdb import stage_linkdb
from nutchscrapy.importing.reading import Reading
from nutchscrapy.importing.segments import import_segment, named_by_time
from nutchscrapy.importing.spool import datum_rows, save_datums
from nutchscrapy.steps.executor import Step
from nutchscrapy.steps.job import Job, release_freed_memory
from nutchscrapy.store.crawl import CrawlFolder
from nutchscrapy.store.files import Folder
from nutchscrapy.store.segment import Segment
from nutchscrapy.store.table import CrawlDb, LinkDb

# Holds the crawldb while it is made. It also keeps a spider from taking the crawl's folder for a blank one.
UNFINISHED = "import-unfinished"


@dataclass(frozen=True, slots=True)
class Options:
    force: bool = False
    skips: bool = False
    public: bool = False


@dataclass(frozen=True, slots=True)
class Imported:
    urls: int
    seeds: int
    links: int
    segments: list[Segment]
    progress: Progress


def import_crawl(
    job: Job, nutch: Folder, crawl: CrawlFolder, options: Options, on_step: Callable[[str], None]
) -> Imported:
    """What was skipped or could not be kept is left in `job.notes`."""
    reading = Reading(options.skips, job.notes)
    source = find_crawl(reading, nutch, force=options.force)
    source = replace(source, segments=named_by_time(reading, source.segments))
    root, workroom = crawl.root, crawl.root / UNFINISHED
    if root.is_file() or (_contents(root) and UNFINISHED not in _contents(root)):
        raise _taken(crawl)
    made = workroom.make()
    workroom.replace("README", b"Run the same `nutchscrapy import` again to finish this crawl.\n")
    try:
        with CrawlDb.write(workroom / "crawldb", create=True) as draft:
            with CrawlDb.read(crawl.crawldb, missing_ok=True) as found:
                if found.state or len(found):
                    raise _taken(crawl)
            imported = _import(job, source, crawl, draft, options, on_step)
            with CrawlDb.write(crawl.crawldb, create=True) as crawldb:
                crawldb.commit(
                    {role: crawldb.take(draft, role) for role in draft.manifest.files}, **draft.state
                )
    except LockedError:
        raise
    except BaseException:
        # Finished segments are worth keeping for the next try.
        with suppress(NutchError, OSError):
            if _contents(root) == {UNFINISHED}:
                workroom.delete_all()
                for folder in made:
                    folder.delete_if_empty()
        raise
    workroom.delete_all()
    return imported


def _contents(folder: Folder) -> set[str]:
    return set(folder.names()) - {"lost+found"}


def _taken(crawl: CrawlFolder) -> InputError:
    return InputError(f"{crawl.root} is not empty: name a new folder for the crawl")


def _import(
    job: Job,
    source: NutchCrawl,
    crawl: CrawlFolder,
    crawldb: CrawlDb,
    options: Options,
    on_step: Callable[[str], None],
) -> Imported:
    crawl.linkdb.discard()
    for name in {*crawl.segments.names()} - {segment.name for segment in source.segments}:
        (crawl.segments / name).discard()
    with Step.begin(job, crawldb) as step, LinkDb.write(crawl.linkdb, create=True) as linkdb:
        on_step("crawldb")
        raw = step.map(partial(save_datums, skips=options.skips), zip(source.crawldb.values()))
        known = with_last_fetch(datum_rows(crawldb, chain(*raw)), step.now)
        if source.linkdb:
            on_step("linkdb")
            with Step.begin(job, linkdb) as inner:
                stage_linkdb(inner, source.linkdb, skips=options.skips)
            release_freed_memory()
        segments = []
        for segment in source.segments:
            on_step(f"segment {segment.name}")
            segments.append(import_segment(job, segment, crawl, skips=options.skips))
        release_freed_memory()
        db, config = step.db, job.config
        progress = find_progress(db, known, segments)
        seeds = trust.find_seeds(db, config, known, segments)
        is_trusted = trust.find_trusted(db, config, known, linkdb, segments, public=options.public)
        stage_crawldb(step, known, progress.applied, is_trusted)
        if unapplied := [each for each in segments if each not in progress.applied]:
            from nutchscrapy.importing.open_rounds import leave_open  # most crawls do without its imports

            leave_open(step, unapplied, progress, is_trusted)
        if source.linkdb:
            linkdb.commit()
        links = len(linkdb)
    crawldb.stage(applied={each.identity: each.parse_version for each in progress.applied})
    return Imported(len(crawldb), seeds, links, segments, progress)
