"""domainstats, protocolstats and crawlcomplete: counts of crawldb records, as lines of `COUNT TAB KEY`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import pyarrow as pa

from nutchscrapy.readers import streams
from nutchscrapy.readers.output import PART, new_folder
from nutchscrapy.steps.executor import Source, Step
from nutchscrapy.steps.job import Job
from nutchscrapy.store import sql
from nutchscrapy.store.dataset import Dataset
from nutchscrapy.store.files import Folder
from nutchscrapy.store.hosts import IS_FETCHED
from nutchscrapy.store.table import CrawlDb
from nutchscrapy.urls.hosts import domain_of, suffix_of

_NAMERS: dict[str, Callable[[str], str]] = {
    "domain": domain_of,
    "suffix": lambda host: "" if host.startswith("[") else suffix_of(host.removesuffix(".")),
    "tld": lambda host: _NAMERS["suffix"](host).rpartition(".")[2],
}
_BY_HOST = f"select host as name, {IS_FETCHED} as is_fetched, count(*) as urls from {{}} group by all"
_BY_CODE = "select http_status as name, count(*) as urls from {} group by all"
_COUNTS = pa.schema({"name": pa.string(), "is_fetched": pa.bool_(), "urls": pa.int64()})


class _Workspace(Dataset):
    """Lends its scratch space to a step that only reads."""

    kind = "workspace"


def domainstats(job: Job, crawldbs: Sequence[Folder], target: Folder, mode: str) -> None:
    keys = """
        select name as key, urls from counts where is_fetched and name != ''
        union all select if(is_fetched, 'FETCHED', 'NOT_FETCHED'), urls from counts"""
    _write(job, crawldbs, target, _BY_HOST, mode, keys)


def crawlcomplete(job: Job, crawldbs: Sequence[Folder], target: Folder, mode: str) -> None:
    keys = "select name || if(is_fetched, ' FETCHED', ' UNFETCHED') as key, urls from counts"
    _write(job, crawldbs, target, _BY_HOST, mode, keys)


def protocolstats(job: Job, crawldbs: Sequence[Folder], target: Folder) -> None:
    keys = "select coalesce(name::text, 'UNFETCHED') as key, urls from counts"
    _write(job, crawldbs, target, _BY_CODE, "", keys)


def _write(job: Job, crawldbs: Sequence[Folder], target: Folder, count: str, mode: str, keys: str) -> None:
    """`count` is a query on some of a crawldb's rows, and `keys` one on `counts`, which has all it gave."""
    with ExitStack() as pins:
        tables = [pins.enter_context(CrawlDb.read(folder)) for folder in crawldbs]
        draft = pins.enter_context(new_folder(target))
        pins.callback((draft / ".work").delete_all)
        workspace = pins.enter_context(_Workspace.write(draft / ".work", create=True))
        with Step.begin(job, workspace) as step:
            sources: list[Source] = [
                partial(_counted, crawldb=table, parts=parts, count=count)
                for table in tables
                for parts in _shares(table, step.tasks_for(len(table)))
            ]
            sql.keep(step.db, "counts", f"from {step.gather('counted', sources)}")
            if mode in _NAMERS:
                sql.load(step.db, "named", _COUNTS, _renamed(step.db, _NAMERS[mode]))
                step.db.execute("drop table counts; alter table named rename to counts")
            lines = f"select sum(urls) || e'\\t' || key || e'\\n' from ({keys}) group by key order by key"
            draft.write(PART, streams.text_of(step.db, lines))
        job.close()  # its engine may have spilled into the workspace


def _shares(crawldb: CrawlDb, tasks: int) -> list[range]:
    return [range(first, crawldb.partitions, tasks) for first in range(min(tasks, crawldb.partitions))]


def _counted(step: Step[Any], crawldb: CrawlDb, parts: range, count: str) -> str:
    return count.format(crawldb.rows_in(parts))


def _renamed(db: sql.Database, namer: Callable[[str], str]) -> Iterator[pa.Table]:
    for batch in sql.batches(db, "counts"):
        hosts = batch["name"].chunk(0).dictionary_encode()
        names = pa.array(map(namer, hosts.dictionary.to_pylist()), pa.string())
        yield batch.set_column(0, "name", names.take(hosts.indices))
