"""The restore command."""

from __future__ import annotations

from nutchscrapy.cli.call import Call
from nutchscrapy.cli.console import tell
from nutchscrapy.cli.project import crawl_for, folder_for
from nutchscrapy.cli.syntax import Group, Syntax

SYNTAX = Syntax(
    Group.UPKEEP, "put a copy of a backup in a crawl's place", ("<backup> <crawl>",), "backups/monday crawl"
)


def run(call: Call) -> None:
    source, location = call.positionals("<backup>", "<crawl>")

    from nutchscrapy.steps.backup import restore

    old = restore(crawl_for(call, source), folder_for(call, location))
    tell(f"Restore: {location} is now a copy of {source}")
    if old:
        tell(f"Restore: the crawl that was there is in {old}, which you may delete")
