"""A Nutch segment as one of ours."""

from __future__ import annotations

import re
import secrets
import zlib
from collections import Counter
from dataclasses import replace
from datetime import datetime
from functools import partial
from itertools import chain, count

from nutchscrapy import clock
from nutchscrapy.importing import records
from nutchscrapy.importing.layout import NutchSegment
from nutchscrapy.importing.pages import REDIRECTS, convert_fetches
from nutchscrapy.importing.parses import convert_parses
from nutchscrapy.importing.reading import SKIPPED, Reading
from nutchscrapy.importing.spool import datum_rows, save_datums
from nutchscrapy.importing.trust import UNKNOWN_DEPTH
from nutchscrapy.status import LinkKind, Status
from nutchscrapy.steps.executor import Step
from nutchscrapy.steps.job import Job
from nutchscrapy.store import schemas, sql
from nutchscrapy.store.crawl import CrawlFolder
from nutchscrapy.store.manifest import DataFile
from nutchscrapy.store.segment import Segment

# The status of a fetch list's row that did not come from the crawldb, as freegen's do not.
NO_STATUS = 0
_NAME_FORMAT = "%Y%m%d%H%M%S"
_NAME = re.compile(r"([0-9]{14})(-[0-9]+)?")


def import_segment(job: Job, source: NutchSegment, crawl: CrawlFolder, *, skips: bool) -> Segment:
    """A segment that an interrupted import has finished from the same files is kept."""
    folder = crawl.segments / source.name
    sizes = [(file.folder.location, file.name, file.size) for file in source.files]
    mark = zlib.crc32(repr((sizes, job.config.public_networks)).encode())
    with Segment.read(folder, missing_ok=True) as left:
        notes = left.state.get("import_notes", {})
        if left.state.get("imported") == mark and not any(note.startswith(SKIPPED) for note in notes):
            job.notes.update(notes)
            return left
    before = Counter(job.notes)
    with Segment.write(folder, create=True) as segment:
        with Step.begin(job, segment) as step:
            files = _convert(step, source, skips)
        segment.commit(
            files,
            name=source.name,
            id=secrets.token_hex(4),
            crawldb=folder.way_to(crawl.crawldb),
            imported=mark,
            import_notes=dict(job.notes - before),
            fetched=bool(source.crawl_fetch),
            parse_version=int(bool(source.parse_data)),
            bodies_dropped=bool(source.crawl_fetch and not source.content),
        )
    return segment


def _convert(step: Step[Segment], source: NutchSegment, skips: bool) -> dict[str, list[DataFile]]:
    db, segment = step.db, step.table
    lists = step.map(partial(save_datums, skips=skips), zip(source.crawl_generate.values()))
    fetches = step.map(partial(convert_fetches, source=source, skips=skips), zip(source.crawl_fetch))
    tried = [file for _, raw in fetches for file in raw]
    parses = step.map(
        partial(convert_parses, source=source, tried=tried, skips=skips), zip(source.parse_data)
    )
    listed, attempts = datum_rows(segment, chain(*lists)), datum_rows(segment, tried)
    files = {
        "generate": [segment.save_query(db, "generate", _fetch_list(source, listed, attempts))],
        "fetch": [file for files, _ in fetches for file in files],
        "parse": [file for files, _ in parses for file in files],
        "links": [file for _, files in parses for file in files],
        "redirects": [],
    }
    if sql.count(db, f"{attempts} where status = {Status.LINKED}"):
        files["redirects"] = [segment.save_query(db, "redirects", _redirects(source, attempts))]
    return files


def _fetch_list(source: NutchSegment, listed: str, attempts: str) -> str:
    """Every attempt needs a row here, and those of redirects that Nutch followed have none."""
    hops = int(bool(source.crawl_generate))
    rows = f"""
        select distinct on (url) *, 0 as hops from {listed} union all
        select * replace ({NO_STATUS} as status), {hops} from {attempts} got anti join {listed} using (url)
        where got.status != {Status.LINKED}"""
    described = f"""
        select * replace (coalesce(depth, {UNKNOWN_DEPTH}) as depth), {sql.quote(source.name)} as segment,
            false as seed, false as vouched, false as seed_site
        from ({rows})"""
    return f"from {sql.conformed(described, schemas.FETCH_LIST)}"


def _redirects(source: NutchSegment, attempts: str) -> str:
    """A target's record does not name its source, but has a copy of the source's metadata."""
    alike = "concat_ws(' ', protocol_status, response_ms, generate_time)"
    numbered = f"select *, {alike} as alike, row_number() over (partition by {alike} order by url) as place"
    links = f"""
        select coalesce(moved.url, target.repr_url, target.url) as from_url, target.url as to_url,
            '' as anchor, {sql.quote(source.name)} as segment, {LinkKind.REDIRECT} as kind,
            moved.host is not distinct from target.host as internal, false as seed, false as vouched,
            coalesce(target.depth, {UNKNOWN_DEPTH}) as depth,
            target.score, target.max_depth, target.repr_url, target.metadata
        from ({numbered} from {attempts} where status = {Status.LINKED}) target
        left join ({numbered} from {attempts} where status in ({", ".join(map(str, REDIRECTS))})) moved
            using (alike, place)"""
    return f"from {sql.conformed(links, schemas.LINKS)}"


def named_by_time(reading: Reading, segments: list[NutchSegment]) -> list[NutchSegment]:
    """Oldest first. One that the user has renamed, say to `merged`, is named after its last fetch.

    A page's newest version is that of the segment with the greatest name, so every name must be a time.
    """
    named = {segment.name: segment for segment in segments if _is_time(segment.name)}
    for segment in segments:
        if not _is_time(segment.name):
            moment = datetime.fromtimestamp(_last_used(segment, reading.skips) // clock.SECOND)
            endings = chain([""], (f"-{number}" for number in count()))
            name = next(name for end in endings if (name := moment.strftime(_NAME_FORMAT) + end) not in named)
            reading.note(f"{segment.folder} is named {name}, since segments are ordered by name")
            named[name] = replace(segment, name=name)
    return [named[name] for name in sorted(named)]


def _is_time(name: str) -> bool:
    try:
        return bool((found := _NAME.fullmatch(name)) and datetime.strptime(found[1], _NAME_FORMAT))
    except ValueError:
        return False


def _last_used(segment: NutchSegment, skips: bool) -> int:
    # Its notes are made when the files are read in earnest.
    quiet, now = Reading(skips), clock.now()
    times = (
        datum.fetch_time if segment.crawl_fetch else datum.generate_time or 0
        for file in (segment.crawl_fetch or segment.crawl_generate).values()
        for _, datum in records.datums(quiet, file)
    )
    return max((time for time in times if 0 < time <= now), default=now)
