"""Why a URL that the rules admit is not in the crawldb."""

from __future__ import annotations

import math
from contextlib import ExitStack, closing
from typing import NamedTuple

from nutchscrapy.config import Config
from nutchscrapy.explain.dropped_links import KEPT, NOT_A_LINK, LinkJudge
from nutchscrapy.explain.facts import Row, UrlFacts
from nutchscrapy.explain.findings import Finding
from nutchscrapy.explain.mentions import Mentions
from nutchscrapy.explain.settings import Settings
from nutchscrapy.explain.stored_links import applying, by_stored_link
from nutchscrapy.status import DATA_LOST
from nutchscrapy.store import sql
from nutchscrapy.store.segment import Segment, rows_of


class Bounds(NamedTuple):
    links: float = 5_000_000
    # Of the compressed files that hold bodies.
    bytes: float = 32_000_000
    parsed_pages: float = 500


UNBOUNDED = Bounds(math.inf, math.inf, math.inf)


class Search:
    """Looks for a link to the URL: first among those stored, then in the bodies of pages."""

    def __init__(self, facts: UrlFacts, settings: Settings, bounds: Bounds) -> None:
        self._facts, self._settings, self._bounds = facts, settings, bounds
        self._segments = facts.recent_segments(bounds.links) or facts.segments[-1:]
        self._mentions = Mentions(facts, bounds.bytes)
        self._has_given_up = False

    def link(self) -> Finding | None:
        return by_stored_link(self._facts, self._settings, self._segments) or self._in_bodies()

    @property
    def is_whole(self) -> bool:
        return self._mentions.searched == self._mentions.total and not self._has_given_up

    def extent(self) -> Finding:
        """How far a search went that found nothing."""
        mentions = self._mentions
        searched, links = (
            sum(each.count("links") for each in it) for it in (self._segments, self._facts.segments)
        )
        text = (
            f"{_share(searched, links)} stored links, and {_share(mentions.searched, mentions.total)} fetches"
        )
        if self._has_given_up:
            text += f", of which the first {self._bounds.parsed_pages:,} that have its words were parsed"
        if mentions.bodiless:
            text += f"; {mentions.bodiless:,} have no stored body, so a link that they dropped cannot be seen"
        if self._facts.crawldb.state.get("applied", {}).keys() - {
            each.identity for each in self._facts.segments
        }:
            text += "; some segments have been deleted or merged"
        advice = "" if self.is_whole and searched == links else "`nutchscrapy why -all` searches everything"
        return Finding("Searched", "searched", text + ".", advice)

    def _in_bodies(self) -> Finding | None:
        judges: dict[Config, LinkJudge] = {}
        configs: dict[str, Config] = {}
        weak = None
        with ExitStack() as stack:

            def judged(page: Row, config: Config) -> Finding | None:
                if config not in judges:
                    judge = LinkJudge(self._facts.url, config, self._settings.rules(config))
                    judges[config] = stack.enter_context(closing(judge))
                return judges[config].judge(page)

            for count, page in enumerate(self._mentions):
                if count >= self._bounds.parsed_pages:
                    self._has_given_up = True
                    break
                segment = self._facts.segment(page["segment"])
                if segment.name not in configs:
                    configs[segment.name] = self._settings.of(segment)
                found = judged(page, config := configs[segment.name])
                if found and found.code == KEPT and segment.is_fetched and config != self._settings.config:
                    # The parse command may have had settings of its own.
                    found = judged(page, self._settings.config) or found
                if found and found.code != NOT_A_LINK:
                    return self._settled(found, segment, config)
                weak = weak or found
        return weak

    def _settled(self, found: Finding, segment: Segment, config: Config) -> Finding:
        facts = self._facts
        is_by_rules = found.code in ("filtered", "normaliser")
        if found.code != KEPT and not (is_by_rules and not self._settings.match(config, segment)):
            return found
        if segment not in self._segments and (stored := by_stored_link(facts, self._settings, [segment])):
            return stored
        if not segment.is_fetched:
            code, text, advice = "unapplied", "that page's round has not ended", applying(facts, segment)
        elif not segment.parse_version:
            code, text = "unparsed", f"segment {segment.name} is not parsed"
            advice = f"nutchscrapy parse {segment.folder}, then updatedb"
        else:
            code, text = "other_rules", "its round dropped the link by rules that this command does not have"
            advice = "give `why` the crawl's -conf and -s; if the rules have been mended, -a refetch=all"
        return Finding("Link", code, f"a page links to it, but {text}.", advice, found.urls)


def cut_pages(facts: UrlFacts, origin: str) -> Finding | None:
    """The site's pages whose ends, and the links there, were never seen."""
    cut = facts.rows(f"""
        select distinct url, truncated from {rows_of(facts.segments, "fetch")}
        where truncated is not null and starts_with(url, {sql.quote(origin + "/")}) order by all limit 3""")
    if not cut:
        return None
    text = "A link may be in the part of a page that was cut off:"
    advice = "" if cut[0]["truncated"] == DATA_LOST else f"raise {cut[0]['truncated']}"
    return Finding("Cut", "cut_pages", text, advice, [each["url"] for each in cut])


def _share(part: int, whole: int) -> str:
    return f"all {whole:,}" if part == whole else f"{part:,} of {whole:,}"
