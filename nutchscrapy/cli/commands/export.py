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
    "twin": "that their canonical URL repeats (-keepDuplicates keeps them)",
    "not found": "that only say they were not found (-keepGone keeps them)",
    "noindex": "marked noindex",
    "opted out": "with an AI opt-out",
    "unchanged": "that the earlier export has",
    "unmatched": "not meeting -where",
    "unparsed": "not parsed (-with body and -format warc keep them)",
    "bodiless": "with no stored body",
}

SYNTAX = Syntax(
    Group.MOVE,
    "write the newest version of each page as JSONL, Parquet, Markdown or WARC",
    (f"<dir> <out_dir> [-format {'|'.join(_ADDABLE)}] [-chunks] [-since <earlier_out_dir>] [<flag>...]",),
    "crawl out -format markdown -where \"language = 'en'\"",
    (
        Flag("-format", "jsonl (the default), parquet, markdown or warc", "<format>"),
        Flag("-chunks", "write each page's sections as Markdown of bounded size (export.chunk.characters)"),
        Flag("-since", "write only what differs from this export, and deleted.jsonl", "<earlier_out_dir>"),
        Flag("-skipOptOuts", "leave out pages with an AI opt-out, such as noai"),
        Flag("-where", "only pages that meet this SQL condition", "<condition>"),
        Flag("-with", "add the columns markdown, headers or body, or language", "<column>,...", repeats=True),
        Flag("-shardSize", "pages in each shard (export.shard.pages)", "N"),
        Flag("-gzip", "compress JSONL"),
        *(Flag(flag, f"keep pages {_LEFT_OUT[reason]}") for reason, flag in _KEEPING.items()),
    ),
)


def run(call: Call) -> None:
    location, out = call.positionals("<dir>", "<out_dir>")
    layout = call.choice("-format", tuple(_ADDABLE))
    added = tuple(" ".join(call.flags.get("-with", [])).lower().replace(",", " ").split())
    if (as_chunks := call.has("-chunks")) and layout not in ("jsonl", "parquet"):
        raise InputError(f"-chunks does not work with -format {layout}: choose jsonl or parquet")
    taker, addable = ("-chunks", ("language",)) if as_chunks else (layout, _ADDABLE[layout])
    if refused := [name for name in added if name not in addable]:
        raise InputError(f"-with cannot add {refused[0]!r}: {taker} takes {', '.join(addable) or 'none'}")
    if call.has("-gzip") and layout in ("parquet", "markdown"):
        raise InputError(f"-gzip does not work with -format {layout}")
    if (shard_pages := call.count("-shardSize") or 0) > MOST_SHARD_PAGES:
        raise InputError(f"-shardSize is {shard_pages}, but must be at most {MOST_SHARD_PAGES}")

    from nutchscrapy.exporting.export import Wanted, export
    from nutchscrapy.steps.job import Job

    config = config_for(call)
    kept = frozenset(reason for reason, flag in _KEEPING.items() if call.has(flag))
    since = folder_for(call, call.text("-since") or "") if call.has("-since") else None
    where, compressed = call.text("-where") or "", call.has("-gzip")
    wanted = Wanted(layout, added, where, kept, compressed, as_chunks, since, call.has("-skipOptOuts"))
    with Job(replace(config, shard_pages=shard_pages or config.shard_pages)) as job:
        done = export(job, crawl_for(call, location), folder_for(call, out), wanted)
    written = f"{counted(done.chunks, 'chunk')} of " * as_chunks + counted(done.pages, "page")
    tell(f"Export: {written} in {counted(done.shards, 'shard')} written to {out}")
    if since:
        tell(f"Export: deleted.jsonl lists {counted(done.deleted, 'chunk' if as_chunks else 'page')}")
    for reason, count in done.left_out.most_common():
        flag = f" ({_KEEPING[reason]} keeps them)" if reason in _KEEPING else ""
        tell(f"Export: left out {counted(count, 'page')} {_LEFT_OUT[reason]}{flag}")
    if done.opted_out:
        tell(f"Export: kept {counted(done.opted_out, 'page')} with an AI opt-out (-skipOptOuts omits them)")
