"""What the hostdb says of a URL's site: its robots.txt rules, pauses and failures."""

from __future__ import annotations

from functools import cached_property

from nutchscrapy import clock
from nutchscrapy.config import Config
from nutchscrapy.explain.facts import Row, UrlFacts
from nutchscrapy.explain.findings import Finding, raising, setting
from nutchscrapy.net.robots import Robots
from nutchscrapy.steps.hostdb import host_limits, longest_wait
from nutchscrapy.steps.outages.record import stored_outages
from nutchscrapy.store import sql
from nutchscrapy.urls.hosts import host_of, origin_of

ROBOTS_ADVICE = "only the site's owner can allow it"


class Site:
    def __init__(self, facts: UrlFacts, config: Config) -> None:
        self._facts, self._config = facts, config
        self.origin = origin_of(facts.url)

    @cached_property
    def _records(self) -> list[Row]:
        """Those of all the host's origins, the newest first."""
        facts = self._facts
        sources = [facts.beside(facts.hostdb), *(each.rows("hosts") for each in facts.segments[-1:])]
        host = sql.quote(host_of(facts.url))
        records = " union all ".join(f"from {each} where host = {host}" for each in sources)
        return facts.rows(f"from ({records}) order by updated desc")

    @property
    def record(self) -> Row | None:
        return next((each for each in self._records if each["origin"] == self.origin), None)

    @cached_property
    def robots(self) -> Finding | None:
        """None if the crawl holds no rules for the site."""
        if not (self.record and self.record["robots"]):
            return None
        line = Robots(self.record["robots"]).denial(self._facts.url.removeprefix(self.origin))
        source = f"robots.txt, as read at {clock.show(self.record['robots_time'])},"
        if line is None:
            return Finding("Robots", "allowed", f"Its site's {source} allows it.")
        advice = ROBOTS_ADVICE
        if line == "Disallow: /" and not self._config.robots_403_allow:
            advice = f"if robots.txt answers 403, {setting('robots_403_allow', True)}; else {advice}"
        return Finding("Robots", "robots", f"its site's {source} has `{line}`.", advice)

    @property
    def denial(self) -> Finding | None:
        return self.robots if self.robots and self.robots.code == "robots" else None

    @cached_property
    def limit(self) -> int | None:
        """How many of the site's URLs a fetch list may have now."""
        facts = self._facts
        if self.record is None:
            return None
        last = facts.last_lists[-1].state if facts.last_lists else {}
        started, is_contested = last.get("run_started"), bool(last.get("top_n"))
        limits = host_limits(facts.crawldb, facts.hostdb, self._config, clock.now(), started, is_contested)
        found = facts.first(f"select most from ({limits}) where origin = {sql.quote(self.origin)}")
        return found["most"] if found else None

    @cached_property
    def trouble(self) -> Finding | None:
        """What slows or stops the fetching of the site."""
        record = self.record or {}
        until = max((each["paused_until"] or 0 for each in self._records), default=0)
        paused = f"until {clock.show(until)}" if until > clock.now() else ""
        if (delay := record.get("crawl_delay") or 0) > longest_wait(self._config):
            text = f"its site's Crawl-delay of {delay:g} s is longer than a round waits, so it gets one URL"
            text += f" a round{paused and f', and none {paused}'}."
            return Finding("Host", "crawl_delay", text, setting("max_crawl_delay", f"{delay:g}"))
        if paused:
            return Finding("Host", "host_paused", f"its host asked for a pause, {paused}.", "wait until then")
        outages = stored_outages(self._facts.crawldb)
        if outage := self._facts.first(f"from {outages} where is_held and origin = {sql.quote(self.origin)}"):
            text = f"its site has had an outage since {clock.show(outage['since'])}, which changes no status."
            advice = f"mend the site or its login; {setting('believed_sites', self.origin)} believes it"
            return Finding("Host", "outage", text, advice)
        if rounds := record.get("failed_rounds"):
            effect = {None: "", 0: ", and is being rested"}.get(
                self.limit, ", and gets only a few URLs a round"
            )
            text = (
                f"its host failed in the last {f'{rounds} rounds' if rounds > 1 else 'round'} that tried it"
            )
            advice = f"a new run tries it again; {raising('max_failures')} keeps trying within a round"
            return Finding("Host", "host_failing", f"{text} ({record['problem']}){effect}.", advice)
        return None

    def pace(self) -> Finding | None:
        delay = (self.record and self.record["crawl_delay"]) or 0
        text = f"Its site's Crawl-delay is {delay:g} s."
        return Finding("Host", "pace", text) if delay > self._config.delay else None
