"""inject: seeds into the crawldb."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import pyarrow as pa

from nutchscrapy.config import Config
from nutchscrapy.errors import InputError
from nutchscrapy.status import BLOCKED, Status
from nutchscrapy.steps import upkeep
from nutchscrapy.steps.executor import Step
from nutchscrapy.steps.job import Job
from nutchscrapy.steps.links import HAS_REQUEST
from nutchscrapy.steps.rescoring import scored
from nutchscrapy.steps.seeds import SEED_SCHEMA, SeedReport, read_seeds
from nutchscrapy.store import sql
from nutchscrapy.store.exchange import Piece
from nutchscrapy.store.table import CrawlDb

_IS_SEED = f"seed and vouched and depth = 1 and (kept or not {HAS_REQUEST})"
_LINES = pa.schema([*SEED_SCHEMA, ("line", pa.int64()), ("host", pa.string())])


@dataclass(slots=True)
class Injected:
    report: SeedReport = field(default_factory=SeedReport)
    unique: int = 0
    known: int = 0


def inject(
    job: Job,
    crawldb: CrawlDb,
    seeds: str | Sequence[str] | Callable[[SeedReport], Iterable[pa.RecordBatch]],
    *,
    overwrite: bool = False,
    update: bool = False,
    normalize: bool = True,
    filter: bool = True,
    clean_all: bool = False,
    again: bool = False,
    is_start: bool = False,
) -> Injected:
    """`again` is for a run that is resumed: settings that overwrite, update or purge have had their turn.

    Seeds are kept for good, unless they are the Requests of a spider's start().
    """
    config, result = job.config, Injected()
    if again:
        config = replace(config, inject_overwrite=False, inject_update=False, purge_gone=False)
    overwrite = overwrite or (config.inject_overwrite and not update)
    with Step.begin(job, crawldb) as step:
        if callable(seeds):
            batches = seeds(result.report)
        else:
            batches = read_seeds(
                seeds,
                job.rules,
                result.report,
                storage=job.config.storage,
                normalize=normalize,
                filter=filter,
            )
        lines = step.exchange("lines")
        lines.add_batches(_LINES, _as_lines(step.db, batches))
        if not result.report.accepted:
            first = "; ".join(result.report.examples[:3])
            raise InputError(f"all {result.report.rejected} seeds were rejected: {first}")
        if clean_all:
            upkeep.reapply_rules(step, normalize=normalize, filter=filter)
        if config.purge_gone:
            upkeep.purge(step, Status.DB_GONE)
        step.make_room(max(0, lines.rows - len(crawldb)))
        task = partial(
            _inject_partition, overwrite=overwrite, update=update or config.inject_update, is_start=is_start
        )

        def sites() -> Iterator[pa.Table]:
            for unique, known, found in step.each(task, step.pieces(lines)):
                result.unique += unique
                result.known += known
                yield found

        crawldb.add_roots(step.db, sites())
        step.make_room()
    crawldb.commit()
    return result


def _inject_partition(
    step: Step[CrawlDb], part: int, lines: Piece, overwrite: bool, update: bool, is_start: bool
) -> tuple[int, int, pa.Table]:
    """Return the number of distinct seeds, how many of them were known, and their sites."""
    db, crawldb = step.db, step.table
    unique = _gather_seeds(db, step.job, lines.load(db))
    known = crawldb.check_out(db, part, "select url from seeds")
    if rows := _changed_rows(step, unique, overwrite, update, is_start):
        if not is_start and crawldb.state.get("has_callbacks"):
            rows = f"select * replace (true as kept) from {sql.conformed(rows, crawldb.schema)}"
        crawldb.check_in(db, part, rows)
    return unique, known, crawldb.sites_of(db, "from seeds", injected=True)


def _as_lines(db: sql.Database, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    start = 0
    for batch in filter(len, batches):
        hosts = db.from_arrow(batch.select(["url"])).project(sql.host_of("url")).to_arrow_table()[0]
        numbers = pa.arange(start, start + len(batch))
        yield pa.record_batch([*batch.columns, numbers, hosts.combine_chunks()], schema=_LINES)
        start += len(batch)


def _distinct_seeds() -> str:
    """Of lines with the same URL, the last that carries metadata wins."""
    described = 'coalesce(score, "interval", fixed_interval, max_depth, cardinality(metadata)) is not null'
    return f"""
        with described as (
            select * exclude (host, line) from lines
            where line in (select max(line) from lines where {described} group by url))
        from (select distinct url, host from lines) left join described using (url)"""


def _gather_seeds(db: sql.Database, job: Job, piece: str) -> int:
    """Turn one partition's lines into `seeds`, and count them."""
    db.execute(f"alter table {piece} rename to lines")
    count = sql.keep(db, "seeds", _distinct_seeds())
    db.execute("drop table lines")
    if job.scoring.has("seed_score"):
        given = f"select url, coalesce(score, {job.config.injected_score}) as score, metadata from seeds"
        scores = scored(db, job.scoring, "seed_score", given, "score")
        db.execute(f"update seeds set score = value from {scores} new where new.url = seeds.url")
    return count


def _changed_rows(
    step: Step[CrawlDb], seeds: int, overwrite: bool, update: bool, is_start: bool
) -> str | None:
    """SQL for what `seeds` make of the rows checked out; None if they change nothing."""
    config, now = step.job.config, step.now
    known, settled = sql.value(step.db, f"select [count(*), count(*) filter ({_IS_SEED})] from old")
    if overwrite or not known:
        return _new_rows("seeds", config, now)
    if not update and settled == seeds:
        return None
    kept = _updated_rows("seeds", config) if update else "from old"
    due = f"""
        if(dropped or starts_with(protocol_status, '{BLOCKED}'), {now}, fetch_time) as fetch_time,
        if(dropped, true, waiting) as waiting, null as dropped{", null as parent" * is_start}"""
    kept = f"select * replace (true as seed, true as vouched, 1 as depth, null as trap, {due}) from ({kept})"
    return f"{kept} union all by name {_new_rows('(from seeds anti join old using (url))', config, now)}"


def _new_rows(seeds: str, config: Config, now: int) -> str:
    return f"""
        select url, host, {Status.DB_UNFETCHED} as status,
            coalesce(score, {config.injected_score}::float) as score,
            {now} as fetch_time, 0 as modified_time,
            coalesce(fixed_interval, "interval", {config.fetch_interval}) as fetch_interval,
            0 as retries, 1 as depth, max_depth, true as seed, true as vouched, fixed_interval, metadata
        from {seeds}"""


def _updated_rows(seeds: str, config: Config) -> str:
    interval = 'coalesce(given.fixed_interval, given."interval")'
    return f"""
        select old.* replace (
            coalesce(nullif(given.score, {config.injected_score}::float), old.score) as score,
            coalesce(nullif({interval}, {config.fetch_interval}), old.fetch_interval) as fetch_interval,
            coalesce(given.fixed_interval, old.fixed_interval) as fixed_interval,
            coalesce(given.max_depth, old.max_depth) as max_depth,
            {sql.overlaid("old.metadata", "given.metadata")} as metadata)
        from old join {seeds} given using (url)"""
