"""What waits in the frontier, and what is known of the servers it is for."""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from scrapy.exceptions import IgnoreRequest

from nutchscrapy.store import schemas

if TYPE_CHECKING:
    from scrapy import Request

    from nutchscrapy.fetch.outcomes import Outcome
    from nutchscrapy.net.robots import Robots

# The one meta key of ours that a Request carries.
TASK = "nutch_task"


class Deferral(IgnoreRequest):
    """A request that cannot be sent in this round, since its host is set aside or the crawl is stopping."""


class Listed(NamedTuple):
    """The columns of a fetch list that the fetcher needs. The last ones are `schemas.CARRIED`."""

    url: str
    status: int
    vouched: bool
    seed_site: bool
    etag: str | None
    last_modified: str | None
    score: float
    paid: float | None
    depth: int
    max_depth: int | None
    seed: bool
    repr_url: str | None
    metadata: list[tuple[str, str]] | None


@dataclass(slots=True, eq=False)
class Site:
    """The hosts of one domain."""

    active: int = 0
    # Like `Queue.robots_tasks`, it is nearly always empty, and an empty deque takes 760 bytes.
    parked: list[Queue] = field(default_factory=list)


@dataclass(slots=True, eq=False)
class Queue:
    """Requests that share one delay: those for a host, a domain or an address. Times are monotonic."""

    key: str
    site: Site
    ready_at: float = 0.0
    crawl_delay: float = 0.0
    active: int = 0
    is_waiting: bool = False
    servers: list[Server] = field(default_factory=list)
    # robots.txt requests go first, since other queues may be waiting for them.
    robots_tasks: list[Task] = field(default_factory=list)
    pages: deque[Task] = field(default_factory=deque)

    @property
    def is_idle(self) -> bool:
        return not (self.active or self.is_waiting or self.robots_tasks or self.pages)


@dataclass(slots=True, eq=False)
class Server:
    """One scheme, host and port. The first fields are its row in the hostdb."""

    origin: str
    host: str
    queue: Queue
    updated: int = 0
    paused_until: int = 0
    backoff_level: int = 0
    crawl_delay: float = 0.0
    failed_rounds: int = 0
    failed_at: int = 0
    failing_since: int = 0
    outage_since: int = 0
    problem: str | None = None
    robots_time: int = 0
    rules: Robots | None = None

    is_asking_robots: bool = False
    is_vouched: bool = False
    is_seed_site: bool = False
    round: RoundState = field(default_factory=lambda: RoundState())

    def record(self) -> tuple[Any, ...]:
        return (*(getattr(self, name) for name in schemas.HOSTDB.names[:-1]), self.rules and self.rules.text)


@dataclass(slots=True)
class RoundState:
    """What a server has done in this round."""

    answers: int = 0
    failure: Outcome | None = None
    failures_in_a_row: int = 0
    known_pages: int = 0
    is_healthy: bool = False
    symptom: str | None = None
    symptoms_in_a_row: int = 0
    # Why its remaining URLs wait for a later round.
    set_aside: str | None = None


@dataclass(slots=True, eq=False)
class Task:
    """A row of the fetch list, a request for robots.txt, or a Request that someone else made."""

    url: str
    server: Server
    vouched: bool
    listed: Listed | None = None
    # The server whose rules this request is after, and the redirects that led here.
    robots_for: Server | None = None
    redirects: int = 0
    size_limit: int = 0
    # Where a listed page has sent us, if that is the page itself but for a session or tracking parameter.
    detour: str | None = None
    # What a middleware has put in place of a listed page's request.
    request: Request | None = None
    # For someone else's Request: what it awaits before it is sent, and whether that is for another try.
    turn: asyncio.Future[None] | None = None
    is_repeating: bool = False
    may_retry: bool = True
    peer: str | None = None
    # A turn that another worker has borrowed; and, in that worker, how to give it back.
    is_loan: bool = False
    on_release: Callable[[], None] | None = None
    tries: int = 0
    not_before: float = 0.0
    outcome: Outcome | None = None
