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
from nutchscrapy.config import Config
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
    config = config_for(call)
    agents = [agent.strip() for agent in ",".join(named).split(",") if agent.strip()]
    agents = agents or [config.agent_name, *config.robots_agents]
    urls = url_lines(read_text(Path(url_file)).splitlines())

    from nutchscrapy.urls.basic import canonical
    from nutchscrapy.urls.hosts import origin_of

    is_url = re.match("(?i)https?://", source)
    rules = _fetch(source, agents, config) if is_url else _read(Path(source.removeprefix("file://")), agents)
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


def _fetch(source: str, agents: Sequence[str], config: Config) -> Robots:
    from nutchscrapy.net import robots
    from nutchscrapy.urls.basic import canonical
    from nutchscrapy.urls.hosts import host_of, origin_of, site_of
    from nutchscrapy.urls.resolve import resolve

    if (url := canonical(source)) is None:
        raise InputError(f"{without_credentials(source)} is not a usable URL")
    url += "robots.txt" if url == origin_of(url) + "/" else ""
    for _ in range(config.robots_redirect_max + 1):
        status, location, body = _get(url, config)
        if not (300 <= status < 400 and (target := location and canonical(resolve(url, location) or ""))):
            break
        # The user vouched for one site. A crawl has an address guard for the rest; this command has none.
        if site_of(host_of(target)) != site_of(host_of(url)):
            raise InputError(f"{url} redirects to another site; to go on, give that URL: {target}")
        url = target
    if 200 <= status < 300:
        return robots.parse(body, agents)
    forbids = status >= 500 or status in (407, 408, 429) or (status == 403 and not config.robots_403_allow)
    tell(f"{url} answered {status}, which allows {'nothing' if forbids else 'everything'}")
    return robots.forbidding_all(agents) if forbids else robots.allowing_all(agents)


def _get(url: str, config: Config) -> tuple[int, str | None, bytes]:
    from http.client import HTTPException
    from urllib import request

    from nutchscrapy.crawl.scrapy_settings import user_agent
    from nutchscrapy.net.robots import SIZE_LIMIT
    from nutchscrapy.net.tls import tls_context

    # Unlike `urlopen`, this follows no redirect and takes any status as an answer.
    opener, secure = request.OpenerDirector(), request.HTTPSHandler(context=tls_context(config))
    for handler in (request.ProxyHandler(), request.HTTPHandler(), secure):
        opener.add_handler(handler)
    opener.addheaders = [("User-Agent", user_agent(config).encode().decode("latin-1"))]
    try:
        with opener.open(url, timeout=config.http_timeout / 1000) as response:
            return response.status, response.headers["Location"], response.read(SIZE_LIMIT)
    except (OSError, HTTPException) as error:
        raise InputError(f"cannot fetch {url}: {getattr(error, 'reason', error)}") from error
