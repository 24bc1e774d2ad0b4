"""The numbers of the dashboard and the metrics.

A crawl's files never change, so each is summed once: a refresh reads only the partitions and segments that
are new. Like any reader, it takes no lock that a crawl would wait for.
"""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, TypeVar

from nutchscrapy.readers.crawl_state import CrawlState, state_of
from nutchscrapy.status import LinkKind, Status
from nutchscrapy.store import outcomes, schemas, sql
from nutchscrapy.store.crawl import CrawlFolder
from nutchscrapy.store.manifest import DataFile
from nutchscrapy.store.segment import Segment
from nutchscrapy.store.snapshot import Snapshot
from nutchscrapy.store.status_file import read_status
from nutchscrapy.store.table import CrawlDb

T = TypeVar("T")

ROUNDS_SHOWN = 40
HOSTS_SHOWN = 8
# Scores are counted in bands, two to each power of ten. The end bands take all that lies beyond them.
LOWEST_BAND, HIGHEST_BAND = -13, 8
# A float can lie just under the round number that it stands for.
SCORE_BAND = f"""least(
    floor(2 * log10(greatest(score::double, {10 ** (LOWEST_BAND / 2)})) + 1e-6), {HIGHEST_BAND})::int"""
_FAILURES_SHOWN = 3
# Under 256 MB a reader has one thread.
_MEMORY_MB = 250
_LINKS_SAMPLED = 1_000_000
_MOST_EDGES = 2000
_ROLES = ("base", "delta", "dead")


class Failure(NamedTuple):
    text: str
    http_status: int | None
    urls: int


class HostFigures(NamedTuple):
    host: str
    urls: int
    tried: int
    failing: int
    response_ms: float | None
    # The number of failures times their share, so that a large host's few dead links count for little.
    trouble: float
    # The commonest ways in which its URLs failed.
    failures: tuple[Failure, ...] = ()


class Edge(NamedTuple):
    source: str
    target: str
    links: int


@dataclass(frozen=True, slots=True)
class Round:
    name: str
    number: int
    listed: int
    is_fetched: bool
    # Its fetches by outcome, in which `unchanged` stands apart from `fetched`.
    outcomes: dict[str, int]
    statuses: Counter[Status]
    seconds: float

    @property
    def pages(self) -> int:
        return sum(self.statuses.values())

    @property
    def rate(self) -> float:
        return self.pages / max(self.seconds, 1)  # one quick page is no rate


@dataclass(slots=True)
class Figures:
    statuses: Counter[Status] = field(default_factory=Counter)
    outcomes: Counter[str] = field(default_factory=Counter)
    score_bands: Counter[int] = field(default_factory=Counter)
    hosts: int = 0
    largest: list[HostFigures] = field(default_factory=list)
    slow: list[HostFigures] = field(default_factory=list)
    failing: list[HostFigures] = field(default_factory=list)
    # An origin that is failing as a whole, and why.
    down: list[tuple[str, str]] = field(default_factory=list)
    rounds: list[Round] = field(default_factory=list)
    segments: int = 0
    fetches: int = 0
    edges: list[Edge] = field(default_factory=list)
    edges_are_sampled: bool = False
    # What to say of the crawl if it is not running.
    state: CrawlState | None = None
    # The crawl's `version_of`, as the reading began.
    version: object = None

    @property
    def rate(self) -> float:
        """Over the rounds shown."""
        return sum(each.pages for each in self.rounds) / max(sum(each.seconds for each in self.rounds), 1)

    @property
    def last_round(self) -> Round | None:
        return next((each for each in reversed(self.rounds) if each.pages), None)

    def include(self, part: Figures) -> None:
        """No host is in two partitions, so the best of each one's best are the best."""
        self.statuses += part.statuses
        self.outcomes += part.outcomes
        self.score_bands += part.score_bands
        self.hosts += part.hosts
        self.largest = heapq.nlargest(HOSTS_SHOWN, self.largest + part.largest, lambda host: host.urls)
        self.slow = heapq.nlargest(HOSTS_SHOWN, self.slow + part.slow, lambda host: host.response_ms or 0)
        self.failing = heapq.nlargest(HOSTS_SHOWN, self.failing + part.failing, lambda host: host.trouble)


def version_of(crawl: CrawlFolder) -> object:
    """A value that is quick to get, and changes as a run goes on and when it ends."""
    with CrawlDb.read(crawl.crawldb) as crawldb:
        return crawldb.manifest.version, read_status(crawl)


class FigureReader:
    """For one thread at a time."""

    def __init__(self, crawl: CrawlFolder) -> None:
        self._crawl = crawl
        self._known: dict[Hashable, Any] = {}

    def read(self) -> Figures:
        figures, kept = Figures(version=version_of(self._crawl)), dict[Hashable, Any]()

        def summed(key: Hashable, query: Callable[[], T]) -> T:
            answer: T = self._known[key] if key in self._known else query()
            kept[key] = answer
            return answer

        with Snapshot(self._crawl, _MEMORY_MB) as now:
            crawldb, segments = now.crawldb, now.segments
            news = tuple(map(now.progress_of, now.unapplied))
            for part in range(crawldb.partitions):
                files = [file for role in _ROLES for file in crawldb.files(f"{role}-{part}")]
                figures.include(summed(("part", part, news, *files), partial(_partition, now, part)))
            hosts = tuple(sorted(now.hostdb.manifest.file_names()))
            down = dict(summed(("hosts", hosts), partial(_down, now))) | now.outages
            figures.down = list(down.items())[:HOSTS_SHOWN]
            figures.state = summed(("state", crawldb.manifest.version, news, hosts), partial(state_of, now))
            for number, segment in list(enumerate(segments, 1))[-ROUNDS_SHOWN:]:
                key = ("round", number, segment.identity, segment.is_fetched, now.progress_of(segment))
                figures.rounds.append(summed(key, partial(_round, now, segment, number)))
            figures.segments, figures.fetches = len(segments), sum(each.count("fetch") for each in segments)
            edges, budget = Counter[tuple[str, str]](), _LINKS_SAMPLED
            for segment, file in (
                (each, file) for each in reversed(segments) for file in each.files("links")
            ):
                if budget <= 0:
                    figures.edges_are_sampled = True
                    break
                edges += summed(("links", file), partial(_host_links, now, segment, file))
                figures.edges_are_sampled |= file.rows > _LINKS_SAMPLED
                budget -= file.rows
            figures.edges = [Edge(*ends, links) for ends, links in edges.most_common(_MOST_EDGES)]
        self._known = kept
        return figures


def _partition(now: Snapshot, part: int) -> Figures:
    rows, figures, db = f"(select *, {outcomes.OUTCOME} as outcome from {now.urls(part)})", Figures(), now.db
    for status, outcome, band, count in _all(
        db, f"select status, outcome, {SCORE_BAND}, count(*) from {rows} group by all"
    ):
        figures.statuses[Status(status)] += count
        figures.outcomes[outcome] += count
        figures.score_bands[band] += count
    figures.hosts = sql.keep(
        db,
        "hosts",
        f"""select host, count(*) as urls, count(*) filter (outcome not in ('waiting', 'blocked')) as tried,
            count(*) filter (outcome = 'failed') as failing, avg(response_ms) as response_ms,
            failing ** 2 / greatest(tried, 1) as trouble
        from {rows} group by host""",
    )

    def most(column: str) -> list[HostFigures]:
        best = f"from hosts where {column} > 0 order by {column} desc, host limit {HOSTS_SHOWN}"
        return [HostFigures(*row) for row in _all(db, best)]

    figures.largest, figures.slow = most("urls"), most("response_ms")
    if failing := most("trouble"):
        ways = f"""
            select host, {outcomes.FAILURE}, {outcomes.HTTP_STATUS}, count(*) from {rows}
            where outcome = 'failed' and host in ({", ".join(sql.quote(each.host) for each in failing)})
            group by all order by 4 desc, 2"""
        found: dict[str, list[Failure]] = {each.host: [] for each in failing}
        for host, *failure in _all(db, ways):
            found[host].append(Failure(*failure))
        figures.failing = [
            each._replace(failures=tuple(found[each.host][:_FAILURES_SHOWN])) for each in failing
        ]
    return figures


def _down(now: Snapshot) -> list[tuple[str, str]]:
    worst = f"order by failed_rounds desc, origin limit {HOSTS_SHOWN}"
    return _all(now.db, f"select origin, problem from {now.failing_servers()} {worst}")


def _round(now: Snapshot, segment: Segment, number: int) -> Round:
    query = f"""
        select status, if(status = {Status.FETCH_NOTMODIFIED}, 'unchanged', {outcomes.OUTCOME}), count(*),
            min(fetch_time - coalesce(response_ms, 0)), max(fetch_time)
        from {now.attempts([segment])} group by all"""
    rows, statuses, ends = _all(now.db, query), Counter[Status](), Counter[str]()
    for status, outcome, count, *_ in rows:
        statuses[Status(status)] += count
        ends[outcome] += count
    millis = max(row[4] for row in rows) - min(row[3] for row in rows) if rows else 0
    listed = segment.count("generate")
    return Round(segment.name, number, listed, segment.is_fetched, ends, statuses, millis / 1000)


def _host_links(now: Snapshot, segment: Segment, file: DataFile) -> Counter[tuple[str, str]]:
    links = sql.parquet([segment.path(file)], schemas.LINKS, numbered=True)
    query = f"""
        select {sql.host_of("from_url")}, {sql.host_of("to_url")}, count(*) from {links}
        where not internal and kind = {LinkKind.OUTLINK} and file_row_number < {_LINKS_SAMPLED}
        group by all order by 3 desc, 1, 2 limit {_MOST_EDGES}"""
    return Counter({(source, target): count for source, target, count in _all(now.db, query)})


def _all(db: sql.Database, query: str) -> list[Any]:
    return db.execute(query).fetchall()
