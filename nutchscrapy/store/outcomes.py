"""What came of a URL, in plain words.

These are SQL expressions over `status`, `protocol_status` and `http_status`, of a crawldb row or a fetch.
"""

from __future__ import annotations

from http import HTTPStatus

from nutchscrapy.status import BLOCKED, CALLBACK_FAILED, Status
from nutchscrapy.store import sql

OUTCOMES = ("fetched", "redirected", "failed", "blocked", "waiting")

_BY_ROBOTS = "starts_with(protocol_status, 'robots_denied(')"
_IS_BLOCKED = f"({_BY_ROBOTS} or starts_with(protocol_status, '{BLOCKED}'))"
_BY_CALLBACK = f"starts_with(protocol_status, '{CALLBACK_FAILED}')"
_IS_EXCEPTION = "starts_with(protocol_status, 'exception(')"
_REDIRECTS = (Status.DB_REDIR_TEMP, Status.DB_REDIR_PERM, Status.FETCH_REDIR_TEMP, Status.FETCH_REDIR_PERM)
_FAILURES = (Status.DB_GONE, Status.FETCH_GONE, Status.FETCH_RETRY)
_PHRASES = ", ".join(f"{code.value}: {sql.quote(code.phrase)}" for code in HTTPStatus if code >= 400)

# What follows the status's name: a redirect's target, or an error's text.
DETAIL = "regexp_extract(protocol_status, '(?s): (.*)', 1)"

# A crawldb row keeps the last HTTP status that it had, also after an attempt that got none.
HTTP_STATUS = f"""if(
    {_IS_BLOCKED} or {_IS_EXCEPTION} and not contains(protocol_status, ': Http code='), null, http_status)"""

OUTCOME = f"""case
    when {_IS_BLOCKED} then 'blocked'
    when {_IS_EXCEPTION} or {_BY_CALLBACK} then 'failed'
    when status in ({", ".join(map(str, _REDIRECTS))}) then 'redirected'
    when status = {Status.FETCH_RETRY} and http_status between 300 and 399 then 'redirected'
    when http_status < 300 or http_status = 304 then 'fetched'
    when http_status is null and protocol_status is null and status = {Status.DB_ORPHAN} then 'waiting'
    when status in ({", ".join(map(str, _FAILURES))}) or http_status >= 400 then 'failed'
    when status = {Status.DB_UNFETCHED} then 'waiting'
    else 'fetched' end"""

# For a URL that has failed or is blocked. It is the same for all URLs that met the same end.
FAILURE = f"""case
    when {_BY_ROBOTS} then 'robots.txt forbids it'
    when {_IS_BLOCKED} then 'not requested: it is ' || regexp_replace({DETAIL}, '^a private', 'at \\0')
    when {_BY_CALLBACK} then 'its callback or a pipeline failed: ' || {DETAIL}
    when {HTTP_STATUS} is not null then concat_ws(' ', 'HTTP', http_status, map {{{_PHRASES}}}[http_status],
        if(contains(protocol_status, 'malformed Location'), 'with a malformed Location', null))
    when {_IS_EXCEPTION} then {DETAIL}
    else 'it is gone' end"""

REASON = f"""case {OUTCOME}
    when 'waiting' then 'not fetched yet'
    when 'redirected' then 'redirects' || coalesce(' to ' || nullif({DETAIL}, ''), '')
    when 'fetched' then case
        when status in ({Status.DB_NOTMODIFIED}, {Status.FETCH_NOTMODIFIED}) then 'fetched, and unchanged'
        when status = {Status.DB_DUPLICATE} then 'fetched, but a duplicate'
        when status = {Status.DB_PARSE_FAILED} then 'fetched, but it could not be parsed'
        else 'fetched' end
    else {FAILURE} end"""
