"""What segments bring to the crawldb, cut by partition: their attempts, and the totals of their links."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from nutchscrapy.status import Status
from nutchscrapy.steps import upkeep
from nutchscrapy.steps.executor import Source, Step
from nutchscrapy.steps.fetchlist import is_held, stops_redirects
from nutchscrapy.steps.links import gather_targets, targets_of
from nutchscrapy.steps.mergesegs import unapplied_rows
from nutchscrapy.steps.scope import keep_inside, scope_in, widen
from nutchscrapy.store import sql
from nutchscrapy.store.exchange import Exchange, Piece
from nutchscrapy.store.segment import Part, Segment, rows_of
from nutchscrapy.store.table import CrawlDb
from nutchscrapy.urls.scope import Scope

_REDIRECTED = f"outcome in ({Status.FETCH_REDIR_TEMP}, {Status.FETCH_REDIR_PERM})"
_FETCH_DETAILS = (
    *("etag", "last_modified", "content_signal", "marks_crc32"),
    *("protocol_status", "http_status", "response_ms", "content_type"),
)


@dataclass(frozen=True, slots=True)
class News:
    """Reads from segments what the crawldb has not had."""

    # For each segment, the version of its parse that the crawldb has seen.
    seen: dict[str, int]
    normalize: bool
    filter: bool

    @property
    def renames(self) -> bool:
        return self.normalize or self.filter

    def newest(self, db: sql.Database, attempts: Piece) -> str:
        """A temporary table with one attempt for each URL. Those that were renamed meet only here."""
        return attempts.load(db, _newest if self.renames else None)

    def listed(self, step: Step[CrawlDb], segments: list[Segment]) -> str:
        return f"select * exclude ({', '.join(_FETCH_DETAILS)}) from {rows_of(segments, 'generate')}"

    def fetches(self, step: Step[CrawlDb], segments: list[Segment]) -> str:
        again = ", ".join(["''", *(sql.quote(each.name) for each in segments if each.identity in self.seen)])
        return f"""
            select segment, url, {", ".join(_FETCH_DETAILS)}, status as outcome, fetch_time as time,
                segment in ({again}) as again
            from {unapplied_rows(segments, "fetch", self.seen)}
            where status = {Status.FETCH_SUCCESS} or not {is_held(step.db, segments)}"""

    def parses(self, step: Step[CrawlDb], segments: list[Segment]) -> str:
        keys = ", ".join(map(sql.quote, step.job.config.parse_metadata_keys))
        copied = f"map_from_entries(list_filter(map_entries(metadata), lambda entry: entry.key in ({keys})))"
        return f"""
            select segment, url, signature as new_signature, parsed, content_hash as new_content_hash,
                is_shell, {copied if keys else "null::map(varchar, varchar)"} as parse_metadata
            from {rows_of(segments, "parse")}"""

    def links(self, step: Step[CrawlDb], segments: list[Segment]) -> str:
        """The links to apply. Those of a second parse add URLs, but pay nothing more."""
        seen = self.seen
        unseen = [segment for segment in segments if segment.identity not in seen]
        unpaid = [segment for segment in segments if not seen.get(segment.identity)]
        paid = [segment for segment in segments if seen.get(segment.identity)]
        sources = [f"from {unapplied_rows(unpaid, 'links', seen)}"]
        if any(segment.files("redirects") for segment in unseen):
            redirects = unapplied_rows(unseen, "redirects", seen)
            sources.append(f"from {redirects} where not {stops_redirects(step.db, segments, 'from_url')}")
        if paid:
            sources.append(f"select * replace (score * 0 as score) from {rows_of(paid, 'links')}")
        links = self.cleaned(step, f"({' union all '.join(sources)})", "to_url")
        return f"select * exclude (anchor) from {links}"

    def cleaned(self, step: Step[CrawlDb], rows: str, column: str) -> str:
        """The rows after the URL rules. The SQL is good until the next call."""
        if not self.renames:
            return rows
        urls = f"select {column} from {rows}"
        upkeep.find_changes(step.db, urls, step.job.rules, normalize=self.normalize, filter=self.filter)
        return upkeep.with_changes(rows, column)


def cut_changes(step: Step[CrawlDb], segments: list[Segment], news: News) -> tuple[Exchange, Exchange]:
    """Return the attempts, for `News.newest`, and one row for each URL that links lead to."""
    groups = step.tasks_for(sum(segment.count("links") + segment.count("generate") for segment in segments))

    def by(key: str, read: Callable[..., str], *parts: Part) -> list[Source]:
        sources = [partial(read, segments=share) for share in step.shares(segments, *parts)]
        return step.regroup(f"{parts[0]}_rows", sources, key, groups)

    links = by("to_url", news.links, "links", "redirects")
    pages = (
        by("url", news.fetches, "fetch"),
        by("url", news.listed, "generate"),
        by("url", news.parses, "parse"),
    )
    if scope := scope_in(step):
        widen(
            step.db,
            scope,
            f"from {step.gather('moves', [partial(_seed_targets, links=each) for each in links])}",
        )
    attempts, targets = step.exchange("attempts"), step.exchange("targets")
    task = partial(_cut, news=news, scope=scope, attempts=attempts, targets=targets)
    step.map(task, zip(links, zip(*pages, strict=True), strict=True))
    return attempts, targets


def _newest(attempts: str) -> str:
    """Each URL's last attempt, and the score that it has paid out in any of them."""
    return f"""
        select *, max(score) filter (pays) over (partition by url) as paid_now from {attempts}
        qualify row_number() over (partition by url order by time desc, segment desc, score desc) = 1"""


def _seed_targets(step: Step[CrawlDb], links: Source) -> str:
    return f"select distinct to_url from {links(step)} where seed and score is not null"


def _cut(
    step: Step[CrawlDb],
    links: Source,
    pages: tuple[Source, Source, Source],
    news: News,
    scope: Scope | None,
    attempts: Exchange,
    targets: Exchange,
) -> None:
    db, job = step.db, step.job
    if scope:
        gather_targets(db, links(step), job.config)
        if outside := keep_inside(db, scope, "targets"):
            job.dropped[f"outside scope={scope.mode}"] += outside
        targets.add(db, "from targets")
    else:
        with targets_of(db, links(step), job.config) as totals:
            targets.add(db, totals)
    fetches, listed, parses = (source(step) for source in pages)
    tried = f"""(
        select * exclude (parsed), coalesce(parsed, false) or {_REDIRECTED} as pays
        from {fetches} join {listed} using (segment, url) left join {parses} using (segment, url))"""
    if news.renames:
        renamed = news.cleaned(step, tried, "url")
        attempts.hold(db, f"select * replace ({sql.host_of('url')} as host) from {renamed}")
    else:
        attempts.hold(db, _newest(tried))
