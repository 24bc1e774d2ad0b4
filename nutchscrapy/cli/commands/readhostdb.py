"""The readhostdb command."""

from __future__ import annotations

from nutchscrapy.cli.call import Call
from nutchscrapy.cli.commands._hosts import crawl_by_id
from nutchscrapy.cli.console import show, stream, tell
from nutchscrapy.cli.nutch2 import CRAWL_ID
from nutchscrapy.cli.project import config_for, folder_for
from nutchscrapy.cli.syntax import Flag, Group, Syntax
from nutchscrapy.cli.tables import table_folder
from nutchscrapy.errors import InputError

_LAYOUTS = {"-dumpHomepages": "homepages", "-dumpHostnames": "hostnames"}

SYNTAX = Syntax(
    Group.ANALYSE,
    "print or dump the hostdb's record of each host",
    (
        "<hostdb> [<out_dir>] [-dumpHomepages | -dumpHostnames] [-expr <condition>]",
        "<hostdb> -get <host>",
        "[<host>] [-crawlId <id>]",
    ),
    "crawl/hostdb hosts -expr 'fetched > 10'",
    (
        Flag("-get", "print one host's record", "<host>"),
        Flag("-dumpHomepages", "only the homepages"),
        Flag("-dumpHostnames", "only the names"),
        Flag("-expr", "only the hosts that meet this condition", "<condition>"),
        CRAWL_ID,
    ),
    works_bare=True,
)


def run(call: Call) -> None:
    words, host = call.positionals(more=1 if call.has(CRAWL_ID.name) else 2), call.text("-get")
    layout = _LAYOUTS[call.one_of(*_LAYOUTS)] if any(map(call.has, _LAYOUTS)) else "records"

    from nutchscrapy.readers import hostdb as reader
    from nutchscrapy.readers import java
    from nutchscrapy.readers.output import write_dump
    from nutchscrapy.store.table import HostDb

    config, target = config_for(call), None
    if call.has(CRAWL_ID.name) or not words or (len(words) == 1 and _is_key(words[0])):
        folder, host = crawl_by_id(call).hostdb, host or next(iter(words), None)
    else:
        folder, target = table_folder(call, words[0], "hostdb"), next(iter(words[1:]), None)
    if host and (target or layout != "records" or call.has("-expr")):
        raise InputError("ask for one host or for a dump, not both")
    with HostDb.read(folder) as hostdb, java.connect(config.memory_mb) as db:
        lines = reader.dump(db, hostdb.check_fully(), layout, call.text("-expr"))
        if host:
            show(reader.record_of(db, hostdb, host, named=not call.has("-get")))
        elif target:
            write_dump(folder_for(call, target), lines, "part-m-00000")
            tell(f"ReadHostDb: written to {target}")
        else:
            stream(lines)
        if "counted" not in hostdb.state:
            tell("ReadHostDb: the counts are 0 until `nutchscrapy updatehostdb` has read the crawldb")


def _is_key(word: str) -> bool:
    """In Nutch 2.x's form, the one word is a host or a URL."""
    from nutchscrapy.steps.seeds.addresses import is_plainly_url
    from nutchscrapy.store.inputs import is_location

    return not is_location(word) and is_plainly_url(word)
