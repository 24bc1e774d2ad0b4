"""The filterchecker command."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import TYPE_CHECKING

from nutchscrapy.cli.call import Call
from nutchscrapy.cli.commands._checking import FORMAT, URL_INPUT, answer, given_urls
from nutchscrapy.cli.console import show, tell
from nutchscrapy.cli.project import config_for
from nutchscrapy.cli.syntax import Flag, Group, Syntax
from nutchscrapy.text import without_credentials

if TYPE_CHECKING:
    from nutchscrapy.urls.rules import UrlRules

SYNTAX = Syntax(
    Group.CHECK,
    "show whether the URL filters accept a URL, and by which rule",
    ("[-filterName <plugin>] [-format text|json] (-stdin | <url>...)",),
    "https://example.org/logo.png",
    (
        Flag("-filterName", "check with this filter alone, whether or not it is on", "<plugin>"),
        Flag("-allCombined", "check with all the active filters, which is the default"),
        FORMAT,
        *URL_INPUT,
    ),
)


def run(call: Call) -> None:
    urls, as_json = given_urls(call), call.choice("-format", ("text", "json")) == "json"
    config = config_for(call)

    from nutchscrapy.config.plugin_ids import url_plugin_id
    from nutchscrapy.urls.extension_points import active_filters
    from nutchscrapy.urls.rules import UrlRules

    only = call.text("-filterName")
    names = [url_plugin_id(only)] if only else active_filters(config)
    rules = UrlRules(config, (), names)
    if not as_json:
        show(f"Checking combination of these URLFilters: {' '.join(names)}")
    check(rules, urls, as_json=as_json)


def check(rules: UrlRules, urls: Iterable[str], *, as_json: bool = False) -> None:
    """Nutch's lines go to stdout, and the rule that decided each goes to stderr."""
    for url in urls:
        rejection = rules.rejection(url)
        rule = rejection or "; ".join(rules.acceptances(url)) or "no filter is on"
        shown = without_credentials(url)
        if as_json:
            answer(json.dumps({"url": shown, "accepted": rejection is None, "rule": rule}))
        else:
            answer(("-" if rejection else "+") + shown)
            tell(f"  {rule}")
