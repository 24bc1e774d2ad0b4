"""What a reader who follows a link gets, by the last answer for each URL and for where it redirects."""

from __future__ import annotations

import pyarrow as pa

from nutchscrapy.status import CALLBACK_FAILED, Status
from nutchscrapy.store import outcomes, sql
from nutchscrapy.store.link_checks import LinkChecks
from nutchscrapy.store.segment import rows_of
from nutchscrapy.store.snapshot import Snapshot
from nutchscrapy.urls.rules import UrlRules

# Browsers give up here too.
MOST_HOPS = 20

# A server that was set aside for one of these failures cannot be reached at all.
_UNREACHABLE = "(?:cannot resolve|cannot connect|certificate refused|TLS:).*"
_SET_ASIDE = "(?:robots.txt is unreachable|[0-9]+ URLs failed in a row)"
_NO_SERVER = rf"^(?:not requested: )?{_SET_ASIDE} \(({_UNREACHABLE})\)$"
# These failures say nothing about the URL: it was never asked for.
_NOT_ASKED = f"^(not requested|{_SET_ASIDE}|a middleware|the proxy answered|every page)"
_VERDICT = f"""case
    when outcome = 'redirected' then 'redirect'
    when outcome = 'fetched' or http < 300 then 'live'
    when outcome = 'blocked' or http in (407, 429) or http > 599 or has_failed_here then 'unchecked'
    when regexp_matches(failure, '{_NOT_ASKED}') then 'unchecked'
    else 'broken' end"""
_LOCATIONS = pa.schema({"written": pa.string(), "location": pa.string()})


def keep_answers(now: Snapshot, checks: LinkChecks, rules: UrlRules, before: int | None) -> None:
    """Fill `answers` with each URL's last answer, which is `live`, `redirect`, `broken` or `unchecked`."""
    db, columns = now.db, "url, status, protocol_status, http_status"
    # A server that does not answer leaves its URLs as they were, and only the hostdb says why.
    silent = f"""
        select url, {Status.FETCH_RETRY}, 'exception(16): ' || problem, null, null, failing_since, true,
            false
        from {now.urls()} join {now.failing_servers()} on origin = {sql.origin_of("url")}
        where last_fetch_time is null or regexp_matches(problem, '{_NO_SERVER}')"""
    sources = [
        f"""select {columns}, response_ms, coalesce(last_fetch_time, 0) as time, true as is_crawled,
            false as sets_cookie
        from {now.urls()} where {outcomes.OUTCOME} != 'waiting'""",
        f"select {columns}, null, fetch_time, false, sets_cookie from {checks.rows()}",
        *[silent] * bool(sql.count(db, now.failing_servers())),
    ]
    # The crawldb does not believe the answers of a site in an outage, but they are what a reader gets.
    segments = [each for each in now.segments if before or each.state.get("held")]
    sources.append(
        f"select {columns}, response_ms, fetch_time, true, false from {rows_of(segments, 'fetch', 'past')}"
    )
    described = f"""
        select url, time, response_ms, is_crawled, sets_cookie, {outcomes.OUTCOME} as outcome,
            {outcomes.HTTP_STATUS} as http,
            starts_with(protocol_status, '{CALLBACK_FAILED}') as has_failed_here,
            if(outcome = 'redirected', nullif(split_part({outcomes.DETAIL}, '#', 1), ''), null) as written,
            outcome = 'redirected' and contains({outcomes.DETAIL}, '#') as sets_fragment,
            if(outcome in ('failed', 'blocked'), regexp_replace({outcomes.FAILURE}, '{_NO_SERVER}', '\\1'),
                null) as failure
        from ({" union all ".join(sources)}) where time < {before or 2**62}"""
    sql.keep(
        db,
        "answers",
        f"""select url, time, response_ms, is_crawled, written, sets_fragment, sets_cookie, failure,
            {_VERDICT} as verdict
        from ({described}) qualify row_number() over (partition by url order by time desc) = 1""",
    )
    sql.keep(db, "written", "select distinct written from answers where written is not null")
    locations = (
        batch.append_column("location", rules.clean(batch["written"].chunk(0), filter=False)[0])
        for batch in sql.batches(db, "written")
    )
    sql.load(db, "locations", _LOCATIONS, locations)
    # A redirect to another scheme, or to what a normaliser takes for the same URL, ends the way.
    sql.keep(
        db,
        "redirects",
        """select url, location, sets_fragment, sets_cookie from answers join locations using (written)
        where location != url or location = written""",
    )


def keep_detours(db: sql.Database) -> None:
    """Fill `detours` with the URLs that are not simply live: the `way` of their redirects, and its end.

    The `verdict` is the end's, `loop`, or null if the end has not been asked for. The link check keeps
    no cookies, so a loop that sets one is `unchecked`.
    """
    ways = f"""
        with recursive ways(url, way, final, is_loop, sets_fragment, has_cookie) as (
            select url, [url], url, false, false, false from answers where verdict != 'live'
            union all
            select ways.url, list_append(way, location), location,
                list_contains(way, location) or len(way) > {MOST_HOPS},
                ways.sets_fragment or redirects.sets_fragment, has_cookie or coalesce(sets_cookie, false)
            from ways join redirects on redirects.url = final where not is_loop)
        from ways where is_loop or final not in (select url from redirects)"""
    sql.keep(
        db,
        "detours",
        f"""select ways.* exclude (is_loop, has_cookie), len(way) - 1 as hops,
            if(is_loop and has_cookie, 'it wants its cookie back', failure) as failure,
            case when is_loop then if(has_cookie, 'unchecked', 'loop')
                when verdict = 'redirect' then 'live' else verdict end as verdict
        from ({ways}) ways left join answers on answers.url = final""",
    )
