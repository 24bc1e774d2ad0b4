"""CPU and memory of each command of upkeep and link analysis, beside a bare DuckDB query for its core."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.export_speed import cost_of
from benchmarks.report import Figure, print_figures, progress
from benchmarks.scale_data import MadeUpWeb
from nutchscrapy.config import Config
from nutchscrapy.status import LinkKind
from nutchscrapy.steps.generate import Wanted, generate
from nutchscrapy.steps.inject import inject
from nutchscrapy.steps.invertlinks import invertlinks
from nutchscrapy.steps.job import Job
from nutchscrapy.steps.updatedb import updatedb
from nutchscrapy.store import schemas, sql
from nutchscrapy.store.crawl import CrawlFolder
from nutchscrapy.store.segment import Part, Segment, segments_in
from nutchscrapy.store.table import CrawlDb, LinkDb

MOST_RATIO = 2
MOST_MEGABYTES = 1500
_LINKS_PER_PAGE = 20
_PAGES_PER_FILE = 10_000
_DOMAIN = "split_part({}, '/', 3)".format


class LinkedWeb(MadeUpWeb):
    """Every link leads to another site, so that all of them are in the graph and the linkdb."""

    def _links(self, listed: str) -> str:
        links = f"select *, unnest(range({_LINKS_PER_PAGE})) as link from {listed}"
        return f"""
            select url as from_url, {self.url("target")} as to_url, segment, 'Story ' || target as anchor,
                {LinkKind.OUTLINK} as kind, false as internal, null as score, depth + 1 as depth
            from (select *, (hash(url, link) % {self.urls})::bigint as target from ({links}))"""


def make_crawls(folder: Path, urls: int) -> None:
    """`crawl` has five links for each URL, and has refetched a tenth of its pages. `other` has that tenth."""
    web, crawl, other = LinkedWeb(urls), CrawlFolder(folder / "crawl"), CrawlFolder(folder / "other")
    web.write_seeds(folder / "seeds.txt")
    pages = urls * 5 // _LINKS_PER_PAGE
    with Job(Config()) as job, CrawlDb.write(crawl.crawldb, create=True) as crawldb:
        inject(job, crawldb, str(folder / "seeds.txt"))
        for count in (pages, pages // 10):
            (made,) = generate(job, crawldb, crawl.segments, Wanted(count))
            web.pretend_to_fetch(made, 1 + count // _PAGES_PER_FILE)
        segments = segments_in(crawl.segments)
        updatedb(job, crawldb, segments)
        for place, given in ((crawl, segments[:1]), (other, segments[1:])):
            with LinkDb.write(place.linkdb, create=True) as linkdb:
                invertlinks(job, linkdb, given, normalize=False, filter=False)
        with CrawlDb.write(other.crawldb, create=True) as copy, job.queries(copy) as db:
            copy.rewrite(db, 0, f"from {crawldb.rows()} where hash(url) % 10 = 0")
            copy.commit()


def _contests(folder: Path) -> Iterator[tuple[list[object], str]]:
    """Each command's arguments and its baseline, which is built from the files as they are by then."""
    crawl, other = CrawlFolder(folder / "crawl"), CrawlFolder(folder / "other")
    graph = ("-webgraphdb", crawl.root / "webgraphdb")
    old, new = segments_in(crawl.segments)

    def file(name: str) -> str:
        return sql.quote(folder / f"{name}.parquet")

    def save(name: str, query: str) -> str:
        return f"copy ({query}) to {file(name)} ({sql.PARQUET_OPTIONS});"

    def rows(table: type[CrawlDb | LinkDb], *crawls: CrawlFolder) -> str:
        def one(place: CrawlFolder) -> str:
            with table.read(place.root / table.kind) as opened:
                return f"from {opened.rows()}"

        return f"({' union all '.join(map(one, crawls))})"

    def thinned(*later: Segment) -> str:
        keys: dict[Part, str] = {"generate": "url", "fetch": "url", "parse": "url", "links": "from_url"}
        return "".join(
            save(
                part,
                f"from {old.rows(part)} where {key} not in (select url from {new.rows('fetch')})"
                + "".join(f" union all from {each.rows(part)}" for each in later),
            )
            for part, key in keys.items()
        )

    lines = f"read_csv({sql.quote(folder / 'seeds.txt')}, columns = {{url: text}}, header = false)"
    listed = f"select url, {_DOMAIN('url')} as host, 1 as status from (select distinct url from {lines})"
    turns = "row_number() over (partition by host order by hash(url))"
    yield (
        ["freegen", folder / "seeds.txt", folder / "free"],
        save("list", f"from {sql.conformed(listed, schemas.FETCH_LIST)} order by {turns}"),
    )
    newest = (
        "row_number() over (partition by url order by fetch_time - fetch_interval * 1000::bigint desc) = 1"
    )
    yield (
        ["mergedb", folder / "merged/crawldb", crawl.crawldb, other.crawldb],
        save("crawldb", f"from {rows(CrawlDb, crawl, other)} qualify {newest} order by url"),
    )
    distinct = "select from_url, to_url, anchor, host, max(segment)"
    yield (
        ["mergelinkdb", folder / "merged/linkdb", crawl.linkdb, other.linkdb],
        save("linkdb", f"{distinct} from {rows(LinkDb, crawl, other)} group by all order by from_url"),
    )
    yield ["mergesegs", folder / "merged/segments", "-dir", crawl.segments], thinned(new)
    links = f"""
        select from_url, any_value(to_url) as to_url from (
            from {old.rows("links")} where from_url not in (select url from {new.rows("parse")})
            union all from {new.rows("links")})
        where {_DOMAIN("from_url")} != {_DOMAIN("to_url")} group by from_url, {_DOMAIN("to_url")}"""
    nodes = f"""
        select url, sum(inlink)::integer as inlinks, sum(1 - inlink)::integer as outlinks from (
            select to_url as url, 1 as inlink from {file("edges")}
            union all select from_url, 0 from {file("edges")}) group by url"""
    yield ["webgraph", *graph, "-segmentDir", crawl.segments], save("edges", links) + save("nodes", nodes)
    iteration = """
        create or replace table rank as
        select id, outlinks, 0.15 + 0.85 * (1 / (select count(*) from rank) + coalesce(total, 0)) as score
        from rank left join (
            select target as id, sum(score / outlinks) as total from edge join rank on source = id group by 1)
        using (id);"""
    ranking = f"""
        create table edge as select min(hash(from_url)) as source, hash(to_url) as target
        from {file("edges")} group by target, hash({_DOMAIN("from_url")});
        create table rank as select hash(url) as id, outlinks, 1::double as score from {file("nodes")};"""
    scores = f"""
        select url, inlinks, rank.outlinks, score::float as score
        from {file("nodes")} join rank on id = hash(url)"""
    yield ["linkrank", *graph], ranking + iteration * 10 + save("scores", scores)
    best = f"select url, score from {file('scores')} order by score desc, url"
    yield (
        ["nodedumper", *graph, "-output", folder / "dump"],
        f"copy ({best}) to {sql.quote(folder / 'dump.txt')} (delimiter '\t', header false)",
    )
    rescored = f"""
        select old.* replace (coalesce(new.score, 0) as score)
        from {rows(CrawlDb, crawl)} old left join {file("scores")} new using (url) order by url"""
    yield ["scoreupdater", *graph, "-crawldb", crawl.crawldb], save("crawldb", rescored)
    yield ["prune", crawl.root], thinned()


def run(scratch: Path, *, urls: int = 2_000_000, tiny_urls: int = 400, only: str = "") -> bool:
    figures = []
    for size in filter(None, (tiny_urls, urls)):
        (folder := scratch / str(size)).mkdir()
        cost_of("benchmarks.upkeep", str(folder), str(size))
        for arguments, query in _contests(folder):
            if only and arguments[0] not in only.split(","):
                continue
            bare, ours = cost_of("benchmarks.bare_sql", query), cost_of("nutchscrapy", *map(str, arguments))
            ratio = ours[0] / bare[0]
            values = [f"{ours[0]:.2f}", f"{bare[0]:.2f}", f"{ratio:.2f}x", f"{ours[1]:.0f}", f"{bare[1]:.0f}"]
            target = f"at most {MOST_RATIO}x, under {MOST_MEGABYTES} MB"
            is_met = ratio <= MOST_RATIO and ours[1] < MOST_MEGABYTES
            figures.append(Figure(f"{arguments[0]}, {size:,} URLs", values, target, is_met))
            progress(" ".join([figures[-1].name, *values]))
    return print_figures(["CPU s", "bare DuckDB", "ratio", "MB", "bare MB"], figures)


if __name__ == "__main__":
    make_crawls(Path(sys.argv[1]), int(sys.argv[2]))
