"""The scoring filters that are switched on, run in order at each step."""

from __future__ import annotations

from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any, Protocol

import pyarrow as pa
import pyarrow.compute as pc

from nutchscrapy.config import Config
from nutchscrapy.plugins import PluginError, blaming
from nutchscrapy.scoring.extension_points import SCORING_FILTERS
from nutchscrapy.scoring.filters import Depth, replaced


class ScoringFilter(Protocol):
    """A plug-in has any of these methods. Each takes a row, whose columns are attributes, and gives a score.

    The same name with an `s` takes and gives whole Arrow columns. A plain function is a `link_score`.
    """

    def seed_score(self, seed: Any) -> float:
        """In inject: `url`, `score`, `metadata`."""

    def link_score(self, page: Any, link: Any) -> float | None:
        """After parsing: what a link brings its target. None keeps it out of the crawldb.

        `page` has `url`, `title`, `text`, `score`, `depth`, `metadata` and `parse_metadata`; `link` has
        `to_url`, `anchor`, `internal`, and `score` as the filters before have left it.
        """

    def new_score(self, record: Any) -> float:
        """In updatedb: `url`, `old_score`, `best_link`, and `score`, the old one plus all its new links."""

    def sort_value(self, record: Any) -> float:
        """In generate: a due crawldb row, and `sort_value` so far. The highest go first."""


_HOOKS = ("seed_score", "link_score", "new_score", "sort_value")
_OTHER_PARTS = ("distribute", "sort_factor")


class Scoring:
    def __init__(self, config: Config) -> None:
        self._depth = Depth(config)
        self.filters = SCORING_FILTERS.build_all(config, map(_plugin_id, config.scoring_order))
        if config.scoring_order:
            wanted = set(map(_plugin_id, config.scoring_order))
            self.filters = {name: each for name, each in self.filters.items() if name in wanted}
        for name, plugin in self.filters.items():
            if not any(
                hasattr(plugin, part) for hook in _HOOKS for part in (hook, hook + "s", *_OTHER_PARTS)
            ):
                if not callable(plugin):
                    raise PluginError(f"the scoring filter {name} has none of {', '.join(_HOOKS)}")
                self.filters[name] = SimpleNamespace(link_score=plugin)

    def has(self, hook: str) -> bool:
        return any(hasattr(plugin, hook) or hasattr(plugin, hook + "s") for plugin in self.filters.values())

    @property
    def sort_sql(self) -> str:
        """The sort value as far as SQL can give it, so that generate need not hand us every row."""
        factors = (getattr(plugin, "sort_factor", "") for plugin in self.filters.values())
        return " * ".join(["score", *filter(None, factors)])

    def distribute(self, pages: pa.Table, links: pa.Table) -> pa.Table:
        """`links["page"]` is a row of `pages`. A link whose score is null does not reach the crawldb."""
        for name, plugin in self.filters.items():
            with blaming(name):
                if hasattr(plugin, "distribute"):
                    links = plugin.distribute(pages, links)
                    continue
                if hasattr(plugin, "link_scores"):
                    given = plugin.link_scores(pages, links)
                elif hasattr(plugin, "link_score"):
                    sources = list(as_records(pages))
                    given = [
                        None if link.score is None else plugin.link_score(sources[link.page], link)
                        for link in as_records(
                            links.select(["page", "to_url", "anchor", "internal", "score"])
                        )
                    ]
                else:
                    continue
                links = replaced(links, score=_scores(given, len(links), may_drop=True))
        return self._depth.distribute(pages, links)

    def apply(self, hook: str, rows: pa.Table, column: str) -> pa.Table:
        """Pass one column of the rows through every filter that has the hook."""
        for name, plugin in self.filters.items():
            with blaming(name):
                if hasattr(plugin, hook + "s"):
                    rows = replaced(rows, **{column: _scores(getattr(plugin, hook + "s")(rows), len(rows))})
                elif hasattr(plugin, hook):
                    given = list(map(getattr(plugin, hook), as_records(rows)))
                    rows = replaced(rows, **{column: _scores(given, len(rows))})
        return rows


def as_records(table: pa.Table) -> Iterator[SimpleNamespace]:
    maps = [column.name for column in table.schema if pa.types.is_map(column.type)]
    for batch in table.to_batches(4096):
        for row in batch.to_pylist():
            yield SimpleNamespace(**row | {name: dict(row[name] or ()) for name in maps})


def _scores(given: Any, count: int, *, may_drop: bool = False) -> pa.Array:
    column = given if isinstance(given, pa.Array | pa.ChunkedArray) else pa.array(given, pa.float64())
    scores = pc.cast(column, pa.float32(), safe=False)
    if len(scores) != count:
        raise ValueError(f"it gave {len(scores)} scores for {count} rows")
    if (scores.null_count and not may_drop) or pc.all(pc.is_finite(scores)).as_py() is False:
        raise ValueError("a score must be a finite number")
    return scores


def _plugin_id(name: str) -> str:
    """`scoring.filter.order` holds Java classes, such as org.apache.nutch.scoring.opic.OPICScoringFilter."""
    if not name.startswith("org.apache.nutch.scoring."):
        return name
    package = name.split(".")[4]
    return package if package == "urlmeta" else f"scoring-{package}"
