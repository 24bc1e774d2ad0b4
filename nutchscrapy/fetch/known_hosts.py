"""A fetcher's use of the hostdb: what it knew of each host, and whether the last fetcher stopped cleanly."""

from __future__ import annotations

from typing import Any

from nutchscrapy import clock
from nutchscrapy.fetch.recorder import Recorder
from nutchscrapy.fetch.servers import Servers
from nutchscrapy.fetch.step_thread import StepThread
from nutchscrapy.net.dns import Resolver
from nutchscrapy.steps.hostdb import known_hosts
from nutchscrapy.steps.job import Job
from nutchscrapy.store.table import HostDb


class KnownHosts:
    def __init__(self, job: Job, steps: StepThread, resolver: Resolver, recorder: Recorder) -> None:
        self._job, self._steps, self._recorder = job, steps, recorder
        self.servers = Servers(job.config, resolver, self._look_up)
        self.hostdb: HostDb | None = None
        self.has_sent = False

    def use(self, hostdb: HostDb) -> None:
        """Take the hostdb over from whoever fetched last."""
        was_clean = not hostdb.state.get("fetching")
        stopped = hostdb.state.get("stopped", 0) if was_clean else clock.now()
        # The clock may have been set back since.
        self.servers.note_last_stop(min(stopped, clock.now()), was_clean=was_clean)
        self.read_from(hostdb)

    def read_from(self, hostdb: HostDb | None) -> None:
        self.hostdb = hostdb

    def note_request(self) -> None:
        self.has_sent = True

    async def note_fetching(self) -> None:
        if self.hostdb is not None and not self.hostdb.state.get("fetching"):
            await self._steps.run(self.hostdb.commit, fetching=True)

    async def note_clean_stop(self) -> None:
        if self.hostdb is not None and self.hostdb.state.get("fetching") and self.has_sent:
            await self._steps.run(self.hostdb.commit, fetching=False, stopped=clock.now())

    def save_changes(self) -> None:
        """Put the changed servers in the journal, so that a kill cannot make us forget a pause."""
        if self._recorder.is_open and self.servers.changed:
            self._recorder.add_servers(self.servers.take_changed())

    async def _look_up(self, hosts: list[str]) -> list[dict[str, Any]]:
        if self.hostdb is None:
            return []
        return await self._steps.run(known_hosts, self._job, self.hostdb, self._recorder.segment, hosts)
