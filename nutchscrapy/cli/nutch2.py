"""Nutch 2.x's forms of the commands, in which -crawlId names the crawl's folder and a batch is a segment."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from nutchscrapy.cli import commands
from nutchscrapy.cli.call import Call
from nutchscrapy.cli.console import show, tell
from nutchscrapy.cli.project import config_for, crawl_for, folder_for, job_for
from nutchscrapy.cli.syntax import Flag, Syntax
from nutchscrapy.errors import InputError
from nutchscrapy.exits import NOTHING_DUE
from nutchscrapy.text import without_credentials

if TYPE_CHECKING:
    from nutchscrapy.store.crawl import CrawlFolder
    from nutchscrapy.store.segment import Segment

CRAWL_ID = Flag("-crawlId", "Nutch 2.x: the crawl's folder (storage.crawl.id)", "<id>")
_ALL = Flag("-all", "Nutch 2.x: every batch that is ready for this step")
_RESUME = Flag("-resume", "has no effect: a step always goes on from where it stopped")
_BATCH = "(<batch_id> | -all)"
_PAGE_PARTS = ("content", "headers", "links", "text")


@dataclass(frozen=True, slots=True)
class Form:
    usage: str
    run: Callable[[Call, CrawlFolder], int | None]
    # Whether a call without -crawlId or -all is in this form.
    fits: Callable[[Sequence[str]], bool] = lambda words: False
    flags: tuple[Flag, ...] = ()


def widened(command: str, syntax: Syntax) -> Syntax:
    if not (form := _FORMS.get(command)):
        return syntax
    usage = f"{form.usage} [-crawlId <id>]".lstrip()
    return replace(syntax, forms=(*syntax.forms, usage), flags=(*syntax.flags, CRAWL_ID, *form.flags))


def applies(call: Call) -> bool:
    if not (form := _FORMS.get(call.command)):
        return False
    if call.has(CRAWL_ID.name) or call.has(_ALL.name) or form.fits(call.words):
        return True
    call.only_with(CRAWL_ID.name, *(flag.name for flag in form.flags))
    return False


def run(call: Call) -> int | None:

    location = call.text(CRAWL_ID.name) or config_for(call, quietly=True).crawl_id
    crawl = crawl_for(call, location)
    if call.command == "inject":
        crawl.require_crawl_or_blank()
    else:
        crawl.require()
    return _FORMS[call.command].run(call, crawl)


def _as_1x(call: Call, *words: object, command: str = "", **flags: list[str]) -> int | None:
    """Run the command as if it had been given these words, and these further flags."""
    more = {f"-{name}": values for name, values in flags.items()}
    given = Call(command or call.command, list(map(str, words)), call.flags | more)
    return commands.load(given.command).run(given)


def _batches(call: Call, crawl: CrawlFolder, ids: Sequence[str]) -> list[Segment]:
    from nutchscrapy.store.segment import segments_in

    segments = segments_in(crawl.segments, missing_ok=True)
    if bool(ids) == call.has(_ALL.name):
        raise InputError("give either a batch id or -all")
    named = [each for each in segments if not ids or ids[0] in (each.name, each.state.get("batch_id"))]
    if ids and not named:
        newest = f"; its newest is {batch_id(segments[-1])}" if segments else ""
        raise InputError(f"{crawl.root} has no batch {without_credentials(ids[0])!r}{newest}")
    return named


def batch_id(segment: Segment) -> str:
    return str(segment.state.get("batch_id", segment.name))


def _inject(call: Call, crawl: CrawlFolder) -> int | None:
    return _as_1x(call, crawl.crawldb, *call.positionals("<url_dir>"))


def _generate(call: Call, crawl: CrawlFolder) -> int:
    from nutchscrapy.cli.commands.generate import make_segments
    from nutchscrapy.store.segment import Segment

    call.positionals()
    # As in 2.x, no URL is in two open batches.
    call.flags["-D"] = ["generate.update.crawldb=true", *call.defines]
    made = make_segments(call, str(crawl.crawldb), str(crawl.segments))
    for folder in made:
        with Segment.write(folder) as segment:
            if chosen := call.text("-batchId"):
                segment.commit(batch_id=chosen)
            show(f"GeneratorJob: generated batch id: {batch_id(segment)}")
    return 0 if made else NOTHING_DUE


def _fetch(call: Call, crawl: CrawlFolder) -> int:
    call.count("-numTasks")
    due = [each for each in _batches(call, crawl, call.positionals(more=1)) if not each.is_fetched]
    if not due:
        tell("FetcherJob: nothing is left to fetch")
        return 0
    from nutchscrapy.cli import launch

    return launch.fetch(call, [str(each.folder) for each in due])


def _parse(call: Call, crawl: CrawlFolder) -> None:
    segments = _batches(call, crawl, call.positionals(more=1))
    # A batch that is named but not fetched is an error, which `parse` explains.
    ready = [each for each in segments if each.is_fetched or not call.has(_ALL.name)]
    if not (due := [each for each in ready if call.has("-force") or not each.parse_version]):
        tell("ParserJob: nothing is left to parse (-force parses again)")
    for segment in due:
        _as_1x(call, segment.folder)


def _updatedb(call: Call, crawl: CrawlFolder) -> None:
    from nutchscrapy.steps.invertlinks import invertlinks
    from nutchscrapy.steps.pages import update_pages
    from nutchscrapy.store.segment import segments_in
    from nutchscrapy.store.table import LinkDb

    if ids := call.positionals(more=1):
        _as_1x(call, crawl.crawldb, *(each.folder for each in _batches(call, crawl, ids)))
    elif crawl.segments.exists():
        _as_1x(call, crawl.crawldb, dir=[str(crawl.segments)])
    # 2.x's updatedb also records inlinks.
    with job_for(call, quietly=True) as job, LinkDb.write(crawl.linkdb, create=True) as linkdb:
        invertlinks(job, linkdb, segments_in(crawl.segments, missing_ok=True), normalize=False, filter=False)
        update_pages(job, crawl.segments)


def _readdb(call: Call, crawl: CrawlFolder) -> int | None:
    is_plain_dump = call.has("-dump") and call.flags.keys().isdisjoint(
        ("-format", "-retry", "-status", "-expr", "-sample")
    )
    if not (is_plain_dump or call.has("-url")):
        return _as_1x(call, crawl.crawldb, *call.words)
    call.positionals()
    call.one_of("-stats", "-url", "-topN", "-dump")

    from nutchscrapy.readers import webpage
    from nutchscrapy.readers.output import write_dump
    from nutchscrapy.store.segment import segments_in
    from nutchscrapy.store.stored_pages import Stored
    from nutchscrapy.store.views import open_crawl

    parts = [part for part in _PAGE_PARTS if call.has(f"-{part}")]
    with open_crawl(crawl.root, config_for(call).memory_mb, query=webpage.VIEWS) as db:
        records = partial(webpage.records, db, Stored(segments_in(crawl.segments, missing_ok=True)), parts)
        if url := call.text("-url"):
            show(b"".join(records(url=url)).decode().rstrip("\n") or f"{url} not found")
        else:
            write_dump(folder_for(call, call.required("-dump")), records(regex=call.text("-regex")))
            tell(f"WebTable dump: written to {call.required('-dump')}")
    return None


def _index(call: Call, crawl: CrawlFolder) -> int | None:
    from nutchscrapy.store.table import LinkDb

    server = () if call.command == "index" else ("<url>",)
    words = call.positionals(*server, more=1)
    where, ids = words[: len(server)], words[len(server) :]
    if where and "://" not in where[0]:
        raise InputError(
            "name the server by its URL, as in http://localhost:9200/nutch, not by a cluster name"
        )
    if not ids and (call.has(_ALL.name) or call.has("-reindex")):
        return _as_1x(call, *where, crawl.root)
    linkdb = {"linkdb": [str(crawl.linkdb)]} if LinkDb.exists(crawl.linkdb) else {}
    segments = (each.folder for each in _batches(call, crawl, ids))
    return _as_1x(call, *where, crawl.crawldb, *segments, command=call.command, **linkdb)


def _on_crawldb(call: Call, crawl: CrawlFolder) -> int | None:
    call.positionals()
    return _as_1x(call, crawl.crawldb)


def _is_batch(words: Sequence[str]) -> bool:
    """A segment is named by its path, and a batch by a word that is none."""

    return len(words) == 1 and words[0][:1].isdigit() and "/" not in words[0] and not Path(words[0]).exists()


_FORMS = {
    "inject": Form("<url_dir>", _inject, lambda words: len(words) == 1 and "crawldb" not in words[0]),
    "generate": Form(
        "[-topN N] [-batchId <batch_id>]",
        _generate,
        lambda words: not words,
        (Flag("-batchId", "Nutch 2.x: another name for the new batch", "<batch_id>"),),
    ),
    "fetch": Form(
        _BATCH,
        _fetch,
        _is_batch,
        (_ALL, _RESUME, Flag("-numTasks", "has no effect: one process fetches", "N")),
    ),
    "parse": Form(
        _BATCH, _parse, _is_batch, (_ALL, _RESUME, Flag("-force", "Nutch 2.x: also those that are parsed"))
    ),
    "updatedb": Form("[<batch_id> | -all]", _updatedb, _is_batch, (_ALL,)),
    "readdb": Form(
        "(-stats | -url <url> | -dump <out_dir>) " + " ".join(f"[-{part}]" for part in _PAGE_PARTS),
        _readdb,
        lambda words: not words,
        tuple(Flag(f"-{part}", f"Nutch 2.x: also show each page's {part}") for part in _PAGE_PARTS),
    ),
    "index": Form("(<batch_id> | -all | -reindex)", _index, _is_batch, (_ALL,)),
    **{
        name: Form(
            "<url> (<batch_id> | -all | -reindex)", _index, lambda words: _is_batch(words[1:]), (_ALL,)
        )
        for name in ("solrindex", "elasticindex")
    },
    "clean": Form("", _on_crawldb),
    "dedup": Form("", _on_crawldb),
}
