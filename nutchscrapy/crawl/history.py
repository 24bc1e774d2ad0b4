"""What a crawldb remembers about runs: the one under way, and when the last ones were."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from typing import Any

from nutchscrapy import clock
from nutchscrapy.components.feeds import Past
from nutchscrapy.config import Config
from nutchscrapy.crawl.arguments import Arguments
from nutchscrapy.crawl.passes import Plan, plan_for
from nutchscrapy.errors import InputError
from nutchscrapy.index.extension_points import LOCAL
from nutchscrapy.steps.job import Job
from nutchscrapy.steps.overview import overview
from nutchscrapy.steps.round_settings import command_settings
from nutchscrapy.steps.stale import CLOCK_SLACK
from nutchscrapy.store.crawl import FOREVER
from nutchscrapy.store.table import CrawlDb, HostDb

_REMEMBERED_RUNS = 50
_MOST_SLACK = clock.HOUR
# After so long a break, the same command with refetch=all is the next night's, and no longer a second try.
_NEXT_NIGHT = 6 * clock.HOUR


@dataclass(slots=True)
class Run:
    started: int
    depth: int
    rounds_done: int = 0
    refetch: int | None = None
    refetch_before: int | None = None
    # These are kept for a worker that takes the run over. A run that is resumed takes its command's.
    top_n: int | None = None
    round_seconds: float | None = None
    index: str | None = None
    check_links: bool = False
    limits: dict[str, float] = field(default_factory=dict)

    @classmethod
    def of(cls, crawldb: CrawlDb, arguments: Arguments, default_depth: int, *, is_new: bool = False) -> Run:
        """The run that was interrupted, or a new one."""
        unfinished = None if is_new else crawldb.state.get("run")
        # An endless run has no end to reach, so it keeps only what is asked for again.
        if unfinished and unfinished["depth"] == FOREVER:
            if arguments.depth != FOREVER:
                unfinished = {"started": unfinished["started"], "depth": default_depth}
            elif arguments.refetch is None:
                unfinished = {**unfinished, "refetch": None, "refetch_before": None}
        run = cls(**unfinished) if unfinished else cls(clock.now(), default_depth)
        run.depth, run.top_n = arguments.depth or run.depth, arguments.top_n
        run.round_seconds, run.check_links = arguments.round_seconds, arguments.check_links
        run.index = None if "@" in (arguments.index or "") else arguments.index  # no password is stored
        if arguments.refetch is not None and arguments.refetch != run.refetch:
            run.refetch = arguments.refetch
            past = crawldb.state.get("past_runs", [])
            if is_new and (last := crawldb.state.get("run")):  # whose end is not known
                past = [*past, [last["started"], last["started"] + run.refetch - 1]]
            run.refetch_before = refetch_cutoff(clock.now(), run.refetch, past)
        return run

    @property
    def has_rounds_left(self) -> bool:
        return self.depth < 0 or self.rounds_done < self.depth

    def cutoff(self) -> int | None:
        """Pages last fetched before this are due again. In an endless run it moves with the clock."""
        if self.refetch_before and self.refetch_before > clock.now() + CLOCK_SLACK:
            self.refetch_before = clock.now() - (self.refetch or 0)  # the clock has been set back
        if self.depth == FOREVER and self.refetch and self.refetch_before:
            return max(self.refetch_before, clock.now() - self.refetch)
        return self.refetch_before

    def state(self) -> dict[str, Any]:
        return asdict(self)

    def finish(self, crawldb: CrawlDb) -> None:
        past = [*crawldb.state.get("past_runs", []), [self.started, clock.now()]]
        crawldb.commit(run=None, past_runs=past[-_REMEMBERED_RUNS:])


def is_superseded(crawldb: CrawlDb, arguments: Arguments) -> bool:
    """Whether what an interrupted run has fetched is due again, so that finishing it would not do."""
    if not (run := crawldb.state.get("run")):
        return False
    now, age = clock.now(), arguments.refetch
    if run["started"] > now + CLOCK_SLACK:
        return True
    if age is None or FOREVER in (run["depth"], arguments.depth):
        return False
    if age == 0:
        return bool(now - max(run["started"], crawldb.state.get("latest", 0)) >= _NEXT_NIGHT)
    return bool(refetch_cutoff(now, age, []) > run["started"])


def command_of(run: Run, arguments: Arguments, config: Config, *, logs_in: bool) -> dict[str, Any]:
    """What it takes to run the crawl again as it ran, under the names of the crawl command's flags."""
    command = command_settings(config)
    if arguments.index not in (None, LOCAL):  # it may hold a password
        command["others"].append("an outside index")
    return command | {
        "logs_in": logs_in,
        "checkLinks": run.check_links,
        "depth": run.depth,
        "topN": run.top_n,
        "roundTime": run.round_seconds and f"{run.round_seconds:f}s",
        "workers": arguments.workers,
        "index": LOCAL if arguments.index == LOCAL else None,
    }


def refetch_cutoff(now: int, age: int, past_runs: list[list[int]]) -> int:
    """Nightly runs must each fetch every page, though cron is not punctual and a run takes hours."""
    cutoff = now - age + min(age // 10, _MOST_SLACK)
    ends = (ended + 1 for started, ended in past_runs if started < cutoff and ended - started < age)
    return min(max(cutoff, max(ends, default=0)), now)


def past_of(job: Job, crawldb: CrawlDb, hostdb: HostDb, arguments: Arguments) -> Past:
    is_resumed = bool(crawldb.state.get("run")) and not is_superseded(crawldb, arguments)
    plan = plan_for(job, crawldb, arguments) if crawldb.state.get("has_callbacks") else Plan.INCREMENTAL
    if plan is not Plan.INCREMENTAL and not arguments.replay:
        is_open = plan is Plan.OPEN_PASS
        return Past(is_resumed or is_open, bool(len(crawldb)), lambda: is_open)

    def skips_done_pages() -> bool:
        if arguments.replay or is_resumed:
            return not arguments.replay
        if arguments.refetch == 0 or not len(crawldb):
            return False
        return overview(job, crawldb, hostdb).oldest_fetch is not None

    return Past(is_resumed, bool(len(crawldb)), skips_done_pages)


def claim(crawldb: CrawlDb, spider: str, scope: str | None) -> None:
    """Stage the spider's name and the scope, unless the crawl is another spider's."""
    owner = crawldb.state.get("spider", spider)
    if owner != spider:
        raise InputError(
            f"{crawldb.folder.parent} belongs to the spider {owner!r}: give {spider!r} another dir"
        )
    crawldb.stage(spider=spider, scope=scope or crawldb.state.get("scope", "any"))
