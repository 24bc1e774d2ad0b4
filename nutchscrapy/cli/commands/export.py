"""The export command."""

from __future__ import annotations

from dataclasses import replace

from nutchscrapy.cli.call import Call
from nutchscrapy.cli.console import tell
from nutchscrapy.cli.project import config_for, crawl_for, folder_for
from nutchscrapy.cli.syntax import Flag, Group, Syntax
from nutchscrapy.config.areas.exporting import MOST_SHARD_PAGES
from nutchscrapy.errors import InputError
from nutchscrapy.text import counted

# Each format, and the columns that -with can add to it.
_ADDABLE = {
    "jsonl": ("language", "markdown", "headers", "body"),
    "parquet": ("language", "markdown", "headers", "body"),
    "markdown": ("language",),
    "warc": (),
}
_KEEPING = {"duplicate": "-keepDuplicates", "gone": "-keepGone", "noindex": "-keepNoindex"}
_LEFT_OUT = {
    "duplicate": "with the same content as another",
    "gone": "now gone, redirected or not in the crawldb",
    "noindex": "marked noindex",
    "unmatched": "not meeting -where",
    "unparsed": "not parsed (-with body and -format warc keep them)",
    "bodiless": "with no stored body",
}

SYNTAX = Syntax(
    Group.MOVE,
    "write the newest version of each page as JSONL, Parquet, Markdown or WARC",
    (f"<dir> <out_dir> [-format {'|'.join(_ADDABLE)}] [-where <condition>] [-with <column>,...] [-keep...]",),
    "crawl out -format markdown -where \"language = 'en'\"",
    (
        Flag("-format", "jsonl (the default), parquet, markdown or warc", "<format>"),
        Flag("-where", "only pages that meet this SQL condition", "<condition>"),
        Flag("-with", "add the columns language, markdown, headers or body", "<column>,...", repeats=True),
        Flag("-shardSize", "pages in each shard (export.shard.pages)", "N"),
        Flag("-gzip", "compress JSONL"),
        *(Flag(flag, f"keep pages {_LEFT_OUT[reason]}") for reason, flag in _KEEPING.items()),
    ),
)


def run(call: Call) -> None:
    location, out = call.positionals("<dir>", "<out_dir>")
    layout = call.choice("-format", tuple(_ADDABLE))
    added = tuple(" ".join(call.flags.get("-with", [])).lower().replace(",", " ").split())
    if refused := [name for name in added if name not in _ADDABLE[layout]]:
        raise InputError(
            f"-with cannot add {refused[0]!r}: {layout} takes {', '.join(_ADDABLE[layout]) or 'none'}"
        )
    if call.has("-gzip") and layout in ("parquet", "markdown"):
        raise InputError(f"-gzip does not work with -format {layout}")
    if (shard_pages := call.count("-shardSize") or 0) > MOST_SHARD_PAGES:
        raise InputError(f"-shardSize is {shard_pages}, but must be at most {MOST_SHARD_PAGES}")

    from nutchscrapy.exporting.export import Wanted, export
    from nutchscrapy.steps.job import Job

    config = config_for(call)
    kept = frozenset(reason for reason, flag in _KEEPING.items() if call.has(flag))
    wanted = Wanted(layout, added, call.text("-where") or "", kept, call.has("-gzip"))
    with Job(replace(config, shard_pages=shard_pages or config.shard_pages)) as job:
        pages, shards, left_out = export(job, crawl_for(call, location), folder_for(call, out), wanted)
    tell(f"Export: {counted(pages, 'page')} in {counted(shards, 'shard')} written to {out}")
    for reason, count in left_out.most_common():
        flag = f" ({_KEEPING[reason]} keeps them)" if reason in _KEEPING else ""
        tell(f"Export: left out {counted(count, 'page')} {_LEFT_OUT[reason]}{flag}")
