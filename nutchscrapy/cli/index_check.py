"""The work of `indexchecker`: one fetched page through the indexing filters."""

from __future__ import annotations

from contextlib import closing
from datetime import datetime

import pyarrow as pa

from nutchscrapy.cli.console import show, tell
from nutchscrapy.config import Config
from nutchscrapy.errors import InputError
from nutchscrapy.fetch.outcomes import Outcome
from nutchscrapy.index.documents import DocumentMaker, as_dicts, values_of
from nutchscrapy.index.extension_points import CSV, LOCAL
from nutchscrapy.index.pages import PAGES
from nutchscrapy.index.targets import Destination, open_writer
from nutchscrapy.parse.document import Parse
from nutchscrapy.plugins import blaming
from nutchscrapy.steps.job import Job
from nutchscrapy.store import schemas
from nutchscrapy.urls.hosts import host_of

_SHOWN_CHARACTERS = 100
# Only a crawl gives these their values.
_NOT_SHOWN = ("segment", "boost")


class DocumentCheck:
    def __init__(
        self, config: Config, metadata: dict[str, str], servers: list[Destination], *, whole: bool
    ) -> None:
        if any(server.writer in (LOCAL, CSV) for server in servers):
            raise InputError("-doIndex needs a server: give its URL with -to")
        self._config, self._metadata, self._servers = config, metadata, servers
        self._maker, self._length = DocumentMaker(config), None if whole else _SHOWN_CHARACTERS

    def __call__(self, job: Job, url: str, got: Outcome, parse: Parse, signature: bytes) -> bool:
        if parse.noindex:
            show("Document left out: the page says noindex")
            return True
        page = {
            "url": url,
            "host": host_of(url),
            "signature": signature.hex(),
            "score": 1.0,
            "boost": 1.0,
            "fetch_time": got.time,
            "anchors": [],
            "headers": got.headers or "",
            "metadata": self._metadata,
            "content_type": got.content_type,
            "title": parse.title,
            "text": parse.text,
            "parse_metadata": parse.metadata,
            **{name: getattr(parse, name) for name in schemas.SAID},
        }
        documents = self._maker.make(pa.Table.from_pylist([page], PAGES))
        if not len(documents):
            show("Document discarded by indexing filter")
            return True
        for name, field in as_dicts(documents)[0].items():
            for value in values_of(field) if name not in _NOT_SHOWN else ():
                text = (
                    f"{value.astimezone():%a %b %d %H:%M:%S %Z %Y}" if isinstance(value, datetime) else value
                )
                show(f"{name} :\t{str(text)[: self._length]}")
        show("")
        return not [server for server in self._servers if not self._send(server, documents)]

    def _send(self, server: Destination, documents: pa.Table) -> bool:
        with closing(open_writer(self._config, server.target())) as writer, blaming(server.writer):
            refused = writer.write(server.mapping.apply(documents))
            writer.commit()
        tell(f"{server} refused it: {', '.join(refused.values())}" if refused else f"sent to {server}")
        return not refused
