"""The plugin command."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

from nutchscrapy.cli.call import Call
from nutchscrapy.cli.commands import filterchecker, normalizerchecker
from nutchscrapy.cli.commands._checking import URL_INPUT, given_urls
from nutchscrapy.cli.console import show
from nutchscrapy.cli.project import config_for
from nutchscrapy.cli.syntax import Group, Syntax, two_columns
from nutchscrapy.config import Config
from nutchscrapy.errors import InputError, suggestion

if TYPE_CHECKING:
    from nutchscrapy.plugins import ExtensionPoint

SYNTAX = Syntax(
    Group.CHECK,
    "list the active plug-ins, or run one",
    ("", "<id> [<class>] [--] [<argument>...]", "<id> (-stdin | <url>...)"),
    "urlfilter-validator http://localhost/",
    URL_INPUT,
    works_bare=True,
)


def run(call: Call) -> int | None:
    words = call.positionals(more=math.inf)
    config = config_for(call)
    if words:
        return _run_one(call, config)
    _list(config)
    return None


def _points(config: Config) -> list[tuple[ExtensionPoint, list[str]]]:
    """Every extension point, with its active plug-ins in the order they run."""
    from nutchscrapy.index.extension_points import INDEX_WRITERS, INDEXING_FILTERS, active_indexing_filters
    from nutchscrapy.index.search.extension_points import ANALYSERS, QUERY_FILTERS, SUMMARISERS
    from nutchscrapy.parse.extension_points import PARSE_FILTERS, PARSERS, SIGNATURES
    from nutchscrapy.scoring.extension_points import SCHEDULES, SCORING_FILTERS
    from nutchscrapy.steps.merge_filters import MERGE_FILTERS
    from nutchscrapy.urls.extension_points import FILTERS, NORMALIZERS, active_filters, active_normalizers

    others = (PARSERS, PARSE_FILTERS, SCORING_FILTERS, SCHEDULES, SIGNATURES, MERGE_FILTERS)
    return [
        (NORMALIZERS, active_normalizers(config)),
        (FILTERS, active_filters(config)),
        *((point, point.active(config)) for point in others),
        (INDEXING_FILTERS, active_indexing_filters(config)),
        *((point, point.active(config)) for point in (INDEX_WRITERS, ANALYSERS, QUERY_FILTERS, SUMMARISERS)),
    ]


def _list(config: Config) -> None:
    for point, active in _points(config):
        # Loading them makes the list a check as well.
        for name in active:
            point.find(name)
        off = [name for name in {**point.built_in, **point.installed()} if name not in active]
        show(point.name.replace("_", " "))
        show(two_columns({"on": " ".join(active) or "(none)"} | ({"off": " ".join(off)} if off else {})))


def _run_one(call: Call, config: Config) -> int | None:
    from nutchscrapy.plugins import blaming
    from nutchscrapy.urls.extension_points import FILTERS, NORMALIZERS
    from nutchscrapy.urls.rules import UrlRules

    name, *arguments = call.words
    point = _point_of(name, config)
    found = point.find(name)
    # Nutch wants the class after the id.
    if arguments and (arguments[0].startswith("org.apache.") or _is_name_of(found, arguments[0])):
        del arguments[0]
    if hasattr(found, "main"):
        main: Callable[[list[str]], object] = point.build(name, config).main
        with blaming(name):
            status = main(arguments)
        return status if type(status) is int else None
    if point not in (FILTERS, NORMALIZERS):
        raise InputError(f"the plug-in {name} has no main(args), and is not a URL filter or normaliser")
    urls = given_urls(Call(call.command, arguments, call.flags))
    if point is FILTERS:
        filterchecker.check(UrlRules(config, (), [name]), urls)
    else:
        normalizerchecker.check(UrlRules(config, [name], ()), urls)
    return None


def _point_of(name: str, config: Config) -> ExtensionPoint:
    from nutchscrapy.urls.extension_points import FILTERS, NORMALIZERS

    known: list[str] = []
    for point, active in _points(config):
        known += [*active, *point.built_in, *point.installed()]
        if name in known:
            return point
    if "." not in name and ":" not in name:
        raise InputError(f"there is no plug-in {name!r}{suggestion(name, known)}")
    found = FILTERS.find(name)
    if any(hasattr(found, method) for method in ("normalize", "normalize_all")):
        return NORMALIZERS
    if any(hasattr(found, method) for method in ("accepts", "accepts_all", "rejections", "main")):
        return FILTERS
    raise InputError(f"{name} is not switched on, so its kind is unknown: try -s NUTCH_URL_FILTERS={name}")


def _is_name_of(plugin: object, word: str) -> bool:
    own = getattr(plugin, "__name__", None)
    return word in (own, f"{getattr(plugin, '__module__', '')}.{own}")
