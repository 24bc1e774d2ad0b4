"""The URLs behind a number of the dashboard: filtered, sorted and cut into pages."""

from __future__ import annotations

from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, Field, model_validator

from nutchscrapy.server.errors import NotFound
from nutchscrapy.server.figures import SCORE_BAND
from nutchscrapy.status import Status
from nutchscrapy.store import outcomes, sql, views
from nutchscrapy.store.exchange import partition_of
from nutchscrapy.store.snapshot import Row, Snapshot
from nutchscrapy.urls.hosts import host_of

ROWS_PER_PAGE = 100
_ORDERS = {
    "url": "url",
    "host": "host",
    "outcome": outcomes.OUTCOME,
    "http": outcomes.HTTP_STATUS,
    "depth": "depth",
    "time": "response_ms",
    "score": "score",
}

Text = Annotated[str, Field(pattern=r"^[^\x00]*$", max_length=2000)]
Count = Annotated[int, Field(ge=1, le=10**9)]


class Selection(BaseModel):
    """The parameters of the list page."""

    crawl_id: Text | None = Field(None, alias="crawlId")
    outcome: Literal["fetched", "redirected", "failed", "blocked", "waiting"] | None = None
    status: Text | None = None
    http: Count | None = None
    host: Text | None = None
    round: Count | None = None
    depth: Count | None = None
    band: Annotated[int, Field(ge=-99, le=99)] | None = None
    text: Text | None = None
    sort: Literal["url", "host", "outcome", "http", "depth", "time", "score"] = "url"
    order: Literal["asc", "desc"] = "asc"
    page: Count = 1

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, given: dict[str, Any]) -> dict[str, Any]:
        """A form sends its empty fields too."""
        return {
            name: text for name, value in given.items() if value is not None and (text := str(value).strip())
        }


class UrlPage(NamedTuple):
    rows: list[Row]
    total: int


class UrlList:
    def __init__(self, now: Snapshot, wanted: Selection) -> None:
        self._now, self._wanted = now, wanted
        # An address may be pasted for its host.
        typed = (wanted.host or "").lower()
        self._host = typed and host_of(typed if "://" in typed else f"http://{typed}")
        self._rows = f"(from {self._source()} where {' and '.join(self._conditions()) or 'true'})"
        self._order = f"order by {_ORDERS[wanted.sort]} {wanted.order} nulls last, url"

    def page(self) -> UrlPage:
        skipped = (self._wanted.page - 1) * ROWS_PER_PAGE
        shown = f"(from {self._rows} {self._order} limit {ROWS_PER_PAGE} offset {skipped})"
        rows = self._now.rows(self._described(shown))
        is_last = 0 < len(rows) < ROWS_PER_PAGE or not (rows or skipped)
        return UrlPage(rows, skipped + len(rows) if is_last else sql.count(self._now.db, self._rows))

    def everything(self) -> str:
        """SQL for the rows of all pages."""
        return self._described(self._rows)

    def _described(self, rows: str) -> str:
        waits = """case when trap is not null then 'held back: URLs like it bring nothing new'
            else 'not fetched yet: ' || problem end"""
        servers = f"(select origin, problem from {self._now.failing_servers()})"
        return f"""
            select url, {outcomes.OUTCOME} as outcome,
                coalesce(if({outcomes.OUTCOME} = 'waiting', {waits}, null), {outcomes.REASON}) as reason,
                {views.STATUS_NAME} as nutch_status, {outcomes.HTTP_STATUS} as http, depth, response_ms, score
            from {rows} left join {servers} on origin = {sql.origin_of("url")} {self._order}"""

    def _source(self) -> str:
        now, number = self._now, self._wanted.round
        if number is None:
            return now.urls(partition_of(self._host, now.crawldb.partitions) if self._host else None)
        if number > len(now.segments):
            raise NotFound(f"there is no round {number}: the crawl has {len(now.segments):,}")
        segment = now.segments[number - 1]
        tried = now.attempts([segment])
        return f"""(
            select *, {sql.host_of("url")} as host from {tried} union all by name
            select url, host, depth, score, null::text as trap, {Status.DB_UNFETCHED} as status
            from {segment.rows("generate")} anti join {tried} using (url))"""

    def _conditions(self) -> list[str]:
        wanted = self._wanted
        equal = {
            outcomes.OUTCOME: wanted.outcome and sql.quote(wanted.outcome),
            "status": wanted.status and Status.named(wanted.status),
            outcomes.HTTP_STATUS: wanted.http,
            "host": sql.quote(self._host) if wanted.host else None,
            "depth": wanted.depth,
            SCORE_BAND: wanted.band,
        }
        conditions = [f"({column}) = {value}" for column, value in equal.items() if value is not None]
        if wanted.text:
            text = sql.quote(wanted.text.lower())
            has_failed = f"protocol_status is not null and {outcomes.OUTCOME} in ('failed', 'blocked')"
            in_reason = f"if({has_failed}, contains(lower({outcomes.FAILURE}), {text}), false)"
            # A pattern is a third quicker than lowering every URL.
            conditions.append(f"(regexp_matches(url, '(?i)' || regexp_escape({text})) or {in_reason})")
        return conditions
