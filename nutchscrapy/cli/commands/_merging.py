"""What mergedb and mergelinkdb share."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING

from nutchscrapy.cli.call import Call
from nutchscrapy.cli.console import tell
from nutchscrapy.cli.project import folder_for, job_for
from nutchscrapy.cli.syntax import Flag
from nutchscrapy.cli.tables import table_folder
from nutchscrapy.errors import InputError
from nutchscrapy.text import counted

if TYPE_CHECKING:
    from nutchscrapy.store.table import Table

FLAGS = (Flag("-normalize", "normalise the URLs"), Flag("-filter", "leave out what the URL filters refuse"))


def merge_tables(call: Call, table: type[Table], merge: Callable[..., None], step: str, noun: str) -> None:
    from nutchscrapy.readers.output import new_folder

    output, *named = call.positionals(f"<output_{table.kind}>", f"<{table.kind}>", more=math.inf)
    with ExitStack() as stack:
        job, inputs = job_for(call), []
        for folder in (table_folder(call, location, table.kind) for location in named):
            if folder.exists():
                inputs.append(stack.enter_context(table.read(folder)))
            else:
                tell(f"{step}: skipped {folder}, which does not exist")
        if not inputs:
            raise InputError(f"there is no {table.kind} to merge")
        with new_folder(folder_for(call, output)) as draft, job, table.write(draft, create=True) as merged:
            merge(job, merged, inputs, normalize=call.has("-normalize"), filter=call.has("-filter"))
            total, scope = len(merged), merged.state.get("scope", "any")
        if any(each.state.get("scope", "any") != scope for each in inputs):
            tell(f"{step}: the scopes differ, so the widest is kept: {scope}")
        tell(f"{step}: {counted(len(inputs), table.kind)} merged, {counted(total, noun)} in all")
