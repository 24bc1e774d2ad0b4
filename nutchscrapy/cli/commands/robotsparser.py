"""The robotsparser command."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from nutchscrapy.cli.call import Call
from nutchscrapy.cli.commands._checking import url_lines
from nutchscrapy.cli.console import show, tell
from nutchscrapy.cli.project import config_for
from nutchscrapy.cli.syntax import Group, Syntax
from nutchscrapy.errors import InputError
from nutchscrapy.text import read_text, without_credentials

if TYPE_CHECKING:
    from nutchscrapy.net.robots import Robots

SYNTAX = Syntax(
    Group.CHECK,
    "test URLs against a robots.txt",
    ("<robots_file_or_url> <url_file> [<agent>,...]",),
    "robots.txt urls/seed.txt my-crawler",
)


def run(call: Call) -> None:
    source, url_file, *named = call.positionals("<robots_file_or_url>", "<url_file>", more=1)
    is_url = re.match("(?i)https?://", source)
    config = config_for(call, quietly=bool(is_url))  # the spider gives the warnings too
    agents = [agent.strip() for agent in ",".join(named).split(",") if agent.strip()]
    agents = agents or [config.agent_name, *config.robots_agents]
    urls = url_lines(read_text(Path(url_file)).splitlines())

    from nutchscrapy.urls.basic import canonical
    from nutchscrapy.urls.hosts import origin_of

    rules = _fetch(call, source, agents) if is_url else _read(Path(source.removeprefix("file://")), agents)
    show(f"Testing robots.txt for agent names: [{', '.join(agents)}]")
    if rules.crawl_delay:
        tell(f"Crawl-delay: {rules.crawl_delay:g} s")
    for url in urls:
        # A line may be just a path.
        if whole := canonical(f"http://host{url}" if url.startswith("/") else url):
            is_allowed = rules.allows(whole.removeprefix(origin_of(whole)))
            show(f"{'allowed' if is_allowed else 'not allowed'}:\t{without_credentials(url)}")
        else:
            tell(f"neither an http or https URL nor a path: {without_credentials(url)}")


def _read(path: Path, agents: Sequence[str]) -> Robots:
    from nutchscrapy.net import robots

    try:
        with path.open("rb") as file:
            return robots.parse(file.read(robots.SIZE_LIMIT), agents)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error


def _fetch(call: Call, source: str, agents: Sequence[str]) -> Robots:
    from nutchscrapy.cli.robots_check import fetch_rules
    from nutchscrapy.urls.basic import canonical
    from nutchscrapy.urls.hosts import origin_of

    if (url := canonical(source)) is None:
        raise InputError(f"{without_credentials(source)} is not a usable URL")
    return fetch_rules(call, url + "robots.txt" if url == origin_of(url) + "/" else url, agents)
