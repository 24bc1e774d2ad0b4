"""The writer for a CSV file, which is replaced whole."""

from __future__ import annotations

import csv
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

import pyarrow as pa

from nutchscrapy.config import Config
from nutchscrapy.errors import InputError, suggestion
from nutchscrapy.index.documents import values_of
from nutchscrapy.index.extension_points import Target, WriterError
from nutchscrapy.index.writers.server import keyed_documents, plain, whole_number
from nutchscrapy.text import spreadsheet_text

_PARAMETERS = {"fields", "header", "separator", "valuesep", "quotechar", "charset"}
_PARAMETERS |= {"maxfieldlength", "maxfieldvalues"}


class CsvWriter:
    is_snapshot = True

    def __init__(self, config: Config, target: Target) -> None:
        given = {**target.parameters, **target.options}
        self._path, self._key = Path(target.location), target.parameters["key"]
        self._draft = self._path.with_name(f".{self._path.name}.draft")
        self._fields = [name.strip() for name in given.get("fields", "id,title,content").split(",")]
        self._has_header = given.get("header", "true").lower() == "true"
        self._joiner, self._charset = given.get("valuesep", "|"), given.get("charset", "utf-8")
        self._length, self._values = (
            whole_number(given, name, -1, -1) for name in ("maxfieldlength", "maxfieldvalues")
        )
        self._dialect: dict[str, Any] = {
            "delimiter": given.get("separator", ",").replace("\\t", "\t"),
            "quotechar": given.get("quotechar", '"'),
        }
        if any(len(mark) != 1 for mark in self._dialect.values()):
            raise InputError("a CSV file's separator and quotechar must be one character each")
        if len({*self._dialect.values(), "\r", "\n"}) < 4:
            raise InputError("a CSV file's separator and quotechar must differ, and not end a line")
        # -params may also be meant for Solr, so only what looks mistyped is refused.
        for name in sorted(target.options.keys() - _PARAMETERS):
            if hint := suggestion(name, _PARAMETERS, cutoff=0.8):
                raise InputError(f"a CSV file has no parameter {name}{hint}")
        try:
            "".encode(self._charset)
        except LookupError:
            raise InputError(f"there is no charset {self._charset!r}") from None
        if self._path.is_dir():
            raise InputError(f"{self._path} is a folder: name a CSV file")
        self._file: TextIO | None = None

    def count(self) -> int | None:
        return None if self._path.exists() and self._path.stat().st_size else 0

    def reset(self) -> None:
        self.close()
        with self._writing():
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._file = self._draft.open("w", encoding=self._charset, errors="replace", newline="")
            csv.writer(self._file, **self._dialect).writerows([self._fields] * self._has_header)

    def write(self, documents: pa.Table) -> None:
        assert self._file, "a snapshot starts with reset"
        wanted = documents.select([name for name in documents.column_names if name in ("id", *self._fields)])
        rows = (
            [self._cell(each.get(name)) for name in self._fields]
            for _, each in keyed_documents(wanted, self._key)
        )
        with self._writing():
            csv.writer(self._file, **self._dialect).writerows(rows)

    def delete(self, ids: list[str]) -> None:
        """What is not written again is gone."""

    def commit(self) -> None:
        assert self._file, "a snapshot starts with reset"
        with self._writing():
            self._file.flush()
            os.fsync(self._file.fileno())
            self._draft.replace(self._path)

    def close(self) -> None:
        if self._file:
            self._draft.unlink(missing_ok=True)
            with self._writing():
                self._file.close()
            self._file = None

    def _cell(self, field: Any) -> str:
        values = values_of(field)[: None if self._values < 0 else self._values]
        text = self._joiner.join(
            str(plain(value))[: None if self._length < 0 else self._length] for value in values
        )
        return text if isinstance(field, int | float) else spreadsheet_text(text)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise WriterError(f"cannot write {self._path}: {error.strerror}") from error
