"""JSON over HTTP to a search server: authentication, back-off and bounded requests."""

from __future__ import annotations

import base64
import http.client
import json
import math
import ssl
import time
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import pyarrow as pa

from nutchscrapy.config import Config
from nutchscrapy.errors import InputError
from nutchscrapy.index.documents import as_dicts
from nutchscrapy.index.extension_points import Target, WriterError
from nutchscrapy.net.tls import tls_context, tls_problem
from nutchscrapy.text import printable

BUSY = (429, 502, 503, 504)
_LONGEST_PAUSE = 30.0
_LONGEST_REPLY = 64 * 1024 * 1024
_LONGEST_REASON = 300


class Reply(NamedTuple):
    status: int
    body: dict[str, Any]

    @property
    def reason(self) -> str:
        return reason_in(self.body.get("error")) or http.client.responses.get(self.status, "")


class Server:
    """Proxies and redirects are not followed, so credentials go only where the user has sent them."""

    def __init__(
        self, config: Config, target: Target, username: str, password: str, api_key: str = ""
    ) -> None:
        self.location, self._parameters = target.location, target.parameters
        parts = urlsplit(target.location)
        self._path = parts.path
        self._connection = (
            http.client.HTTPSConnection(
                parts.netloc, timeout=config.indexer_timeout, context=tls_context(config)
            )
            if parts.scheme == "https"
            else http.client.HTTPConnection(parts.netloc, timeout=config.indexer_timeout)
        )
        self._headers = {"Accept": "application/json"}
        if "username" in target.parameters:
            username, password, api_key = target.parameters["username"], target.parameters["password"], ""
        if not (api_key.isascii() and api_key.isprintable()):
            raise InputError("elastic.api.key must be the key's encoded form")
        if api_key or username:
            basic = base64.b64encode(f"{username}:{password}".encode()).decode()
            self._headers["Authorization"] = f"ApiKey {api_key}" if api_key else f"Basic {basic}"
        self._retries = self.number("exponential.backoff.retries", 8, least=0)
        self._first_pause = self.number("exponential.backoff.millis", 100, least=0) / 1000
        self._most_bytes = self.number("max.bulk.size", 5_000_000)
        self._most_lines = self.number("commitSize", self.number("max.bulk.docs", 1000))

    def number(self, name: str, default: int, least: int = 1) -> int:
        return whole_number(self._parameters, name, default, least)

    def pauses(self) -> Iterator[float]:
        """The wait before each try: none, then longer and longer."""
        yield 0
        for tries in range(self._retries):
            yield min(self._first_pause * 2 ** min(tries, 30), _LONGEST_PAUSE)

    def in_requests(self, entries: Iterable[tuple[str, bytes]]) -> Iterator[dict[str, bytes]]:
        """What is to be sent for each id, in groups that are small enough for one request."""
        group: dict[str, bytes] = {}
        size = 0
        for key, data in entries:
            if group and (size + len(data) > self._most_bytes or len(group) == self._most_lines):
                yield group
                group, size = {}, 0
            group[key] = data
            size += len(data)
        if group:
            yield group

    def ask(
        self,
        method: str,
        path: str,
        body: bytes | None = None,
        *,
        allow: tuple[int, ...] = (),
        kind: str = "json",
    ) -> Reply:
        """A success, or a reply with a status that is allowed."""
        asked = 0.0
        for pause in self.pauses():
            time.sleep(max(pause, asked))
            reply, asked = self._try(method, path, body, kind)
            if reply.status not in BUSY:
                break
        if reply.status in (401, 403):
            advice = "check the credentials" if "Authorization" in self._headers else "it wants credentials"
            raise self.error(f"it answered {reply.status}, {reply.reason}: {advice}")
        if reply.status not in (200, 201, *allow):
            raise self.error(f"it answered {reply.status}, {reply.reason}")
        return reply

    def error(self, problem: str) -> WriterError:
        return WriterError(printable(f"cannot index at {self.location}: {problem}"))

    def close(self) -> None:
        self._connection.close()

    def _try(self, method: str, path: str, body: bytes | None, kind: str) -> tuple[Reply, float]:
        headers = self._headers | ({"Content-Type": f"application/{kind}"} if body else {})
        was_open = self._connection.sock is not None
        try:
            self._connection.request(method, self._path + path, body, headers)
            with self._connection.getresponse() as response:
                data = response.read(_LONGEST_REPLY)
        except (OSError, http.client.HTTPException) as error:
            self._connection.close()
            # A server closes idle connections. Every request is safe to repeat.
            if was_open and isinstance(error, ConnectionError | ssl.SSLEOFError):
                return self._try(method, path, body, kind)
            cause = getattr(error, "strerror", None) or str(error)[:_LONGEST_REASON] or type(error).__name__
            raise self.error(tls_problem(error) if isinstance(error, ssl.SSLError) else cause) from error
        try:
            answer = json.loads(data)
        except (ValueError, RecursionError):
            answer = None
        wait = response.headers.get("Retry-After", "")
        asked = min(float(wait), _LONGEST_PAUSE) if wait.isascii() and wait.isdigit() else 0
        return Reply(response.status, answer if isinstance(answer, dict) else {}), asked


def whole_number(parameters: Mapping[str, str], name: str, default: int, least: int) -> int:
    text = parameters.get(name, str(default)).strip()
    if not (text.removeprefix("-").isdecimal() and len(text) < 19 and int(text) >= least):
        raise InputError(
            f"the writer's parameter {name} is {text!r}, but must be a whole number from {least}"
        )
    return int(text)


def reason_in(error: object) -> str:
    """One line from the `error` of Solr or Elasticsearch."""
    if isinstance(error, dict):
        error = error.get("msg") or error.get("reason") or error.get("message") or error.get("type")
    return " ".join(str(error or "").split())[:_LONGEST_REASON]


def encoded(value: object) -> bytes:
    return json.dumps(value, default=plain, ensure_ascii=False, separators=(",", ":")).encode()


def plain(value: Any) -> Any:
    """A field's value as JSON and CSV hold it."""
    if isinstance(value, datetime):
        moment = value.astimezone(UTC).replace(tzinfo=None) if value.tzinfo else value
        return moment.isoformat(timespec="milliseconds") + "Z"
    return value


def keyed_documents(documents: pa.Table, key: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each id with its fields, where `key` is the index's name for the id."""
    # Through text, a 32-bit float keeps its short form.
    for place, column in enumerate(documents.schema):
        if column.type == pa.float32():
            short = documents[place].cast(pa.string()).cast(pa.float64())
            documents = documents.set_column(place, column.name, short)
    for fields in as_dicts(documents):
        url = fields.pop("id")
        finite = {
            name: value for name, value in fields.items() if type(value) is not float or math.isfinite(value)
        }
        yield url, {key: url, **finite}
