"""The prune command."""

from __future__ import annotations

from nutchscrapy import clock
from nutchscrapy.cli.call import Call
from nutchscrapy.cli.console import tell
from nutchscrapy.cli.project import crawl_for, job_for
from nutchscrapy.cli.segments import tell_skipped
from nutchscrapy.cli.syntax import Flag, Group, Syntax
from nutchscrapy.errors import InputError
from nutchscrapy.text import counted

SYNTAX = Syntax(
    Group.UPKEEP,
    "free the space of old fetches, keeping each page's newest version",
    ("<crawl> [-olderThan <age>]",),
    "crawl -olderThan 30d",
    (Flag("-olderThan", "keep every fetch younger than this, such as 12h, 30d or 8w", "<age>"),),
)

_STEP = "Prune"


def run(call: Call) -> None:
    (location,) = call.positionals("<crawl>")
    age = _age(call.text("-olderThan") or "0")

    from nutchscrapy.steps.prune import prune
    from nutchscrapy.store.table import CrawlDb

    with job_for(call) as job:
        crawl = crawl_for(call, location)
        crawl.require()
        with CrawlDb.write(crawl.crawldb) as crawldb:
            done = prune(job, crawldb, crawl.segments, age)
    tell_skipped(_STEP, "not yet fetched, parsed and applied", done.unsettled)
    tell(
        f"{_STEP}: {counted(done.fetches, 'old version')} dropped, "
        f"{counted(done.thinned, 'segment')} thinned, {done.removed:,} removed, "
        f"{done.freed_bytes / 1e6:,.1f} MB freed"
    )
    if done.waiting_bytes:
        tell(f"{_STEP}: {done.waiting_bytes / 1e6:,.1f} MB stay for readers: a later prune frees them")


def _age(text: str) -> int:
    if (seconds := 0 if text == "0" else clock.length(text)) is None:
        raise InputError(f"-olderThan is {text!r}, but must be an age such as 12h, 30d or 8w")
    return int(seconds * clock.SECOND)
