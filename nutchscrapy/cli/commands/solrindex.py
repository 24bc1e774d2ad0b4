"""The solrindex command, in Nutch 1.6's form."""

from __future__ import annotations

import math
from pathlib import Path

from nutchscrapy.cli.call import Call
from nutchscrapy.cli.commands._indexing import INDEX_FLAGS, INDEX_FORM, index
from nutchscrapy.cli.console import tell
from nutchscrapy.cli.project import folder_for
from nutchscrapy.cli.syntax import Flag, Group, Syntax

SYNTAX = Syntax(
    Group.INDEX,
    "as index, for a Solr core",
    ("<solr_url> <dir> [<flag>...]", f"<solr_url> {INDEX_FORM}", "-schema <new_dir>"),
    "http://localhost:8983/solr/nutch crawl/crawldb -linkdb crawl/linkdb -dir crawl/segments",
    (*INDEX_FLAGS, Flag("-schema", "write the conf folder for a new core, and do nothing else", "<new_dir>")),
)


def run(call: Call) -> int:
    if call.has("-schema"):
        call.positionals()
        _write_conf(call, call.required("-schema"))
        return 0
    url, *words = call.positionals("<solr_url>", more=math.inf)
    return index(call, words, [f"solr:{url}"])


def _write_conf(call: Call, location: str) -> None:
    from nutchscrapy.index import writers
    from nutchscrapy.readers.output import new_folder

    with new_folder(folder_for(call, location)) as draft:
        for path in Path(writers.__file__).with_name("solr_conf").iterdir():
            draft.create(path.name, path.read_bytes())
    tell(f"Wrote {location}. Make a core from it with: solr create -c nutch -d {location}")
