"""The folder of a whole crawl."""

from __future__ import annotations

import os

from nutchscrapy.errors import InputError
from nutchscrapy.store.files import Folder
from nutchscrapy.store.table import CrawlDb

# The depth of a run that goes on until it is stopped.
FOREVER = -1
_OUR_FOLDERS = {
    *("crawldb", "segments", "linkdb", "hostdb", "cluster", "index"),
    *("webgraphdb", "pages", "pagedb", "sitemaps", "audit", "lost+found"),
}


class CrawlFolder:
    def __init__(self, root: Folder | os.PathLike[str]) -> None:
        self.root = root if isinstance(root, Folder) else Folder(root)
        self.crawldb = self.root / "crawldb"
        self.segments = self.root / "segments"
        self.linkdb = self.root / "linkdb"
        self.hostdb = hostdb_beside(self.crawldb)
        self.cluster = self.root / "cluster"
        self.index = self.root / "index"
        self.audit = self.root / "audit"
        self.checks = self.audit / "checks"

    def exists(self) -> bool:
        return CrawlDb.exists(self.crawldb)

    def require(self) -> None:
        if not self.root.exists():
            raise InputError(f"there is no crawl at {self.root}")
        if not self.exists():
            # This names the damage if a crawldb has lost its manifest.
            CrawlDb.read(self.crawldb, missing_ok=True).close()
            raise InputError(f"{self.root} is not a crawl: it has no nutchscrapy crawldb")

    def require_crawl_or_blank(self) -> None:
        if self.root.is_file() or set(self.root.names()) - _OUR_FOLDERS:
            self.require()
        CrawlDb.read(self.crawldb, missing_ok=True).close()


def hostdb_beside(crawldb: Folder) -> Folder:
    return crawldb.parent / "hostdb"
