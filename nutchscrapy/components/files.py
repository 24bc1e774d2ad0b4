"""The download handler for `file:`, which reads only within the folders of the crawl's seeds."""

from __future__ import annotations

import asyncio
import os
import stat
from email.utils import formatdate
from html import escape
from mimetypes import guess_type
from pathlib import Path
from typing import TYPE_CHECKING, Self
from urllib.parse import quote, unquote_to_bytes, urlsplit

from scrapy.http import Headers, Response
from scrapy.responsetypes import responsetypes

from nutchscrapy.components.refusals import Skipped
from nutchscrapy.components.wiring import parts_of
from nutchscrapy.net.body import SIZE_LIMIT, body_limit
from nutchscrapy.store.table import CrawlDb

if TYPE_CHECKING:
    from scrapy import Request
    from scrapy.crawler import Crawler

    from nutchscrapy.store.segment import Segment


class FileDownloadHandler:
    # It must hear of the first fetch list.
    lazy = False

    def __init__(self, crawler: Crawler) -> None:
        self._fetcher = parts_of(crawler).fetcher
        self._limit = body_limit(self._fetcher.config)
        self._folders: set[Path] | None = None
        self._fetcher.spider.before_list.append(self._before_list)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    async def close(self) -> None:
        """No file stays open."""

    async def download_request(self, request: Request) -> Response:
        try:
            return await asyncio.to_thread(self._read, request)
        except (FileNotFoundError, NotADirectoryError, ValueError):  # the last is for a NUL in the name
            return Response(request.url, status=404)
        except PermissionError:
            return Response(request.url, status=403)

    async def _before_list(self, segment: Segment) -> None:
        if self._folders is None:
            self._folders = await self._fetcher.steps.run(self._seed_folders, segment)

    def _seed_folders(self, segment: Segment) -> set[Path]:
        job = self._fetcher.job
        with job.queries(segment) as db, CrawlDb.read(segment.crawldb_folder, missing_ok=True) as crawldb:
            injected = "seed and url like 'file:%'"
            seeds = db.execute(f"select url from {crawldb.rows()} where {injected}").fetchall()
        paths = (_real_path(url) for (url,) in seeds if "%00" not in url)
        # A seed that has vanished must not open up the folder above it.
        return {path.parent if os.path.isfile(path) else path for path in paths}  # noqa: PTH113

    def _read(self, request: Request) -> Response:
        url, path = request.url, _real_path(request.url)
        if (self._folders or set()).isdisjoint((path, *path.parents)):
            raise Skipped("outside the folders of the file: seeds")
        status = path.stat()
        if stat.S_ISDIR(status.st_mode):
            headers, body = Headers({"Content-Type": "text/html; charset=utf-8"}), _listing(url, path)
        elif stat.S_ISREG(status.st_mode):
            etag = f'"{status.st_mtime_ns:x}-{status.st_size:x}"'
            headers = Headers({"ETag": etag, "Last-Modified": formatdate(status.st_mtime, usegmt=True)})
            if request.headers.get("If-None-Match") == etag.encode():
                return Response(url, status=304, headers=headers)
            declared, compression = guess_type(path)
            if declared and not compression:
                headers["Content-Type"] = declared
            with path.open("rb") as file:
                body = file.read(min(status.st_size, self._limit) + 1)
        else:
            raise Skipped("neither a file nor a folder")
        flags = [SIZE_LIMIT] if len(body) > self._limit else None
        kind = responsetypes.from_args(headers, url, body=body)
        return kind(url, headers=headers, body=body[: self._limit], flags=flags)


def _path(url: str) -> Path:
    return Path(os.fsdecode(unquote_to_bytes(urlsplit(url).path)))


def _real_path(url: str) -> Path:
    return Path(os.path.realpath(_path(url)))


def _listing(url: str, folder: Path) -> bytes:
    base, links = url.partition("?")[0].removesuffix("/"), []
    with os.scandir(folder) as entries:
        for entry in sorted(entries, key=lambda entry: entry.name):
            is_folder = os.path.isdir(entry)  # noqa: PTH112
            if is_folder and entry.is_symlink() and _is_loop(Path(os.path.realpath(entry)), _path(url)):
                continue
            href = f"{base}/{quote(os.fsencode(entry.name))}{'/' * is_folder}"
            links.append(f'<li><a href="{escape(href)}">{escape(entry.name)}</a></li>\n')
    title = f"Index of {escape(str(_path(url)))}"
    page = f"<!doctype html><title>{title}</title><h1>{title}</h1>\n<ul>\n{''.join(links)}</ul>"
    return page.encode(errors="replace")


def _is_loop(target: Path, way_here: Path) -> bool:
    return any(Path(os.path.realpath(step)) == target for step in (way_here, *way_here.parents))
