"""The mcp command."""

from __future__ import annotations

from importlib.util import find_spec

from nutchscrapy.cli.call import Call
from nutchscrapy.cli.console import tell
from nutchscrapy.cli.project import config_for, crawl_for
from nutchscrapy.cli.syntax import Group, Syntax
from nutchscrapy.errors import InputError

SYNTAX = Syntax(
    Group.INDEX,
    "let an assistant search and read a crawl, by the Model Context Protocol over stdio",
    ("<dir>",),
    "crawl",
)


def run(call: Call) -> None:
    [location] = call.positionals("<dir>")
    if not find_spec("mcp"):
        raise InputError("the MCP server needs its extra: pip install 'nutchscrapy[mcp]'")
    config, crawl = config_for(call), crawl_for(call, location)
    crawl.require()

    from nutchscrapy.mcp_server import build_server

    build_server(crawl, config, tell).run("stdio")
