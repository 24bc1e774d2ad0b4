"""Whatever happens in whatever order, the frontier loses no URL and leaves no gap under the delay."""

from collections import Counter

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from nutchscrapy.config import Config
from nutchscrapy.fetch.frontier import Frontier
from nutchscrapy.fetch.tasks import Queue, RobotsTask, Server, Site, Task

HOSTS = st.integers(0, 4)


class FrontierMachine(RuleBasedStateMachine):
    @initialize(delay=st.sampled_from([0, 1]), per_host=st.integers(1, 2), per_site=st.integers(1, 2))
    def begin(self, delay, per_host, per_site):
        self.config = Config(delay=delay, queue_concurrency=per_host, site_concurrency=per_site)
        self.frontier = Frontier(self.config, self.next_task)
        sites = Site(), Site()
        queues = [Queue(str(n), sites[n % 2], crawl_delay=3 * (n == 0)) for n in range(5)]
        self.servers = [Server(queue.key, queue.key, queue) for queue in queues]
        self.now, self.rests_until = 0.0, Counter()
        self.waiting, self.out = set(), []

    def next_task(self, queue, _now):
        return self.frontier.pop(queue) if queue.pages or queue.urgent else None

    @rule(host=HOSTS, count=st.integers(1, 3), is_robots=st.booleans())
    def add(self, host, count, is_robots):
        server = self.servers[host]
        for _ in range(count):
            task = RobotsTask("", server, False, wanted_by=server) if is_robots else Task("", server, False)
            self.waiting.add(task)
            self.frontier.add(task)

    @rule(seconds=st.sampled_from([0, 0.4, 1, 5]))
    def send_what_is_due(self, seconds):
        self.now += seconds
        while task := self.frontier.take(self.now):
            assert self.now >= max(self.rests_until[task.server.queue], task.not_before)
            self.waiting.remove(task)
            self.out.append(task)

    @precondition(lambda self: self.out)
    @rule(which=st.integers(0, 9), pause=st.sampled_from([0, 7]), is_retried=st.booleans())
    def answer(self, which, pause, is_retried):
        task = self.out.pop(which % len(self.out))
        queue = task.server.queue
        until = self.now + max(self.config.delay, queue.crawl_delay, pause)
        self.rests_until[queue] = max(self.rests_until[queue], until)
        self.frontier.release(task, until)
        if is_retried:
            task.not_before = self.now + 2
            self.waiting.add(task)
            self.frontier.add(task)

    @rule(host=HOSTS)
    def set_aside(self, host):
        server = self.servers[host]
        removed = self.frontier.remove(server.queue, lambda _task: True)
        assert Counter(removed) == Counter(task for task in self.waiting if task.server is server)
        self.waiting -= set(removed)

    @invariant()
    def counts_are_right_and_limits_hold(self):
        assert (self.frontier.queued, self.frontier.in_flight) == (len(self.waiting), set(self.out))
        busy = Counter(task.server.queue for task in self.out)
        for queue, count in busy.items():
            assert count <= (1 if self.config.delay or queue.crawl_delay else self.config.queue_concurrency)
        assert all(n <= self.config.site_concurrency for n in Counter(each.site for each in busy).values())

    def teardown(self):
        while getattr(self, "out", None) or getattr(self, "waiting", None):
            while self.out:
                self.answer(0, 0, False)
            if self.waiting:
                assert self.frontier.next_time is not None, "URLs are queued, and nothing will wake them"
                self.now = max(self.now, self.frontier.next_time)
                self.send_what_is_due(0)


TestFrontier = FrontierMachine.TestCase
TestFrontier.settings = settings(
    max_examples=60, stateful_step_count=30, derandomize=True, database=None, deadline=None
)
