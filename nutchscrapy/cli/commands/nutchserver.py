"""The nutchserver command."""

from __future__ import annotations

import sys
from contextlib import closing
from dataclasses import replace
from importlib.util import find_spec
from typing import TYPE_CHECKING

from nutchscrapy.cli.call import Call
from nutchscrapy.cli.console import show, tell
from nutchscrapy.cli.project import config_for
from nutchscrapy.cli.syntax import CONF, DEFINE, SETTING, Flag, Group, Syntax
from nutchscrapy.config import Config
from nutchscrapy.errors import InputError
from nutchscrapy.text import counted

if TYPE_CHECKING:
    from nutchscrapy.store.crawl import CrawlFolder

_USUAL_PORT, _LAST_PORT = 8081, 65_535

SYNTAX = Syntax(
    Group.INDEX,
    "serve search, a dashboard and Nutch's REST API for a crawl, or a folder of crawls",
    ("[<dir>] [-port N] [-host <address>] [-allowHost <name>]... [-public [-withLoginPages]]",),
    "crawl -port 8081",
    (
        Flag("-port", f"the port to listen on ({_USUAL_PORT}); 0 takes any free one", "N"),
        Flag("-host", "the address to listen on (127.0.0.1)", "<address>"),
        Flag("-allowHost", "a name by which it is reached, as through a proxy", "<name>", repeats=True),
        Flag("-public", "serve only the search of one crawl, to anyone, with no token"),
        Flag(
            "-withLoginPages", "publish even the pages that were, or may have been, fetched with credentials"
        ),
    ),
    works_bare=True,
)


def run(call: Call) -> None:
    location = next(iter(call.positionals(more=1)), ".")
    port, is_public = call.count("-port", least=0), call.has("-public")
    call.only_with("-public", "-withLoginPages")
    if port and port > _LAST_PORT:
        raise InputError(f"-port is {port}, but must be at most {_LAST_PORT}")
    if not all(map(find_spec, ("fastapi", "jinja2", "uvicorn"))):
        raise InputError("the server needs its extra: pip install 'nutchscrapy[server]'")

    from nutchscrapy.index.search.model import load_model
    from nutchscrapy.server.folder import ServedFolder
    from nutchscrapy.server.service import Service
    from nutchscrapy.server.serving import Listener, serve

    config = config_for(call)
    folder = ServedFolder(location, config.storage)
    if is_public and not folder.is_one_crawl:
        raise InputError(f"{location} is not a crawl: -public serves only the one that you name")
    if config.search_model:
        load_model(config)  # now, rather than fail at every search
    if is_public and not call.has("-withLoginPages"):
        _check_access(folder.existing_crawl(None), config)
    common = [
        word
        for flag in (DEFINE, SETTING, CONF)
        for value in call.flags.get(flag.name, [])
        for word in (flag.name, value)
    ]
    with closing(
        Listener(call.text("-host") or "127.0.0.1", _USUAL_PORT if port is None else port)
    ) as listener:
        access = listener.access(call.flags.get("-allowHost", []), public=is_public)
        access = replace(access, with_login_pages=call.has("-withLoginPages"))

        def announce() -> None:
            tell(f"Serving {'the search of ' * is_public}{folder.root}. Ctrl-C stops it. Open:")
            show(listener.url + (f"?token={access.token}" if access.token else ""))
            sys.stdout.flush()
            if not (is_public or listener.is_loopback):
                tell("Other machines can connect, and the token travels unencrypted: put HTTPS in front.")

        serve(Service(folder, config, access, common), listener, announce)


def _check_access(crawl: CrawlFolder, config: Config) -> None:
    from nutchscrapy.readers.access import count_by_access

    pages = count_by_access(crawl, config)
    if pages[None]:
        raise InputError(
            f"the crawl cannot tell whether a login was needed for {counted(pages[None], 'page')} that "
            "release 0.1.0 or Nutch stored: crawl again with -a refetch=all, or add -withLoginPages to "
            "publish every page"
        )
    if pages[True]:
        withheld = counted(pages[True], "page")
        tell(f"Withholding {withheld} fetched with credentials. -withLoginPages publishes every page.")
