"""mergesegs: segments into one, or into slices, with one whole fetch for each URL."""

from __future__ import annotations

import copy
import secrets
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from nutchscrapy.errors import InputError
from nutchscrapy.scoring.filters import replaced
from nutchscrapy.status import Status
from nutchscrapy.steps import upkeep
from nutchscrapy.steps.executor import Step
from nutchscrapy.steps.fetchlist import is_held
from nutchscrapy.steps.job import Job
from nutchscrapy.steps.merge_filters import MergeFilters
from nutchscrapy.steps.page_files import KEYS, PageFile, bundled, files_holding, joined
from nutchscrapy.store import sql, views
from nutchscrapy.store.files import Folder
from nutchscrapy.store.manifest import DataFile
from nutchscrapy.store.pages import files_of, numbered_rows
from nutchscrapy.store.segment import SCHEMAS, Part, Segment, rows_of

# Every segment that a page's fetch has been part of, so that updatedb can tell whether it has seen it.
_ORIGINS = pa.schema({"url": pa.string(), "identity": pa.string()})
_NUMBERS = pa.schema({"number": pa.int64()})

# For each part, the files of each input, by its number, that a merged segment draws on.
_Drawn = dict[Part, dict[int, list[DataFile]]]


@dataclass(slots=True)
class Merged:
    names: list[str] = field(default_factory=list)
    urls: int = 0
    refused_by_rules: int = 0
    refused_by_filters: int = 0


class Fold(NamedTuple):
    """For a merge among the inputs themselves, which heeds neither merge filters nor the clock."""

    name: str
    # Stages more on the merged segment before its commit.
    finish: Callable[[sql.Database, Segment], None]


def mergesegs(
    job: Job,
    segments: list[Segment],
    output: Folder,
    *,
    normalize: bool = False,
    filter: bool = False,
    slice_urls: int | None = None,
    fold: Fold | None = None,
) -> Merged:
    """Merge fetched segments, given oldest first, into new ones in an empty folder."""
    _require_alike(segments)
    filters, result = MergeFilters(job.config), Merged()
    workroom = Segment(output)
    with ExitStack() as stack:
        parents = [segment.check_fully().folder.parent for segment in segments]
        for folder in {folder.location: folder for folder in parents}.values():
            stack.enter_context(folder.watched())
        stack.callback(workroom.scratch.delete_all)
        step = stack.enter_context(Step.begin(job, workroom))
        db = step.db
        result.refused_by_rules = _choose(db, job, segments, normalize, filter, by_clock=not fold)
        if filters and not fold:
            result.refused_by_filters = _apply_filters(db, segments, filters)
        # In the order of the inputs' files, so that a slice draws on few of them.
        place = "row_number() over (order by source, fetch_time, url) - 1"
        which = f"({place}) // {slice_urls}" if slice_urls else "0"
        kept = f"select url, given, source, status, {which} as slice from chosen order by source, slice"
        result.urls = sql.keep(db, "kept", kept)
        db.execute("drop table chosen")
        if not result.urls:
            raise InputError("no URL is left to merge, so nothing was written")
        for number, drawn in enumerate(_drawn_on(db, segments, is_sliced=bool(slice_urls))):
            # The newest input's name, not the clock's: a later segment's pages must still win.
            name = fold.name if fold else segments[-1].name + (f"-{number}" if slice_urls else "")
            db.execute(f"create or replace temp view taken as from kept where slice = {number}")
            with Segment.write(output / name, create=True) as merged:
                task = partial(_copy, merged=merged, name=name, normalize=normalize, filter=filter)
                for part in KEYS:
                    bundles = bundled(_files_to_copy(db, segments, part, drawn[part]))
                    saved = step.map(partial(task, part=part), zip(bundles))
                    merged.stage({part: [file for files in saved for file in files]})
                if fold:
                    fold.finish(db, merged)
                _commit(db, segments, merged, name)
            result.names.append(name)
    return result


def unapplied_rows(segments: list[Segment], part: Part, seen: Mapping[str, int]) -> str:
    """SQL for a part, less the rows of merged segments that a crawldb has had from their inputs."""
    rows = [f"from {rows_of((each for each in segments if not each.files('origins')), part)}"]
    for segment in segments:
        if segment.files("origins"):
            # An input that was applied before it was parsed has yet to bring its signatures and links.
            least = 0 if part == "redirects" else min(segment.parse_version, 1)
            known = ", ".join(["''", *(sql.quote(name) for name in seen if seen[name] >= least)])
            applied = f"select url from {_origins(segment)} where identity in ({known})"
            rows.append(f"from {segment.rows(part)} where {KEYS[part]} not in ({applied})")
    return f"({' union all '.join(rows)})"


def _require_alike(segments: list[Segment]) -> None:
    if not segments:
        raise InputError("there is no fetched segment to merge")
    unparsed = [segment.folder for segment in segments if not segment.parse_version]
    if 0 < len(unparsed) < len(segments):
        raise InputError(
            f"{unparsed[0]} is not parsed, but others are: run `nutchscrapy parse {unparsed[0]}`"
        )


def _choose(
    db: sql.Database, job: Job, segments: list[Segment], normalize: bool, filter: bool, *, by_clock: bool
) -> int:
    """Fill `chosen` with a row for each URL, and count those that the rules refuse."""
    columns = "url, url as given, status, fetch_time"
    for source, segment in enumerate(segments):
        # As in updatedb, a failure during an outage counts as no attempt.
        counts = f"status = {Status.FETCH_SUCCESS} or not {is_held(db, [segment])}"
        rows = f"""
            select {columns}, {source} as source from (select url from {segment.rows("generate")})
            left join (from {segment.rows("fetch")} where {counts}) using (url)"""
        db.execute(f"insert into listed {rows}" if source else f"create temp table listed as {rows}")
    listed, refused = "listed", 0
    if normalize or filter:
        upkeep.find_changes(db, "select url from listed", job.rules, normalize=normalize, filter=filter)
        listed, refused = upkeep.with_changes(listed, "url"), sql.count(db, "changed where clean is null")
    # A 304 or a passing failure says nothing new of a page, so it does not displace an answer.
    says_little = f"status in ({Status.FETCH_NOTMODIFIED}, {Status.FETCH_RETRY})"
    order = f"{says_little} nulls last, {'fetch_time desc,' * by_clock} source desc, given"
    is_best = f"row_number() over (partition by url order by {order}) = 1"
    best = f"from {listed} qualify {is_best}"
    sql.keep(db, "chosen", f"select *, row_number() over () as number from ({best})")
    db.execute("drop table listed")
    return refused


def _apply_filters(db: sql.Database, segments: list[Segment], filters: MergeFilters) -> int:
    """Remove from `chosen` the fetches that a merge filter refuses, and count them."""
    offered = (pages for source, each in enumerate(segments) for pages in _chosen_pages(db, source, each))
    refused = (
        pages.select(["number"]).filter(pc.invert(pc.is_in(pages["number"], filters.kept(pages)["number"])))
        for pages in offered
    )
    sql.load(db, "refused", _NUMBERS, refused)
    return int(sql.value(db, "delete from chosen where number in (from refused)"))


def _chosen_pages(db: sql.Database, source: int, segment: Segment) -> Iterator[pa.Table]:
    """A segment's chosen fetches with their parses, a file at a time: one join of all would not fit."""
    parses = segment.paths("parse")
    sql.keep(db, "parse_files", f"select url, 0 as file from {sql.no_rows(sql.URLS)}")
    for file, path in enumerate(parses):
        db.execute(f"insert into parse_files select url, {file} from {sql.parquet([path], SCHEMAS['parse'])}")
    for stored in files_of([segment], "fetch"):
        fetched = numbered_rows([stored], "fetch")
        files = db.execute(
            f"select distinct file from parse_files semi join {fetched} using (url)"
        ).fetchall()
        parsed = sql.parquet([parses[file] for (file,) in files], SCHEMAS["parse"])
        pages = f"""
            select chosen.number, chosen.url, got.segment, got.label as status, http_status, got.fetch_time,
                score, depth, got.metadata, coalesce(got.content_type, '') as content_type,
                coalesce(headers, '') as headers, coalesce(body, ''::blob) as body,
                coalesce(title, '') as title, coalesce(text, '') as text, parse.metadata as parse_metadata
            from (select *, {views.STATUS_NAME} as label from {fetched}) got
            join chosen on chosen.given = got.url and source = {source} and chosen.status is not null
            left join {parsed} parse on parse.url = got.url"""
        yield sql.fetch(db, pages)


def _drawn_on(db: sql.Database, segments: list[Segment], *, is_sliced: bool) -> list[_Drawn]:
    """For each slice, so that none has to search all the files."""
    if not is_sliced:
        return [{part: {source: each.files(part) for source, each in enumerate(segments)} for part in KEYS}]
    slices = range(sql.value(db, "select max(slice) + 1 from kept"))
    drawn: list[_Drawn] = [{part: defaultdict(list) for part in KEYS} for _ in slices]
    for source, segment in enumerate(segments):
        for part, key in KEYS.items():
            rows = numbered_rows(files_of([segment], part), part)
            found = f"""
                select distinct slice, file_index from {rows} stored
                join kept on source = {source} and given = stored.{key} order by all"""
            for number, index in db.execute(found).fetchall():
                drawn[number][part][source].append(segment.files(part)[index])
    return drawn


def _files_to_copy(
    db: sql.Database, segments: list[Segment], part: Part, drawn: dict[int, list[DataFile]]
) -> Iterator[PageFile]:
    for source, files in drawn.items():
        narrowed = copy.copy(segments[source])
        narrowed.stage({part: files})
        pages = f"select given, url from taken where source = {source} and status is not null"
        yield from files_holding(db, narrowed, part, KEYS[part], pages)


def _copy(
    step: Step[Segment],
    bundle: list[PageFile],
    part: Part,
    merged: Segment,
    name: str,
    normalize: bool,
    filter: bool,
) -> list[DataFile]:
    def copied(held: PageFile) -> pa.Table:
        rows, key = held.read(part), KEYS[part]
        urls = held.pages["url"].take(pc.index_in(rows[key], held.pages["given"].combine_chunks()))
        rows = replaced(rows, **{key: urls}, segment=pa.repeat(name, len(rows)))
        rows = rows.filter(urls.is_valid()) if urls.null_count else rows
        if "to_url" in rows.column_names and (normalize or filter):
            targets = rows["to_url"].combine_chunks().dictionary_encode()
            clean, _ = step.job.rules.clean(targets.dictionary, normalize=normalize, filter=filter)
            rows = replaced(rows, to_url=clean.take(targets.indices)).filter(pc.field("to_url").is_valid())
        return rows

    return [merged.save_table(part, table) for table in joined(map(copied, bundle))]


def _commit(db: sql.Database, segments: list[Segment], merged: Segment, name: str) -> None:
    files = {role: [merged.save_query(db, role, rows)] for role, rows in _lists(db, segments, name).items()}
    _stage_shared_state(merged, segments)
    crawldb = merged.folder.way_to(segments[-1].crawldb_folder)
    merged.commit(files, name=name, id=secrets.token_hex(4), crawldb=crawldb)


def _lists(db: sql.Database, segments: list[Segment], name: str) -> dict[str, str]:
    """SQL for the fetch list and the origins of the URLs in `taken`."""
    sql.load(db, "fetch_list", SCHEMAS["generate"], [])
    sql.load(db, "origins", _ORIGINS, [])
    for (source,) in db.execute("select distinct source from taken").fetchall():
        segment, pages = segments[source], f"(from taken where source = {source}) page"
        renamed = f"page.url as url, {sql.host_of('page.url')} as host, {sql.quote(name)} as segment"
        db.execute(f"""
            insert into fetch_list by name select stored.* replace ({renamed})
            from {segment.rows("generate")} stored join {pages} on given = stored.url""")
        db.execute(f"""
            insert into origins select url, {sql.quote(segment.identity)} from {pages} union all
            select page.url, identity from {_origins(segment)} stored join {pages} on given = stored.url""")
    return {"generate": "from fetch_list", "origins": "from origins"}


def _origins(segment: Segment) -> str:
    return sql.parquet(segment.paths("origins"), _ORIGINS)


def _stage_shared_state(merged: Segment, segments: list[Segment]) -> None:
    domains = [segment.state.get("allowed_domains", ()) for segment in segments]
    rules = {segment.state["link_rules"] for segment in segments if "link_rules" in segment.state}
    if rules:
        # No checksum is negative, so pages stored under mixed rules are fetched whole once more.
        merged.stage(link_rules=min(rules) if len(rules) == 1 else -1)
    merged.stage(
        fetched=True,
        parse_version=min(segments[0].parse_version, 1),
        allowed_domains=sorted({name for names in domains for name in names}) if all(domains) else [],
        marked=any(each.state.get("marked") for each in segments),
        bodies_dropped=any(each.state.get("bodies_dropped") for each in segments),
    )
