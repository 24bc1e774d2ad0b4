"""export: the newest version of each page that is still on the web, once."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import pyarrow as pa

from nutchscrapy.exporting import chunks, columns, contents, formats
from nutchscrapy.exporting.output import Output, each_shard, writing
from nutchscrapy.exporting.warc import Warc
from nutchscrapy.status import HAS_CONTENT, Status
from nutchscrapy.steps.dedup import STANDING, Rule, find_losers
from nutchscrapy.steps.executor import Step
from nutchscrapy.steps.job import Job
from nutchscrapy.steps.one_hit import KEYS, find_not_found, find_twins
from nutchscrapy.store import sql
from nutchscrapy.store.changes import version_of
from nutchscrapy.store.crawl import CrawlFolder
from nutchscrapy.store.files import Folder
from nutchscrapy.store.segment import segments_in
from nutchscrapy.store.stored_pages import PLACE, Shard, Stored, count_bodiless, watching
from nutchscrapy.store.table import CrawlDb
from nutchscrapy.store.views import STATUS_NAME

_OF_THE_PLAN = f"{PLACE}, host, status, score, depth, signature"
_SPELLED_OUT = f"* replace ({STATUS_NAME} as status, lower(hex(signature)) as signature)"
_HAS_CONTENT = ", ".join(str(int(status)) for status in HAS_CONTENT)
_TESTED_AT_ONCE = 10_000
_IDENTITIES_KEPT = 100
# A page that was not parsed has only its body to go by.
_VERSION = f"coalesce({version_of('page')}, body_crc32::text, page.fetch_time::text)"
# `noimageai` is about a page's images, and `search=no` is not about AI.
_AI_OPT_OUTS = ["noai", "tdm-reservation", "ai-train=no", "ai-input=no"]


@dataclass(frozen=True, slots=True)
class Wanted:
    format: str
    # Of `columns.OPTIONAL`.
    added: tuple[str, ...] = ()
    where: str = ""
    # Which of "duplicate", "gone" and "noindex" pages are not left out.
    kept: frozenset[str] = frozenset()
    compressed: bool = False
    as_chunks: bool = False
    # An earlier export, whose reader needs only what has changed.
    since: Folder | None = None
    skips_opt_outs: bool = False

    @property
    def columns(self) -> tuple[str, ...]:
        usual = (*formats.FRONT_MATTER, "markdown") if self.format == "markdown" else columns.USUAL
        return tuple(name for name in columns.PAGE.names if name in usual or name in self.added)

    @property
    def needs_text(self) -> bool:
        return self.format != "warc" and "body" not in self.added


class Exported(NamedTuple):
    pages: int
    shards: int
    # unparsed, gone, noindex, opted out, not found, unmatched, duplicate, twin, unchanged, bodiless.
    left_out: Counter[str]
    chunks: int
    # The lines of deleted.jsonl.
    deleted: int
    # Of the pages that were written.
    opted_out: int


def export(job: Job, crawl: CrawlFolder, target: Folder, wanted: Wanted) -> Exported:
    crawl.require()
    with CrawlDb.read(crawl.crawldb) as crawldb, watching([crawl.segments]), writing(job, target) as step:
        db, size = step.db, job.config.chunk_characters * wanted.as_chunks
        stored = Stored(segments_in(crawl.segments, missing_ok=True))
        identities = sorted({*crawldb.state.get("applied", ()), *(each.identity for each in stored.segments)})
        about = contents.About(identities[:1] + identities[-_IDENTITIES_KEPT:], size)
        sql.load(db, "earlier", contents.ROWS, ())
        if wanted.since:
            contents.load_earlier(db, step.table, wanted.since, about, identities)
        left_out = _choose(step, job, stored, crawldb, wanted)
        sql.keep(db, "contents", "from earlier semi join chosen using (url, version)")
        due = sql.keep(db, "due", "from chosen anti join earlier using (url, version)")
        left_out["unchanged"] = sql.count(db, "chosen") - due
        opted_out = sql.count(db, "(from due where has_opted_out)")
        if wanted.as_chunks:
            counts = _write_chunks(step, job, stored, wanted)
        else:
            shards = stored.shards(
                db, f"select {_OF_THE_PLAN} from due", job.config.shard_pages, _SPELLED_OUT
            )
            counts = list(each_shard(step, _writer(wanted), shards))
            left_out["bodiless"] = count_bodiless(db, sum(counts))
            db.execute("insert into contents by name select url, version from due")
        deleted = contents.write_deleted(db, step.table, of_chunks=wanted.as_chunks) if wanted.since else 0
        contents.save(db, step.table, about, as_warc=wanted.format == "warc")
    pages, written = due - left_out["bodiless"], sum(counts) * wanted.as_chunks
    return Exported(pages, len(counts), +left_out, written, deleted, opted_out)


def _choose(step: Step[Output], job: Job, stored: Stored, crawldb: CrawlDb, wanted: Wanted) -> Counter[str]:
    """Make `chosen` the pages of a full export, and count the others by reason."""
    db = step.db
    tested = columns.named_in(db, wanted.where) if wanted.where else []
    left_out = _find_pages(db, stored, crawldb, wanted)
    pages = "(from pages where reason is null)"
    if "gone" not in wanted.kept:
        left_out["not found"] = find_not_found(job, db, pages)
        db.execute("update pages set reason = 'not found' where url in (from not_found)")
    if wanted.where:
        # Before duplicates are found, so that a page is not lost to a twin that does not match.
        left_out["unmatched"] = sql.count(db, pages) - _find_matches(step, stored, pages, wanted, tested)
        pages = "(from pages join matches using (fetch_file, fetch_row))"
    if "duplicate" not in wanted.kept:
        rule = Rule.of(job.config, crawldb.state.get("dedup", {}))
        find_losers(db, f"(select * replace (due_time as fetch_time) from {pages})", rule, crawldb)
        left_out["duplicate"] = sql.count(db, "losers")
        pages = f"(from {pages} anti join losers using (url))"
        left_out["twin"] = find_twins(job, db, pages, "standing < 3")
        pages = f"(from {pages} anti join twins using (url))"
    sql.keep(db, "chosen", f"from {pages}")
    return left_out


def _write_chunks(step: Step[Output], job: Job, stored: Stored, wanted: Wanted) -> list[int]:
    """Write the chunks of `due` that `earlier` lacks, add all to `contents`, and count them by shard."""
    known = "select url, list(digest) as known from earlier semi join due using (url) group by url"
    pages = f"select {PLACE}, version, known from due left join ({known}) using (url)"
    task = partial(
        chunks.write_chunks, write=_row_writer(wanted), size=job.config.chunk_characters, added=wanted.added
    )
    counts = []
    for count, rows in each_shard(step, task, stored.shards(step.db, pages, job.config.shard_pages)):
        counts.append(count)
        sql.put(step.db, "insert into contents by name", rows)
    return counts


def _find_pages(db: sql.Database, stored: Stored, crawldb: CrawlDb, wanted: Wanted) -> Counter[str]:
    """Fill `pages` with the newest version of each, and the `reason` to leave it out. Count by reason."""
    # As in the `pages` view, a version that could not be parsed does not displace one that could.
    rank = "position + if(parsed, 1::bigint << 62, 0)" if wanted.needs_text else "position"
    sql.keep(db, "versions", f"select *, {rank} as rank from {stored.fetches(with_parses=True)}")
    is_page = f"status = {Status.FETCH_SUCCESS}"
    repeated = f"""(
        select url, max(rank) filter ({is_page}) as best,
            max(position) filter ({is_page}) < max(position) as has_left
        from versions group by url having count(*) > 1)"""
    newest = f"""(
        select * exclude (status), has_left is not true as is_last
        from versions left join {repeated} using (url)
        where {is_page} and rank = coalesce(best, rank))"""
    # The crawldb decides, unless it has lost the page to passing failures or is yet to hear of this fetch.
    heard_until = sql.value(db, f"select coalesce(max(last_fetch_time), 0) from {crawldb.rows()}")
    is_unknown = (
        f"status = {Status.DB_UNFETCHED} or page.fetch_time > coalesce(last_fetch_time, {heard_until})"
    )
    is_live = f"coalesce(status in ({_HAS_CONTENT}) or is_last and ({is_unknown}), false)"
    sql.keep(db, "signposts", stored.signposts())
    is_live = f"({is_live} and signposts.parse_row is null)"
    tests = {
        "unparsed": f"{wanted.needs_text} and parsed is not true",
        "gone": f"not {is_live}",
        "noindex": "noindex",
        "opted out": f"{wanted.skips_opt_outs} and has_opted_out",
    }
    reasons = " ".join(
        f"when {test} then '{name}'" for name, test in tests.items() if name not in wanted.kept
    )
    sql.keep(
        db,
        "pages",
        f"""
        select url, page.content_type, page.fetch_time, fetch_file, fetch_row, parse_file, parse_row,
            coalesce(host, {sql.host_of("url")}) as host, status, score, depth, page.signature,
            {KEYS}, listed.fetch_time as due_time, {_VERSION} as version,
            list_has_any(opt_outs, {_AI_OPT_OUTS}) is true as has_opted_out, case {reasons} end as reason,
            if(noindex or not {is_live}, 3, {STANDING}) as standing
        from {newest} page left join {crawldb.rows()} listed using (url)
        left join signposts using (parse_file, parse_row)""",
    )
    db.execute("drop table versions")
    counts = db.execute("select reason, count(*) from pages where reason is not null group by all").fetchall()
    return Counter(dict(counts))


def _find_matches(
    step: Step[Output], stored: Stored, pages: str, wanted: Wanted, tested: Sequence[str]
) -> int:
    shards = stored.shards(step.db, f"select {_OF_THE_PLAN} from {pages}", _TESTED_AT_ONCE, _SPELLED_OUT)
    found = each_shard(step, partial(_matches, condition=wanted.where, tested=tested), shards)
    sql.load(step.db, "matches", columns.MATCHES, found)
    return sql.count(step.db, "matches")


def _matches(step: Step[Output], shard: Shard, condition: str, tested: Sequence[str]) -> pa.Table:
    return columns.matches(step.db, shard, condition, tested)


def _writer(wanted: Wanted) -> Callable[[Step[Output], Shard], int]:
    if wanted.format == "warc":
        return partial(formats.write_warc, warc=Warc())
    if wanted.format == "markdown":
        return partial(formats.write_markdown, columns=wanted.columns)
    return partial(formats.write_pages, write=_row_writer(wanted), columns=wanted.columns)


def _row_writer(wanted: Wanted) -> formats.WriteRows:
    if wanted.format == "parquet":
        return formats.write_parquet
    return partial(formats.write_jsonl, compressed=wanted.compressed)
