"""Java's ways in the readers: floats and dates as it prints them, and its patterns for -regex."""

from __future__ import annotations

import time

import pyarrow as pa

from nutchscrapy import clock
from nutchscrapy.errors import InputError
from nutchscrapy.store import sql, views
from nutchscrapy.urls.javaregex import PatternError, translate

_WEEK = 7 * 86_400
# An interval is at most 2**31 seconds, so no stored time is further off.
_HORIZON = 2**31

# DuckDB prints the same shortest digits as Java, but turns to exponents elsewhere and writes them otherwise.
_FLOATS = """
    create macro java_exponent_form(whole, digits, exponent) as
        left(trim(digits, '0'), 1) || '.' || coalesce(nullif(trim(digits, '0')[2:], ''), '0') || 'E'
        || (exponent + length(whole) - 1 - length(digits) + length(ltrim(digits, '0')));
    create macro java_scientific(text) as java_exponent_form(
        regexp_extract(text, '^[0-9]+'), replace(split_part(text, 'e', 1), '.', ''),
        coalesce(try_cast(split_part(text, 'e', 2) as integer), 0));
    create macro java_float(x) as case
        when abs(x) >= 1e-3 and abs(x) < 1e7 or x = 0 then x::varchar
        when isnan(x) then 'NaN'
        else if(x < 0, '-', '') || if(isinf(x), 'Infinity', java_scientific(abs(x)::varchar)) end;
"""

# Seconds ahead of UTC, and the zone's abbreviation.
_Zone = tuple[int, str]


def connect(memory_mb: int) -> sql.Database:
    """A reader with the macros `java_float(number)` and `java_date(milliseconds)`."""
    db = views.reader(memory_mb)
    periods = _zone_periods()
    offset = _by_period([(start, str(seconds * clock.SECOND)) for start, (seconds, _) in periods])
    name = _by_period([(start, sql.quote(name)) for start, (_, name) in periods])
    db.execute(f"""
        {_FLOATS}
        create macro local_time(millis) as epoch_ms(millis::bigint + {offset});
        create macro java_date(millis) as concat_ws(' ',
            strftime(local_time(millis), '%a %b %d %H:%M:%S'), {name}, year(local_time(millis)))""")
    return db


def _zone_at(second: int) -> _Zone:
    moment = time.localtime(second)
    return moment.tm_gmtoff, moment.tm_zone


def _zone_periods() -> list[tuple[int, _Zone]]:
    """The second at which each of the local zone's offsets begins. DuckDB has no abbreviations for them."""
    periods = [(0, _zone_at(0))]
    for end in range(_WEEK, clock.now() // clock.SECOND + _HORIZON, _WEEK):
        if _zone_at(end) != periods[-1][1]:
            before, after = end - _WEEK, end
            while after - before > 1:
                middle = (before + after) // 2
                before, after = (middle, after) if _zone_at(middle) == periods[-1][1] else (before, middle)
            periods.append((after, _zone_at(after)))
    return periods


def _by_period(values: list[tuple[int, str]]) -> str:
    """SQL that finds the value for `millis` by bisection."""
    if len(values) == 1:
        return values[0][1]
    half = len(values) // 2
    earlier, later = _by_period(values[:half]), _by_period(values[half:])
    return f"case when millis < {values[half][0] * clock.SECOND} then {earlier} else {later} end"


def matching_urls(db: sql.Database, urls: str, pattern: str) -> str:
    """SQL for those of a query's URLs that a Java pattern matches whole."""
    try:
        matches = translate(pattern).python.fullmatch
    except PatternError as error:
        raise InputError(f"-regex {pattern!r} cannot be used: {error}") from error
    sql.keep(db, "unmatched", f"from ({urls}) urls(url)")
    kept = (
        pa.table([list(filter(matches, batch["url"].to_pylist()))], schema=sql.URLS)
        for batch in sql.batches(db, "unmatched")
    )
    sql.load(db, "matched", sql.URLS, kept)
    db.execute("drop table unmatched")
    return "from matched"
