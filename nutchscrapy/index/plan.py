"""Working out what an index must be sent, and what must leave it, to mirror the crawl."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from nutchscrapy.index.anchors import Anchors
from nutchscrapy.index.record import Record, digest
from nutchscrapy.status import HAS_CONTENT, Status
from nutchscrapy.steps import upkeep
from nutchscrapy.steps.dedup import STANDING, Rule, find_losers
from nutchscrapy.steps.job import Job
from nutchscrapy.steps.one_hit import KEYS, find_not_found, find_twins
from nutchscrapy.store import sql
from nutchscrapy.store.pages import Parses, numbered_rows
from nutchscrapy.store.segment import Segment, parse_records, rows_of
from nutchscrapy.store.table import CrawlDb

_MAY_BE_INDEXED = ", ".join(str(int(status)) for status in (*HAS_CONTENT, Status.DB_UNFETCHED))
_LEFT = f"{Status.FETCH_GONE}, {Status.FETCH_REDIR_TEMP}, {Status.FETCH_REDIR_PERM}"
# A page that a filter is known to discard keeps out no twin. If none of its twins is held, all are tried.
_IS_RIVAL = """coalesce(held, signature not in (
    select signature from known where signature is not null and held is not null
    group by signature having not bool_or(held)), true)"""
# A passing failure changes nothing, and a page that cannot be had again stands in for no twin.
_STANDING = f"""case when file is null and old_fingerprint is null then 3
    when held and status = {Status.DB_UNFETCHED} then -1 else {STANDING} end"""


@dataclass(frozen=True, slots=True)
class Sources:
    """What documents are made from."""

    crawldb: CrawlDb | None
    parses: Parses
    anchors: Anchors
    # Only pages of these segments are added. Those that the index holds are kept up in any case.
    only: Sequence[Segment] | None = None
    normalize: bool = False
    filter: bool = False

    def rule(self, job: Job) -> Rule:
        return Rule.of(job.config, self.crawldb.state.get("dedup", {}) if self.crawldb else {})


class Plan:
    """Works on temporary tables, of which `newest` must hold the newest parses.

    In them, `url` is a document's id and `page` is its URL in the crawl. The two differ only by -normalize.
    No query has two large joins: DuckDB can spill one, but runs out of memory over several.
    """

    def __init__(self, job: Job, db: sql.Database, sources: Sources, record: Record, recipe: str) -> None:
        self._job, self._db, self._sources, self._record, self._recipe = job, db, sources, record, recipe

    def choose(self) -> tuple[int, int]:
        """Fill `chosen` and `leaving` with what belongs in the index and what does not.

        Return how many pages stay out as twins of their canonical URLs, and as not-found notices.
        """
        db = self._db
        self._keep_known()
        fit = f"status in ({_MAY_BE_INDEXED}) and not coalesce(noindex, false) and {self._is_allowed()}"
        fit += f" and page not in ({self._left_before_failing()})"
        if self._sources.only is not None:
            given = f"select url from {parse_records(list(self._sources.only))}"
            fit += f" and (held is not null or page in ({given}))"
        sql.keep(db, "fit", f"select *, {_IS_RIVAL} as is_rival from known where {fit}")
        rivals = f"(select *, {_STANDING} as standing from fit where is_rival)"
        find_losers(db, rivals, self._sources.rule(self._job), self._sources.crawldb)
        keys = f"""
            select file_index as file, file_row_number as row, {KEYS}
            from {numbered_rows(self._sources.parses.files, "parse")}
            where twin_key is not null or not_found_key is not null"""
        sql.keep(db, "keyed", f"select url, held, {KEYS} from fit join ({keys}) using (file, row)")
        not_found = find_not_found(self._job, db, "keyed")
        sql.keep(db, "losers", "select url from losers union all from not_found")
        twins = find_twins(self._job, db, "(from keyed anti join losers using (url))", "held is not false")
        db.execute("insert into losers select url from twins; drop table keyed")
        db.execute("create or replace temp view chosen as from fit anti join losers using (url)")
        sql.keep(db, "leaving", "from known anti join chosen using (url) where held is not null")
        db.execute("drop table known")
        return twins, not_found

    def find_due(self) -> int:
        """Fill `due` with the documents that may have changed, and `anchor_texts` with their anchors."""
        db, anchors = self._db, self._sources.anchors
        drift = 1 + self._job.config.boost_drift
        has_drifted = f"boost > old_boost * {drift} or old_boost > boost * {drift}"
        has_changed = "is_stale or source != old_source"
        suspects = f"""
            select *, row_number() over (order by file, row) as place from (
                select *, old_fingerprint is null or {has_drifted} as is_stale
                from chosen where file is not null)
            where {has_changed} or {anchors.touched(db, self._record.state.get("anchors"))}"""
        found = sql.keep(db, "suspects", suspects)
        db.execute("drop table fit")
        if not found:
            return sql.keep(db, "due", "select *, 0 as anchors from suspects")
        links = anchors.to(db, "(select place, page from suspects)")
        sql.keep(db, "anchor_texts", f"select distinct place, origin, anchor from {links} where anchor != ''")
        sql.keep(db, "anchor_texts", "from anchor_texts order by place")
        total = f"sum({digest('concat_ws(chr(10), origin, anchor)')})"
        sums = f"select place, ({total} % (1::hugeint << 63))::bigint as anchors"
        sql.keep(db, "sums", f"{sums} from anchor_texts group by place")
        due = f"""
            select suspects.*, coalesce(anchors, 0) as anchors from suspects left join sums using (place)
            where {has_changed} or coalesce(anchors, 0) != old_anchors order by place"""
        return sql.keep(db, "due", due)

    def _keep_known(self) -> None:
        """Fill `known` with each page that is parsed or was sent, and its rows of the record and crawldb."""
        crawldb = self._sources.crawldb
        sources = ", ".join(
            digest(sql.quote(self._recipe + file.name)) for _, file in self._sources.parses.files
        )
        recorded = f"""
            select coalesce(parse.url, sent.url) as url, coalesce(page, sent.url) as page,
                coalesce(sent.host, parse.host) as host, segment, file, row, noindex,
                coalesce(parse.signature, sent.signature) as signature,
                coalesce(([{sources}]::bigint[])[file + 1], 0) as source,
                held, sent.boost as old_boost, sent.source as old_source, sent.anchors as old_anchors,
                fingerprint as old_fingerprint
            from {self._named_parses()} parse full join {self._record.rows()} sent on sent.url = parse.url"""
        sql.keep(self._db, "known", recorded)
        if crawldb is None:
            about = f"{Status.DB_UNFETCHED} as status, 1::float as score, 1::float as boost"
            listed = f"select *, {about}, 0 as fetch_time, 0 as modified_time from known"
        else:
            listed = f"""
                select known.*, status, score, fetch_time, modified_time, {self._boost()} as boost
                from known left join {crawldb.rows()} listed on listed.url = page"""
        sql.keep(self._db, "known", listed)

    def _named_parses(self) -> str:
        parses = "(select *, url as page from newest)"
        if not self._sources.normalize:
            return parses
        upkeep.find_changes(self._db, "select url from newest", self._job.rules, normalize=True, filter=False)
        return f"""(
            select * replace ({sql.host_of("url")} as host) from {upkeep.with_changes(parses, "url")}
            qualify row_number() over (partition by url order by page = url desc, file desc, page) = 1)"""

    def _is_allowed(self) -> str:
        if not self._sources.filter:
            return "true"
        upkeep.find_changes(self._db, "select url from known", self._job.rules, normalize=False, filter=True)
        return "url not in (select url from changed where clean is null)"

    def _left_before_failing(self) -> str:
        """SQL for the pages that were gone or redirected before the failure that made them db_unfetched."""
        failing = f"select page from known where status = {Status.DB_UNFETCHED}"
        fetches = rows_of(
            self._sources.parses.segments if sql.count(self._db, f"({failing})") else (), "fetch"
        )
        sql.keep(
            self._db,
            "departed",
            f"""
            select url from {fetches} where status in ({Status.FETCH_SUCCESS}, {_LEFT}) and url in ({failing})
            group by url having arg_max(status, (segment, fetch_time)) in ({_LEFT})""",
        )
        return "from departed"

    def _boost(self) -> str:
        config, filters = self._job.config, self._job.scoring.filters
        if "scoring-link" in filters:
            return f"greatest(score * {config.link_score_factor}, 0)::float"
        power = config.score_power if "scoring-opic" in filters else 0
        return f"least(pow(greatest(score, 0), {power}), 1e38)::float"
