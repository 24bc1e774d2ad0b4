"""The conditions under which generate may list a URL that is due. `why` tests the same ones."""

from __future__ import annotations

from nutchscrapy.config import Config
from nutchscrapy.status import Status
from nutchscrapy.steps.job import Job
from nutchscrapy.steps.ranking_cache import with_sort_value
from nutchscrapy.steps.rescoring import scored
from nutchscrapy.store import sql


def row_conditions(config: Config, horizon: int) -> dict[str, str]:
    """SQL tests of a crawldb row, each under the reason that `why` gives for a row that fails it."""
    tests = {"marked": f"(generate_time is null or generate_time <= {horizon - config.generate_delay})"}
    tests["not_requested"] = "dropped is not true"
    if config.restrict_status:
        tests["restricted_status"] = f"status = {Status.named(config.restrict_status)}"
    if config.interval_at_most >= 0:
        tests["interval"] = f"fetch_interval <= {config.interval_at_most}"
    return tests


def score_condition(config: Config) -> str:
    """An SQL test of a row that has its `sort_value`."""
    return f"sort_value >= {config.min_score}::float"


def with_final_sort_value(db: sql.Database, job: Job, rows: str) -> str:
    """The rows with the `sort_value` that ranks them, once plug-ins have had their say."""
    rows = with_sort_value(job, rows)
    if not job.scoring.has("sort_value"):
        return rows
    values = scored(db, job.scoring, "sort_value", rows, "sort_value")
    return f"select due.* replace (value as sort_value) from ({rows}) due join {values} using (url)"
