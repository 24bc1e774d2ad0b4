"""The arithmetic, as SQL over crawldb rows. Times are seconds, and rates are changes a second.

A page of weight w that changes at random at a rate r, and is fetched every T, is fresh for a share
(1 - exp(-x)) / x of the time, where x = rT. The weighted sum is greatest, for a number of fetches, when one
more fetch is worth the same price everywhere: w (1 - (1 + x) exp(-x)) / r (Cho and Garcia-Molina, 2003).
"""

from __future__ import annotations

from nutchscrapy.clock import SECOND
from nutchscrapy.config import Config
from nutchscrapy.status import HAS_CONTENT

IS_SCHEDULED = f"(status in ({', '.join(f'{status}' for status in HAS_CONTENT)}) and fixed_interval is null)"
WEIGHT = "if(isnan(score), 1e-9, least(greatest(score::double, 1e-9), 1e9))"
# Prices are 2 ** level. These levels take any weight and rate from the shortest interval to the longest.
LEVELS = range(-44, 64)

# Every history starts with this much of a change, and of a wait without one, at the usual interval.
_PRIOR_CHANGES, _PRIOR_CALM = 0.4, 0.02
# That wait shrinks with each change, or a page that has always changed would never seem fast enough.
_CALM_LEFT = 0.6
# A page that changes too fast to keep fresh gets about a fifteenth of the most fetches its weight can earn.
_HOPELESS_WAIT = 50
# The optimum gives a page up at a cost of 1. We wait longer, since only short waits can correct a wrong rate.
# Pages go one by one over this range, so that a price meets any budget.
_FIRST_GIVEN_UP, _LAST_GIVEN_UP = 1.3, 1.9
# Due times fall on ticks, so that an endless crawl has a round for many pages and not one for each.
_TICKS_PER_INTERVAL, _LONGEST_TICK = 8, 4096


def shortest(config: Config) -> int:
    return min(config.freshness_min, config.max_interval)


def rate(usual: float) -> str:
    """The likeliest rate, given that a fetch shows only whether there was a change, and not how many."""
    changes = f"(coalesce(changes_seen, 0)::double + {_PRIOR_CHANGES})"
    changed = f"(coalesce(changed_seconds, 0)::double + {_PRIOR_CHANGES * usual})"
    assumed = f"{_PRIOR_CALM * usual} * {_CALM_LEFT} ** coalesce(changes_seen, 0)"
    calm = f"(coalesce(unchanged_seconds, 0)::double + {assumed})"
    return f"({changes} / {changed} * ln(1 + {changed} / {calm}))"


def last_level() -> str:
    """The level of price at which a page with a `url`, a `weight` and a `rate` is given up."""
    cost = f"({_FIRST_GIVEN_UP} + ({_LAST_GIVEN_UP} - {_FIRST_GIVEN_UP}) * {_chance('kept')})"
    return f"log2({cost} * weight / rate)"


def with_wait(rows: str, config: Config, kept: str | None = None) -> str:
    """Adds `wait`, the best interval, to rows with a `weight`, a `rate` and the price's `level`.

    Rows that stand for many pages have no `url`, and give as `kept` the share that is not given up.
    """
    # x - ln(1 + x) = loss has no closed form; this x is within a few percent of the root.
    best = "(sqrt(2 * loss) + 0.72 * loss) / rate"
    short, long = (
        f"least({config.max_interval}, greatest({shortest(config)}, {wait}))"
        for wait in (best, f"{_HOPELESS_WAIT} * worth")
    )
    if kept:
        wait = f"1 / ({kept} / {short} + (1 - {kept}) / {long})"
    else:
        # A wait between the two would cost fetches, and neither keep the page fresh nor tell its rate.
        wait = f"if(level < {last_level()}, {short}, {long})"
    return f"""(
        select * exclude (worth, cost, loss) from (
            select *, 2 ** level / weight as worth, least(worth * rate, 0.8) as cost,
                greatest(cost, -ln(1 - cost)) as loss, {wait} as wait
            from {rows}))"""


def _chance(purpose: str) -> str:
    # Due times are stored, and DuckDB's own hash() changes between its versions.
    return f"(md5_number_lower('{purpose}' || url) % 1024 / 1024)"


def due(config: Config, not_before: int | None = None) -> str:
    """When a row with a `wait` is due. Times that would be before `not_before` are spread after it."""
    chance = _chance("due")
    # Pages that were found together must not stay together, or one day would have a week's fetches.
    time = f"(last_fetch_time + wait * {SECOND} * if(changes_seen is null, 0.5 + {chance}, 1))"
    if not_before is not None:
        time = f"greatest({time}, {not_before} + {chance} * least(wait * {SECOND}, {not_before} - {time}))"
    tick = f"({SECOND} * least(2 ** floor(log2(wait / {_TICKS_PER_INTERVAL})), {_LONGEST_TICK}))"
    earliest = f"ceil((last_fetch_time + {shortest(config) * SECOND}) / {tick})"
    latest = f"floor((last_fetch_time + {config.max_interval * SECOND}) / {tick})"
    return f"(least(greatest(round({time} / {tick}), {earliest}), {latest}) * {tick})::bigint"
