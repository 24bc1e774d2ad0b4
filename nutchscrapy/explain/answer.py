"""Putting the findings together, with the one that is the cause first."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from nutchscrapy.config import Config
from nutchscrapy.explain import admission, attempts, holds, lineage, rounds
from nutchscrapy.explain.absence import Bounds, Search, cut_pages
from nutchscrapy.explain.dropped_links import NOT_A_LINK
from nutchscrapy.explain.facts import Row, UrlFacts
from nutchscrapy.explain.findings import Explanation, Finding, setting
from nutchscrapy.explain.hosts import Site
from nutchscrapy.explain.indexing import indexed
from nutchscrapy.explain.settings import Settings
from nutchscrapy.explain.stored_links import applying
from nutchscrapy.status import Status
from nutchscrapy.steps.seeds.addresses import as_url, has_scheme, unwrapped
from nutchscrapy.store import outcomes, sql
from nutchscrapy.store.crawl import CrawlFolder
from nutchscrapy.text import as_sentence, without_credentials
from nutchscrapy.urls.hosts import origin_of

_ABSENT, _WAITING = "Not in the crawldb", "Not fetched yet"
# No setting of the crawl could have let these through.
_NEVER_URLS = ("malformed", "scheme")
_NO_LINK = "no_link"


def explain(crawl: CrawlFolder, typed: str, config: Config, bounds: Bounds | None = None) -> Explanation:
    crawl.require()
    written, url = located(crawl, typed, config)
    with UrlFacts(crawl, url) as facts:
        found = Answer(facts, config, bounds).explanation(written)
    if found.cause.code == _NO_LINK and not has_scheme(unwrapped(typed)):
        other = explain(crawl, _with_other_scheme(written), config, bounds)
        return found if other.cause.code == _NO_LINK else other
    return found


def located(crawl: CrawlFolder, typed: str, config: Config) -> tuple[str, str]:
    """The URL as it was written, and as the crawldb has it or would have it.

    The first has no password. If it was typed with no scheme, it has the one that the crawl knows it by.
    """
    text = unwrapped(typed)
    written = without_credentials(as_url(text) or text)
    with UrlFacts(crawl, written) as facts:
        is_bare = not has_scheme(text) and has_scheme(written)
        if facts.row and not is_bare:
            return written, written
        rules = Settings(config, facts.crawldb, facts.segments).rules()
        spellings = [written, _with_other_scheme(written)] if is_bare else [written]
        forms = [(each, rules.clean_one(each, filter=False, files=True)[0] or each) for each in spellings]
        return max(forms, key=lambda form: _familiarity(facts, form[1])) if is_bare else forms[0]


def _with_other_scheme(url: str) -> str:
    scheme, _, rest = url.partition(":")
    return f"{'http' if scheme == 'https' else 'https'}:{rest}"


def _familiarity(facts: UrlFacts, url: str) -> tuple[bool, bool, int]:
    """Whether the crawldb has a URL and not just as a redirect, whether it has it, and its site's size."""
    is_it = f"url = {sql.quote(url)}"
    found: tuple[bool, bool, int] = facts.db.execute(f"""
        select count(*) filter ({is_it} and {outcomes.OUTCOME} != 'redirected') > 0,
            count(*) filter ({is_it}) > 0, count(*)
        from {facts.beside(facts.crawldb, url)}
        where starts_with(url, {sql.quote(origin_of(url) + "/")})""").fetchall()[0]
    return found


class Answer:
    def __init__(self, facts: UrlFacts, config: Config, bounds: Bounds | None = None) -> None:
        self._facts, self._bounds = facts, bounds or Bounds()
        self._settings = Settings(config, facts.crawldb, facts.segments)
        self._config = self._settings.config
        self._site = Site(facts, self._config)
        self._refusal = admission.by_rules(self._settings, facts.url)
        self._outside = None if self._is_no_url else admission.by_scope(facts)

    @property
    def _is_no_url(self) -> bool:
        return self._refusal is not None and self._refusal.code in _NEVER_URLS and not self._facts.row

    def explanation(self, written: str | None = None) -> Explanation:
        facts, settings, site = self._facts, self._settings, self._site
        if self._refusal and self._is_no_url:
            return Explanation(facts.url, facts.url, None, _as_cause(_ABSENT, self._refusal), [])
        lead, cause, more = self._present(facts.row) if facts.row else self._absent()
        findings = [
            admission.normalisation(settings, written or facts.url, facts.url),
            self._refusal or admission.acceptance(settings, facts.url),
            self._outside,
            None if cause.code == "robots" and site.denial else site.robots,
            site.trouble or site.pace(),
            *attempts.history(facts),
            attempts.link_check(facts),
            *more,
            settings.note(),
        ]
        status = Status(facts.row["status"]).label if facts.row else None
        rest = [_as_sentence(each) for each in findings if each and each is not cause]
        if site.denial and not facts.row:
            # Nothing that would bring it into the crawldb would get it fetched.
            cause = replace(cause, advice=f"robots.txt forbids it too; {site.denial.advice}")
        linking = cause.urls if cause.topic == "Link" and cause.code != NOT_A_LINK else ()
        return Explanation(written or facts.url, facts.url, status, _as_cause(lead, cause), rest, linking)

    def _present(self, row: Row) -> tuple[str, Finding, list[Finding | None]]:
        facts, config, site = self._facts, self._config, self._site
        standing = rounds.Standing(facts, row, site, config)
        due, listed = holds.schedule(facts, row, config), rounds.on_open_list(facts)
        held = list(holds.holds(facts, row, config, standing.sort_value))
        is_due = due.code == "due"
        more = [lineage.chain(facts, row), due, listed, *held, standing.rank() if is_due else None]
        more += indexed(facts, row)
        news, unapplied = self._news(row["last_fetch_time"] or 0)
        if cause := news or attempts.by_status(facts, row, site, config):
            return "", cause, [unapplied, *more]
        # Rules that the last round did not have may be only this command's.
        refusal = self._refusal if self._settings.has_last_rules or self._settings.has_own_rules else None
        stopped = site.trouble if site.limit == 0 else None
        early = None if is_due else Finding("", "not_due", f"it is not due. {due.text}", due.advice)
        cause = _first([listed, refusal, self._outside, *held, early, site.denial, stopped])
        return _WAITING, cause or rounds.past_redirect_limit(facts, row, config) or standing.waiting(), more

    def _news(self, since: int) -> tuple[Finding | None, Finding | None]:
        """The cause by an attempt that the crawldb has not taken in, and a finding that says so."""
        facts = self._facts
        attempt = next(iter(facts.history.rows), None)
        if attempt is None or attempt["time"] <= since:
            return None, None
        segment = facts.segment(attempt["segment"])
        symptom = segment.state.get("held", {}).get(self._site.origin)
        if symptom and attempt["status"] != "fetch_success":
            text = f"Not updated: its site had an outage ({symptom})."
            return Finding("", "outage", text, "mend the site's login or certificate"), None
        if facts.is_applied(segment, facts.url):
            return None, None
        note = Finding(
            "Crawldb", "unapplied", f"It does not have segment {segment.name} yet.", applying(facts, segment)
        )
        return attempts.outcome(facts, attempt, self._site, self._config), note

    def _absent(self) -> tuple[str, Finding, list[Finding | None]]:
        facts, settings = self._facts, self._settings
        news, unapplied = self._news(0)
        if news:
            return "", news, [unapplied]
        if listed := rounds.on_open_list(facts):
            return _WAITING, listed, []
        if barred := _first([self._refusal if settings.has_last_rules else None, self._outside]):
            return _ABSENT, barred, []
        if facts.history.total:
            return _ABSENT, self._removed(), []
        search = Search(facts, settings, self._bounds)
        if (link := search.link()) and link.code != NOT_A_LINK:
            return _ABSENT, link, []
        more = [lineage.lookalikes(facts), lineage.site_progress(facts), cut_pages(facts, self._site.origin)]
        more += [lineage.sitemap_gaps(facts), search.extent()]
        if self._refusal and settings.has_own_rules:
            return _ABSENT, self._refusal, [link, *more]
        pages = "no stored page" if search.is_whole else "none of the pages searched"
        advice = "make it a seed"
        if not len(facts.sitemaps):
            advice += f"; if the site's sitemap lists it, {setting('sitemap_discovery', True)}"
        unlinked = Finding("", _NO_LINK, f"it is no seed, and {pages} links to it.", advice)
        return _ABSENT, link or unlinked, more

    def _removed(self) -> Finding:
        if self._facts.history.rows[0]["status"] in ("fetch_gone", "fetch_retry"):
            text = "its last fetch failed, and it has been purged since (db.update.purge.404)."
            return Finding("", "purged", text, "switch that off, and make it a seed")
        text = "it was fetched, but updatedb did not add it, or it has been purged or filtered out since."
        return Finding("", "removed", text, "make it a seed")


def _first(findings: Iterable[Finding | None]) -> Finding | None:
    return next(filter(None, findings), None)


def _as_cause(lead: str, finding: Finding) -> Finding:
    return replace(finding, topic="Cause", text=f"{lead}: {finding.text}" if lead else finding.text)


def _as_sentence(finding: Finding) -> Finding:
    """A finding that may be the cause is written to follow a colon."""
    return replace(finding, text=as_sentence(finding.text))
