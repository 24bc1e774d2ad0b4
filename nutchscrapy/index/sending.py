"""Carrying out a plan, in an order that is safe to kill at any moment."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from nutchscrapy.index.documents import DocumentMaker
from nutchscrapy.index.extension_points import IndexWriter
from nutchscrapy.index.mapping import FieldMapping
from nutchscrapy.index.pages import PageReader
from nutchscrapy.index.record import Record, digest
from nutchscrapy.plugins import blaming
from nutchscrapy.store import sql

_OUTCOMES = pa.schema(
    {"place": pa.int64(), "kept": pa.bool_(), "sent": pa.bool_(), "fingerprint": pa.int64()}
)
_IN_DOUBT = "url, host, signature, true as held, boost, source, 0 as anchors, null::bigint as fingerprint"


@dataclass(slots=True)
class Indexed:
    where: str
    added: int = 0
    deleted: int = 0
    documents: int = 0
    # How many documents the index would not take, and why not the first. They are sent again next time.
    refused: int = 0
    refusal: str = ""
    # The pages that stay out because their canonical URL says the same, or they say they were not found.
    twins: int = 0
    not_found: int = 0

    def __str__(self) -> str:
        done = f"{self.added:,} sent, {self.deleted:,} deleted; {self.where} holds {self.documents:,}"
        done += f"; {self.twins:,} left out as twins of their canonical URLs" * bool(self.twins)
        done += f"; {self.not_found:,} left out as not-found pages" * bool(self.not_found)
        return done + (f"; it refused {self.refused:,}, such as {self.refusal}" if self.refused else "")


@dataclass(slots=True)
class Sender:
    db: sql.Database
    record: Record
    writer: IndexWriter
    writer_name: str
    maker: DocumentMaker
    mapping: FieldMapping
    recipe: str
    result: Indexed
    commits: bool = True
    skips_same: bool = True
    # How many pages the filters have kept or discarded against what the plan expected.
    surprises: int = field(default=0, init=False)

    def send(self, reader: PageReader) -> None:
        """Send `due` and delete `leaving`. A long run commits in pieces, so that a kill loses only one."""
        db, left = self.db, sql.count(self.db, "due")
        if not left:
            self.send_deletions()
        for places in sql.batches(db, "due", "place, file, row"):
            left -= len(places)
            due = f"(from due where place between {places['place'][0]} and {places['place'][-1]})"
            # Deletions go with the last piece, so that a duplicate is back when its twin leaves.
            with self._recorded(due, is_last=not left):
                sql.load(db, "outcomes", _OUTCOMES, map(self._send_pages, reader.batches(places)))

    def send_deletions(self) -> None:
        with self._recorded("(select *, 0 as place, 0 as anchors from leaving limit 0)", is_last=True):
            sql.load(self.db, "outcomes", _OUTCOMES, ())

    @contextmanager
    def _recorded(self, due: str, *, is_last: bool) -> Iterator[None]:
        db, record, leaving = self.db, self.record, f"(from leaving where {is_last})"
        record.change(db, f"select {_IN_DOUBT} from {due} union all select {_IN_DOUBT} from {leaving}")
        record.save(db, stamp=None)
        yield
        self.result.deleted += self.delete(f"select url from {leaving} where held")
        if is_last or not getattr(self.writer, "is_snapshot", False):
            self.commit()
        settled = f"""
            select url, host, signature, kept as held, if(sent or not kept, boost, old_boost) as boost,
                source, anchors, fingerprint, false as has_left from {due} join outcomes using (place)
            union all by name select url, host, true as has_left from {leaving}"""
        record.change(db, settled, "has_left")
        record.save(db)

    def delete(self, urls: str) -> int:
        count = sql.keep(self.db, "deleted", urls)
        for batch in sql.batches(self.db, "deleted"):
            with blaming(self.writer_name):
                self.writer.delete(batch["url"].to_pylist())
        return count

    def commit(self) -> None:
        if self.commits:
            with blaming(self.writer_name):
                self.writer.commit()
        self.record.stage(uncommitted=not self.commits, settled=True)

    def _send_pages(self, pages: pa.Table) -> pa.Table:
        documents = self.maker.make(pages)
        ids = documents["id"].combine_chunks()
        found = pc.index_in(pages["url"], ids)
        is_kept, was_held = pc.is_valid(found), pc.fill_null(pages["held"], False)
        fingerprints = pc.fill_null(self._fingerprints(documents, pages).take(found), 0)
        differs = pc.or_kleene(pages["is_stale"], pc.not_equal(fingerprints, pages["old_fingerprint"]))
        is_sent = pc.and_(is_kept, differs)
        refused = {}
        if count := pc.sum(is_sent).as_py():
            changed = documents if count == len(documents) else documents.take(found.filter(is_sent))
            with blaming(self.writer_name):
                refused = dict(self.writer.write(self.mapping.apply(changed)) or {})
            self._note(count, refused)
        if dropped := pages["url"].filter(pc.and_not(was_held, is_kept)).to_pylist():
            with blaming(self.writer_name):
                self.writer.delete(dropped)
            self.result.deleted += len(dropped)
        self.surprises += pc.sum(pc.xor(pages["is_rival"], is_kept)).as_py()
        in_doubt = pc.is_in(pages["url"], pa.array(list(refused), pa.string()))
        fingerprints = pc.if_else(in_doubt, pa.scalar(None, pa.int64()), fingerprints)
        return pa.table([pages["place"], is_kept, is_sent, fingerprints], schema=_OUTCOMES)

    def _note(self, count: int, refused: dict[str, str]) -> None:
        self.result.added += count - len(refused)
        self.result.refused += len(refused)
        if refused and not self.result.refusal:
            self.result.refusal = "{}: {}".format(*next(iter(refused.items())))

    def _fingerprints(self, documents: pa.Table, pages: pa.Table) -> pa.Array:
        documents = self.maker.telling(documents, pages) if self.skips_same else documents
        names = sorted(documents.column_names)
        # A field without a value must count as a missing one: which it is depends on the batch.
        texts = (f'{sql.quote(name)} || to_json("{n}")' for n, name in enumerate(names))
        hashes = (f"coalesce({digest(text)}, 0)::hugeint" for text in (sql.quote(self.recipe), *texts))
        total = f"({' + '.join(hashes)}) % (1::hugeint << 63)"
        fields = documents.select(names).rename_columns(list(map(str, range(len(names)))))
        self.db.execute("set TimeZone = 'UTC'")
        sql.put(self.db, f"create or replace temp table hashed as select ({total})::bigint as value", fields)
        return sql.fetch(self.db, "from hashed")["value"]
