"""The readlinkdb command."""

from __future__ import annotations

from nutchscrapy.cli.call import Call
from nutchscrapy.cli.console import stream, tell
from nutchscrapy.cli.project import config_for, folder_for
from nutchscrapy.cli.syntax import LISTEN, Flag, Group, Syntax
from nutchscrapy.cli.tables import table_folder

SYNTAX = Syntax(
    Group.READ,
    "read or dump the linkdb",
    ("<linkdb> -dump <out_dir> [-regex <pattern>]", "<linkdb> -url <url>"),
    "crawl/linkdb -url https://example.org/",
    (
        Flag("-dump", "write every URL's inlinks to a new folder", "<out_dir>"),
        Flag("-regex", "with -dump: only URLs that this Java pattern matches whole", "<pattern>"),
        Flag("-url", "print one URL's inlinks", "<url>"),
        LISTEN,
    ),
)


def run(call: Call) -> None:
    action = call.one_of("-dump", "-url")
    call.only_with("-dump", "-regex")
    (location,) = call.positionals("<linkdb>")

    from nutchscrapy.readers.linkdb import dump, inlinks_of
    from nutchscrapy.readers.output import write_dump
    from nutchscrapy.store import views
    from nutchscrapy.store.table import LinkDb

    config = config_for(call)
    with LinkDb.read(table_folder(call, location, "linkdb")) as linkdb, views.reader(config.memory_mb) as db:
        if action == "-url":
            stream(inlinks_of(db, linkdb, call.required("-url")))
        else:
            target = folder_for(call, call.required("-dump"))
            write_dump(target, dump(db, linkdb.check_fully(), call.text("-regex")))
            tell(f"LinkDb dump: written to {target}")
