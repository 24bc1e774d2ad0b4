"""What the commands of link analysis share."""

from __future__ import annotations

from typing import TYPE_CHECKING

from nutchscrapy.cli.call import Call
from nutchscrapy.cli.syntax import Flag
from nutchscrapy.cli.tables import table_folder
from nutchscrapy.errors import InputError

if TYPE_CHECKING:
    from nutchscrapy.store.files import Folder

GRAPH = Flag("-webgraphdb", "the web graph's folder", "<db>")


def needed(call: Call, flag: Flag) -> str:
    if not call.has(flag.name):
        raise InputError(f"{flag.name} {flag.value} is missing: see `nutchscrapy {call.command} -h`")
    return call.required(flag.name)


def graph_folder(call: Call) -> Folder:
    return table_folder(call, needed(call, GRAPH), "webgraphdb")
