"""CPU and memory of the commands about hosts and sitemaps, each beside a bare query or loop for its core."""

from __future__ import annotations

import gzip
import sys
import threading
from collections.abc import Iterator
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from benchmarks.export_speed import cost_of
from benchmarks.report import Figure, print_figures, progress
from benchmarks.scale_data import MadeUpWeb
from benchmarks.upkeep import MOST_MEGABYTES, MOST_RATIO
from nutchscrapy import clock
from nutchscrapy.config import Config
from nutchscrapy.steps.job import Job
from nutchscrapy.store import schemas, sql
from nutchscrapy.store.crawl import CrawlFolder
from nutchscrapy.store.hosts import COUNTED
from nutchscrapy.store.table import CrawlDb

_ENTRIES = 50_000
_NAMESPACE = 'xmlns="http://www.sitemaps.org/schemas/sitemap/0.9"'


class _Files(SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass


def make_inputs(folder: Path, urls: int, site: str) -> None:
    """A crawldb with half its URLs fetched, a line for each host, and sitemaps of as many other URLs."""
    rows = f"""
        select *, {sql.host_of("url")} as host from (
            select {MadeUpWeb(urls).url("range")} as url,
                [2, 1, 2, 1, 2, 1, 6, 3, 5, 1][1 + range % 10] as status,
                1 as score, {clock.now()} as fetch_time, (range % 97 = 0)::integer as retries,
                if(status = 1, null, hash(range) % 900) as response_ms,
                map {{2: 200, 6: 304, 3: 404, 5: 301}}[status] as http_status,
                if(status = 1, null, if(range % 7 = 0, 'application/pdf', 'text/html')) as content_type
            from range({urls}))"""
    with Job(Config()) as job, CrawlDb.write(CrawlFolder(folder / "crawl").crawldb, create=True) as crawldb:
        with job.queries(crawldb) as db:
            crawldb.rewrite(db, 0, f"from {sql.conformed(rows, schemas.CRAWLDB)}")
            crawldb.make_room(db)
            hosts = db.execute(f"select distinct host from {crawldb.rows()}").fetchall()
        crawldb.commit()
    (folder / "hosts.txt").write_text("".join(f"{host}\tteam={len(host)}\n" for (host,) in hosts))
    names = {first: f"sitemap-{first}.xml.gz" for first in range(0, urls, _ENTRIES)}
    for first, name in names.items():
        entries = "".join(
            f"<url><loc>{site}/products/garden/item-{number * 7919:x}-of-today.html</loc>"
            f"<lastmod>2024-{1 + number % 12:02}-11"
            f"T{number % 23:02}:{number % 59:02}:{number % 53:02}Z</lastmod>"
            f"<changefreq>weekly</changefreq><priority>0.{1 + number % 9}</priority></url>\n"
            for number in range(first, min(first + _ENTRIES, urls))
        )
        (folder / name).write_bytes(gzip.compress(f"<urlset {_NAMESPACE}>{entries}</urlset>".encode(), 1))
    index = "".join(f"<sitemap><loc>{site}/{name}</loc></sitemap>" for name in names.values())
    (folder / "index.gz").write_bytes(
        gzip.compress(f"<sitemapindex {_NAMESPACE}>{index}</sitemapindex>".encode())
    )


def _contests(folder: Path, site: str) -> Iterator[tuple[list[object], list[str]]]:
    """Each command's arguments, and its baseline's module and arguments."""
    crawl, census = CrawlFolder(folder / "crawl"), sql.quote(folder / "census.parquet")
    with CrawlDb.read(crawl.crawldb) as crawldb:
        rows = crawldb.rows()

    def text(query: str) -> list[str]:
        return ["benchmarks.bare_sql", f"copy ({query}) to {sql.quote(folder / 'out.txt')} (delimiter '\t')"]

    def saved(query: str, name: str) -> str:
        return f"copy ({query}) to {sql.quote(folder / name)} ({sql.PARQUET_OPTIONS})"

    fetched = "status in (2, 6)"
    yield (
        ["domainstats", crawl.crawldb, folder / "hosts", "host"],
        text(f"select count(*), host from {rows} where {fetched} group by host order by host"),
    )
    yield (
        ["protocolstats", crawl.crawldb, folder / "codes"],
        text(f"select count(*), http_status from {rows} group by 2 order by 2"),
    )
    yield (
        ["crawlcomplete", "-inputDirs", crawl.crawldb, "-outputDir", folder / "done", "-mode", "host"],
        text(f"select count(*), host, {fetched} from {rows} group by 2, 3 order by 2, 3"),
    )
    counts = ", ".join(f"count(*) filter (status = {status}) as {name}" for name, status in COUNTED.items())
    figures = ("min({})", "max({})", "avg({})", "quantile_disc({}, [0.5, 0.75, 0.95, 0.99])")
    spread = ", ".join(f"{each.format('response_ms')} filter ({fetched})" for each in figures)
    records = f"""
        select host, {counts}, count(*) filter (retries != 0), {spread},
            histogram(content_type) filter ({fetched}), max(url) filter (ends_with(url, '/') and {fetched})
        from {rows} group by host order by host"""
    yield (
        ["updatehostdb", "-hostdb", crawl.hostdb, "-crawldb", crawl.crawldb],
        ["benchmarks.bare_sql", saved(records, "census.parquet")],
    )
    yield ["readhostdb", crawl.hostdb, folder / "dump"], text(f"from {census} order by host")
    lines = f"read_csv({sql.quote(folder / 'hosts.txt')}, delim = '\t', columns = {{host: text, item: text}})"
    items = "map([split_part(item, '=', 1)], [split_part(item, '=', 2)])"
    lines = f"(select distinct on (host) host, {items} as metadata from {lines})"
    yield (
        ["hostinject", crawl.hostdb, folder / "hosts.txt"],
        ["benchmarks.bare_sql", saved(f"from {census} full join {lines} using (host) order by host", "more")],
    )
    new = f"""
        select loc as url, split_part(loc, '/', 3) as host, 1 as status, priority as score,
            epoch_ms(lastmod::timestamp) as modified_time,
            if(changefreq = 'weekly', 604800, 0) as fetch_interval
        from (select distinct on (loc) * from listed) anti join {rows} on loc = url"""
    added = saved(f"from {sql.conformed(new, schemas.CRAWLDB)} order by url", "added")
    yield (
        ["sitemap", crawl.crawldb, "-sitemapUrls", f"{site}/index.gz", "-s", "DOWNLOAD_DELAY=0"],
        ["benchmarks.sitemap_bare", f"{site}/index.gz", added],
    )


def run(scratch: Path, *, urls: int = 2_000_000, tiny_urls: int = 400, only: str = "") -> bool:
    figures = []
    for size in filter(None, (tiny_urls, urls)):
        (folder := scratch / str(size)).mkdir()
        with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Files, directory=str(folder))) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            site = f"http://127.0.0.1:{server.server_port}"
            cost_of("benchmarks.hosts", str(folder), str(size), site)
            for arguments, baseline in _contests(folder, site):
                if not only or arguments[0] in only.split(","):
                    figures.append(_compared(f"{arguments[0]}, {size:,} URLs", arguments, baseline))
            server.shutdown()
    return print_figures(["CPU s", "bare", "ratio", "MB", "bare MB"], figures)


def _compared(name: str, arguments: list[object], baseline: list[str]) -> Figure:
    (bare, bare_megabytes), (ours, megabytes) = (
        cost_of(*baseline),
        cost_of("nutchscrapy", *map(str, arguments)),
    )
    values = [
        f"{ours:.2f}",
        f"{bare:.2f}",
        f"{ours / bare:.2f}x",
        f"{megabytes:.0f}",
        f"{bare_megabytes:.0f}",
    ]
    progress(" ".join([name, *values]))
    is_met = ours <= MOST_RATIO * bare and megabytes < MOST_MEGABYTES
    return Figure(name, values, f"at most {MOST_RATIO}x, under {MOST_MEGABYTES} MB", is_met)


if __name__ == "__main__":
    make_inputs(Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3])
