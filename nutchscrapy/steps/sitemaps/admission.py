"""Which of a sitemap's entries may enter the crawl, and with what score and interval."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import lru_cache, reduce

import pyarrow as pa
import pyarrow.compute as pc

from nutchscrapy.steps.job import Job
from nutchscrapy.steps.sitemaps.formats import Entry, changed_at
from nutchscrapy.steps.sitemaps.listing import Sitemap
from nutchscrapy.urls.allowed import are_allowed
from nutchscrapy.urls.hosts import authority_of, host_of, origin_of, www_twin
from nutchscrapy.urls.resolve import resolve
from nutchscrapy.urls.scope import Scope

ENTRIES = pa.schema(
    {
        "url": pa.string(),
        "score": pa.float32(),
        "interval": pa.int32(),
        "changed": pa.int64(),
        "seed": pa.bool_(),
        "vouched": pa.bool_(),
        "parent": pa.string(),
        # When the pass began that read the sitemap.
        "listed_at": pa.int64(),
    }
)
OUTSIDE = "outside the sitemap's host or folder"

_DEFAULT_PRIORITY = 0.5
_LONGEST_URL = 2048
_SECONDS = {
    "always": 1,
    "hourly": 3600,
    "daily": 86_400,
    "weekly": 604_800,
    "monthly": 2_592_000,
    "yearly": 31_536_000,
    "never": 2**31 - 1,
}


class Admission:
    def __init__(self, job: Job, scope: Scope | None, domains: Collection[str], now: int) -> None:
        self._job, self._scope, self._domains, self._now = job, scope, domains, now
        least, most = job.config.adaptive_min, job.config.adaptive_max
        self._intervals = {
            word: int(min(max(seconds, least), most, _SECONDS["never"])) for word, seconds in _SECONDS.items()
        }

    def pages(self, sitemap: Sitemap, entries: Sequence[Entry], is_private: bool) -> tuple[pa.Table, int]:
        """Rows of ENTRIES, and how many entries lay outside the sitemap's places."""
        config, dropped = self._job.config, self._job.dropped
        locations, dates, frequencies, priorities = zip(*entries, strict=True)
        urls, reasons = self._job.rules.clean(
            _absolute(sitemap.url, locations),
            normalize=config.sitemap_normalize,
            filter=config.sitemap_filter,
        )
        for reason, count in zip(*reasons.drop_null().value_counts().flatten(), strict=True):
            dropped[f"sitemap: {reason}"] += count.as_py()
        columns = [
            urls.cast(pa.string()),
            [_score(priority) for priority in priorities],
            [word and self._intervals.get(word.strip().lower()) for word in frequencies],
            [date and changed_at(date, self._now) for date in dates],
        ]
        rows = pa.table(columns, schema=pa.schema(list(ENTRIES)[:4])).filter(urls.is_valid())

        def keep(rows: pa.Table, test: pa.Array, reason: str) -> pa.Table:
            if refused := len(rows) - len(kept := rows.filter(test)):
                dropped[f"sitemap: {reason}"] += refused
            return kept

        rows = keep(rows, pc.starts_with(rows["url"], "http"), "not a web page")
        rows = keep(rows, pc.less_equal(pc.binary_length(rows["url"]), _LONGEST_URL), "too long a URL")
        is_inside, listed = _within(rows["url"], places_of(sitemap)), len(rows)
        rows = rows.append_column("seed", pc.and_(is_inside, sitemap.seed))
        if config.sitemap_strict:
            rows = keep(rows, is_inside, OUTSIDE)
        outside = listed - len(rows)
        if self._scope and len(rows):
            is_admitted = self._scope.admits(rows["url"].combine_chunks())
            rows = keep(rows, pc.or_(is_admitted, rows["seed"]), "out of scope")
        if self._domains and len(rows):
            is_allowed = are_allowed(rows["url"].combine_chunks(), self._domains)
            rows = keep(rows, pc.or_(is_allowed, rows["seed"]), "outside allowed_domains")
        constants = [pa.repeat(value, len(rows)) for value in (is_private, sitemap.url, self._now)]
        return pa.table([*rows.columns, *constants], schema=ENTRIES), outside

    def sitemaps(
        self, parent: Sitemap, locations: Sequence[str], is_private: bool, kind: str
    ) -> tuple[list[Sitemap], int]:
        """Those that a robots.txt, an index or a redirect leads to, and how many an index may not name."""
        config, rules = self._job.config, self._job.rules
        places = places_of(parent)
        sites = {place.partition("/")[0] for place in places}
        level, hops = (parent.level, parent.hops + 1) if kind == "redirect" else (parent.level + 1, 0)
        # Normalisers are for pages: one that drops the query would make a site's sitemaps one.
        urls, _ = rules.clean(_absolute(parent.url, locations), normalize=False, filter=False)
        found, outside = [], 0
        for url in dict.fromkeys(urls.drop_null().to_pylist()):
            is_foreign = authority_of(url) not in sites
            if is_foreign and kind == "index" and config.sitemap_strict:
                outside += 1
            # The filters are for pages too, but they also say which other hosts may be contacted.
            elif url.startswith("http") and not (is_foreign and self._is_refused(url)):
                vouched = is_private or (parent.vouched and origin_of(url) == origin_of(parent.url))
                found.append(Sitemap(url, host_of(url), places, level, hops, parent.seed, vouched))
        return found, outside

    def _is_refused(self, url: str) -> bool:
        rejection = self._job.rules.rejection
        is_refused = bool(rejection(url.replace(".gz", "")) and rejection(origin_of(url) + "/"))
        if is_refused := is_refused and self._job.config.sitemap_filter:
            self._job.dropped["sitemap: on a host that the URL filters refuse"] += 1
        return is_refused


def places_of(sitemap: Sitemap) -> list[str]:
    """Without the scheme, so that a site that has moved to https keeps its sitemap."""
    folder = sitemap.url.partition("://")[2].partition("?")[0].rpartition("/")[0] + "/"
    # The rule about folders keeps one author on a host from listing another's pages. The user may list any.
    own = authority_of(sitemap.url) + "/" if sitemap.seed and not sitemap.level else folder
    return sorted({own, www_twin(own), *sitemap.places})


def _within(urls: pa.ChunkedArray, places: Sequence[str]) -> pa.Array:
    starts = [scheme + place for place in places for scheme in ("http://", "https://")]
    return reduce(pc.or_, (pc.starts_with(urls, start) for start in starts))


def _absolute(base: str, locations: Sequence[str]) -> pa.Array:
    urls = (each if each.startswith(("http://", "https://")) else resolve(base, each) for each in locations)
    return pa.array(urls, pa.string())


@lru_cache(maxsize=1024)
def _score(priority: str | None) -> float:
    try:
        score = float((priority or "").replace(",", "."))
    except ValueError:
        return _DEFAULT_PRIORITY
    return score if 0 < score <= 1 else _DEFAULT_PRIORITY
