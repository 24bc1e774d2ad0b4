"""Scrapy's feeds in a crawl that can be killed and resumed."""

from __future__ import annotations

import bz2
import csv
import fcntl
import gzip
import itertools
import logging
import lzma
import os
import re
import socket
import zlib
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from weakref import WeakKeyDictionary

from scrapy.extensions.postprocessing import Bz2Plugin, GzipPlugin, LZMAPlugin, PostProcessingManager
from scrapy.utils.misc import load_object
from w3lib.url import file_uri_to_path

from nutchscrapy.components import scrapy_private
from nutchscrapy.errors import InputError

if TYPE_CHECKING:
    from scrapy.crawler import Crawler
    from scrapy.extensions.feedexport import FeedSlot
    from scrapy.settings import BaseSettings

logger = logging.getLogger("nutchscrapy")

_LINE_FORMATS = ("jsonlines", "jsonl", "jl", "csv")
_NAMES_A_FILE = re.compile(r"(s3|gs|ftps?|file):|(?!\w+:)")
_BLOCK = 65_536
_COMPRESSED_BLOCK = 4096


class Past(NamedTuple):
    """What earlier runs have left in the crawl."""

    is_resumed: bool
    has_pages: bool
    # Whether this run will pass over pages that are done. It may read the whole crawldb.
    skips_done_pages: Callable[[], bool]


class _Codec(NamedTuple):
    open: Callable[..., Any]
    decompressor: Callable[[], Any]


_CODECS = {
    GzipPlugin: _Codec(gzip.open, lambda: zlib.decompressobj(zlib.MAX_WBITS | 16)),
    Bz2Plugin: _Codec(bz2.open, bz2.BZ2Decompressor),
    LZMAPlugin: _Codec(lzma.open, lzma.LZMADecompressor),
}


def feed_flusher(crawler: Crawler) -> Callable[[], None]:
    """Scrapy flushes its feed files only when the spider closes."""
    if not crawler.settings["FEEDS"]:
        return lambda: None
    from scrapy.extensions.feedexport import FeedExporter

    exporter = crawler.get_extension(FeedExporter)
    flushed: WeakKeyDictionary[FeedSlot, int] = WeakKeyDictionary()

    def flush() -> None:
        for slot in exporter.slots if exporter else ():
            file: Any = slot.file
            if isinstance(file, PostProcessingManager):
                if scrapy_private.is_exporting(slot) and flushed.get(slot, 0) != slot.itemcount:
                    flushed[slot] = slot.itemcount
                    _flush_through(file)
            elif file is not None and not file.closed:
                file.flush()

    return flush


def _flush_through(manager: PostProcessingManager) -> None:
    if _codec(manager.feed_options):
        # Only a stream that has ended can be read back and appended to. Readers join consecutive ones.
        manager.head_plugin.close()
        manager.file.flush()
        scrapy_private.restart_postprocessing(manager)
        return
    stage = manager.head_plugin
    while stage is not None and stage is not manager.file:
        if flush := getattr(getattr(stage, "gzipfile", stage), "flush", None):
            flush()
        stage = getattr(stage, "file", None)
    manager.file.flush()


def claim_feeds(settings: BaseSettings, spider: str, resources: ExitStack) -> None:
    """Workers that share a folder must not share a file, so the second writes items-2.jsonl."""
    feeds = {}
    for uri, options in settings.getdict("FEEDS").items():
        if path := _local_path(str(uri).replace("%(name)s", spider)):
            path.parent.mkdir(parents=True, exist_ok=True)
            stem, dot, suffixes = path.name.partition(".")
            others = (path.with_name(f"{stem}-{number}{dot}{suffixes}") for number in itertools.count(2))
            free = next(each for each in itertools.chain([path], others) if _claim(each, resources))
            if free != path:
                logger.info("Another worker is writing %s, so this one's items go to %s", path, free)
                uri = str(free)
        elif _NAMES_A_FILE.match(str(uri)):
            # It cannot be locked, and the last worker to close would replace the others' items.
            uri = re.sub(r"(?=(\.[^/]*)?$)", f"-{socket.gethostname()}-{os.getpid()}", str(uri), count=1)
        feeds[uri] = options
    del settings["FEEDS"]
    settings.set("FEEDS", feeds, "cmdline")


def _claim(path: Path, resources: ExitStack) -> bool:
    if path.exists() and not path.is_file():
        return True
    file = resources.enter_context(path.open("ab"))
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def prepare_feeds(settings: BaseSettings, spider: str, past: Past) -> None:
    """A page that is done yields no item again, so no feed may drop the items it has or will be given."""
    feeds = settings.getdict("FEEDS")
    appended = {}
    for uri, options in feeds.items():
        if (path := _local_path(str(uri).replace("%(name)s", spider))) and path.is_file():
            options = {"format": path.suffix.removeprefix("."), **options}
            if _appends(path, options, settings, past):
                appended[uri] = path, options
    for uri, (path, options) in appended.items():
        if past.is_resumed:
            _drop_torn_end(path, options)
        if options["format"] == "csv":
            options |= _same_columns(path, options, settings)
        options.pop("overwrite", None)
        feeds[uri] = options | {"mode": "append"}
    if appended:
        del settings["FEEDS"]
        settings.set("FEEDS", feeds, "cmdline")


def _appends(path: Path, options: dict[str, Any], settings: BaseSettings, past: Past) -> bool:
    """Whether an existing file is to be added to. Raise if that and overwriting would both lose items."""
    own_mode = options.get("mode") or {True: "overwrite", False: "append"}.get(options.get("overwrite", ""))
    mode, has_items = own_mode or settings["FEED_MODE"], bool(path.stat().st_size)
    is_continued = past.is_resumed or past.has_pages
    if mode == "overwrite":
        if has_items and past.skips_done_pages():
            everything = "" if past.is_resumed else ", or -a refetch=all or -a replay=1 for every item again"
            raise InputError(
                f"overwriting {path} would lose the items of the pages that are already done: "
                f"use -o {path}, which appends{everything}"
            )
        return False
    # A new project's FEED_MODE is "create", but the file of a crawl that goes on is that crawl's own.
    if mode == "create" and has_items and (own_mode or not is_continued):
        raise InputError(f"{path} exists and the feed's mode is 'create': remove it, or use another file")
    if options["format"] in ("json", "xml") and has_items and is_continued:
        raise InputError(f"{path} cannot be appended to: use -o with another file, best a .jsonl one")
    return True


def _local_path(uri: str) -> Path | None:
    """A name with %(time)s in it is new for each process, so is left out."""
    if re.search(r"%\(|^(?!file:)\w+:", uri):
        return None
    return Path(file_uri_to_path(uri) if uri.startswith("file:") else uri)


def _codec(options: dict[str, Any]) -> _Codec | None:
    """The compression of a feed whose only post-processing is one of Scrapy's own plugins."""
    plugins = list(options.get("postprocessing") or ())
    if len(plugins) != 1 or options.get("lzma_format") not in (None, lzma.FORMAT_XZ):
        return None
    return _CODECS.get(load_object(plugins[0]))


def _same_columns(path: Path, options: dict[str, Any], settings: BaseSettings) -> dict[str, Any]:
    """The options with which new rows fit under the header that a CSV file has."""
    given, codec = options.get("item_export_kwargs", {}), _codec(options)
    if not given.get("include_headers_line", True) or (options.get("postprocessing") and not codec):
        return {}
    dialect = {name: value for name, value in given.items() if name == "dialect" or hasattr(csv.excel, name)}
    encoding = options.get("encoding") or settings["FEED_EXPORT_ENCODING"] or "utf-8"
    try:
        with (codec.open if codec else open)(path, "rt", encoding=encoding, newline="") as file:
            header: list[str] = next(csv.reader(file, **dialect), [])
    except (csv.Error, EOFError, OSError, UnicodeError, lzma.LZMAError, zlib.error) as error:
        raise InputError(f"{path} cannot be appended to, since its header is unreadable: {error}") from error
    if not header:
        return {}
    header[0] = header[0].removeprefix("\ufeff")
    fields = options.get("fields") or settings.getdictorlist("FEED_EXPORT_FIELDS")
    names = {title: name for name, title in fields.items()} if isinstance(fields, Mapping) else {}
    return {
        "fields": [names.get(title, title) for title in header],
        "item_export_kwargs": {**given, "include_headers_line": False},
    }


def _drop_torn_end(path: Path, options: dict[str, Any]) -> None:
    """What a kill has cut short belongs to pages that are not done."""
    if codec := _codec(options):
        _drop_torn_stream(path, codec)
    elif options["format"] in _LINE_FORMATS and not options.get("postprocessing"):
        _drop_torn_line(path, b"\r\n" if options["format"] == "csv" else b"\n")


def _drop_torn_stream(path: Path, codec: _Codec) -> None:
    with path.open("r+b") as file:
        end, reader = 0, codec.decompressor()
        while block := file.read(_COMPRESSED_BLOCK):
            try:
                reader.decompress(block)
            except (OSError, lzma.LZMAError, zlib.error) as error:
                raise InputError(f"{path} cannot be appended to, since it is damaged: {error}") from error
            if reader.eof:
                end, reader = file.seek(-len(reader.unused_data), os.SEEK_CUR), codec.decompressor()
        file.truncate(end)


def _drop_torn_line(path: Path, line_end: bytes) -> None:
    with path.open("r+b") as file:
        end = file.seek(0, os.SEEK_END)
        while end:
            start = max(0, end - _BLOCK)
            file.seek(start)
            if (last := file.read(end - start + 1).rfind(line_end)) >= 0:
                end = start + last + len(line_end)
                break
            end = start
        file.truncate(end)
