"""What a round's answers show of each site's good pages, which are those whose content the crawl holds."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import groupby
from math import comb
from operator import itemgetter

import pyarrow as pa
import pyarrow.compute as pc

from nutchscrapy.status import BLOCKED, CALLBACK_FAILED, IGNORED, Status
from nutchscrapy.steps.job import Job
from nutchscrapy.steps.outages.record import stored_outages
from nutchscrapy.steps.outages.stand_ins import Change, Version, changes
from nutchscrapy.steps.scope import drop_outside
from nutchscrapy.steps.texts import locate_parses, read_parses
from nutchscrapy.store import schemas, sql
from nutchscrapy.store.changes import had_page
from nutchscrapy.store.segment import Segment, segments_in
from nutchscrapy.store.table import CrawlDb

STAND_IN = "a notice in place of its content"
# So many healthy pages, if they are most of those tried, clear a site with no further look.
_ENOUGH_HEALTHY = 4
_SAMPLE = 6
# Fewer are taken for broken links.
_ENOUGH_NEW = 5
_OURS = (CALLBACK_FAILED, IGNORED)
# A list is in random order, so pages that were deleted seldom come in a row. Those of a short spell do.
_SELDOM, _LONG_RUN = 0.001, 40
_TEXTS = pa.schema(schemas.PARSE.field(name) for name in ("url", "title", "text", "noindex"))
_CHANGES = pa.schema({"url": pa.string(), "change": pa.int8()})


@dataclass(frozen=True, slots=True)
class Evidence:
    origin: str
    host: str
    # Of its good pages: those on the list, those that were tried, and about how many of these are bad.
    listed: int
    tried: int
    bad: float
    longest_run: int
    # Those that redirect as a page does that has moved, if their targets are yet to be fetched.
    moved: int
    # Others that were fetched to make sure.
    rechecked: int
    bad_rechecks: int
    healthy_new: int
    # Whether it has only new pages on the list, which fail or all look the same.
    has_only_poor_new: bool
    # Whether any answer calls for a second look, and whether any that does was a 200.
    is_in_doubt: bool
    has_stand_ins: bool
    # Whether the bad answers are failures, which say nothing of the page itself.
    is_failing: bool
    symptom: str | None

    @property
    def is_plainly_healthy(self) -> bool:
        unwell = self.bad + self.moved
        return self.tried - unwell >= max(_ENOUGH_HEALTHY, unwell)

    @property
    def had_a_spell(self) -> bool:
        tried, bad, run = self.tried, max(round(self.bad), self.longest_run), self.longest_run
        if run >= _LONG_RUN or not run:
            return bool(run)
        return (tried - run + 1) * comb(bad, run) / comb(tried, run) < _SELDOM

    def is_mostly_bad(self, unlisted: int) -> bool:
        """The pages that were tried stand for the list, and the rechecks for the `unlisted` good pages."""
        bad = total = 0.0
        if self.tried:
            bad, total = self.bad / self.tried * self.listed, self.listed
        if self.rechecked:
            bad, total = bad + self.bad_rechecks / self.rechecked * unlisted, total + unlisted
        return bad * 2 > total + self.healthy_new


def gather(db: sql.Database, job: Job, segment: Segment, crawldb: CrawlDb) -> list[Evidence]:
    """For the sites in doubt, and for those in an outage. Fills `answers` with each listed URL."""
    _keep_answers(db, segment)
    if "moving" in segment.state:
        _judge_moves(db, segment, crawldb)
    sql.load(db, "changes", _CHANGES, _changes(db, job, segment))
    is_replaced = f"change = {Change.REPLACED:d}"
    runs = """
        select origin, max(run) as longest_run from (
            select origin, count(*) as run from (
                select origin, kind, count(*) filter (kind != 'bad') over (
                    partition by origin order by hash(url)) as healthy_before
                from answers where was_good and not is_recheck and kind is not null)
            where kind = 'bad' group by origin, healthy_before)
        group by origin"""
    rows = db.execute(f"""
        select origin, any_value(host), count(*) filter (is_listed), count(kind) filter (is_listed),
            count(*) filter (is_listed and kind = 'bad') + count(*) filter (is_listed and kind = 'changed')
                * coalesce(avg(({is_replaced})::integer) filter (is_listed), 0),
            coalesce(any_value(longest_run), 0), count(*) filter (is_listed and kind = 'moved'),
            count(kind) filter (is_recheck), count(*) filter (is_recheck and (kind = 'bad' or {is_replaced})),
            if(bool_or(is_stand_in), 0, count(distinct content) filter (not was_good and is_indexable)),
            count(kind) filter (is_listed) = 0
                and count(*) filter (is_new and kind in ('bad', 'changed')) >= {_ENOUGH_NEW}
                and count(distinct name) filter (is_new and is_indexable) <= 1 as has_only_poor_new,
            bool_or(was_good and kind in ('bad', 'moved')) or bool_or(change > 0) is true
                or has_only_poor_new as is_in_doubt,
            bool_or(is_stand_in or change > 0) is true,
            bool_and(status = {Status.FETCH_RETRY}) filter (was_good and kind = 'bad') is true,
            mode(symptom) filter (was_good and (kind = 'bad' or {is_replaced}))
        from (
            select *, was_good and not is_recheck as is_listed, not (was_good or is_target) as is_new,
                was_good and ({is_replaced} or (kind = 'bad' and status = {Status.FETCH_SUCCESS}))
                    as is_stand_in
            from answers left join changes using (url))
        left join ({runs}) using (origin)
        group by origin having is_in_doubt or origin in (select origin from {stored_outages(crawldb)})
        """).fetchall()
    return [Evidence(*row) for row in rows]


def _keep_answers(db: sql.Database, segment: Segment) -> None:
    """An answer's `kind` is same, changed, moved or bad; or null, if it says nothing of the site."""
    lists = segment.paths("generate")
    rechecks = sql.parquet(lists[1:2] if segment.state.get("rechecked") else [], schemas.FETCH_LIST)
    path = "regexp_replace({}, '^[a-z]+://[^/]*', '')"
    address = r"regexp_replace({}, '^[a-z]+://(www\.)?', '')"
    # A login page is told in its query which page to return to; a site that moves keeps path and query.
    target = f"""if({path.format("location")} = {path.format("url")}, location,
        regexp_replace(location, '[?#;].*', ''))"""
    answers = f"""
        select url, host, {sql.origin_of("url")} as origin, listed.hops > 0 as is_target,
            {had_page("listed")} and not is_target as was_good,
            url in (select url from {rechecks}) as is_recheck, got.status, got.protocol_status,
            got.http_status, location, {target} as target,
            listed.signature as old_signature, parse.signature,
            coalesce(parse.signature, encode(url)) as content,
            coalesce(nullif(parse.title, ''), hex(content)) as name,
            got.status = {Status.FETCH_SUCCESS} and noindex is not true as is_indexable
        from {segment.rows("generate")} listed left join {segment.rows("fetch")} got using (url)
        left join {segment.rows("parse")} parse using (url)"""
    is_ours = " or ".join(f"contains(protocol_status, '{each}')" for each in _OURS)
    kind = f"""case
        when status is null or {is_ours} then null
        when status = {Status.FETCH_NOTMODIFIED} or (signature = old_signature and is_indexable) then 'same'
        when status = {Status.FETCH_SUCCESS} then if(
            min(old_signature) over alike != max(old_signature) over alike, 'bad', 'changed')
        when location != url and ({address.format("location")} = {address.format("url")}
            or status = {Status.FETCH_REDIR_PERM} and count(*) over (partition by origin, target) = 1)
            then 'moved'
        else 'bad' end"""
    symptom = f"""case
        when status = {Status.FETCH_SUCCESS} then '{STAND_IN}'
        when location = url then 'a redirect to itself'
        when location is not null then 'a redirect to ' || target
        when http_status is not null then 'HTTP ' || http_status
        when starts_with(protocol_status, '{BLOCKED}') then 'no answer (its address is private)'
        when status = {Status.FETCH_GONE} then 'a ban in robots.txt'
        else 'no answer (' || regexp_replace(protocol_status, '^[^:]*: ', '') || ')' end"""
    judged = f"""
        select url, host, origin, was_good, is_recheck, is_target, status, content, name, is_indexable,
            {kind} as kind, {symptom} as symptom, url as new_url
        from ({answers}) window alike as (partition by origin, content)"""
    sql.keep(db, "answers", judged)


def _judge_moves(db: sql.Database, segment: Segment, crawldb: CrawlDb) -> None:
    """Now that redirects have been followed: a page has moved only if they lead to a page of its own.

    Fills `ways` with each `url` that redirects, and each `stop` on its way.
    """
    steps = f"(select from_url as url, to_url as stop from {segment.rows('redirects')})"
    ways = f"""
        with recursive ways as (
            from {steps} semi join (from answers where not is_target) using (url)
            union select ways.url, step.stop from ways join {steps} step on step.url = ways.stop)
        from ways"""
    sql.keep(db, "ways", ways)
    is_own = "is_indexable and count(*) over (partition by origin, content) = 1"
    stops = f"select url as stop, status, ({is_own}) is true as is_own from answers"
    sql.keep(db, "admitted", f"select to_url as url, seed from {segment.rows('redirects')}")
    drop_outside(db, crawldb, "admitted")
    # A target that waits for a later round says nothing. One that the rules refuse is no page.
    ends = f"""
        select url, min(stop) filter (is_own) as page,
            bool_or(status = {Status.FETCH_NOTMODIFIED}) as is_same,
            bool_or(is_own is null and stop in (select url from admitted)) as is_waiting
        from ways left join ({stops}) using (stop) group by url"""
    judged = f"""
        select answers.* replace (
            case when kind is distinct from 'moved' then kind when page is not null then 'changed'
                when is_same then 'same' when is_waiting is not true then 'bad' end as kind,
            if(kind = 'moved', coalesce(page, url), url) as new_url,
            if(kind = 'moved', 'a redirect that leads to no page of this crawl', symptom) as symptom)
        from answers left join ({ends}) using (url)"""
    sql.keep(db, "answers", judged)


def _changes(db: sql.Database, job: Job, segment: Segment) -> Iterator[pa.RecordBatch]:
    """How a few of the changed pages of each site have changed, unless most of its pages have not."""
    unsure = f"""
        select origin from answers where was_good group by origin
        having count(*) filter (kind = 'same') < greatest({_ENOUGH_HEALTHY}, count(kind) / 2)"""
    sampled = f"""
        select url, new_url, origin from answers
        where was_good and kind = 'changed' and origin in ({unsure})
        qualify row_number() over (partition by origin, is_recheck order by hash(url)) <= {_SAMPLE}"""
    if not sql.keep(db, "sampled", sampled):
        return
    with segment.segments_folder.watched():
        others = [each for each in segments_in(segment.segments_folder) if each.identity != segment.identity]
        parses = locate_parses(db, others, "select url from sampled")
        sql.load(db, "old_texts", _TEXTS, read_parses(db, parses, "from located", *_TEXTS.names))
    sql.load(db, "new_texts", _TEXTS, _new_texts(db, job, segment))
    version = "(coalesce({0}.title, ''), coalesce({0}.text, ''), {0}.noindex is true)"
    # An answer that cannot be parsed has no text.
    pairs = f"""
        select origin, sampled.url, {version.format("old")}, {version.format("new")}
        from sampled join old_texts old using (url) left join new_texts new on new.url = new_url
        order by origin"""
    rows = []
    for _, found in groupby(iter(db.execute(pairs).fetchone, None), itemgetter(0)):
        pages = [(url, Version(*old), Version(*new)) for _, url, old, new in found]
        rows += [(url, int(change)) for (url, _, _), change in zip(pages, changes(pages), strict=True)]
    yield schemas.batch_of(rows, _CHANGES)


def _new_texts(db: sql.Database, job: Job, segment: Segment) -> Iterator[pa.Table | pa.RecordBatch]:
    if segment.state["parses"]:
        parses = locate_parses(db, [segment], "select new_url from sampled")
        yield from read_parses(db, parses, "from located", *_TEXTS.names)
        return
    from nutchscrapy.steps.parse import SegmentParser

    urls = sql.fetch(db, "select new_url from sampled")["new_url"].combine_chunks()
    with closing(SegmentParser(job)) as parser:
        for fetched in segment.tables("fetch"):
            if len(wanted := fetched.filter(pc.is_in(fetched["url"], urls))):
                yield parser.parse(wanted.combine_chunks()).pages.select(_TEXTS.names)
