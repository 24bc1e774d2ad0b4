"""Everything that one server holds."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING, Annotated

from fastapi import Depends, Request

from nutchscrapy import clock
from nutchscrapy.config import Config
from nutchscrapy.errors import NutchError
from nutchscrapy.server.audits import AuditReader
from nutchscrapy.server.command_lines import Args, CommandLine
from nutchscrapy.server.configurations import Configurations, checked
from nutchscrapy.server.figures import FigureReader
from nutchscrapy.server.folder import ServedFolder
from nutchscrapy.server.guard import Access
from nutchscrapy.server.jobs import Jobs, RunningJob
from nutchscrapy.server.models import JobType, NewJob
from nutchscrapy.server.refreshed import Refreshed
from nutchscrapy.server.seeds import SeedLists
from nutchscrapy.store.crawl import CrawlFolder
from nutchscrapy.store.status_file import Status, read_status

if TYPE_CHECKING:
    from nutchscrapy.index.search import Searcher

_READERS = 3
_NO_FILES = "protocol-file"
_PLAIN_LOG = "LOG_FORMAT=%(levelname)s: %(message)s"


class ServedCrawl:
    def __init__(self, crawl_id: str, folder: CrawlFolder, config: Config, *, public: bool) -> None:
        self.id, self.folder, self._config, self._is_public = crawl_id, folder, config, public
        self.figures = Refreshed(FigureReader(folder).read)
        self.audit = Refreshed(AuditReader(folder, config).read)
        self.index = Refreshed(lambda: self.searcher.refresh())
        self.refreshed = (self.figures, self.audit, self.index)

    @cached_property
    def searcher(self) -> Searcher:
        from nutchscrapy.index.search import Searcher

        return Searcher(self.folder.root.location, self._config, public=self._is_public)

    def live(self) -> Status | None:
        """What the crawl says of itself while it runs, whoever started it."""
        status = read_status(self.folder)
        return status if status and status["running"] else None


class Service:
    def __init__(self, folder: ServedFolder, config: Config, access: Access, flags: Sequence[str]) -> None:
        """`flags` are the -D, -s and -conf that gave `config`, which every job gets too."""
        self.folder, self.config, self.access, self.flags = folder, config, access, flags
        self.started = clock.now()
        self.configurations = Configurations(config)
        self.seed_lists = SeedLists(folder)
        self.jobs = Jobs()
        self.stop: Callable[[], None] = lambda: None
        # Each query may take `step.memory.mb`.
        self.readers = threading.Semaphore(_READERS)
        self._crawls: dict[str, ServedCrawl] = {}

    @property
    def is_public(self) -> bool:
        return self.access.token is None

    @property
    def is_working(self) -> bool:
        return any(each.is_busy for crawl in list(self._crawls.values()) for each in crawl.refreshed)

    def crawl(self, crawl_id: str | None) -> ServedCrawl:
        folder = self.folder.existing_crawl(crawl_id)
        name = self.folder.id_of(folder)
        if name not in self._crawls:
            withholds = self.is_public and not self.access.with_login_pages
            self._crawls.setdefault(name, ServedCrawl(name, folder, self.config, public=withholds))
        return self._crawls[name]

    def crawls(self) -> list[ServedCrawl]:
        """Those that may be read."""
        found = []
        for crawl_id in self.folder.crawl_ids():
            with suppress(NutchError):
                found.append(self.crawl(crawl_id))
        return found

    def start_job(self, request: NewJob, properties: Mapping[str, str] = {}) -> RunningJob:
        makes_crawl = request.type in (JobType.CRAWL, JobType.INJECT)
        crawl = (self.folder.crawl if makes_crawl else self.folder.existing_crawl)(request.crawl_id)
        crawl.require_crawl_or_blank()
        args = Args(request.args)
        delay = args.text("delay") if request.type is JobType.CRAWL else None
        words = CommandLine(self.folder, self.seed_lists, crawl, args).words(request.type)
        named = request.model_copy(update={"crawl_id": self.folder.id_of(crawl)})
        return self.run(
            named, words, {**properties, **checked({"fetcher.server.delay": delay} if delay else {})}
        )

    def run(
        self, request: NewJob, words: Sequence[str], properties: dict[str, str] | None = None
    ) -> RunningJob:
        changes = self.configurations.changes(request.conf_id) | (properties or {})
        # A file: seed would read outside the folder, whichever way it came into the crawldb.
        excluded = changes.get("plugin.excludes", self.config.plugin_excludes).removesuffix(_NO_FILES)
        changes["plugin.excludes"] = "|".join(filter(None, (excluded.removesuffix("|"), _NO_FILES)))
        defines = [f"-D{name}={value}" for name, value in changes.items()]
        command = [request.type.lower(), "-s", _PLAIN_LOG, *self.flags, *defines, *words]
        return self.jobs.start(request, command, partial(self._changed, request.crawl_id or ""))

    def _changed(self, crawl_id: str) -> None:
        if crawl := self._crawls.get(crawl_id):
            for each in crawl.refreshed:
                each.expire()

    def close(self) -> None:
        self.jobs.close()


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


TheService = Annotated[Service, Depends(_service)]
