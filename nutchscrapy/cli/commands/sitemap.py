"""The sitemap command."""

from __future__ import annotations

from nutchscrapy.cli.call import Call
from nutchscrapy.cli.commands._hosts import set_by_flags
from nutchscrapy.cli.syntax import FORCE, THREADS, Flag, Group, Syntax
from nutchscrapy.cli.tables import table_folder
from nutchscrapy.errors import InputError

_PROPERTIES = {
    "-noStrict": "sitemap.strict.parsing=false",
    "-noFilter": "sitemap.url.filter=false",
    "-noNormalize": "sitemap.url.normalize=false",
}

SYNTAX = Syntax(
    Group.CYCLE,
    "read sitemaps, add their URLs to the crawldb, and make changed pages due",
    ("<crawldb> [-hostdb <hostdb>] [-sitemapUrls <url_dir>] [-threads N] [<flag>...]",),
    "crawl/crawldb -sitemapUrls https://example.com/sitemap.xml",
    (
        Flag("-sitemapUrls", "a folder, a file or a URL that gives sitemaps, or hosts to ask", "<url_dir>"),
        Flag("-hostdb", "ask every host of this hostdb for its sitemaps", "<hostdb>"),
        Flag("-noStrict", "also take URLs outside a sitemap's host and folder"),
        Flag("-noFilter", "do not apply the URL filters"),
        Flag("-noNormalize", "do not normalise the URLs"),
        THREADS,
        FORCE,
    ),
)


def run(call: Call) -> int:
    (location,) = call.positionals("<crawldb>")
    if not (call.has("-hostdb") or call.has("-sitemapUrls")):
        raise InputError("give -sitemapUrls, -hostdb or both")
    set_by_flags(call, _PROPERTIES)
    arguments = {
        "crawldb": table_folder(call, location, "crawldb"),
        "hostdb": table_folder(call, call.required("-hostdb"), "hostdb") if call.has("-hostdb") else None,
        "given": call.text("-sitemapUrls"),
    }

    from nutchscrapy.cli import launch
    from nutchscrapy.crawl.sitemaps.command import SitemapsAlone

    return launch.run_spider(SitemapsAlone, call, arguments)
