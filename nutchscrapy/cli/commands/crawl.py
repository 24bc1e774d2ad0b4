"""The crawl command: Nutch 1.6's, and the bin/crawl scripts of 1.x and 2.x."""

from __future__ import annotations

import re

from nutchscrapy.cli.call import Call, as_number
from nutchscrapy.cli.project import crawl_for
from nutchscrapy.cli.syntax import ROUND_TIME, SETTING, THREADS, Flag, Group, Syntax
from nutchscrapy.crawl.script import SCRIPT, Script
from nutchscrapy.errors import InputError

_SPIDER_FLAGS = (
    Flag("-dir", "the crawl's folder (crawl)", "<dir>"),
    Flag("-depth", "rounds to run (5); -1 runs until stopped", "N"),
    Flag("-topN", "most URLs in a round", "N"),
    Flag("-scope", "stay within a seed's domain, host or prefix (any)", "<scope>"),
    Flag("-refetch", "also fetch pages older than this, such as 12h or 1d, or all", "<age>"),
    Flag("-workers", "fetching processes (1), or auto", "N"),
)
_CHECK_LINKS = Flag("-checkLinks", "at the end, check images, scripts and outside links for `audit`")
_INDEX_FLAGS = (
    Flag("-to", "index after each round: into local, or a server's URL", "<index>"),
    Flag("-solr", "the same, for a Solr core", "<url>"),
    Flag("-i", "the same, into where `index` writes; also --index"),
    Flag("-index"),
)
_SCRIPT_FLAGS = (
    Flag("-size-fetchlist", "bin/crawl: most URLs in a round (50000)", "N"),
    Flag("-time-limit-fetch", "bin/crawl: minutes that a round may fetch (180)", "N"),
    Flag("-num-threads", "bin/crawl: as -threads", "N"),
    Flag("-num-fetchers", "bin/crawl: as -workers", "N"),
    Flag("-w", "bin/crawl: if nothing is due, wait so long (30s, 5m, 1h, 1d); also --wait", "<time>"),
    Flag("-wait", value="<time>"),
    Flag("-dedup-group", "bin/crawl: compare pages within one host or domain (none)", "<group>"),
    Flag("-hostdbupdate", "bin/crawl: run updatehostdb after each round"),
    Flag("-sm", "bin/crawl: first read these sitemaps, or these hosts' sitemaps", "<sitemap_dir>"),
    Flag("-sitemaps-from-hostdb", "bin/crawl: read the hosts' sitemaps never, once or always", "<when>"),
    Flag("-hostdbgenerate", "has no effect: generate always reads the hostdb"),
    Flag("-num-tasks", "has no effect: there are no reduce tasks", "N"),
    Flag("-num-slaves", value="N"),
)
_PROPERTIES = {
    "-time-limit-fetch": "fetcher.timelimit.mins",
    "-num-threads": "fetcher.threads.fetch",
    "-dedup-group": "deduplication.group.mode",
}
_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86_400}

SYNTAX = Syntax(
    Group.START,
    "inject, run rounds of generate, fetch, parse and updatedb, then invert links",
    (
        "[<url_dir>] [-dir <dir>] [-depth N] [-topN N] [-threads N] [-solr <url>] [<flag>...]",
        "[-i] [-s <url_dir>] [<flag>...] <dir> <rounds>",
        "<url_dir> <crawl_id> [<solr_url>] <rounds>",
    ),
    "urls -dir crawl -depth 3 -topN 5",
    (*_SPIDER_FLAGS, _CHECK_LINKS, ROUND_TIME, THREADS, *_INDEX_FLAGS, *_SCRIPT_FLAGS),
)


def run(call: Call) -> int:
    arguments = {flag.name[1:]: call.text(flag.name) for flag in _SPIDER_FLAGS}
    arguments["round_time"] = call.text(ROUND_TIME.name)
    arguments["check_links"] = "1" if call.has(_CHECK_LINKS.name) else None
    settings = {}
    if len(words := call.positionals(more=4)) > 1:
        settings[SCRIPT] = _as_script(call, arguments)
    elif misplaced := next((flag.name for flag in _SCRIPT_FLAGS if call.has(flag.name)), None):
        raise InputError(f"-{misplaced} belongs to the form `crawl [-s <url_dir>] <dir> <rounds>`")
    else:
        arguments["seeds"] = next(iter(words), None)
    arguments["index"] = _index(call)

    from nutchscrapy.crawl.arguments import Arguments

    # Before Scrapy starts, so that a mistake is reported at once.
    checked = Arguments.parse(arguments)
    if call.has("-sm") and not checked.seeds:
        _begin_crawl(call, checked.dir)

    from nutchscrapy.cli import launch

    return launch.crawl(call, arguments, settings)


def _as_script(call: Call, arguments: dict[str, str | None]) -> Script:
    """Put bin/crawl's words and options in our own terms."""
    *places, rounds = call.words
    if not re.fullmatch("-?[0-9]+", rounds):
        raise InputError("give one folder of seeds, or end with <dir> <rounds>: see `nutchscrapy crawl -h`")
    if call.has("-dir") or call.has("-depth"):
        raise InputError("give the folder and the rounds once: as words, or with -dir and -depth")
    if len(places) == 3:
        call.flags["-solr"] = [places.pop()]
    # Its -s names the seeds, and ours a setting.
    given = call.flags.get(SETTING.name, [])
    call.flags[SETTING.name] = [each for each in given if re.match(r"\w+=", each)]
    seeds = places[:-1] + [each for each in given if each not in call.flags[SETTING.name]]
    if len(seeds) > 1:
        raise InputError("the seeds are given twice")
    arguments |= {
        "seeds": next(iter(seeds), None),
        "dir": places[-1],
        "depth": rounds,
        "topN": call.text("-size-fetchlist") or arguments["topN"] or "50000",
        "workers": call.text("-num-fetchers") or call.text("-num-slaves") or arguments["workers"],
    }
    call.count("-num-tasks")
    chosen = [f"{name}={call.text(flag)}" for flag, name in _PROPERTIES.items() if call.has(flag)]
    when = call.choice("-sitemaps-from-hostdb", ("never", "once", "always"))
    if call.has("-sitemaps-from-hostdb"):
        chosen.append(f"sitemap.discovery={str(when == 'always').lower()}")
    call.flags["-D"] = ["fetcher.timelimit.mins=180", *call.defines, *chosen]
    wait = _wait(call.text("-w") or call.text("-wait"))
    return Script(wait, call.has("-hostdbupdate"), call.text("-sm"), when == "once")


def _begin_crawl(call: Call, location: str) -> None:
    """The spider wants seeds for a crawl that does not exist, and here the sitemaps stand for them."""
    from nutchscrapy.store.table import CrawlDb

    (crawl := crawl_for(call, location)).require_crawl_or_blank()
    if not crawl.exists():
        with CrawlDb.write(crawl.crawldb, create=True) as crawldb:
            crawldb.commit()


def _wait(text: str | None) -> float | None:
    if text in (None, "-1"):
        return None
    assert text is not None
    unit = text[-1].lower() if text[-1].lower() in _SECONDS else ""
    return as_number("--wait", text[: len(text) - len(unit)], 0, 1e6) * _SECONDS[unit]


def _index(call: Call) -> str | None:
    if call.has("-to") or call.has("-solr"):
        return call.text("-to") if call.one_of("-to", "-solr") == "-to" else f"solr:{call.text('-solr')}"
    return "configured" if call.has("-i") or call.has("-index") else None
