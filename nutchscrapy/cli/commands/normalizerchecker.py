"""The normalizerchecker command."""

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
    "show what the URL normalisers make of a URL",
    ("[-normalizer <plugin>] [-format text|json] (-stdin | <url>...)",),
    "'HTTP://Example.org:80/a/../b?utm_source=x'",
    (
        Flag("-normalizer", "check with this normaliser alone, whether or not it is on", "<plugin>"),
        Flag("-scope", "has no effect: every step uses the same normalisers", "<scope>"),
        FORMAT,
        *URL_INPUT,
    ),
)


def run(call: Call) -> None:
    urls, as_json = given_urls(call), call.choice("-format", ("text", "json")) == "json"
    config = config_for(call)

    from nutchscrapy.config.plugin_ids import url_plugin_id
    from nutchscrapy.urls.extension_points import active_normalizers
    from nutchscrapy.urls.rules import UrlRules

    only = call.text("-normalizer")
    names = [url_plugin_id(only)] if only else active_normalizers(config)
    rules = UrlRules(config, names, ())
    if not as_json:
        show(f"Checking combination of these URLNormalizers: {' '.join(names)}")
    check(rules, urls, as_json=as_json)


def check(rules: UrlRules, urls: Iterable[str], *, as_json: bool = False) -> None:
    """As in Nutch, a URL that is dropped gives an empty line. The reason goes to stderr."""
    for url in urls:
        normalized, reason = rules.clean_one(url, filter=False, files=True)
        shown = without_credentials(url)
        if as_json:
            answer(json.dumps({"url": shown, "normalized": normalized, "reason": reason}))
        else:
            answer(normalized or "")
            if reason:
                tell(f"  {shown}: {reason}")
