"""Which settings explain a round: those that it ran with, which need not be the ones that `why` was given."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from pathlib import Path

from nutchscrapy.config import Config
from nutchscrapy.config.values import as_text
from nutchscrapy.errors import InputError
from nutchscrapy.explain.findings import Finding
from nutchscrapy.steps.round_settings import changed_settings, with_settings
from nutchscrapy.steps.validators import link_rules
from nutchscrapy.store.segment import Segment
from nutchscrapy.store.table import CrawlDb
from nutchscrapy.urls.rules import UrlRules

_LONGEST_SHOWN = 60


class Settings:
    def __init__(self, given: Config, crawldb: CrawlDb, segments: list[Segment]) -> None:
        self.given, self._crawldb = given, crawldb
        self._last = next((each for each in reversed(segments) if "due_by" in each.state), None)
        self._rules: dict[Config, UrlRules] = {}

    def of(self, segment: Segment | None) -> Config:
        """As near as can be told to what a segment was made with."""
        if segment is None or "settings" not in segment.state:
            return self.given
        stored = with_settings(self.given, segment.state["settings"])
        conf = segment.state["conf"]
        filled_in = with_settings(self.given, changed_settings(self.given) | segment.state["settings"])
        candidates = (stored, replace(stored, conf_dir=Path(conf) if conf else None), filled_in)
        # Another conf folder is taken only if its rules are still the very ones that the round had.
        return next((each for each in candidates if self.match(each, segment)), stored)

    def match(self, config: Config, segment: Segment) -> bool:
        """Whether a segment was made under this configuration's URL rules."""
        then = CrawlDb(self._crawldb.folder)
        then.stage(scope=segment.state.get("scope", self._crawldb.state.get("scope", "any")))
        return "link_rules" not in segment.state or segment.state["link_rules"] == link_rules(config, then)

    @cached_property
    def config(self) -> Config:
        """What the next round is taken to run with: the last one's settings, under those that were given."""
        last = self.of(self._last)
        merged = with_settings(last, changed_settings(last) | changed_settings(self.given))
        return replace(merged, conf_dir=self.given.conf_dir or last.conf_dir)

    def rules(self, config: Config | None = None) -> UrlRules:
        config = config or self.config
        if config not in self._rules:
            try:
                self._rules[config] = UrlRules.from_config(config)
            except InputError:  # a remembered filter whose file is not here
                self._rules[config] = UrlRules.from_config(self.given)
        return self._rules[config]

    @cached_property
    def has_last_rules(self) -> bool:
        return self._last is None or self.match(self.config, self._last)

    @property
    def has_own_rules(self) -> bool:
        """Whether `why` was given URL rules, which are then the ones that its user asks about."""
        return link_rules(self.given, self._crawldb) != link_rules(Config(), self._crawldb)

    def note(self) -> Finding | None:
        if self._last is None:
            text = "No segment records the crawl's settings, so this command's are assumed."
            return Finding("Settings", "assumed", text) if self._crawldb.state.get("applied") else None
        if not self.has_last_rules:
            conf = self._last.state.get("conf")
            where = f" (its conf folder was {conf})" if conf else ""
            text = f"The last round ran with other URL rules than this command has{where}."
            return Finding("Settings", "other_rules", text, "give `why` the crawl's -conf and -s")
        given = changed_settings(self.given)
        taken = [
            f"{name}={shown}" if len(shown := as_text(value)) <= _LONGEST_SHOWN else name
            for name, value in changed_settings(self.config).items()
            if name not in given
        ]
        if self.config.conf_dir != self.given.conf_dir:
            taken.append(f"the URL rules in {self.config.conf_dir}")
        text = f"Taken from the last round: {', '.join(taken)}."
        return Finding("Settings", "remembered", text) if taken else None
