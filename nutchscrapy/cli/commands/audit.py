"""The audit command."""

from __future__ import annotations

import shutil
import sys

from nutchscrapy.cli.call import Call
from nutchscrapy.cli.console import stream, tell
from nutchscrapy.cli.project import config_for, crawl_for
from nutchscrapy.cli.syntax import Flag, Group, Syntax
from nutchscrapy.errors import InputError, suggestion
from nutchscrapy.exits import PROBLEMS_FOUND

_FORMATS = ("table", "csv", "json", "html")

SYNTAX = Syntax(
    Group.READ,
    "list a site's broken links, redirect chains, duplicate titles and other problems",
    (f"<dir> [-format {'|'.join(_FORMATS)}] [-only <problem>]... [-failOn <problem>]... [-since <when>]",),
    "crawl -failOn broken_link",
    (
        Flag("-format", "table, csv, json with one object on each line, or an html report", "<format>"),
        Flag("-only", "list only these problems, with commas between them", "<problem>", repeats=True),
        Flag("-failOn", "exit with 1 if these problems are found, or `any`", "<problem>", repeats=True),
        Flag("-since", "list only what is new since a report's file, `last` run, an age or a time", "<when>"),
    ),
)


def run(call: Call) -> int:
    [location] = call.positionals("<dir>")
    layout = call.choice("-format", _FORMATS)
    shown, fatal = _problems(call, "-only"), _problems(call, "-failOn")
    config, crawl = config_for(call), crawl_for(call, location)
    crawl.require()

    from nutchscrapy.audit import findings, since
    from nutchscrapy.audit.report import html_report
    from nutchscrapy.readers.query import answer
    from nutchscrapy.store.snapshot import Snapshot

    with Snapshot(crawl, config.memory_mb) as now:
        if earlier := call.text("-since"):
            since.keep_earlier(now, config, earlier)
        findings.keep_findings(now, config)
        rows = since.NEW if earlier else "findings"
        found, notes = findings.counts(now.db, rows), findings.coverage(now)
        notes += [f"Only what is new since {earlier} is listed."] if earlier else []
        rows = f"(from {rows} where problem in {shown})" if shown else rows
        if layout == "html":
            stream(html_report(now.db, rows, crawl.root.name, notes))
        elif layout == "table":
            readable = (
                f"select * replace (coalesce(found_on, '') as found_on) from {rows} {findings.IN_ORDER}"
            )
            width = shutil.get_terminal_size().columns if sys.stdout.isatty() else None
            stream(answer(now.db, readable, layout, width) if found else ())
        else:
            stream(answer(now.db, f"from {rows} {findings.IN_ORDER}", layout))
    sys.stdout.flush()
    tell(" ".join(notes))
    tell(f"Found: {', '.join(f'{count:,} {name}' for name, count in found.items()) or 'no problem'}.")
    return PROBLEMS_FOUND if found.keys() & fatal else 0


def _problems(call: Call, flag: str) -> list[str]:
    from nutchscrapy.audit.problems import NOT_CHECKED, PROBLEMS

    names = [name.strip().lower() for given in call.flags.get(flag, ()) for name in given.split(",")]
    for name in names:
        if name not in (*PROBLEMS, "any"):
            hint = suggestion(name, PROBLEMS) or f" (there are {', '.join(PROBLEMS)})"
            raise InputError(f"{flag}: there is no problem {name!r}{hint}")
    return [name for name in PROBLEMS if name in names or ("any" in names and name != NOT_CHECKED)]
