"""CPU and memory of export, dump and warc, each beside a process with a bare DuckDB query or library loop."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from benchmarks.manuals import MANUALS
from benchmarks.report import BenchmarkError, Figure, print_figures, progress
from benchmarks.scale_data import MadeUpWeb
from nutchscrapy import clock
from nutchscrapy.config import Config
from nutchscrapy.parse.document import Content
from nutchscrapy.parse.html.parser import HtmlParser
from nutchscrapy.status import Status
from nutchscrapy.store import schemas, sql, views
from nutchscrapy.store.crawl import CrawlFolder
from nutchscrapy.store.manifest import DataFile
from nutchscrapy.store.segment import SCHEMAS, Segment
from nutchscrapy.store.table import CrawlDb

MOST_RATIO, MOST_MEGABYTES = 2, 1500
# Each has a namesake in export_bare.
COMMANDS = {
    "jsonl": ["export", "CRAWL", "OUT"],
    "parquet": ["export", "CRAWL", "OUT", "-format", "parquet"],
    "language": ["export", "CRAWL", "OUT", "-where", "language = 'en'"],
    "markdown": ["export", "CRAWL", "OUT", "-format", "markdown"],
    "archive": ["export", "CRAWL", "OUT", "-format", "warc"],
    "warc": ["warc", "OUT", "-dir", "CRAWL/segments"],
    "dump": ["dump", "-segment", "CRAWL/segments", "-outputDir", "OUT"],
}
_CHECKOUT = Path(__file__).resolve().parent.parent
_MAXRSS_UNIT = 1 if sys.platform == "darwin" else 1024
_MOST_REAL_PAGES = 100_000
_FILE_BYTES = 24 * 1024 * 1024
_HEADERS = "Server: nginx\nContent-Type: text/html; charset=utf-8\nEtag: 5f3a\nVary: Accept-Encoding"


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def run(scratch: Path, *, urls: int = 2_000_000, pages: int = 20_000, only: str = "") -> bool:
    """Pages are the PostgreSQL manual's. Where there are more than 100,000, each is a line."""
    names = only.split(",") if only else list(COMMANDS)
    crawls = [(20, 20, names), (urls, pages // 4, names), (urls, pages, names)]
    crawls.append((urls, urls, [name for name in names if name in ("jsonl", "parquet")]))
    figures = []
    for listed, stored, commands in filter(lambda each: each[2], crawls):
        progress(f"{listed:,} URLs, {stored:,} pages")
        # In a process of its own, since a child's peak memory starts from its parent's.
        cost_of("benchmarks.export_speed", str(crawl := scratch / "crawl"), str(listed), str(stored))
        for name in commands:
            out = str(scratch / "out")
            words = (word.replace("CRAWL", str(crawl)).replace("OUT", out) for word in COMMANDS[name])
            ours = cost_of("nutchscrapy", *words)
            shutil.rmtree(out)
            bare = cost_of("benchmarks.export_bare", name, str(crawl), out)
            shutil.rmtree(out)
            ratio = ours.seconds / bare.seconds
            command = " ".join(word for word in COMMANDS[name] if not word.startswith(("CRAWL", "OUT")))
            values = [
                f"{listed:,}",
                f"{stored:,}",
                f"{ours.seconds:.2f}",
                f"{bare.seconds:.2f}",
                f"{ratio:.2f}x",
            ]
            is_met = ratio <= MOST_RATIO and ours.megabytes < MOST_MEGABYTES
            target = f"at most {MOST_RATIO}x, under {MOST_MEGABYTES} MB"
            figures.append(Figure(command, [*values, f"{ours.megabytes:.0f}"], target, is_met))
        shutil.rmtree(crawl)
    return print_figures(["URLs", "pages", "CPU s", "bare CPU s", "ratio", "peak MB"], figures)


def make_crawl(crawl: CrawlFolder, urls: int, pages: int) -> None:
    """One page in 20 is a duplicate."""
    with views.reader() as db:
        samples = _samples(is_real=pages < _MOST_REAL_PAGES, most=pages)
        sql.put(db, "create table samples as", samples)
        sql.keep(
            db,
            "listed",
            f"""
            select number, {MadeUpWeb(urls).url("number")} as url, {sql.host_of("url")} as host,
                number - (number % 20 = 1)::int as content, number < {pages} as is_fetched,
                if(is_fetched, unhex(md5(content::text)), null) as signature, {clock.now()} as fetch_time
            from (select range as number from range({urls})) order by number""",
        )
        with CrawlDb.write(crawl.crawldb, create=True) as crawldb:
            rows = f"""
                select *, if(is_fetched, {Status.DB_FETCHED}, {Status.DB_UNFETCHED}) as status, 2 as depth,
                    1 / (1 + number % 97) as score, if(is_fetched, fetch_time, null) as last_fetch_time
                from listed"""
            base = crawldb.save_query(
                db, "base-0", f"from {sql.conformed(rows, schemas.CRAWLDB)} order by url"
            )
            crawldb.commit({"base-0": [base]})
        in_a_file = _FILE_BYTES // (samples["body"].nbytes // len(samples) + 1024)
        with Segment.begin(crawl.segments) as segment:
            files: dict[str, list[DataFile]] = {"fetch": [], "parse": []}
            for start in range(0, pages, in_a_file):
                rows = f"""
                    select url, '{segment.name}' as segment, fetch_time, signature, title, 200 as http_status,
                        'text/html' as content_type, '{_HEADERS}' as headers, true as parsed,
                        false as noindex,
                        text || content as text, body || encode(content::text) as body, STATUS
                    from listed join samples on sample = content % {len(samples)}
                    where number between {start} and {min(start + in_a_file, pages) - 1}"""
                for part, own in _OF_A_PART.items():
                    table = sql.fetch(db, f"from {sql.conformed(rows.replace('STATUS', own), SCHEMAS[part])}")
                    files[part].append(segment.save_table(part, table))
            segment.commit(files, fetched=True, parse_version=1)


_OF_A_PART = {
    "fetch": f"{Status.FETCH_SUCCESS} as status",
    "parse": "'success(1,0)' as status, map {'OriginalCharEncoding': 'utf-8'} as metadata",
}


def _samples(*, is_real: bool, most: int) -> pa.Table:
    paths = sorted(MANUALS["postgresql-doc-15"].glob("*.html"))
    if not paths:
        raise BenchmarkError("This benchmark needs Debian's postgresql-doc-15.")
    line = b"<title>A story</title><p>" + b"This is what happened today. " * 8
    bodies = [path.read_bytes() for path in paths[:most]] if is_real else [line]
    parser = HtmlParser(Config())
    parses = [parser.parse(Content("http://a.example/", body, "text/html", "")) for body in bodies]
    texts = {"title": [parse.title for parse in parses], "text": [parse.text for parse in parses]}
    return pa.table({"sample": range(len(bodies)), "body": bodies, **texts})


def cost_of(module: str, *arguments: str) -> Cost:
    command = [sys.executable, "-m", module, *arguments]
    env = {**os.environ, "SCRAPY_SETTINGS_MODULE": "nutchscrapy.settings"}
    with subprocess.Popen(command, cwd=_CHECKOUT, env=env, stdout=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        raise BenchmarkError(f"{' '.join(command)} exited with {child.returncode}")
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * _MAXRSS_UNIT / 1e6)


if __name__ == "__main__":
    make_crawl(CrawlFolder(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
