"""Properties of the freshness schedule, and of a crawl that goes on for ever."""

from __future__ import annotations

from nutchscrapy.config.property import area, prop

FRESHNESS = "FreshnessSchedule"


@area
class FreshnessProperties:
    freshness_budget: float = prop(
        "db.fetch.schedule.freshness.budget",
        0.0,
        "Refetches a day. 0: as many as fetching each page every db.fetch.interval.default would take.",
        least=0,
    )
    freshness_min: int = prop(
        "db.fetch.schedule.freshness.min_interval",
        3600,
        "The freshness schedule's shortest interval, in seconds.",
        least=1,
        most=2**31 - 1,
    )
    believed_sites: tuple[str, ...] = prop(
        "fetcher.outage.believe", (), "Hosts or origins whose outage is real, and is believed at once."
    )
    validator_seconds: int = prop(
        "http.validators.max.age",
        1_209_600,
        "Seconds for which 304s may go on confirming a page, before it is asked for whole.",
        least=0,
    )
    refetch_missing: bool = prop(
        "db.fetch.missing.pages", True, "Whether pages become due when the segment that held them is deleted."
    )
    fold_segments: bool = prop("segment.fold", True, "Whether a crawl folds its old small segments into one.")
    retention_days: float = prop(
        "segment.retention.days",
        -1.0,
        "A crawl prunes replaced versions of pages once they are this old. -1: never.",
        least=-1,
        most=100_000,
    )
