"""Turns a request for a job into the arguments of a `nutchscrapy` command."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from nutchscrapy.config.values import as_text
from nutchscrapy.crawl.arguments import Arguments, switch
from nutchscrapy.errors import InputError, suggestion
from nutchscrapy.server.conditions import check_condition
from nutchscrapy.server.errors import Conflict, Forbidden
from nutchscrapy.server.folder import ServedFolder
from nutchscrapy.server.models import JobType
from nutchscrapy.server.seeds import SeedLists
from nutchscrapy.store.crawl import CrawlFolder
from nutchscrapy.store.segment import newest_segment
from nutchscrapy.store.table import LinkDb

_SPIDER_ARGUMENTS = ("depth", "topN", "scope", "refetch", "workers", "index")
_DUMP_VALUES = ("format", "regex", "retry", "status", "expr", "sample")


class Args:
    """A request's `args`. Whatever a job does not ask for is refused, so no other flag can be reached."""

    def __init__(self, given: Mapping[str, object]) -> None:
        self._given, self._asked = given, set[str]()

    def text(self, name: str) -> str | None:
        self._asked.add(name)
        return as_text(self._given[name]) if name in self._given else None

    def required(self, name: str) -> str:
        if not (text := self.text(name)):
            raise InputError(f"args needs {name}")
        return text

    def is_on(self, name: str) -> bool:
        # Nutch takes a flag's presence for true, so its clients often send "".
        return (text := self.text(name)) is not None and switch(name, text or "true")

    def switches(self, *names: str) -> list[str]:
        return [f"-{name}" for name in names if self.is_on(name)]

    def values(self, *names: str) -> list[str]:
        if "expr" in names and (condition := self.text("expr")):
            check_condition(condition)
        # One word each, so that no value is read as a flag.
        return [f"-{name}={text}" for name in names if (text := self.text(name))]

    def finish(self) -> None:
        if unknown := sorted(self._given.keys() - self._asked):
            hint = suggestion(unknown[0], self._asked) or f" (it may have {', '.join(sorted(self._asked))})"
            raise InputError(f"args cannot have {unknown[0]!r}{hint}")


def dump_flags(args: Args, target: str) -> list[str]:
    return [f"-dump={target}", *args.values(*_DUMP_VALUES)]


def top_flags(args: Args, target: str) -> list[str]:
    count = args.text("topN") or args.required("nnn")
    return [f"-topN={count}", "--", target, args.text("min") or "0"]


class CommandLine:
    def __init__(self, folder: ServedFolder, seeds: SeedLists, crawl: CrawlFolder, args: Args) -> None:
        self._folder, self._seed_lists, self._crawl, self._args = folder, seeds, crawl, args

    def words(self, kind: JobType) -> list[str]:
        """What follows the command's name, which is the job's type in lower case."""
        args, crawldb = self._args, self._part("crawldb") if kind is not JobType.CRAWL else ""
        builders: dict[JobType, Callable[[], list[str]]] = {
            JobType.CRAWL: self._whole_crawl,
            JobType.INJECT: lambda: [
                crawldb,
                self._seeds(),
                *args.switches("overwrite", "update", "noFilter", "noNormalize", "filterNormalizeAll"),
            ],
            JobType.GENERATE: lambda: [
                crawldb,
                self._part("segments", "segment_dir"),
                *args.values("topN", "adddays", "numFetchers", "maxNumSegments", "expr"),
                *args.switches("noFilter", "noNorm", "force"),
            ],
            JobType.FETCH: lambda: [self._one_segment(), *args.values("threads")],
            JobType.PARSE: lambda: [self._one_segment(), *args.switches("noFilter", "noNormalize")],
            JobType.UPDATEDB: lambda: [
                crawldb,
                *self._segments(),
                *args.switches("normalize", "filter", "noAdditions", "force"),
            ],
            JobType.INVERTLINKS: lambda: [
                self._part("linkdb"),
                *self._segments(),
                *args.switches("noNormalize", "noFilter", "force"),
            ],
            JobType.DEDUP: lambda: [crawldb, *args.values("group", "compareOrder")],
            JobType.INDEX: self._index,
            JobType.READDB: lambda: [crawldb, *self._reading()],
        }
        words = builders[kind]()
        args.finish()
        return words

    def _whole_crawl(self) -> list[str]:
        if self._args.text("index") not in (None, "local"):
            raise Forbidden("index can only be local: an INDEX job sends to the server's own writers")
        Arguments.parse({name: self._args.text(name) for name in _SPIDER_ARGUMENTS})
        has_seeds = any([self._args.text("url_dir"), self._args.text("seedName")])
        seeds = [self._seeds()] if has_seeds or not self._crawl.exists() else []
        return [
            *seeds,
            f"-dir={self._crawl.root.location}",
            *self._args.values(*_SPIDER_ARGUMENTS, "threads", "roundTime"),
            *self._args.switches("checkLinks"),
        ]

    def _index(self) -> list[str]:
        has_links = self._args.text("linkdb") or LinkDb.exists(self._crawl.linkdb)
        return [
            self._part("crawldb"),
            *self._segments(),
            *([f"-linkdb={self._part('linkdb')}"] if has_links else []),
            *self._args.switches("deleteGone", "filter", "normalize", "noCommit", "reindex"),
        ]

    def _reading(self) -> list[str]:
        args = self._args
        if url := args.text("url"):
            return [f"-url={url}"]
        if not (path := args.text("out_dir")):
            return ["-stats", *args.switches("sort")]
        flags = top_flags if args.text("nnn") or args.text("topN") else dump_flags
        return flags(args, self._folder.output(path).location)

    def _part(self, usual: str, name: str = "") -> str:
        path = self._args.text(name or usual)
        return (self._folder.part_of(self._crawl, path) if path else self._crawl.root / usual).location

    def _seeds(self) -> str:
        name, path = self._args.text("seedName"), self._args.text("url_dir")
        if not (name or path):
            raise InputError("args needs url_dir or seedName")
        return self._folder.seeds(path or self._seed_lists.path_of(name or "")).location

    def _named_segments(self) -> list[str]:
        names = filter(None, (self._args.text("segment") or "").split(","))
        usual = f"{self._folder.id_of(self._crawl)}/segments/"
        paths = (name if "/" in name else usual + name for name in names)
        return [self._folder.part_of(self._crawl, path).location for path in paths]

    def _segments(self) -> list[str]:
        # Every step skips the segments it has applied, so all of them are as safe as the newest.
        folder = self._part("segments", "segment_dir")
        return self._named_segments() or [f"-dir={folder}"]

    def _one_segment(self) -> str:
        named = self._named_segments()
        if len(named) > 1:
            raise InputError("this job takes one segment")
        if named:
            return named[0]
        if (newest := newest_segment(self._crawl.segments)) is None:
            raise Conflict("the crawl has no segment yet: run GENERATE first")
        return newest.folder.location
