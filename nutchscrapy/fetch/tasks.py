"""What waits in the frontier, and what is known of the servers it is for."""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from nutchscrapy.net import robots
from nutchscrapy.parse.document import Content
from nutchscrapy.status import HAS_CONTENT, SUCCESS
from nutchscrapy.steps.parse import content_of
from nutchscrapy.store import schemas

if TYPE_CHECKING:
    from nutchscrapy.fetch.outcomes import Outcome

# The protocol status of a page whose end may not have arrived.
MAYBE_CUT = f"{SUCCESS}: the body may be cut"


class Listed(NamedTuple):
    """The columns of a fetch list that the fetcher needs. The last ones are `schemas.CARRIED`."""

    url: str
    status: int
    had_page: bool | None
    vouched: bool
    seed_site: bool
    # How many redirects of this round led to it.
    hops: int | None
    protocol_status: str | None
    # See `steps.passes`.
    waiting: bool | None
    dropped: bool | None
    outage_since: int | None
    outage_seen: int | None
    etag: str | None
    last_modified: str | None
    marks_crc32: int | None
    # The uses of it that robots.txt refuses.
    content_signal: str | None
    score: float
    paid: float | None
    depth: int
    max_depth: int | None
    seed: bool
    repr_url: str | None
    metadata: list[tuple[str, str]] | None

    @property
    def is_requested(self) -> bool:
        """Whether a spider waits for it. A page may also be fetched only to test its site."""
        return not self.dropped and self.waiting is not False

    @property
    def is_good(self) -> bool:
        """Whether the crawl holds its content."""
        return self.status in HAS_CONTENT or bool(self.had_page)

    @property
    def is_held_whole(self) -> bool:
        return self.is_good and self.protocol_status != MAYBE_CUT

    def content(self, got: Outcome, body: bytes) -> Content:
        return content_of(self.url, body, got.content_type or "", got.headers or "", self.content_signal)


@dataclass(slots=True, eq=False)
class Site:
    """The hosts of one domain."""

    active: int = 0
    # Like `Queue.urgent`, it is nearly always empty, and an empty deque takes 760 bytes.
    parked: list[Queue] = field(default_factory=list)


@dataclass(slots=True, eq=False)
class Queue:
    """Requests that share one delay: those for a host, a domain or an address. Times are monotonic."""

    key: str
    site: Site
    ready_at: float = 0.0
    crawl_delay: float = 0.0
    active: int = 0
    # Its pages that are waiting for the answer to another request.
    away: int = 0
    is_waiting: bool = False
    servers: list[Server] = field(default_factory=list)
    # Requests for robots.txt and other workers' turns go first, since other queues may be waiting for them.
    urgent: list[Task] = field(default_factory=list)
    pages: deque[Task] = field(default_factory=deque)

    @property
    def is_idle(self) -> bool:
        return not (self.active or self.away or self.is_waiting or self.urgent or self.pages)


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
    problem: str | None = None
    robots_time: int = 0
    rules: robots.Robots | None = None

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
    is_healthy: bool = False
    symptom: str | None = None
    symptoms_in_a_row: int = 0
    # The pages that were recorded as failed without a request.
    unreached: int = 0
    # Why its remaining URLs wait for a later round.
    set_aside: str | None = None


class Encoded(NamedTuple):
    """A body as it arrived, and what it was decoded to."""

    sent: bytes
    encoding: str
    plain: bytes


class Refusal(NamedTuple):
    """Why an awaited request gets no turn. Unless it is final, a later round may send the request."""

    reason: str
    is_final: bool = False


@dataclass(slots=True, eq=False)
class Task:
    """One request's place in the frontier."""

    url: str
    server: Server
    # Whether it may reach a private address.
    vouched: bool
    _: KW_ONLY
    # 0 and None stand for the crawl's own limits.
    size_limit: int = 0
    retry_times: int | None = None
    tries: int = 0
    not_before: float = 0.0
    # The address that answered.
    peer: str | None = None
    encoded: Encoded | None = None
    outcome: Outcome | None = None
    # The request that a middleware has put in place of the task's own.
    replacement: object = None
    on_release: Callable[[], None] | None = None


@dataclass(slots=True, eq=False)
class PageTask(Task):
    """A row of the fetch list."""

    listed: Listed
    # The names of the cookies that its answers have set.
    cookies: tuple[str, ...] = ()

    def note_signal(self, signal: str | None) -> None:
        """After a new signal, a 304 would leave the page with the opt-outs that it had."""
        if signal != self.listed.content_signal:
            self.listed = self.listed._replace(content_signal=signal, etag=None, last_modified=None)


@dataclass(slots=True, eq=False, kw_only=True)
class RobotsTask(Task):
    """A request for robots.txt, which redirects may have led to another server."""

    wanted_by: Server
    redirects: int = 0
    size_limit: int = robots.SIZE_LIMIT


@dataclass(slots=True, eq=False, kw_only=True)
class AwaitedTask(Task):
    """A request that is on no list. Whoever made it waits for its turn, and then sends it."""

    turn: asyncio.Future[Refusal | None] = field(
        default_factory=lambda: asyncio.get_running_loop().create_future()
    )
    # Whether the turn is for another try.
    is_repeating: bool = False
    obeys_robots: bool = True
    # Whether it is a form or a part of a login, and so no link that was merely found.
    is_deliberate: bool = False


@dataclass(slots=True, eq=False)
class RemoteTask(AwaitedTask):
    """A turn for a request that another worker will send."""
