"""Made-up seeds and rounds for the benchmarks of the batch steps. Nothing here is ever fetched."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from nutchscrapy import clock
from nutchscrapy.status import SUCCESS, LinkKind, Status
from nutchscrapy.store import sql, views
from nutchscrapy.store.files import Folder
from nutchscrapy.store.manifest import DataFile
from nutchscrapy.store.segment import SCHEMAS, Part, Segment

# A page links to known pages of its host, to new ones there, and to known pages anywhere.
_NEAR_LINKS, _NEW_LINKS, _FAR_LINKS = 40, 12, 8
LINKS_PER_PAGE = _NEAR_LINKS + _NEW_LINKS + _FAR_LINKS
_URLS_PER_HOST = 50
_PRIME = 2_147_483_647
_TOPICS = "['news/world', 'products/garden', 'blog/archive', 'docs/reference', 'people/staff', 'events/past']"


@dataclass(frozen=True, slots=True)
class MadeUpWeb:
    """URLs of about 80 characters, 50 to a host on average; the first hosts have thousands."""

    urls: int
    # Whether pages have a body with their links, and one in a hundred is not found.
    as_sites: bool = False

    def url(self, number: str, page: str = "0") -> str:
        """SQL for a seed's URL or, for a `page` above 0, a new URL beside it."""
        return f"""concat('https://www.site-', {self._host(number)}, '.example/',
            {_TOPICS}[1 + {number} % 6], '/story-about-', hex(hash({number}, {page}) >> 24), '-of-today-',
            {number}, '.html')"""

    def write_seeds(self, path: Path) -> None:
        write_lines(path, self.urls, self.url("number"))

    def pretend_to_fetch(self, folder: Folder, files: int = 1) -> None:
        """Fill a generated segment as if every page had been fetched and parsed."""
        with Segment.write(folder) as segment, views.reader() as db:
            saved: dict[str, list[DataFile]] = {}
            for number in range(files):
                listed = f"(from {segment.rows('generate')} where hash(url) % {files} = {number})"
                for part, rows in self._parts(listed).items():
                    file = segment.save_query(db, part, f"from {sql.conformed(rows, SCHEMAS[part])}")
                    saved.setdefault(part, []).append(file)
            segment.commit(saved, fetched=True, parse_version=1)

    def _parts(self, listed: str) -> dict[Part, str]:
        if not self.as_sites:
            return self._pages(listed)
        is_lost = "hash(url, 404) % 100 = 0"
        parts = self._pages(f"(from {listed} where not {is_lost})")
        anchors = f"""
            select from_url as url,
                string_agg(format('<a href="{{}}">{{}}</a>', to_url, anchor), ' ') as markup
            from ({parts["links"]}) group by from_url"""
        parts["fetch"] = f"""
            select * exclude (markup), encode('<title>' || url || '</title>' || markup) as body
            from ({parts["fetch"]}) join ({anchors}) using (url) union all by name
            select url, segment, score, depth, seed, {Status.FETCH_GONE} as status, 404 as http_status,
                {clock.now()} as fetch_time, 'notfound(14), lastModified=0: ' || url as protocol_status
            from {listed} where {is_lost}"""
        return parts

    def _pages(self, listed: str) -> dict[Part, str]:
        return {
            "fetch": f"""
                select url, segment, score, depth, seed, {Status.FETCH_SUCCESS} as status, 1 as tries,
                    {clock.now()} as fetch_time, '{SUCCESS}' as protocol_status, 200 as http_status,
                    hash(url) % 900 as response_ms, 'text/html' as content_type from {listed}""",
            "parse": f"""
                select url, segment, true as parsed, url as title, repeat(url, 20) as text,
                    'text/html' as content_type, unhex(md5(url)) as signature from {listed}""",
            "links": self._links(listed),
        }

    def _host(self, number: str) -> str:
        return f"floor({self.urls // _URLS_PER_HOST} * ({number} / {self.urls}) ** 2)::bigint"

    def _links(self, listed: str) -> str:
        near = _NEAR_LINKS + _NEW_LINKS
        # Neighbours in number are mostly on one host, and share their links as pages share a menu.
        target = f"if(link < {near}, number - number % {near} + link, hash(url, link)) % {self.urls}"
        is_new = f"(link between {_NEAR_LINKS} and {near - 1})"
        return f"""
            select url as from_url, {self.url("target", f"if({is_new}, depth, 0)")} as to_url, segment,
                'Story ' || target as anchor, {LinkKind.OUTLINK} as kind, link < {near} as internal,
                score / {LINKS_PER_PAGE} as score, depth + 1 as depth, false as seed, false as vouched
            from (
                select *, ({target})::bigint as target from (
                    select *, regexp_extract(url, '(\\d+).html$', 1)::bigint as number,
                        unnest(range({LINKS_PER_PAGE})) as link from {listed}))"""


def write_lines(path: Path, count: int, line: str) -> None:
    """Write an SQL expression of `number` for each number under `count`, in a scattered order."""
    numbers = f"select range * {_PRIME} % {count} as number from range({count})"
    with views.reader() as db:
        db.execute(f"copy (select {line} from ({numbers})) to {sql.quote(path)} (format csv, header false)")
