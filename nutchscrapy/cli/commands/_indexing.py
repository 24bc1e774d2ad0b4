"""What the commands that write to an index share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING
from urllib.parse import parse_qsl

from nutchscrapy.cli.call import Call
from nutchscrapy.cli.console import tell
from nutchscrapy.cli.project import config_for, crawl_for, folder_for
from nutchscrapy.cli.segments import DIR, SEGMENTS, GivenSegments, tell_skipped
from nutchscrapy.cli.syntax import Flag
from nutchscrapy.cli.tables import table_folder
from nutchscrapy.config import Config
from nutchscrapy.errors import InputError

if TYPE_CHECKING:
    from nutchscrapy.index.targets import Destination
    from nutchscrapy.index.update import Indexed, Indexer, Options
    from nutchscrapy.store.crawl import CrawlFolder

TO = Flag("-to", "local, a Solr or Elasticsearch URL, a .csv file, or a writer's id", "<index>", repeats=True)
NO_COMMIT = Flag("-noCommit", "leave it to the server, or to the next run, to commit")
INDEX_FLAGS = (
    DIR,
    Flag("-linkdb", "take anchors from this linkdb", "<linkdb>"),
    Flag("-nocrawldb", "index without statuses and scores"),
    Flag("-params", "parameters for Solr's update requests, or the CSV file", "k=v&k=v"),
    NO_COMMIT,
    Flag("-reindex", "send every document again"),
    Flag("-deleteGone", "has no effect: gone, redirected and duplicate pages always leave"),
    Flag("-filter", "leave out what the URL filters refuse"),
    Flag("-normalize", "normalise the documents' URLs"),
    Flag("-addBinaryContent", "add each body as binaryContent"),
    Flag("-base64", "in Base64"),
)
INDEX_FORM = f"(<crawldb> | -nocrawldb) {SEGMENTS} [-linkdb <linkdb>] [<flag>...]"


def destinations(call: Call, config: Config, typed: Sequence[str] = ()) -> list[Destination]:
    from nutchscrapy.index.targets import configured_destinations, named_destination

    typed = typed or call.flags.get(TO.name, ())
    return [named_destination(config, text) for text in typed] or configured_destinations(config)


def index(call: Call, words: Sequence[str], typed: Sequence[str] = ()) -> int:
    """`words` are a whole crawl, or a crawldb and segments."""
    call.only_with("-addBinaryContent", "-base64")
    if not (words or call.has("-nocrawldb")):
        raise InputError(f"name a crawl, or a crawldb and segments: see `nutchscrapy {call.command} -h`")

    from nutchscrapy.index.update import Indexer
    from nutchscrapy.store.crawl import CrawlFolder
    from nutchscrapy.store.table import LinkDb

    linkdb = call.text("-linkdb")
    is_alone = len(words) == 1 and not call.has(DIR.name)
    if is_alone and not call.has("-nocrawldb") and not folder_for(call, words[0]).exists():
        crawl_for(call, words[0]).require()
    if is_alone and (crawl := crawl_for(call, words[0])).exists():
        linkdb = linkdb or (crawl.linkdb.location if LinkDb.exists(crawl.linkdb) else None)
        crawldb = None if call.has("-nocrawldb") else crawl.crawldb.location
        return _run(call, typed, Indexer.update, crawl, crawldb, linkdb)
    crawldb, *named = (None, *words) if call.has("-nocrawldb") else words
    # Up to Nutch 1.3, the linkdb came second.
    if named and not linkdb and crawl_for(call, str(named[0])).root.name == "linkdb":
        linkdb = named.pop(0)
    given = GivenSegments.of(call, list(map(str, named)))
    given.require_named(lambda segment: segment.parse_version, "parsed", "parse")
    tell_skipped("Indexer", "not parsed", [segment for segment in given.all if not segment.pages])
    if crawldb is None and not given.all:
        raise InputError("there is no segment to index")
    root = table_folder(call, crawldb, "crawldb").parent if crawldb else given.all[0].folder.parent.parent
    return _run(call, typed, Indexer.update, CrawlFolder(root), crawldb, linkdb, given)


def clean(call: Call, location: str, typed: Sequence[str] = ()) -> int:
    from nutchscrapy.index.update import Indexer
    from nutchscrapy.store.crawl import CrawlFolder

    crawl = crawl_for(call, location)
    crawldb = crawl.crawldb if crawl.exists() else crawl.root
    return _run(call, typed, Indexer.clean, CrawlFolder(crawldb.parent), crawldb.location, None)


def _run(
    call: Call,
    typed: Sequence[str],
    work: Callable[[Indexer], Indexed],
    crawl: CrawlFolder,
    crawldb_at: str | None,
    linkdb_at: str | None,
    given: GivenSegments | None = None,
) -> int:
    from nutchscrapy.index.extension_points import WriterError
    from nutchscrapy.index.plan import Sources
    from nutchscrapy.index.update import Indexer, anchors_for
    from nutchscrapy.steps.job import Job
    from nutchscrapy.store.pages import Parses
    from nutchscrapy.store.segment import segments_in
    from nutchscrapy.store.table import CrawlDb, LinkDb

    config, options, status = config_for(call), _options(call), 0
    chosen = destinations(call, config, typed)
    with ExitStack() as stack:
        crawldb = (
            stack.enter_context(CrawlDb.read(table_folder(call, crawldb_at, "crawldb")))
            if crawldb_at
            else None
        )
        linkdb = (
            stack.enter_context(LinkDb.read(table_folder(call, linkdb_at, "linkdb"))) if linkdb_at else None
        )
        # A segment's neighbours are read too, so that naming an old one brings back no old page.
        folders = [segment.folder.parent for segment in given.all] if given else [crawl.segments]
        found = {segment.identity: segment for segment in given.all} if given else {}
        for folder in {folder.location: folder for folder in folders}.values():
            if folder.exists():
                stack.enter_context(folder.watched())
                found |= {segment.identity: segment for segment in segments_in(folder)}
        parses = Parses(found.values())
        only = given.all if given and len(given.all) < len(found) else None
        for destination in chosen:
            anchors = anchors_for(config, destination, parses, linkdb)
            sources = Sources(crawldb, parses, anchors, only, call.has("-normalize"), call.has("-filter"))
            try:
                with Job(config) as job:
                    result = work(Indexer(job, crawl, destination, sources, options))
            except WriterError as error:
                if destination is chosen[-1]:
                    raise
                tell(f"Indexer: {error}")
                status = 1
            else:
                tell(f"Indexer: {result}")
                status |= bool(result.refused)
    return status


def _options(call: Call) -> Options:
    from nutchscrapy.index.update import Options

    try:
        params = dict(parse_qsl(call.text("-params") or "", keep_blank_values=True, strict_parsing=True))
    except ValueError:
        raise InputError("-params needs name=value, with & between two") from None
    return Options(
        commit=not call.has(NO_COMMIT.name),
        again=call.has("-reindex"),
        binary="base64" if call.has("-base64") else "text" if call.has("-addBinaryContent") else "",
        params=params,
        tell=tell,
    )
