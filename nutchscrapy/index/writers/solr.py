"""The writer for Solr."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any
from urllib.parse import urlencode

import pyarrow as pa

from nutchscrapy.config import Config
from nutchscrapy.index.extension_points import Target
from nutchscrapy.index.writers.server import Server, encoded, keyed_documents, reason_in

_PAGE_ROWS = 5000


class SolrWriter:
    def __init__(self, config: Config, target: Target) -> None:
        self._server = Server(config, target, config.solr_username, config.solr_password)
        self._key = target.parameters["key"]
        self._weight_field = target.parameters.get("weight.field")
        self._update = "/update?" + urlencode({**target.options, "wt": "json"})

    def count(self) -> int:
        return int(self._select(q="*:*", rows=0)["response"]["numFound"])

    def holds(self, url: str) -> bool:
        return bool(
            self._select(q=f"{{!term f={self._key} v=$url}}", url=url, rows=0)["response"]["numFound"]
        )

    def reset(self) -> None:
        """The core may hold others' documents, so nothing is removed."""

    def write(self, documents: pa.Table) -> dict[str, str]:
        if self._weight_field and "boost" in documents.column_names:
            documents = documents.append_column(self._weight_field, documents["boost"])
        entries = ((url, encoded(fields)) for url, fields in keyed_documents(documents, self._key))
        refused: dict[str, str] = {}
        for group in self._server.in_requests(entries):
            refused |= self._add(list(group.items()))
        return refused

    def delete(self, ids: list[str]) -> None:
        for group in self._server.in_requests((url, encoded(url)) for url in ids):
            reply = self._server.ask("POST", self._update, b'{"delete":[%b]}' % b",".join(group.values()))
            if errors := self._tolerated(reply.body):
                raise self._server.error("it would not delete {}: {}".format(*errors.popitem()))

    def commit(self) -> None:
        self._server.ask("POST", self._update, b'{"commit":{}}')

    def close(self) -> None:
        self._server.close()

    def duplicates(self) -> Iterator[str]:
        """The ids of all but one document of each digest. The highest boost stays, then the newest."""
        best: dict[str, Any] = {}
        for document in self._by_digest():
            if document["digest"] == best.get("digest"):
                worse, document = sorted((document, best), key=_merit)
                yield worse[self._key]
            best = document

    def _by_digest(self) -> Iterator[dict[str, Any]]:
        asked = {
            "q": "digest:*",
            "fl": f"{self._key},digest,boost,tstamp",
            "sort": f"digest asc,{self._key} asc",
        }
        last, cursor = "", "*"
        while cursor != last:
            found = self._select(**asked, rows=_PAGE_ROWS, cursorMark=cursor)
            yield from found["response"]["docs"]
            last, cursor = cursor, found["nextCursorMark"]

    def _add(self, entries: list[tuple[str, bytes]]) -> dict[str, str]:
        body = b"[%b]" % b",".join(data for _, data in entries)
        reply = self._server.ask("POST", self._update, body, allow=(400, 413))
        if reply.status == 200:
            return self._tolerated(reply.body)
        # Solr gives up a request at its first bad document.
        if half := len(entries) // 2:
            return self._add(entries[:half]) | self._add(entries[half:])
        return {entries[0][0]: reply.reason}

    def _tolerated(self, body: dict[str, Any]) -> dict[str, str]:
        """The failures that a TolerantUpdateProcessor reports inside a success."""
        if "responseHeader" not in body:
            raise self._server.error("the answer is not Solr's")
        return {error["id"]: reason_in(error) for error in body["responseHeader"].get("errors", ())}

    def _select(self, **asked: object) -> dict[str, Any]:
        # A POST, since a URL to look for may be too long for a request line.
        form = urlencode({**asked, "defType": "lucene", "wt": "json"}).encode()
        reply = self._server.ask("POST", "/select", form, allow=(404, 405), kind="x-www-form-urlencoded")
        if "response" not in reply.body:
            raise self._server.error("there is no Solr core there")
        return reply.body


def _merit(document: dict[str, Any]) -> tuple[Any, Any]:
    return document.get("boost", 0), document.get("tstamp", "")
