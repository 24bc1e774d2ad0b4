"""Apache Nutch's crawl cycle as a Scrapy extension."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from nutchscrapy.addon import Addon
from nutchscrapy.version import __version__ as __version__

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

    from nutchscrapy.spiders.nutch import NutchSpider

__all__ = ["Addon", "NutchSpider", "open"]

# Arrow's own allocator keeps over 100 MB that nothing else can use, and is no faster here.
os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
# Otherwise the threads of numpy's OpenBLAS spin for a tenth of a second as it loads.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")


def open(crawl: str | os.PathLike[str]) -> DuckDBPyConnection:
    """Return a DuckDB connection that holds the crawl's views, as the crawl is at this moment.

    A remote crawl is reached with the settings of the project in the present folder, as by any command.
    """
    # Every `scrapy` command imports this package.
    from nutchscrapy.audit.view import with_audit
    from nutchscrapy.cli.call import Call
    from nutchscrapy.cli.project import crawl_for
    from nutchscrapy.store.views import open_crawl

    found = crawl_for(Call("open"), os.fspath(crawl))
    return with_audit(open_crawl(found.root), found)


def __getattr__(name: str) -> object:
    if name != "NutchSpider":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from nutchscrapy.spiders.nutch import NutchSpider  # imports Scrapy, which most commands do without

    return NutchSpider
