"""A table partitioned by host, whose changes cost about as much as the rows they touch.

A partition is a sorted base file, a delta with the rows changed since, and the numbers of the base rows
that these replace. It may also have a cache, in the role `head-N`: a copy of the few base rows that a
frequent query needs.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import ClassVar, cast

import duckdb
import pyarrow as pa

from nutchscrapy.store import schemas, sql
from nutchscrapy.store.dataset import Dataset
from nutchscrapy.store.exchange import SLOTS, Exchange, Pieces, partition_of
from nutchscrapy.store.manifest import DataFile
from nutchscrapy.store.state import State

PARTITION_ROWS = 1_000_000
# Under this size a rewrite is cheaper than keeping three files.
SMALL_BASE_ROWS = 20_000
# A split rewrites everything, so it leaves room to grow before the next.
_FULLEST_SPLIT = 0.8


class Table(Dataset):
    schema: ClassVar[pa.Schema]
    key: ClassVar[str]

    @property
    def partitions(self) -> int:
        return int(self.state.get("partitions", 1))

    def __len__(self) -> int:
        return sum(
            self.count(f"base-{part}") - self.count(f"dead-{part}") + self.count(f"delta-{part}")
            for part in range(self.partitions)
        )

    def __bool__(self) -> bool:
        return True

    def rows(self, part: int | None = None) -> str:
        """SQL for the current rows of one partition, or of all."""
        return self.rows_in(range(self.partitions) if part is None else [part])

    def rows_in(self, parts: Sequence[int], *, cached: bool = False) -> str:
        """SQL for the current rows of some partitions. If `cached`, a base's cache is read in its place."""
        from_cache = {part for part in parts if cached and self.files(f"head-{part}")}
        holed = {part for part in parts if self.files(f"dead-{part}")}
        sources = [
            self._live(self._caches([part]) if part in from_cache else self._numbered_base(part), part)
            for part in sorted(holed)
        ]
        if whole := sorted(from_cache - holed):
            sources.append(f"select * exclude (file_row_number) from {self._caches(whole)}")
        plain = self._paths("base", sorted({*parts} - holed - from_cache)) + self._paths("delta", parts)
        if plain or not sources:
            sources.append(f"from {sql.parquet(plain, self.schema)}")
        return f"({' union all '.join(sources)})"

    def rows_of_hosts(self, db: sql.Database, hosts: str) -> str:
        """SQL for the rows of the partitions that hold the hosts a query gives."""
        if self.partitions == 1:
            return self.rows()
        batches = sql.stream(db, f"select distinct host from ({hosts})")[1]
        found = (host for batch in batches for host in batch["host"].to_pylist())
        return self.rows_in(sorted({partition_of(host, self.partitions) for host in found}))

    def exchange(self, db: sql.Database, name: str) -> Pieces | list[str]:
        """Cut a temporary table that has a `host` column by partition. Use one piece at a time."""
        return [name] if self.partitions == 1 else self.set_aside(db, name, f"from {name}")

    def set_aside(self, db: sql.Database, name: str, query: str) -> Pieces:
        """As `exchange`, for a query's rows. They can be counted, and room made, before they are cut."""
        exchange = Exchange(self.scratch, name)
        exchange.add(db, query)
        return Pieces(db, exchange, lambda: self.partitions)

    def check_out(self, db: sql.Database, part: int, keys: str, *, joined: bool = False) -> int:
        """Copy the rows whose key a query gives to the temporary table `old`, and count them.

        If `joined`, the query gives each key once, and its other columns are copied too.
        """
        rows = self._numbered_base(part)
        if self.files(f"delta-{part}"):
            rows = f"(from {rows} union all select *, null from {self._source('delta', part)})"
        match = f"join ({keys}) using ({self.key})" if joined else f"where {self.key} in ({keys})"
        found = f"from {rows} {match}"
        # Replaced rows are dropped last, when few are left to test.
        if self.files(f"dead-{part}"):
            found = f"from ({found}) anti join {self._dead(part)} using (file_row_number)"
        return sql.keep(db, "old", found)

    def check_in(self, db: sql.Database, part: int, rows: str, added: str = "", *, sort: bool = True) -> None:
        """Stage a query's rows in place of those checked out, and the `added` ones as a second run.

        A delta need not `sort` rows that mostly come in the order of `old`.
        """
        delta = f"from {sql.conformed(rows, self.schema)}"
        if self.files(f"delta-{part}"):
            delta += f" union all from {self._source('delta', part)} anti join old using ({self.key})"
        dead = "select file_row_number from old where file_row_number >= 0"
        if self.files(f"dead-{part}"):
            dead += f" union all from {self._dead(part)}"
        base_rows, spent = self.count(f"base-{part}"), self._spent(part)
        # Rewrite the base once the deltas written since have cost as much.
        if (
            base_rows < SMALL_BASE_ROWS
            or spent + self.count(f"delta-{part}") + sql.count(db, "old") > base_rows
        ):
            if base_rows:
                live = f"{self._numbered_base(part)} anti join ({dead}) using (file_row_number)"
                delta += f" union all select * exclude (file_row_number) from {live}"
            self.rewrite(db, part, delta, added)
        else:
            saved = self._save(db, f"delta-{part}", delta, self.key, added, sort=sort)
            self.stage(saved | self._save(db, f"dead-{part}", dead, "file_row_number"))
            self._stage_spent(part, spent + self.count(f"delta-{part}"))
        db.execute("drop table old")

    def rewrite(self, db: sql.Database, part: int, rows: str, added: str = "") -> None:
        """Stage a query's rows, in the schema's columns, as the whole partition."""
        saved = self._save(db, f"base-{part}", rows, self.key, added)
        emptied: dict[str, list[DataFile]] = {f"{role}-{part}": [] for role in ("delta", "dead", "head")}
        self.stage(emptied | saved)
        self._stage_spent(part, 0)

    def _spent(self, part: int) -> int:
        """How many delta rows have been written since the partition's base."""
        return cast(int, self.state.get(f"spent-{part}", 0))

    def _stage_spent(self, part: int, rows: int) -> None:
        self.stage(**cast(State, {f"spent-{part}": rows}))

    def save_cache(self, db: sql.Database, part: int, condition: str) -> None:
        """Stage the base's rows that meet a condition as the partition's cache, until the base changes."""
        rows = f"from {self._numbered_base(part)} where {condition}"
        if self.files(f"dead-{part}"):
            rows = f"from ({rows}) anti join {self._dead(part)} using (file_row_number)"
        self.stage({f"head-{part}": [self.save_query(db, f"head-{part}", rows)]})

    def changing(self, db: sql.Database, name: str, key: str = "") -> Iterator[tuple[int, str]]:
        """For each partition with rows in a temporary table, check out their keys and yield it with them."""
        for part, piece in enumerate(self.exchange(db, name)):
            if sql.count(db, piece):
                self.check_out(db, part, f"select {key or self.key} from {piece}")
                yield part, piece

    def make_room(
        self,
        db: sql.Database,
        more_rows: int = 0,
        split_all: Callable[[list[tuple[int, int]]], object] | None = None,
    ) -> None:
        """Split partitions until each is small enough for one step to hold."""
        before = after = self.partitions
        rows = len(self) + more_rows
        if rows <= before * PARTITION_ROWS:
            return
        while rows > after * PARTITION_ROWS * _FULLEST_SPLIT and after < SLOTS:
            after *= 2
        if after == before:
            return
        # The last goes first, since a partition's rows move to higher numbers.
        splits = [(part, after // before) for part in reversed(range(before)) if len(self)]
        if split_all:
            split_all(splits)
        else:
            for split in splits:
                self.split(db, *split)
        self.stage(partitions=after)

    def split(self, db: sql.Database, part: int, ways: int) -> None:
        """Stage the partitions that one becomes. This is a task of `make_room`."""
        rows = Exchange(self.scratch, "split")
        rows.add(db, f"from {self.rows(part)}")
        for child in range(part * ways, (part + 1) * ways):
            self.rewrite(db, child, f"from {rows.piece(child, self.partitions * ways).load(db)}")
        db.execute("drop table split_piece")

    def _save(
        self, db: sql.Database, role: str, rows: str, order: str, added: str = "", *, sort: bool = True
    ) -> dict[str, list[DataFile]]:
        def save(by: str) -> DataFile:
            query = f"(from ({rows}) {by if sort else ''})"
            if added:
                # They sort in half the time before they get every column.
                query += f" union all by name from {sql.conformed(f'from ({added}) {by}', self.schema)}"
            return self.save_query(db, role, query)

        try:
            # With the usual memory for each thread, a sort of whole rows spills, and takes twice the CPU.
            with sql.fewer_threads(db, 0.5):
                file = save(f"order by {order}")
        except duckdb.OutOfMemoryException:
            # A sort cannot spill very wide rows enough. Order is only for size and speed.
            file = save("")
        return {role: [file] if file.rows else []}

    def _live(self, rows: str, part: int) -> str:
        """One bit for each row marks those replaced: a third of the cost of a join, and nothing to spill."""
        # A mask is copied for each batch that is scanned, so one for the whole table would be slow.
        bits = f"bitstring_agg(file_row_number, 0, {self.count(f'base-{part}')})"
        return f"""
            select * exclude (file_row_number) from {rows}
            where get_bit((select {bits} from {self._dead(part)}), file_row_number::integer) = 0"""

    def _paths(self, role: str, parts: Iterable[int]) -> list[Path]:
        return [path for part in parts for path in self.paths(f"{role}-{part}")]

    def _source(self, role: str, part: int) -> str:
        return sql.parquet(self.paths(f"{role}-{part}"), self.schema)

    def _caches(self, parts: Iterable[int]) -> str:
        return sql.parquet(self._paths("head", parts), pa.schema([*self.schema, *schemas.DEAD_ROWS]))

    def _dead(self, part: int) -> str:
        return sql.parquet(self.paths(f"dead-{part}"), schemas.DEAD_ROWS)

    def _numbered_base(self, part: int) -> str:
        return sql.parquet(self.paths(f"base-{part}"), self.schema, numbered=True)


class CrawlDb(Table):
    kind = "crawldb"
    schema = schemas.CRAWLDB
    key = "url"

    def roots(self) -> str:
        """SQL for the sites of the seeds, and of where they redirect."""
        return sql.parquet(self.paths("roots"), schemas.ROOTS)

    @staticmethod
    def sites_of(db: sql.Database, urls: str, *, injected: bool) -> pa.Table:
        """For `add_roots`: the sites of the rows (`url`, `host`) that a query gives."""
        sites = f"distinct {sql.origin_of('url')} as origin, host, {injected} as injected"
        return sql.fetch(db, f"select {sites} from ({urls})")

    def add_roots(self, db: sql.Database, sites: Iterable[pa.Table | None]) -> None:
        """Stage the sites that are new. Producing them may use `db`."""
        sql.load(db, "found_roots", schemas.ROOTS, filter(None, sites))
        unknown = f"from found_roots anti join {self.roots()} using (origin, injected)"
        if sql.count(db, "found_roots") and sql.count(db, f"({unknown})"):
            everything = f"from {self.roots()} union all {unknown} order by all"
            self.stage({"roots": [self.save_query(db, "roots", everything)]})


class LinkDb(Table):
    """Keyed by the linking page, so that a new parse replaces that page's links."""

    kind = "linkdb"
    schema = schemas.LINKDB
    key = "from_url"


class HostDb(Table):
    kind = "hostdb"
    schema = schemas.HOSTDB
    key = "origin"
