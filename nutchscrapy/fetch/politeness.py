"""Decides what each queue sends next, and what an answer means for its server."""

from __future__ import annotations

import math
from collections.abc import Callable
from time import monotonic
from typing import Protocol

from nutchscrapy import clock
from nutchscrapy.config import Config
from nutchscrapy.fetch import outcomes
from nutchscrapy.fetch.frontier import Frontier
from nutchscrapy.fetch.outcomes import Outcome
from nutchscrapy.fetch.servers import Servers
from nutchscrapy.fetch.tasks import AwaitedTask, PageTask, Queue, RobotsTask, Server, Task
from nutchscrapy.net import robots
from nutchscrapy.net.body import TIME_LIMIT
from nutchscrapy.net.faults import Fault
from nutchscrapy.status import Status
from nutchscrapy.steps.hostdb import longest_wait
from nutchscrapy.steps.outages.record import is_believed

_LOCAL = "file://"
_LEAST_BACKOFF = 0.5
_LONGEST_BACKOFF = 3600.0
# So many good pages with one symptom, and none without, are enough to judge a site by.
OUTAGE_SAMPLE = 20
# For so many seconds, one success shows that the network or DNS works.
_LATELY = 300.0


class Listener(Protocol):
    def finished(self, task: Task) -> None:
        """The task has its last outcome, and no callback will see it."""

    def deferred(self, task: Task, reason: str) -> None:
        """The task gets no record, so its URL stays due."""

    def follow_robots_redirect(self, location: str, task: RobotsTask, vouched: bool) -> bool:
        """Queue the next hop of a request for robots.txt, if it can be fetched."""

    def save_servers(self) -> None:
        """Save the changed servers at once: a kill must not make us forget a pause."""


class Politeness:
    def __init__(self, config: Config, servers: Servers, listener: Listener, *, obey_robots: bool) -> None:
        self._config = config
        self._servers = servers
        self._listener = listener
        self._obey_robots = obey_robots
        self._longest_wait = longest_wait(config)
        self.frontier = Frontier(config, self._next_task)
        self._last_answer = -math.inf
        self._checks: list[Callable[[Task], Outcome | None]] = []
        # While pages are held back, the queues that have some.
        self._held: set[Queue] | None = None

    def add_check(self, check: Callable[[Task], Outcome | None]) -> None:
        """Ask it just before each request but robots.txt's. An outcome from it takes the request's place."""
        self._checks.append(check)

    def hold_pages(self) -> None:
        """Send only robots.txt requests and those that somebody awaits."""
        self._held = self._held or set()

    def release_pages(self) -> None:
        held, self._held = self._held, None
        for queue in held or ():
            self.frontier.wake(queue)

    def add(self, task: Task) -> None:
        server = task.server
        server.is_vouched |= task.vouched
        if server.queue.ready_at > monotonic() + self._longest_wait and not server.round.set_aside:
            self._check_pause(server.queue)
        if server.round.set_aside:
            self._give_up(task, server.round.set_aside)
        else:
            self.frontier.add(task)

    def answered(self, task: Task, outcome: Outcome, throttle: float = 0.0) -> bool:
        """Take in a request's end, and AutoThrottle's delay. Return whether the task is queued again."""
        server, queue, now = task.server, task.server.queue, monotonic()
        robots_task = task if isinstance(task, RobotsTask) else None
        if robots_task:
            if outcome.truncated == TIME_LIMIT:
                # The rules that did not arrive may forbid anything.
                outcome = outcomes.of_error(TimeoutError("timed out"))
        elif outcome.status == Status.FETCH_RETRY:
            outcome.body = outcome.truncated = None
        task.outcome = outcome
        task.tries += 1
        wait = 0.0
        if not outcome.is_blocked and server.origin != _LOCAL:
            pause = self._note(task, outcome)
            if robots_task and not outcome.problem:
                self._read_robots(robots_task, outcome)
            # robots.txt is no page: counting it would starve a host whose delay outlasts the cached rules.
            if not (robots_task and queue.crawl_delay > self._longest_wait):
                pause = max(pause, queue.crawl_delay)
            wait = max(pause, self._config.delay, throttle)
            if outcome.is_throttled or pause > self._longest_wait:
                self._save_pause(server, pause)
        self.frontier.release(task, now + wait)
        if wait > self._longest_wait:
            self._check_pause(queue)
        retries = self._config.retry_times if task.retry_times is None else task.retry_times
        if outcome.is_worth_retrying and task.tries <= retries and not server.round.set_aside:
            task.not_before = now + self._backoff(task.tries - 1)
            self.frontier.add(task)
            return True
        if robots_task and (outcome.problem or outcome.is_blocked):
            self._robots_failed(robots_task, outcome)
        elif outcome.fault:
            self.set_aside(server, outcome.fault.value)
        return False

    def release(self, task: Task, wait: float = 0.0) -> None:
        """Its answer is not known here: a middleware has replaced its request, or another worker sent it."""
        queue = task.server.queue
        self.frontier.release(task, monotonic() + max(wait, self._config.delay, queue.crawl_delay))
        if wait > self._longest_wait:
            self._check_pause(queue)

    def send_again(self, task: Task) -> None:
        """Ahead of the pages that are yet to be tried, while what made it worth repeating holds."""
        self.release(task)
        self.add(task)
        pages = task.server.queue.pages
        if pages and pages[-1] is task:
            place = next(n for n, other in enumerate(pages) if other is task or not _was_replaced(other))
            pages.insert(place, pages.pop())

    def delay_of(self, queue: Queue) -> float:
        return max(self._config.delay, queue.crawl_delay)

    def charge(self, queue: Queue, payer: Queue) -> None:
        """A request is sent out of turn, for a task of another queue or this one. Both rest for its delay."""
        queue.ready_at = max(queue.ready_at, monotonic()) + self.delay_of(queue)
        payer.ready_at = max(payer.ready_at, queue.ready_at)

    def pause(self, server: Server, outcome: Outcome) -> None:
        """A request that was sent out of turn has been answered with 429 or 503."""
        server.backoff_level = min(server.backoff_level + 1, 20)
        seconds = outcome.retry_after or self._backoff(server.backoff_level - 1)
        server.queue.ready_at = max(server.queue.ready_at, monotonic() + seconds)
        self._save_pause(server, seconds)
        self._check_pause(server.queue)

    def learn_rules(self, server: Server, outcome: Outcome) -> robots.Robots:
        """From the last answer to a request for its robots.txt."""
        agents = self._servers.agents
        if 200 <= (outcome.http_status or 0) < 300:
            rules = robots.parse(outcome.body or b"", agents)
        elif outcome.http_status == 403 and not self._config.robots_403_allow:
            rules = robots.forbidding_all(agents)
        else:
            rules = robots.allowing_all(agents)  # RFC 9309, 2.3.1.3: unavailable
        self._servers.set_rules(server, rules)
        server.robots_time = outcome.time
        self._servers.changed.add(server)
        return rules

    def ask_robots(self, server: Server, vouched: bool) -> RobotsTask:
        """The request for a server's robots.txt. Its pages wait for the answer."""
        server.is_asking_robots = True
        self._servers.set_rules(server, None)
        return RobotsTask(server.origin + "/robots.txt", server, vouched, wanted_by=server)

    def set_aside(self, server: Server, reason: str) -> None:
        if not server.round.set_aside:
            server.round.set_aside = reason
            for task in self.frontier.remove(server.queue, lambda task: task.server is server):
                self._give_up(task, reason)
            self.frontier.wake(server.queue)

    def _next_task(self, queue: Queue, now: float) -> Task | None:
        if queue.urgent:
            return self.frontier.pop(queue)
        while queue.pages:
            if self._held is not None and not self._put_awaited_first(queue):
                self._held.add(queue)
                return None
            task = queue.pages[0]
            server = task.server
            if task.not_before > now:
                self.frontier.wake(queue)
                return None
            if self._checks and (
                refusal := next(filter(None, (check(task) for check in self._checks)), None)
            ):
                self.frontier.pop(queue).outcome = refusal
                self._listener.finished(task)
                continue
            if not self._obey_robots or server.origin == _LOCAL or _is_exempt(task):
                return self.frontier.pop(queue)
            if server.rules is None or server.robots_time + robots.LIFETIME_MS < clock.now():
                return None if server.is_asking_robots else self.ask_robots(server, task.vouched)
            self.frontier.pop(queue)
            if server.rules.allows(path := task.url[len(server.origin) :]):
                if isinstance(task, PageTask):
                    task.note_signal(server.rules.content_signal(path))
                return task
            task.outcome = outcomes.denied_by_robots()
            self._listener.finished(task)
        return None

    @staticmethod
    def _put_awaited_first(queue: Queue) -> bool:
        if task := next((task for task in queue.pages if isinstance(task, AwaitedTask)), None):
            queue.pages.remove(task)
            queue.pages.appendleft(task)
        return task is not None

    def _note(self, task: Task, outcome: Outcome) -> float:
        """Update the server's account, and return the seconds it has asked us to pause."""
        server, seen, is_robots = task.server, task.server.round, isinstance(task, RobotsTask)
        if outcome.problem is None:
            self._last_answer = monotonic() if outcome.http_status else self._last_answer
            if not is_robots:
                seen.answers += 1
                seen.failures_in_a_row = 0
                if server.backoff_level:
                    server.backoff_level = 0
                    self._servers.changed.add(server)
        else:
            seen.failure = outcome
            # While other names are found and other servers answer, the failure is the site's after all.
            worked = {Fault.DNS: self._servers.resolver.last_success, Fault.NETWORK: self._last_answer}
            if outcome.fault and monotonic() - worked.get(outcome.fault, -math.inf) < _LATELY:
                outcome.fault = None
            # Retries come last and together, so only first tries say how the server is doing.
            if task.tries == 1 and not (is_robots or outcome.fault):
                seen.failures_in_a_row += 1
            if task.tries == 1 and outcome.is_throttled:
                server.backoff_level = min(server.backoff_level + 1, 20)
            if 0 < self._config.max_failures <= seen.failures_in_a_row:
                self.set_aside(server, f"{seen.failures_in_a_row} URLs failed in a row ({outcome.problem})")
        if outcome.symptom is not None and isinstance(task, PageTask):
            self._watch_for_outage(task, outcome.symptom)
        if not outcome.is_throttled:
            return 0.0
        return outcome.retry_after or self._backoff(max(server.backoff_level, task.tries) - 1)

    def _watch_for_outage(self, page: PageTask, symptom: str) -> None:
        """A wrong password must not be tried on every page."""
        server, seen = page.server, page.server.round
        if symptom == outcomes.HEALTHY:
            seen.is_healthy = True
        elif page.listed.is_good and not (
            seen.is_healthy or is_believed(self._config, server.origin, page.listed.outage_since)
        ):
            seen.symptoms_in_a_row = seen.symptoms_in_a_row + 1 if symptom == seen.symptom else 1
            seen.symptom = symptom
            if seen.symptoms_in_a_row >= OUTAGE_SAMPLE:
                self.set_aside(server, f"every page answers with {symptom}")

    def _save_pause(self, server: Server, seconds: float) -> None:
        server.paused_until = clock.now() + int(seconds * clock.SECOND) + 1
        self._servers.changed.add(server)
        self._listener.save_servers()

    def _backoff(self, doublings: int) -> float:
        return float(min(max(self._config.delay, _LEAST_BACKOFF) * 2**doublings, _LONGEST_BACKOFF))

    def _check_pause(self, queue: Queue) -> None:
        """Set a queue's servers aside if one of them has asked for more than a round waits."""
        until = max((server.paused_until for server in queue.servers), default=0)
        if until > clock.now() + self._longest_wait * clock.SECOND + 1:
            cause = (
                f"its Crawl-delay is {queue.crawl_delay:g} s"
                if queue.crawl_delay > self._longest_wait
                else "it asked for a pause"
            )
            for server in queue.servers:
                self.set_aside(server, f"{cause}; next request after {clock.show(until)}")

    def _give_up(self, task: Task, reason: str) -> None:
        failure = task.server.round.failure
        if isinstance(task, RobotsTask):
            self._robots_failed(task, task.outcome or outcomes.refused(reason))
            return
        server, seen = task.server, task.server.round
        if task.outcome is None and failure and not server.rules:
            # With robots.txt out of reach, some good pages are recorded as failed, to show the outage.
            is_sample = isinstance(task, PageTask) and task.listed.is_good and seen.unreached < OUTAGE_SAMPLE
            if is_sample or is_believed(self._config, server.origin, server.failing_since):
                task.outcome, seen.unreached = outcomes.refused(reason), seen.unreached + 1
                task.outcome.fault = failure.fault
        if task.outcome is None:
            self._listener.deferred(task, reason)
        else:
            self._listener.finished(task)

    def _read_robots(self, task: RobotsTask, outcome: Outcome) -> None:
        server = task.wanted_by
        location = outcome.location if task.redirects < self._config.robots_redirect_max else None
        if location and self._listener.follow_robots_redirect(location, task, bool(outcome.private)):
            return
        self.learn_rules(server, outcome)
        server.is_asking_robots = False
        if server.crawl_delay:
            if server.crawl_delay <= self._longest_wait:
                server.queue.ready_at = max(server.queue.ready_at, monotonic() + server.crawl_delay)
            self._listener.save_servers()
        self.frontier.wake(server.queue)

    def _robots_failed(self, task: RobotsTask, outcome: Outcome) -> None:
        """RFC 9309, 2.3.1.4: while robots.txt is unreachable, nothing may be fetched."""
        server = task.wanted_by
        server.is_asking_robots = False
        if outcome.is_blocked and not task.redirects:
            # The refusal is the page's: the next one may be vouched for.
            for page in self.frontier.remove(
                server.queue, lambda page: page.server is server and not page.vouched
            ):
                page.outcome = outcome
                self._listener.finished(page)
            self.frontier.wake(server.queue)
            return
        server.round.failure = outcome
        self.set_aside(server, f"robots.txt is unreachable ({outcome.cause})")
        self.frontier.wake(server.queue)


def _is_exempt(task: Task) -> bool:
    return isinstance(task, AwaitedTask) and not task.obeys_robots


def _was_replaced(task: Task) -> bool:
    return isinstance(task, AwaitedTask) or task.replacement is not None
