"""The inject command."""

from __future__ import annotations

from nutchscrapy.cli.call import Call
from nutchscrapy.cli.console import show, tell
from nutchscrapy.cli.project import job_for
from nutchscrapy.cli.syntax import Flag, Group, Syntax
from nutchscrapy.cli.tables import table_folder

SYNTAX = Syntax(
    Group.CYCLE,
    "add seed URLs to the crawldb",
    ("<crawldb> <url_dir> [-overwrite | -update] [-noFilter] [-noNormalize] [-filterNormalizeAll]",),
    "crawl/crawldb urls",
    (
        Flag("-overwrite", "replace the records of known URLs, losing their history"),
        Flag("-update", "give known URLs the seeds' metadata, score and interval"),
        Flag("-noFilter", "do not apply the URL filters"),
        Flag("-noNormalize", "do not normalise the URLs"),
        Flag("-filterNormalizeAll", "also filter and normalise the URLs already in the crawldb"),
    ),
)


def run(call: Call) -> None:
    location, seeds = call.positionals("<crawldb>", "<url_dir>")

    from nutchscrapy.steps.inject import inject
    from nutchscrapy.store.table import CrawlDb

    with job_for(call) as job, CrawlDb.write(table_folder(call, location, "crawldb"), create=True) as crawldb:
        result = inject(
            job,
            crawldb,
            seeds,
            overwrite=call.has("-overwrite"),
            update=call.has("-update"),
            normalize=not call.has("-noNormalize"),
            filter=not call.has("-noFilter"),
            clean_all=call.has("-filterNormalizeAll"),
        )
    report = result.report
    for example in report.examples:
        tell(f"Injector: {example}")
    if not report.examples_wanted:
        for reason, count in report.reasons.most_common():
            tell(f"Injector: rejected in all: {count:,}, {reason}")
    show(f"Injector: Total urls rejected by filters: {report.rejected}")
    show(
        "Injector: Total urls injected after normalization and filtering: "
        f"{report.accepted} (unique URLs: {result.unique})"
    )
    show(f"Injector: Total urls injected but already in CrawlDb: {result.known}")
    show(f"Injector: Total new urls injected: {result.unique - result.known}")
