"""Running the audit."""

from __future__ import annotations

from nutchscrapy.audit.clicks import keep_clicks
from nutchscrapy.audit.problems import DETOURED, PROBLEMS
from nutchscrapy.audit.site import Site
from nutchscrapy.audit.view import FINDINGS
from nutchscrapy.config import Config
from nutchscrapy.store import outcomes, sql
from nutchscrapy.store.snapshot import Snapshot
from nutchscrapy.text import counted

IN_ORDER = f"order by list_position({list(PROBLEMS)}, problem), url, found_on nulls first"

_LIMITS = ("audit_slow_seconds", "audit_large_bytes", "audit_max_clicks")


def keep_findings(now: Snapshot, config: Config, table: str = "findings", before: int | None = None) -> None:
    """Fill a temporary table with the audit's rows, as the crawl is now or as it was `before` a time."""
    db = Site(now, config, before).db
    sql.keep(db, "detoured", DETOURED)
    keep_clicks(db)
    db.execute(f"""
        create or replace temp view unfinished as
            select distinct host from {now.urls()} where {outcomes.OUTCOME} = 'waiting';
        create or replace temp view near_duplicates as
            select url, duplicate_of from {now.crawldb.rows()} where duplicate_by = 'text'""")
    sql.load(db, table, FINDINGS, ())
    limits = {name: getattr(config, name) for name in _LIMITS}
    for name, problem in PROBLEMS.items():
        # A page that refers to a URL twice gets one row.
        once = "qualify row_number() over (partition by url, found_on order by length(detail), detail) = 1"
        rows = f"({problem.query.format_map(limits)}) found(url, found_on, detail)"
        sql.value(db, f"insert into {table} select '{name}', * from {rows} {once}")


def coverage(now: Snapshot) -> list[str]:
    """What the last `keep_findings` looked at and what it could not, in sentences."""
    db = now.db
    notes = [f"Audited {counted(sql.count(db, 'pages'), 'page')}."]
    # By hashes, which take a fraction of the memory of URLs.
    targets = "select url from links where not is_malformed union all select location from redirects"
    unasked = f"(select distinct hash(url) from ({targets}) except select hash(url) from answers)"
    if count := sql.count(db, unasked):
        notes.append(
            f"They refer to {counted(count, 'URL')} that the crawl has not requested: "
            "run it with -a check_links=1 to check those too."
        )
    if count := sql.count(db, "bodiless"):
        notes.append(f"For {counted(count, 'page')} with no stored body, only the followed links are known.")
    return notes


def counts(db: sql.Database, rows: str = "findings") -> dict[str, int]:
    """The number of rows of each problem that has any."""
    found = dict(db.execute(f"select problem, count(*) from {rows} group by problem").fetchall())
    return {name: found[name] for name in PROBLEMS if name in found}
