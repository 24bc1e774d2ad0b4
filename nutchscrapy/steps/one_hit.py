"""The pages that a search and an export leave out, although no other page has their signature."""

from __future__ import annotations

from nutchscrapy.steps import upkeep
from nutchscrapy.steps.job import Job
from nutchscrapy.store import sql

# The columns of a parse that these queries need.
KEYS = "canonical, twin_key, not_found_key"


def find_not_found(job: Job, db: sql.Database, pages: str) -> int:
    """Fill `not_found` with the pages that say so in the same words as another page of their host."""
    notices = f"""
        select url from {pages} where not_found_key is not null and {job.config.skip_not_found}
        qualify count(*) over (partition by {sql.host_of("url")}, not_found_key) > 1"""
    return sql.keep(db, "not_found", notices)


def find_twins(job: Job, db: sql.Database, pages: str, targets: str = "true") -> int:
    """Fill `twins` with the pages whose `canonical` is another of them that says the same.

    That page must meet the condition `targets`, and must not be a twin in its turn.
    """
    naming = f"canonical != url and twin_key is not null and {job.config.skip_twins}"
    if not sql.keep(db, "twins", f"select url, canonical, twin_key from {pages} where {naming}"):
        return 0
    upkeep.find_changes(db, "select canonical as url from twins", job.rules, normalize=True, filter=False)
    cleaned = """
        select twins.* replace (coalesce(clean, canonical) as canonical)
        from twins left join changed on changed.url = canonical"""
    sql.keep(db, "twins", f"from ({cleaned}) where canonical != url")
    named = f"select url as canonical, twin_key from {pages} where {targets}"
    sql.keep(db, "twins", f"from twins semi join ({named}) using (canonical, twin_key)")
    return sql.keep(db, "twins", "from twins where canonical not in (select url from twins)")
