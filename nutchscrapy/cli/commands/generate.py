"""The generate command."""

from __future__ import annotations

from typing import TYPE_CHECKING

from nutchscrapy import clock
from nutchscrapy.cli.call import Call
from nutchscrapy.cli.console import show, tell
from nutchscrapy.cli.project import folder_for, job_for
from nutchscrapy.cli.syntax import FORCE, ROUND_TIME, Flag, Group, Syntax
from nutchscrapy.cli.tables import table_folder
from nutchscrapy.errors import InputError
from nutchscrapy.exits import NOTHING_DUE
from nutchscrapy.text import counted

if TYPE_CHECKING:
    from nutchscrapy.steps.overview import Overview
    from nutchscrapy.store.files import Folder

SYNTAX = Syntax(
    Group.CYCLE,
    "list the URLs that are due in a new segment",
    ("<crawldb> <segments_dir> [-topN N] [-expr <condition>] [-adddays N] [-noFilter] [-maxNumSegments N]",),
    "crawl/crawldb crawl/segments -topN 1000",
    (
        Flag("-topN", "most URLs in a segment, best scores first", "N"),
        Flag("-expr", "select only rows of the crawldb view that meet this SQL condition", "<condition>"),
        Flag("-adddays", "also select what will be due within this many days", "N"),
        ROUND_TIME,
        Flag("-noFilter", "do not apply the URL filters"),
        Flag("-maxNumSegments", "make up to this many segments", "N"),
        Flag("-noNorm", "has no effect: the crawldb's URLs are listed as they are"),
        Flag("-numFetchers", "has no effect: a fetch list is not cut up beforehand", "N"),
        FORCE,
        Flag("-hostdb", "has no effect: generate always reads the hostdb beside the crawldb", "<hostdb>"),
    ),
)

_MOST_DAYS = 1e6
# Scripts pass Java's largest number to mean no limit; with it, counting places would overflow.
_MOST_URLS = 10**12
_MOST_SEGMENTS = 10_000


def run(call: Call) -> int:
    location, segments = call.positionals("<crawldb>", "<segments_dir>")
    made = make_segments(call, location, segments)
    for folder in made:
        show(f"Generator: segment: {folder}")
    return 0 if made else NOTHING_DUE


def make_segments(call: Call, location: str, segments: str) -> list[Folder]:
    call.count("-numFetchers")

    from nutchscrapy.crawl.arguments import round_seconds
    from nutchscrapy.steps.generate import Wanted, generate
    from nutchscrapy.steps.overview import overview
    from nutchscrapy.store.crawl import hostdb_beside
    from nutchscrapy.store.segment import Segment
    from nutchscrapy.store.table import CrawlDb, HostDb

    own = hostdb_beside(folder_for(call, location))
    if call.has("-hostdb") and folder_for(call, call.required("-hostdb")).way_to(own) != ".":
        raise InputError(f"a crawl has one hostdb, so -hostdb can only name {own}")
    top_n = call.count("-topN")
    wanted = Wanted(
        top_n=top_n if top_n and top_n < _MOST_URLS else None,
        segments=min(call.count("-maxNumSegments") or 1, _MOST_SEGMENTS),
        add_days=call.number("-adddays", -_MOST_DAYS, _MOST_DAYS) or 0,
        condition=call.text("-expr"),
        filter=not call.has("-noFilter"),
        round_seconds=round_seconds("-roundTime", call.text("-roundTime")),
    )
    with job_for(call) as job, CrawlDb.write(table_folder(call, location, "crawldb")) as crawldb:
        made = generate(job, crawldb, folder_for(call, segments), wanted)
        if not made:
            with HostDb.read(hostdb_beside(crawldb.folder), missing_ok=True) as hostdb:
                why = _why_none(overview(job, crawldb, hostdb), call.has("-expr"))
            tell(f"Generator: 0 records selected for fetching: {why}")
    for folder in made:
        tell(f"Generator: {counted(Segment.load(folder).count('generate'), 'URL')} selected")
    return made


def _why_none(state: Overview, has_condition: bool) -> str:
    if state.due_now:
        obstacles = ["-expr"] * has_condition
        obstacles += [f"{host}'s pause until {clock.show(until)}" for host, until in state.pauses]
        obstacles.append("the URL rules, the scope, generate's settings or a failing host")
        return f"{counted(state.due_now, 'URL')} due, but held back by {', '.join(obstacles)}"
    if state.next_due:
        return f"nothing is due until {clock.show(state.next_due)} (-adddays N looks ahead)"
    return "the crawldb is empty"
