"""The queues of one fetcher, and the order in which they may send."""

from __future__ import annotations

import heapq
import itertools
from collections import deque
from collections.abc import Callable

from nutchscrapy.config import Config
from nutchscrapy.fetch.tasks import AwaitedTask, Queue, RemoteTask, RobotsTask, Task


class Frontier:
    """Hands out a task only when its queue is free, has rested, and its site has a connection to spare."""

    def __init__(self, config: Config, next_task: Callable[[Queue, float], Task | None]) -> None:
        self._config = config
        self._next_task = next_task
        self._heap: list[tuple[float, int, Queue]] = []
        self._order = itertools.count()
        self.queued = 0
        self.in_flight: set[Task] = set()

    @property
    def next_time(self) -> float | None:
        return self._heap[0][0] if self._heap else None

    def add(self, task: Task) -> None:
        queue = task.server.queue
        if isinstance(task, (RobotsTask, RemoteTask)):
            queue.urgent.append(task)
        elif isinstance(task, AwaitedTask) and not task.tries:
            queue.pages.appendleft(task)  # a page in memory is waiting for it
        else:
            queue.pages.append(task)
        self.queued += 1
        self.wake(queue)

    def take(self, now: float) -> Task | None:
        heap = self._heap
        while heap and heap[0][0] <= now:
            queue = heapq.heappop(heap)[2]
            site = queue.site
            if not queue.active and site.active >= self._config.site_concurrency:
                site.parked.append(queue)
                continue
            queue.is_waiting = False
            if self._ready_at(queue) > now:
                self.wake(queue)
            elif self._has_room(queue) and (task := self._next_task(queue, now)):
                self.occupy(task)
                self.wake(queue)
                return task
            self._unpark(queue)
        return None

    def occupy(self, task: Task) -> None:
        queue = task.server.queue
        queue.site.active += not queue.active
        queue.active += 1
        self.in_flight.add(task)

    def pop(self, queue: Queue) -> Task:
        self.queued -= 1
        return queue.urgent.pop(0) if queue.urgent else queue.pages.popleft()

    def release(self, task: Task, ready_at: float) -> None:
        """The task's request has ended, and its queue must rest until then."""
        self.in_flight.remove(task)
        if task.on_release:
            task.on_release()
            task.on_release = None
        queue = task.server.queue
        queue.active -= 1
        queue.site.active -= not queue.active
        queue.ready_at = max(queue.ready_at, ready_at)
        self._unpark(queue)
        self.wake(queue)

    def wake(self, queue: Queue) -> None:
        if not queue.is_waiting and (queue.pages or queue.urgent) and self._has_room(queue):
            queue.is_waiting = True
            heapq.heappush(self._heap, (self._ready_at(queue), next(self._order), queue))

    def remove(self, queue: Queue, unwanted: Callable[[Task], bool]) -> list[Task]:
        removed = [task for task in (*queue.urgent, *queue.pages) if unwanted(task)]
        queue.urgent = list(itertools.filterfalse(unwanted, queue.urgent))
        queue.pages = deque(itertools.filterfalse(unwanted, queue.pages))
        self.queued -= len(removed)
        return removed

    def forget_idle(self) -> None:
        """Drop the turns of emptied queues, so that they do not delay the next list."""
        assert not self.queued
        for _, _, queue in self._heap:
            queue.is_waiting = False
            for parked in queue.site.parked:
                parked.is_waiting = False
            queue.site.parked.clear()
        self._heap.clear()

    @staticmethod
    def _ready_at(queue: Queue) -> float:
        waiting = queue.urgent or queue.pages
        return max(queue.ready_at, waiting[0].not_before) if waiting else 0.0

    def _has_room(self, queue: Queue) -> bool:
        if not queue.active:
            return True
        # A delay runs from the end of a response, so keeping one means a request at a time.
        return not (self._config.delay or queue.crawl_delay) and queue.active < self._config.queue_concurrency

    def _unpark(self, queue: Queue) -> None:
        site = queue.site
        if site.parked and site.active < self._config.site_concurrency:
            heapq.heappush(self._heap, (0.0, next(self._order), site.parked.pop(0)))
