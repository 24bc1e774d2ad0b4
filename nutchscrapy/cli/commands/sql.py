"""The sql command."""

from __future__ import annotations

import shutil
import sys

from nutchscrapy.cli.call import Call
from nutchscrapy.cli.console import stream
from nutchscrapy.cli.project import config_for, crawl_for
from nutchscrapy.cli.syntax import Flag, Group, Syntax

_FORMATS = ("table", "csv", "json")

SYNTAX = Syntax(
    Group.READ,
    "query a crawl with SQL",
    (f"<dir> <query> [-format {'|'.join(_FORMATS)}]",),
    'crawl "select status, count(*) from crawldb group by all"',
    (Flag("-format", "table, csv, or json with one object on each line", "<format>"),),
)


def run(call: Call) -> None:
    location, query = call.positionals("<dir>", "<query>")
    layout = call.choice("-format", _FORMATS)

    from nutchscrapy.audit.view import with_audit
    from nutchscrapy.readers.query import answer
    from nutchscrapy.store.views import open_crawl

    config, crawl = config_for(call), crawl_for(call, location)
    with with_audit(open_crawl(crawl.root, config.memory_mb, query=query), crawl, config) as db:
        stream(answer(db, query, layout, shutil.get_terminal_size().columns if sys.stdout.isatty() else None))
