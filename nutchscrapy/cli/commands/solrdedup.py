"""The solrdedup command, in Nutch 1.6's form."""

from __future__ import annotations

from contextlib import closing
from itertools import islice

from nutchscrapy.cli.call import Call
from nutchscrapy.cli.commands._indexing import NO_COMMIT
from nutchscrapy.cli.console import tell
from nutchscrapy.cli.project import config_for
from nutchscrapy.cli.syntax import Group, Syntax
from nutchscrapy.text import counted

SYNTAX = Syntax(
    Group.INDEX,
    "delete from a Solr core all but one document of each digest",
    ("<solr_url> [-noCommit]",),
    "http://localhost:8983/solr/nutch",
    (NO_COMMIT,),
)

_AT_A_TIME = 10_000


def run(call: Call) -> None:
    (url,) = call.positionals("<solr_url>")

    from nutchscrapy.index.extension_points import SOLR
    from nutchscrapy.index.targets import destination_at
    from nutchscrapy.index.writers.solr import SolrWriter

    config, deleted = config_for(call), 0
    with closing(SolrWriter(config, destination_at(config, SOLR, url).target())) as solr:
        duplicates = solr.duplicates()
        while ids := list(islice(duplicates, _AT_A_TIME)):
            solr.delete(ids)
            deleted += len(ids)
        if deleted and not call.has(NO_COMMIT.name):
            solr.commit()
    tell(f"SolrDeleteDuplicates: {counted(deleted, 'document')} deleted")
