"""The readdb command."""

from __future__ import annotations

from nutchscrapy.cli.call import Call, as_number
from nutchscrapy.cli.console import show, tell
from nutchscrapy.cli.project import config_for, folder_for
from nutchscrapy.cli.syntax import LISTEN, Flag, Group, Syntax
from nutchscrapy.cli.tables import table_folder
from nutchscrapy.status import Status

_FORMATS = ("normal", "csv", "json", "crawldb", "parquet")
_LARGEST_SCORE = 3.4e38
_DUMP_FLAGS = (
    Flag("-format", f"with -dump: {', '.join(_FORMATS)}", "<format>"),
    Flag("-regex", "with -dump: only URLs that this Java pattern matches whole", "<pattern>"),
    Flag("-retry", "with -dump: only URLs with this many retries or more", "N"),
    Flag("-status", "with -dump: only URLs with this status, such as db_fetched", "<status>"),
    Flag("-expr", "with -dump: only rows of the crawldb view that meet this SQL condition", "<condition>"),
    Flag("-sample", "with -dump: a random share of the URLs, from 0 to 1", "<fraction>"),
)

SYNTAX = Syntax(
    Group.READ,
    "read or dump the crawldb",
    (
        "<crawldb> -stats [-sort]",
        "<crawldb> -url <url>",
        "<crawldb> -topN N <out_dir> [<min>]",
        "<crawldb> -dump <out_dir> [-format <format>] [-regex <pattern>] [-retry N] [-status <status>] "
        "[-expr <condition>] [-sample <fraction>]",
    ),
    "crawl/crawldb -dump gone -format csv -status db_gone",
    (
        Flag("-stats", "print counts by status, and the spread of times and scores"),
        Flag("-sort", "with -stats: count each status by host"),
        Flag("-url", "print one URL's record", "<url>"),
        Flag("-topN", "write the best scores, none under <min>, to a new folder", "N"),
        Flag("-dump", "write the records to a new folder", "<out_dir>"),
        *_DUMP_FLAGS,
        LISTEN,
    ),
)


def run(call: Call) -> None:
    action = call.one_of("-stats", "-url", "-topN", "-dump")
    call.only_with("-stats", "-sort")
    call.only_with("-dump", *(flag.name for flag in _DUMP_FLAGS))
    location, *rest = (
        call.positionals("<crawldb>", "<out_dir>", more=1)
        if action == "-topN"
        else call.positionals("<crawldb>")
    )

    from nutchscrapy.readers import crawldb as reader
    from nutchscrapy.readers import java
    from nutchscrapy.readers.output import write_dump
    from nutchscrapy.readers.statistics import statistics
    from nutchscrapy.store.table import CrawlDb

    config = config_for(call)
    with (
        CrawlDb.read(table_folder(call, location, "crawldb")) as crawldb,
        java.connect(config.memory_mb) as db,
    ):
        if action == "-stats":
            for lines in statistics(db, crawldb, by_host=call.has("-sort")):
                show(lines)
        elif action == "-url":
            show(reader.record_of(db, crawldb, call.required("-url")))
        elif action == "-topN":
            least = as_number("<min>", rest[1], -_LARGEST_SCORE, _LARGEST_SCORE) if rest[1:] else 0.0
            write_dump(folder_for(call, rest[0]), reader.best(db, crawldb, call.count("-topN") or 0, least))
            tell(f"CrawlDb topN: written to {rest[0]}")
        else:
            tests = reader.Tests(
                regex=call.text("-regex"),
                least_retries=call.count("-retry", least=0),
                status=Status.named(call.required("-status")) if call.has("-status") else None,
                condition=call.text("-expr"),
                sample=call.number("-sample", 0, 1),
            )
            target = folder_for(call, call.required("-dump"))
            reader.dump(db, crawldb.check_fully(), target, call.choice("-format", _FORMATS), tests)
            tell(f"CrawlDb dump: written to {target}")
