"""A crawl whose steps run in this process, on a web that is a dict. Only the download is pretended."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from nutchscrapy.config import Config
from nutchscrapy.fetch import outcomes
from nutchscrapy.steps import fetchlist
from nutchscrapy.steps.generate import Wanted, generate
from nutchscrapy.steps.inject import inject
from nutchscrapy.steps.invertlinks import invertlinks
from nutchscrapy.steps.job import Job
from nutchscrapy.steps.outages.review import review, review_moves
from nutchscrapy.steps.parse import SegmentParser, parse_segment
from nutchscrapy.steps.updatedb import updatedb
from nutchscrapy.store import schemas, views
from nutchscrapy.store.crawl import CrawlFolder
from nutchscrapy.store.segment import Segment, segments_in
from nutchscrapy.store.table import CrawlDb, LinkDb
from tests.commands import rows
from tests.webserver import Reply, html

A, B, C = "http://a.example/", "http://b.example/", "http://c.example/"


def page(*links: str, text: str = "") -> Reply:
    return Reply(body=html("", *links, text=text))


def moved(target: str, status: int = 301) -> Reply:
    return Reply(status, {"Location": target})


def refresh(target: str) -> Reply:
    return Reply(body=f'<meta http-equiv="refresh" content="0; url={target}">')


def files_in(folder: Path) -> dict[str, bytes]:
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


class Bench:
    def __init__(self, root: Path, web: dict[str, Reply] | None = None, **settings) -> None:
        self.root, self.web = root, web or {}
        self.folder = CrawlFolder(root)
        self.job = Job(Config(**settings))
        self.requests: list[str] = []
        # Puts a fetch list in the order in which its answers arrive.
        self.shuffle = lambda listed: None
        # Whether to look for outages, as the fetcher does. Most tests have sites too small to lose a page.
        self.reviews = False

    def configure(self, **settings) -> None:
        self.job.close()
        self.job = Job(replace(self.job.config, **settings))

    def inject(self, *lines: str, scope: str | None = None, **flags):
        seeds = self.root.with_name("seeds.txt")
        seeds.write_text("\n".join(lines))
        with CrawlDb.write(self.folder.crawldb, create=True) as crawldb:
            if scope:
                crawldb.stage(scope=scope)
            return inject(self.job, crawldb, str(seeds), **flags)

    def generate(self, **wanted):
        with CrawlDb.write(self.folder.crawldb) as crawldb:
            return generate(self.job, crawldb, self.folder.segments, Wanted(**wanted))

    def select(self, **wanted) -> list[set[str]]:
        return [{row["url"] for row in self.listed(folder)} for folder in self.generate(**wanted)]

    def listed(self, folder, hops: int = 0) -> list[dict]:
        return list(Segment.load(folder).tables("generate"))[hops].to_pylist()

    def fetch(self, folder, *, parse: bool = True) -> None:
        parser = SegmentParser(self.job)
        with Segment.write(folder) as segment:
            fetchlist.take_turn(self.job, segment)
            segment.stage(parses=parse)
            while True:
                hops = len(segment.files("generate")) - 1
                listed = self.listed(folder, hops)
                self.shuffle(listed)
                fetched = pa.Table.from_pylist([self._answer(row) for row in listed], schemas.FETCH)
                tables, refreshes = {"fetch": fetched, "redirects": parser.redirects(fetched)}, 0
                if parse:
                    tables["parse"], tables["links"], refreshes = parser.parse(fetched)
                grown = {
                    part: [*segment.files(part), segment.save_table(part, table)]
                    for part, table in tables.items()
                    if len(table)
                }
                segment.commit(grown, refreshes=segment.state.get("refreshes", 0) + refreshes)
                if self.reviews and review(self.job, segment, may_recheck=True):
                    continue
                if not fetchlist.add_follow_ups(self.job, segment):
                    break
            review_moves(self.job, segment)
            segment.commit(fetched=True, parse_version=int(parse))

    def parse(self, folder) -> None:
        with Segment.write(folder) as segment:
            parse_segment(self.job, segment)

    def updatedb(self, *folders, **flags):
        with CrawlDb.write(self.folder.crawldb) as crawldb:
            return updatedb(self.job, crawldb, [Segment.load(folder) for folder in folders], **flags)

    def invertlinks(self, *folders, **flags):
        segments = [Segment.load(folder) for folder in folders] or segments_in(self.folder.segments)
        with LinkDb.write(self.folder.linkdb, create=True) as linkdb:
            return invertlinks(self.job, linkdb, segments, **flags)

    def round(self, **wanted):
        made = self.generate(**wanted)
        for folder in made:
            self.fetch(folder)
        self.updatedb(*made)
        return made[0] if made else None

    def refetch(self):
        return self.round(add_days=100)

    def records(self) -> dict[str, dict]:
        """The crawldb as it is stored, with statuses by name."""
        with CrawlDb.read(self.folder.crawldb) as crawldb:
            query = f"select * replace ({views.STATUS_NAME} as status) from {crawldb.rows()}"
            with self.job.queries(crawldb) as db:
                found = db.sql(query).to_arrow_table().to_pylist()
            crawldb.scratch.delete_all()
        assert len(found) == len({row["url"] for row in found}) == len(crawldb)
        return {row["url"]: row for row in found}

    def column(self, name: str) -> dict:
        return {url: row[name] for url, row in self.records().items()}

    def sql(self, query: str) -> list[tuple]:
        return rows(self.folder.root.location, query)

    def _answer(self, row: dict) -> dict:
        self.requests.append(url := row["url"])
        reply = self.web.get(url, Reply(404))
        given = {"Content-Type": "text/html", **(reply.headers or {})}
        headers = {name.title().encode(): [value.encode()] for name, value in given.items()}
        got = outcomes.of_response(url, reply.status, headers, (reply.body or "").encode(), None)
        answer = {name: getattr(got, name, None) for name in schemas.FETCH.names}
        carried = {name: row[name] for name in ("url", "segment", *schemas.CARRIED)}
        return answer | carried | {"fetch_time": got.time, "tries": 1}
