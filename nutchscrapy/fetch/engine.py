"""What a fetcher needs of the engine that runs it, and what it must know of the spider."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass, field
from typing import Protocol

from nutchscrapy.store.segment import Segment


class Engine(Protocol):
    def wake(self) -> None:
        """Make the engine ask the scheduler for requests."""

    def is_downloading(self) -> bool:
        """Whether any request is in the downloader or with its middlewares."""

    def cancel_downloads(self) -> None:
        """End the transfers that are under way, while the engine goes on."""

    def close_idle_tls(self) -> None:
        """Close the TLS connections that no request is using, which frees their buffers."""

    def flush_items(self) -> None:
        """Make the items safe, before their pages are recorded as done."""

    def count(self, stat: str) -> None:
        """Add one to a stat."""


@dataclass(slots=True)
class SpiderNeeds:
    # It may turn true later, since some spiders name their callbacks only in start().
    has_callbacks: bool = False
    # Whether a spider with callbacks wants every link followed all the same.
    wants_outlinks: bool = False
    obeys_robots: bool = True
    # A function, since a spider may change them as it runs.
    allowed_domains: Callable[[], Collection[str]] = frozenset
    # Awaited before each list is fetched.
    before_list: list[Callable[[Segment], Awaitable[None]]] = field(default_factory=list)

    @property
    def follows_outlinks(self) -> bool:
        return self.wants_outlinks or not self.has_callbacks
