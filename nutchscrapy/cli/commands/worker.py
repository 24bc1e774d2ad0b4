"""The worker command."""

from __future__ import annotations

from nutchscrapy.cli.call import Call
from nutchscrapy.cli.project import crawl_for
from nutchscrapy.cli.syntax import Flag, Group, Syntax
from nutchscrapy.errors import InputError

SYNTAX = Syntax(
    Group.START,
    "fetch for a crawl that runs through Redis, and wait for its next run",
    ("<dir> -s REDIS_URL=<url> [-workers N] [-spider <name>] [-a name=value]... [-o <file>]",),
    "/mnt/crawl -s REDIS_URL=redis://10.0.0.5 -workers auto",
    (
        Flag("-workers", "processes on this machine (1), or auto", "N"),
        Flag("-spider", "the project's spider, if the crawl has not begun (nutch)", "<name>"),
        Flag("-a", "an argument of that spider's own", "name=value", repeats=True),
        Flag("-o", "append this machine's items to a file", "<file>"),
    ),
)


def run(call: Call) -> int:
    [location] = call.positionals("<dir>")
    arguments: dict[str, object] = {"dir": location, "workers": call.text("-workers")}
    for given in call.flags.get("-a", ()):
        name, equals, arguments[name] = given.partition("=")
        if not equals:
            raise InputError(f"-a takes name=value, not {given!r}")

    from nutchscrapy.cli import launch
    from nutchscrapy.store.table import CrawlDb

    with CrawlDb.read(crawl_for(call, location).crawldb, missing_ok=True) as crawldb:
        spider = call.text("-spider") or crawldb.state.get("spider", "nutch")
    return launch.join(call, spider, arguments, call.text("-o"))
