"""Which sitemaps are to be read, as the table of sitemaps remembers it.

A host is asked for its sitemaps through a row for its robots.txt, which names others as an index does.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import pyarrow as pa

from nutchscrapy.steps.job import Job
from nutchscrapy.store import schemas, sql
from nutchscrapy.store.hosts import SITEMAPS, SitemapDb, host_stats
from nutchscrapy.store.table import CrawlDb, HostDb
from nutchscrapy.urls.hosts import host_of, origin_of

ROBOTS = "/robots.txt"
# The kind of a row that lists pages is its format. The others name sitemaps.
NAMING = ("robots", "index", "redirect")
# Twice the protocol's largest index, since a site may have several.
MOST_PER_HOST = 100_000
_MOST_PLACES = 100
_BATCH, _BATCH_PER_HOST = 1000, 50
# So many seeds' sites are asked before their first round, and the others after it.
_FIRST_SITES = 1000


class Sitemap(NamedTuple):
    url: str
    host: str
    # Beside its own folder, where its URLs may lie: each a host, port and folder.
    places: Sequence[str] = ()
    # How many indexes and how many redirects in a row led to it. What the user gave has neither.
    level: int = 0
    hops: int = 0
    seed: bool = False
    vouched: bool = False


class Result(NamedTuple):
    url: str
    read_time: int
    kind: str | None = None
    entries: int = 0
    outside: int = 0
    problem: str | None = None


_OFFERS = pa.schema([SITEMAPS.field(name) for name in Sitemap._fields])
_RESULTS = pa.schema([SITEMAPS.field(name) for name in Result._fields])


class Listing:
    """Stages changes to the table. A sitemap that was read since `cutoff` is not wanted again."""

    def __init__(self, job: Job, table: SitemapDb, crawldb: CrawlDb, cutoff: int) -> None:
        self._job, self.table, self._crawldb, self.cutoff = job, table, crawldb, cutoff
        self.has_given = False

    def give(self, urls: Iterable[str]) -> None:
        """The user's own sitemaps; a root URL stands for its host. Their sites become the crawl's."""
        self.has_given = True
        named = (origin_of(url) + ROBOTS if url == origin_of(url) + "/" else url for url in urls)
        with self._job.queries(self.table) as db:
            _load(db, [Sitemap(url, host_of(url), seed=True, vouched=True) for url in named])
            self._crawldb.add_roots(db, [self._crawldb.sites_of(db, "from offers", injected=True)])
            self._merge(db, again="problem is not null")

    def renew_given(self) -> None:
        stale = f"seed and level = 0 and hops = 0 and not wanted and read_time < {self.cutoff}"
        with self._job.queries(self.table) as db:
            sql.keep(
                db, "offers", f"select {', '.join(Sitemap._fields)} from {self.table.rows()} where {stale}"
            )
            self._merge(db)

    def discover(self, hostdb: HostDb) -> None:
        """Ask the crawl's sites that the fetcher has been to, and those that it is about to begin with."""
        first = f"select origin, host from {self._crawldb.roots()} where injected limit {_FIRST_SITES}"
        sites = f"select origin, host from {hostdb.rows()} where robots is not null union ({first})"
        asked = f"select url from {self.table.rows()} where wanted or read_time >= {self.cutoff}"
        with self._job.queries(self.table) as db:
            if sql.keep(db, "sites", f"from ({sites}) anti join ({asked}) on url = origin || '{ROBOTS}'"):
                seeds = f"select origin, host, true from {self._crawldb.roots()} where injected"
                known = f"{self._origins(db, 'sites')} union all {seeds}"
                self._ask(db, f"from ({known}) semi join sites using (origin)")

    def ask_all(self, hostdb: HostDb) -> None:
        """Ask every host of a hostdb, at the origins by which the crawl knows it, or else at its name."""
        with self._job.queries(self.table) as db:
            hosts = f"select host, injected from {host_stats(hostdb)} union all select host, false"
            sql.keep(db, "hosts", f"{hosts} from {hostdb.rows()}")
            sql.keep(db, "known", self._origins(db, "hosts"))
            unknown = f"""
                select coalesce(origin, 'http://' || host), host, bool_or(injected)
                from hosts anti join known using (host) left join {hostdb.rows()} using (host) group by all"""
            self._ask(db, f"from known union all {unknown}")

    def next_batch(self, began: int, most: int) -> list[tuple[Sitemap, bool]]:
        """Each with whether it is on a seed's site. `most` limits a host's discovered ones since `began`."""
        turn = "row_number() over (partition by host, wanted order by not seed, level, read_time, url)"
        read = "count(*) filter (read_time >= {} and kind is distinct from 'robots') over (partition by host)"
        seed_sites = f"select origin from {self._crawldb.roots()} where injected"
        query = f"""
            select {", ".join(Sitemap._fields)}, {sql.origin_of("url")} in ({seed_sites}) from (
                select *, {turn} as turn, {read.format(began)} as lately, {read.format(self.cutoff)} as in_all
                from {self.table.rows()} where host in (select host from {self.table.rows()} where wanted))
            where wanted and turn <= {_BATCH_PER_HOST} and turn + in_all <= {MOST_PER_HOST}
                and (seed or turn + lately <= {most})
            order by turn, url limit {_BATCH}"""
        with self._job.queries(self.table) as db:
            return [(Sitemap._make(row[:-1]), row[-1]) for row in db.execute(query).fetchall()]

    def offer(self, found: Sequence[Sitemap]) -> None:
        with self._job.queries(self.table) as db:
            _load(db, found)
            self._merge(db)

    def record(self, results: Sequence[Result]) -> None:
        news = ", ".join(f"new.{name} as {name}" for name in Result._fields[1:])
        with self._job.queries(self.table) as db:
            sql.load(db, "results", _RESULTS, [schemas.batch_of(results, _RESULTS)])
            sql.keep(db, "results", f"select *, {sql.host_of('url')} as host from results")
            for part, piece in self.table.changing(db, "results"):
                rows = f"select old.* replace (false as wanted, {news}) from old join {piece} new using (url)"
                self.table.check_in(db, part, rows)

    def _origins(self, db: sql.Database, hosts: str) -> str:
        """SQL for the crawldb's origins on the hosts of a temporary table."""
        return f"""
            select {sql.origin_of("url")} as origin, host, bool_or(vouched) as vouched
            from {self._crawldb.rows_of_hosts(db, f"from {hosts}")} semi join {hosts} using (host)
            group by all"""

    def _ask(self, db: sql.Database, sites: str) -> None:
        offers = f"""
            select origin || '{ROBOTS}' as url, host, [] as places, 0 as level, 0 as hops, false as seed,
                vouched
            from ({sites}) where host != ''"""
        sql.keep(db, "offers", f"from {sql.conformed(offers, _OFFERS)}")
        self._merge(db)

    def _merge(self, db: sql.Database, again: str = "false") -> None:
        """Take in `offers`. `again` tells which rows are wanted although they were read lately."""
        offered = """
            select url, host, list_distinct(flatten(list(places))) as places, min(level) as level,
                min(hops) as hops, bool_or(seed) as seed, bool_or(vouched) as vouched
            from offers group by url, host"""
        if not sql.keep(db, "offered", offered):
            return
        places = f"list_sort(list_distinct(list_concat(old.places, new.places)))[:{_MOST_PLACES}]"
        # A sitemap that another site has since named, or the user, may now say more.
        may_say_more = f"""
            len({places}) > len(old.places) and (outside > 0 or kind in {NAMING})
            or new.seed and not old.seed or new.vouched and not old.vouched and problem is not null"""
        for part, piece in self.table.changing(db, "offered"):
            rows = f"""
                select url, new.host, {places} as places, least(old.level, new.level) as level,
                    least(old.hops, new.hops) as hops, greatest(old.seed, new.seed) as seed,
                    greatest(old.vouched, new.vouched) as vouched, coalesce(read_time, 0) as read_time,
                    (old.url is null or wanted or read_time < {self.cutoff} or {may_say_more} or {again})
                        is true as wanted,
                    kind, entries, outside, problem
                from {piece} new left join old using (url)"""
            self.table.check_in(db, part, rows)
        self.table.make_room(db)


def _load(db: sql.Database, offers: Sequence[Sitemap]) -> None:
    sql.load(db, "offers", _OFFERS, [schemas.batch_of(offers, _OFFERS)])
