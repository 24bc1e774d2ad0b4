"""Search as JSON, or as OpenSearch RSS."""

from __future__ import annotations

import re
from dataclasses import replace
from html import escape
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple
from xml.etree import ElementTree

from fastapi import APIRouter, Query, Request, Response

from nutchscrapy.server.api.control import CrawlId
from nutchscrapy.server.models import SearchAnswer, SearchHit
from nutchscrapy.server.service import ServedCrawl, TheService

if TYPE_CHECKING:
    from nutchscrapy.index.search import Results

router = APIRouter(tags=["search"])

_QUERY = 'A question, or words, "a phrase", -excluded, site:, url:, title:, type:, lang:, after:, before:.'
_RSS = "application/rss+xml"
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
# Seconds for which a search waits for the index to catch up: longer if it has nothing to show without.
_PATIENCE, _PATIENCE_WITHOUT_HITS = 0.25, 5.0


class Found(NamedTuple):
    results: Results
    is_indexing: bool


def find(crawl: ServedCrawl, query: str, start: int, rows: int, per_site: int) -> Found:
    crawl.index.get(_PATIENCE)
    was_indexing = crawl.index.is_busy
    results = crawl.searcher.search(query, start, rows, per_site)
    if was_indexing and not results.total:
        crawl.index.get(_PATIENCE_WITHOUT_HITS)
        was_indexing = crawl.index.is_busy
        results = crawl.searcher.search(query, start, rows, per_site)
    # An index that cannot be updated, as on a read-only disk, is still worth searching.
    if crawl.index.error:
        said = f"{results.message} The index could not be brought up to date: the server's log says why."
        results = replace(results, message=said.strip())
    return Found(results, was_indexing)


@router.get("/search", response_model=SearchAnswer, responses={200: {"content": {_RSS: {}}}})
def search(
    service: TheService,
    request: Request,
    q: Annotated[str, Query(description=_QUERY)] = "",
    start: Annotated[int, Query(ge=0, le=10_000, description="Hits to skip.")] = 0,
    rows: Annotated[int, Query(ge=0, le=100)] = 10,
    per_site: Annotated[int, Query(alias="hitsPerSite", ge=0, le=100, description="0: no limit.")] = 0,
    layout: Annotated[Literal["json", "xml"], Query(alias="format")] = "json",
    crawl_id: CrawlId = None,
) -> SearchAnswer | Response:
    """The pages that match, best first."""
    results, is_indexing = find(service.crawl(crawl_id), q, start, rows, per_site)
    if layout == "xml":
        return Response(_rss(results, q, start, rows, str(request.base_url)), media_type=_RSS)
    hits = [
        SearchHit(
            url=hit.url,
            title=hit.title,
            snippet=hit.snippet.text,
            highlights=list(hit.snippet.highlights),
            score=hit.score,
            site=hit.site,
            anchor=hit.anchor,
            headings=list(hit.headings),
            title_highlights=list(hit.title_highlights),
        )
        for hit in results.hits
    ]
    return SearchAnswer(
        query=q,
        start=start,
        total=results.total,
        more=results.more,
        indexing=is_indexing,
        message=results.message,
        corrected=results.corrected,
        hits=hits,
    )


def _rss(results: Results, query: str, start: int, rows: int, home: str) -> bytes:
    def add(parent: ElementTree.Element, fields: dict[str, object]) -> None:
        for name, value in fields.items():
            ElementTree.SubElement(parent, name).text = _NOT_XML.sub("\ufffd", str(value))

    namespaces = {
        "xmlns:opensearch": "http://a9.com/-/spec/opensearch/1.1/",
        "xmlns:nutch": "http://www.nutch.org/opensearchrss/1.0/",
    }
    rss = ElementTree.Element("rss", namespaces, version="2.0")
    channel = ElementTree.SubElement(rss, "channel")
    add(channel, {"title": f"Search: {query}", "link": home, "description": escape(results.message)})
    add(channel, {"opensearch:totalResults": results.total, "opensearch:startIndex": start})
    add(channel, {"opensearch:itemsPerPage": rows, "nutch:query": query})
    for hit in results.hits:
        # A feed reader takes a description for HTML.
        marked = (
            f"<b>{escape(text)}</b>" if is_hit else escape(text) for text, is_hit in hit.snippet.pieces()
        )
        item = ElementTree.SubElement(channel, "item")
        add(item, {"title": hit.title or hit.url, "link": hit.link, "description": "".join(marked)})
        add(item, {"nutch:site": hit.site, "nutch:score": f"{hit.score:.6g}"})
    encoded: bytes = ElementTree.tostring(rss, encoding="utf-8", xml_declaration=True)
    return encoded
