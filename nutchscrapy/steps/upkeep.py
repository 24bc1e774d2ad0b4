"""Changes to a whole crawldb that inject and updatedb make on request."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from nutchscrapy.status import Status
from nutchscrapy.steps.executor import Step
from nutchscrapy.store import sql
from nutchscrapy.store.exchange import Exchange, Piece
from nutchscrapy.store.table import CrawlDb
from nutchscrapy.urls.rules import UrlRules

_CHANGES = pa.schema({"url": pa.string(), "clean": pa.string()})
_NO_ROWS = "select url from old limit 0"


def find_changes(db: sql.Database, urls: str, rules: UrlRules, *, normalize: bool, filter: bool) -> int:
    """Fill `changed (url, clean)` with a query's URLs that the rules rewrite or, as null, refuse."""

    def changes() -> Iterator[pa.Table]:
        for batch in sql.batches(db, "checked"):
            given = batch["url"].chunk(0)
            clean, _ = rules.clean(given, normalize=normalize, filter=filter)
            yield pa.table([given, clean], schema=_CHANGES).filter(
                pc.fill_null(pc.not_equal(given, clean), True)
            )

    sql.keep(db, "checked", f"select distinct url from ({urls}) given (url)")
    sql.load(db, "changed", _CHANGES, changes())
    return int(sql.value(db, "select count(*) from changed"))


def with_changes(rows: str, column: str) -> str:
    """SQL for the rows after `changed` is applied to one column."""
    return f"""(
        select given.* replace (coalesce(changed.clean, given.{column}) as {column})
        from {rows} given left join changed on changed.url = given.{column}
        where changed.url is null or changed.clean is not null)"""


def unmarked(is_disputed: str) -> str:
    """SQL for the columns of a record that stands for several, which disagree about whose duplicate it is.

    Later runs of dedup trust a near-duplicate's mark, so two pages that named each other would both be lost.
    """
    lifted = f"duplicate_by != 'signature' and {is_disputed}"
    return f"""if({lifted}, {Status.DB_FETCHED}, status) as status,
        if({lifted}, null, duplicate_of) as duplicate_of, if({lifted}, null, duplicate_by) as duplicate_by"""


def reapply_rules(step: Step[CrawlDb], *, normalize: bool, filter: bool) -> None:
    """Stage the removal of refused URLs and the renaming of rewritten ones. The later due wins a clash."""
    renamed = step.exchange("renamed")
    step.map(partial(_remove_changed, renamed=renamed, normalize=normalize, filter=filter), step.parts())
    step.map(_add_renamed, step.pieces(renamed))


def change_rows(step: Step[CrawlDb], urls: str, columns: str) -> int:
    """Stage new values, such as `0 as score`, for the rows that a query's `url` and `host` name."""
    chosen = step.exchange("changed")
    chosen.add(step.db, urls)
    return sum(step.map(partial(_change_partition, columns=columns), step.pieces(chosen)))


def _change_partition(step: Step[CrawlDb], part: int, piece: Piece, columns: str) -> int:
    count = step.table.check_out(step.db, part, f"select url from {piece.load(step.db)}")
    step.table.check_in(step.db, part, f"select * replace ({columns}) from old")
    return count


def purge(step: Step[CrawlDb], status: Status) -> None:
    step.map(partial(_purge, status=status), step.parts())


def _remove_changed(step: Step[CrawlDb], part: int, renamed: Exchange, normalize: bool, filter: bool) -> None:
    db, crawldb = step.db, step.table
    urls = f"select url from {crawldb.rows(part)}"
    if find_changes(db, urls, step.job.rules, normalize=normalize, filter=filter):
        crawldb.check_out(db, part, "select url from changed")
        columns = f"* exclude (file_row_number) replace ({sql.host_of('url')} as host)"
        renamed.add(db, f"select {columns} from {with_changes('old', 'url')}")
        crawldb.check_in(db, part, _NO_ROWS)


def _add_renamed(step: Step[CrawlDb], part: int, piece: Piece) -> None:
    renamed = piece.load(step.db)
    step.table.check_out(step.db, part, f"select url from {renamed}")
    rows = f"select * exclude (file_row_number) from old union all from {renamed}"
    # The whole row breaks a tie, so that the winner does not depend on where rows are stored.
    first = "row_number() over (partition by url order by fetch_time desc, score desc, record) = 1"
    is_disputed = "count(*) over (partition by url) > 1"
    kept = f"select *, {is_disputed} as is_disputed from ({rows}) record qualify {first}"
    settled = f"select * exclude (is_disputed) replace ({unmarked('is_disputed')}) from ({kept})"
    step.table.check_in(step.db, part, settled)


def _purge(step: Step[CrawlDb], part: int, status: Status) -> None:
    if sql.keep(step.db, "gone", f"select url from {step.table.rows(part)} where status = {status}"):
        step.table.check_out(step.db, part, "from gone")
        step.table.check_in(step.db, part, _NO_ROWS)
