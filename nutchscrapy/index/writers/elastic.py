"""The writer for Elasticsearch and OpenSearch. It keeps to the part of their APIs that is the same."""

from __future__ import annotations

import hashlib
import time
from collections.abc import Iterable
from urllib.parse import quote

import pyarrow as pa

from nutchscrapy.config import Config
from nutchscrapy.index.extension_points import Target
from nutchscrapy.index.writers.server import BUSY, Server, encoded, keyed_documents, reason_in

_LONGEST_ID = 512
_FIELDS = {
    "keyword": ("id", "url", "host", "domain", "segment", "digest", "type", "cache", "subcollection"),
    "text": ("title", "content", "anchor"),
    "date": ("tstamp", "date", "lastModified"),
    "float": ("boost",),
    "long": ("contentLength",),
}
_NEW_INDEX = {
    "mappings": {
        # Otherwise a first value that looks like a date would have every later text refused.
        "date_detection": False,
        "properties": {name: {"type": kind} for kind, names in _FIELDS.items() for name in names}
        | {"binaryContent": {"type": "text", "index": False}},
    }
}


class ElasticWriter:
    def __init__(self, config: Config, target: Target) -> None:
        credentials = (config.elastic_username, config.elastic_password, config.elastic_api_key)
        self._server, self._key = Server(config, target, *credentials), target.parameters["key"]
        self._exists = False

    def count(self) -> int:
        reply = self._server.ask("GET", "/_count", allow=(404,))
        self._exists = "count" in reply.body
        if not (self._exists or "index_not_found_exception" in str(reply.body)):
            raise self._server.error("the answer is not that of Elasticsearch or OpenSearch")
        return int(reply.body.get("count", 0))

    def holds(self, url: str) -> bool:
        path = f"/_doc/{quote(_id_of(url), safe='')}?_source=false"
        return bool(self._server.ask("GET", path, allow=(404,)).body.get("found"))

    def reset(self) -> None:
        """The index may hold others' documents, so nothing is removed."""

    def write(self, documents: pa.Table) -> dict[str, str]:
        self._create()
        return self._bulk(
            (url, b"%b\n%b\n" % (encoded({"index": {"_id": _id_of(url)}}), encoded(fields)))
            for url, fields in keyed_documents(documents, self._key)
        )

    def delete(self, ids: list[str]) -> None:
        self._create()
        if refused := self._bulk((url, encoded({"delete": {"_id": _id_of(url)}}) + b"\n") for url in ids):
            raise self._server.error("it would not delete {}: {}".format(*refused.popitem()))

    def commit(self) -> None:
        self._create()
        self._server.ask("POST", "/_refresh")

    def close(self) -> None:
        self._server.close()

    def _create(self) -> None:
        if not self._exists:
            self.count()
        if not self._exists:
            reply = self._server.ask("PUT", "", encoded(_NEW_INDEX), allow=(400,))
            if reply.status == 400 and "resource_already_exists_exception" not in str(reply.body):
                raise self._server.error(reply.reason)
            self._exists = True

    def _bulk(self, entries: Iterable[tuple[str, bytes]]) -> dict[str, str]:
        refused: dict[str, str] = {}
        for group in self._server.in_requests(entries):
            refused |= self._send(group)
        return refused

    def _send(self, waiting: dict[str, bytes]) -> dict[str, str]:
        refused: dict[str, str] = {}
        for pause in self._server.pauses():
            time.sleep(pause)
            reply = self._server.ask(
                "POST", "/_bulk", b"".join(waiting.values()), allow=(413,), kind="x-ndjson"
            )
            if reply.status == 413:
                return refused | self._send_halves(waiting)
            if len(items := reply.body.get("items", ())) != len(waiting):
                raise self._server.error("the answer to a bulk request is not complete")
            # A reply is a 200 whatever became of its items, which are in the order of the request.
            results = {url: next(iter(item.values())) for url, item in zip(waiting, items, strict=True)}
            failed = {url: result for url, result in results.items() if "error" in result}
            waiting = {url: waiting[url] for url, result in failed.items() if result["status"] in BUSY}
            refused |= {
                url: reason_in(result["error"]) for url, result in failed.items() if url not in waiting
            }
            if not waiting:
                return refused
        raise self._server.error(f"it stays too busy: {reason_in(failed[next(iter(waiting))]['error'])}")

    def _send_halves(self, waiting: dict[str, bytes]) -> dict[str, str]:
        entries, half = list(waiting.items()), len(waiting) // 2
        if not half:
            return dict.fromkeys(waiting, "it is too large")
        return self._send(dict(entries[:half])) | self._send(dict(entries[half:]))


def _id_of(url: str) -> str:
    return url if len(url.encode()) <= _LONGEST_ID else hashlib.sha256(url.encode()).hexdigest()
