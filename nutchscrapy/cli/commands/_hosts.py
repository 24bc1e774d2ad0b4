"""What the commands about hosts share."""

from __future__ import annotations

from typing import TYPE_CHECKING

from nutchscrapy.cli.call import Call
from nutchscrapy.cli.console import tell
from nutchscrapy.cli.nutch2 import CRAWL_ID
from nutchscrapy.cli.project import config_for, crawl_for
from nutchscrapy.cli.tables import table_folder
from nutchscrapy.errors import InputError

if TYPE_CHECKING:
    from nutchscrapy.steps.seeds import SeedReport
    from nutchscrapy.store.crawl import CrawlFolder
    from nutchscrapy.store.files import Folder


def crawl_by_id(call: Call) -> CrawlFolder:

    return crawl_for(call, call.text(CRAWL_ID.name) or config_for(call, quietly=True).crawl_id)


def crawldbs_in(call: Call, listed: str) -> list[Folder]:
    """Folders separated by commas. Nutch's scripts often name a crawldb's `current`."""
    names = [name.strip().rstrip("/").removesuffix("/current") for name in listed.split(",") if name.strip()]
    if not names:
        raise InputError("<crawldb> is missing")
    return [table_folder(call, name, "crawldb") for name in names]


def check_reducers(words: list[str]) -> None:
    if words and not words[0].isdecimal():
        raise InputError(f"[reducers] is {words[0]!r}, but must be a whole number")


def set_by_flags(call: Call, properties: dict[str, str]) -> None:
    """Add the `name=value` of each flag that is given."""
    call.flags["-D"] = [*call.defines, *(each for flag, each in properties.items() if call.has(flag))]


def tell_rejected(name: str, report: SeedReport) -> None:
    for example in report.examples:
        tell(f"{name}: {example}")
    if report.rejected:
        tell(f"{name}: lines rejected: {report.rejected:,}")
