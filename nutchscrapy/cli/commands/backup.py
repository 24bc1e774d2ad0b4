"""The backup command."""

from __future__ import annotations

from nutchscrapy.cli.call import Call
from nutchscrapy.cli.console import tell
from nutchscrapy.cli.project import crawl_for, folder_for
from nutchscrapy.cli.syntax import Group, Syntax

SYNTAX = Syntax(
    Group.UPKEEP,
    "copy a crawl to a new folder, and verify the copy",
    ("<crawl> <backup>",),
    "crawl backups/monday",
)


def run(call: Call) -> None:
    location, target = call.positionals("<crawl>", "<backup>")

    from nutchscrapy.steps.backup import backup

    backup(crawl_for(call, location), folder_for(call, target))
    tell(f"Backup: {location} copied to {target} and verified")
