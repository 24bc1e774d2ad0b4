"""What the URL rules and the crawl's scope say of a URL."""

from __future__ import annotations

from nutchscrapy.config import Config
from nutchscrapy.explain.facts import UrlFacts
from nutchscrapy.explain.findings import Finding, raising, setting
from nutchscrapy.explain.settings import Settings
from nutchscrapy.steps.scope import scope_of
from nutchscrapy.urls.basic import is_file
from nutchscrapy.urls.columns import strings
from nutchscrapy.urls.engine_links import ACTION
from nutchscrapy.urls.extension_points import active_normalizers
from nutchscrapy.urls.rules import MALFORMED, OTHER_SCHEME, UrlRules

_SEED_PLACES = {"domain": "domain of a seed", "host": "host of a seed", "prefix": "folder of a seed"}


def normalisation(settings: Settings, written: str, url: str) -> Finding | None:
    if written == url:
        return None
    config = settings.config if settings.has_last_rules else settings.given
    names, before, changers = active_normalizers(config), written, []
    for count, name in enumerate(names, 1):
        after = UrlRules(config, names[:count], ()).normalize(written) or before
        changers += [name] * (after != before)
        before = after
    by = f", by {' and '.join(changers)}" if changers else ""
    return Finding("Normalised", "normalised", f"From {written}{by}.")


def refusal(reason: str, url: str, config: Config) -> Finding:
    """For a reason that `UrlRules` gave."""
    if reason == MALFORMED:
        return Finding("Rules", "malformed", "it is not a well-formed URL.")
    if reason == OTHER_SCHEME:
        advice = "add protocol-file to plugin.includes" if is_file(url) else ""
        return Finding("Rules", "scheme", "only http and https URLs are crawled.", advice)
    if reason.startswith("longer than "):
        return Finding("Rules", "too_long", f"it is {reason}.", raising("max_url_length"))
    if reason.startswith("dropped by ") or reason.endswith(" made it unusable"):
        return Finding("Rules", "normaliser", f"a normaliser drops it ({reason}).", "change that normaliser")
    advice = "change that rule, or put one that accepts the URL before it"
    if reason.startswith("default rule"):
        advice = f"write conf/{config.url_filter_file}, whose rules take the place of the default ones"
    elif reason == ACTION:
        advice = setting("skip_action_links", False)
    elif reason.startswith("no "):
        advice = "add one that does"
    elif reason.startswith(("rejected by ", "past ", "urlfilter-")):
        advice = "change that filter, or switch it off"
    return Finding("Rules", "filtered", f"the URL filters reject it ({reason}).", advice)


def by_rules(settings: Settings, url: str) -> Finding | None:
    reason = settings.rules().clean_one(url, files=True)[1]
    return refusal(reason, url, settings.config) if reason else None


def by_scope(facts: UrlFacts) -> Finding | None:
    scope = scope_of(facts.db, facts.crawldb)
    if scope is None or scope.admits(strings([facts.url]))[0].as_py():
        return None
    text = f"the crawl has scope={scope.mode}, and it is not in the {_SEED_PLACES[scope.mode]}."
    return Finding("Scope", "out_of_scope", text, "-a scope=any, or make it a seed")


def acceptance(settings: Settings, url: str) -> Finding:
    rules = "; ".join(settings.rules().acceptances(url))
    return Finding("Rules", "accepted", f"Accepted ({rules})." if rules else "No URL filter is on.")
