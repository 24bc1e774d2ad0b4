"""Where a URL ranks, and what the last round did about it."""

from __future__ import annotations

from functools import cached_property

from nutchscrapy import clock
from nutchscrapy.config import Config
from nutchscrapy.explain.facts import Row, UrlFacts
from nutchscrapy.explain.findings import Finding, raising, setting
from nutchscrapy.explain.hosts import Site
from nutchscrapy.status import LinkKind
from nutchscrapy.steps.eligibility import with_final_sort_value
from nutchscrapy.steps.fetchlist import is_due
from nutchscrapy.steps.job import Job
from nutchscrapy.steps.ranking_cache import with_sort_value
from nutchscrapy.store import sql
from nutchscrapy.store.segment import Segment, rows_of
from nutchscrapy.urls.hosts import domain_of

_NEXT_ROUND = "more rounds (run the crawl again, or raise -a depth)"


class Standing:
    def __init__(self, facts: UrlFacts, row: Row, site: Site, config: Config) -> None:
        self._facts, self._row, self._site, self._job = facts, row, site, Job(config)
        self._lists = facts.last_lists
        self._state = self._lists[-1].state if self._lists else {}
        self._listed = f"(from {rows_of(self._lists, 'generate')} where hops = 0)"

    @cached_property
    def sort_value(self) -> float:
        db = self._facts.db
        ranked = with_final_sort_value(db, self._job, "from record")
        return float(sql.value(db, f"select sort_value from ({ranked})"))

    @cached_property
    def _last(self) -> Row:
        """The last list's size, lowest score and time."""
        listed = with_sort_value(self._job, f"from {self._listed}")
        totals = "count(*) as size, min(sort_value) as cut, min(generate_time) as made"
        return self._facts.rows(f"select {totals} from ({listed})")[0]

    @property
    def _was_full(self) -> bool:
        top_n = self._state.get("top_n")
        return bool(top_n and self._last["size"] >= top_n * len(self._lists))

    def rank(self) -> Finding:
        """Among the URLs that are due now."""
        text = f"Its score is {self.sort_value:.3g}"
        # A plug-in's order is known only by handing it every row.
        if not self._job.scoring.has("sort_value"):
            due = f"from {self._facts.crawldb.rows()} where {is_due(self._job.config, clock.now(), None)}"
            due += f" and (trap is null or {self._row['trap'] is not None})"
            ours = f"(select sort_value from ({with_sort_value(self._job, 'from record')}))"
            counts = (
                f"[count(*), count(*) filter (sort_value > {ours}), count(*) filter (sort_value = {ours})]"
            )
            total, above, tied = sql.value(
                self._facts.db, f"select {counts} from ({with_sort_value(self._job, due)})"
            )
            last = f" to {above + tied:,}" if tied > 1 else ""
            text += f", which is place {above + 1:,}{last} of the {total:,} that are due"
        if self._was_full:
            text += f"; the last round took {self._last['size']:,} (topN), down to {self._last['cut']:.3g}"
        return Finding("Rank", "rank", text + ".")

    def waiting(self) -> Finding:
        """Why a URL that is due, and that nothing holds, has not been fetched."""
        if not self._lists:
            return Finding("", "due", "it is due, and waits for a round.", "run the crawl")
        if listed := listing(self._facts, self._lists):
            return self._untried(listed)
        if self._row["fetch_time"] > (self._last["made"] or 0):
            text = "it was added" if self._row["last_fetch_time"] is None else "it fell due"
            return Finding(
                "", "due", f"{text} after the last round began, and waits for the next.", _NEXT_ROUND
            )
        return self._passed_over()

    def _untried(self, segment: Segment) -> Finding:
        text = f"it was on the list of segment {segment.name}, but"
        if reason := segment.state.get("set_aside", {}).get(self._site.origin):
            advice = self._site.trouble.advice if self._site.trouble else _NEXT_ROUND
            return Finding("", "set_aside", f"{text} its host was set aside: {reason}.", advice)
        if reason := segment.state.get("cut_short"):
            return Finding("", "cut_short", f"{text} the round ended first: {reason}.", _NEXT_ROUND)
        text += " the round ended, or set its host aside, before its turn."
        return self._site.trouble or Finding("", "untried", text, _NEXT_ROUND)

    def _passed_over(self) -> Finding:
        config, state, site = self._job.config, self._state, self._site
        key = domain_of if config.count_mode == "domain" else str
        hosts = self._facts.db.execute(f"select host, count(*) from {self._listed} group by 1").fetchall()
        taken = sum(count for host, count in hosts if key(host) == key(self._row["host"]))
        if site.trouble and site.limit is not None and taken >= site.limit:
            return site.trouble
        if 0 < config.max_per_key * len(self._lists) <= taken:
            text = f"the last round had its {config.max_per_key:,} URLs of that {config.count_mode}"
            return Finding("", "host_cap", f"{text} (generate.max.count).", raising("max_per_key"))
        if self._was_full and (self.sort_value <= self._last["cut"] or not self._had_other_limits):
            text = f"it ranked below the last round's topN of {state['top_n']:,}."
            return Finding("", "below_top_n", text, f"a higher -a topN, or {_NEXT_ROUND}")
        if state.get("round_seconds") and taken:
            text = f"the last round gave its host the {taken:,} URLs that it can serve in a round_time of"
            advice = f"a longer -a round_time, or {_NEXT_ROUND}"
            return Finding("", "round_time", f"{text} {state['round_seconds']:g} s.", advice)
        if state.get("has_condition"):
            return Finding("", "condition", "the last generate had an -expr.", "generate without it")
        text = "it is due, and nothing holds it now; what kept it off the last list no longer applies."
        return site.trouble or Finding("", "due", text, _NEXT_ROUND)

    @property
    def _had_other_limits(self) -> bool:
        return bool(self._state.get("round_seconds") or self._state.get("has_condition"))


def listing(facts: UrlFacts, segments: list[Segment]) -> Segment | None:
    """The newest of these segments that has the URL on a list."""
    if not segments:
        return None
    lists = rows_of(segments, "generate")
    name = sql.value(facts.db, f"select max(segment) from {lists} where url = {facts.quoted}")
    return facts.segment(name) if name else None


def on_open_list(facts: UrlFacts) -> Finding | None:
    segment = listing(facts, [each for each in facts.segments if not each.is_fetched])
    # An abandoned list is no cause once a later round has been made.
    if segment is None or not (
        segment in (*facts.last_lists, facts.segments[-1]) or segment.state.get("marked")
    ):
        return None
    text = f"it is on the list of segment {segment.name}, whose fetch has not finished."
    by_hand = f"nutchscrapy fetch {segment.folder}"
    advice = "if the crawl is not running, run it again" if segment.state.get("run_started") else by_hand
    return Finding("Listed", "listed", text, advice)


def past_redirect_limit(facts: UrlFacts, row: Row, config: Config) -> Finding | None:
    """For a URL that only the last round's longest chain of redirects led to."""
    if not (row["parent"] and facts.last_lists):
        return None
    parent, lists = sql.quote(row["parent"]), facts.last_lists
    hop = facts.first(f"""
        from {rows_of(lists, "generate")} where url = {parent} and hops >= {config.redirect_max} and url in (
            select from_url from {rows_of(lists, "redirects", "links")}
            where kind != {LinkKind.OUTLINK} and to_url = {facts.quoted})""")
    if hop is None:
        return None
    most = f"only {config.redirect_max} in a row" if config.redirect_max > 0 else "none"
    text = f"a redirect leads to it, but a round follows {most} (http.redirect.max)"
    advice = f"{_NEXT_ROUND}; {setting('redirect_max', max(config.redirect_max, 0) + 10)} follows more"
    return Finding("", "redirect_limit", f"{text}, so it waits for the next.", advice, [row["parent"]])
