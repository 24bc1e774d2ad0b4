"""moto's S3 server on loopback, which can be told to fail. Import the fixtures `s3_server` and `s3`.

While `s3` is in use, this process and those it starts reach S3 at that server and nowhere else.
"""

from __future__ import annotations

import io
import itertools
import logging
import os
import socket
import threading
import time
from collections.abc import Callable
from contextlib import contextmanager
from typing import NamedTuple

import pytest


class Asked(NamedTuple):
    method: str
    # "/bucket/key", or "/bucket" and a query for a listing.
    path: str
    query: str
    # The bytes in the answer.
    size: int = 0


class S3Server:
    def __init__(self) -> None:
        import boto3
        from moto.moto_server.werkzeug_app import create_backend_app

        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        self._moto = create_backend_app("s3")
        self._one_at_a_time = threading.Lock()  # moto tests a condition and writes in two steps
        self._numbers = itertools.count()
        self._failing_until = 0.0
        self.asked: list[Asked] = []
        # Given each request, it may return a status to answer with, or "lose" to act and then hang up.
        self.fault: Callable[[Asked], int | str | None] = lambda asked: None
        self.ignored_header = ""
        self.port = 0
        self._listen()
        self.endpoint = f"http://127.0.0.1:{self.port}"
        self.env = {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": "testing",
            "AWS_SECRET_ACCESS_KEY": "testing-secret",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "no_proxy": "127.0.0.1",
        }
        with self.in_use():
            self.client = boto3.Session().client("s3", endpoint_url=self.endpoint)
        # The URL of the present test's bucket.
        self.url = ""

    def new_bucket(self) -> str:
        name = f"bucket-{self.port}-{next(self._numbers)}"
        self.client.create_bucket(Bucket=name)
        return f"s3://{name}"

    def keys(self, url: str) -> dict[str, int]:
        """The size of everything below a URL."""
        bucket, _, prefix = f"{url}/".removeprefix("s3://").partition("/")
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix)
        return {
            each["Key"][len(prefix) :]: each["Size"] for page in pages for each in page.get("Contents", ())
        }

    def put(self, url: str, data: bytes) -> None:
        bucket, _, key = url.removeprefix("s3://").partition("/")
        self.client.put_object(Bucket=bucket, Key=key, Body=data)

    def fail_for(self, seconds: float) -> None:
        """Answer 503 to everything from now."""
        self._failing_until = time.monotonic() + seconds

    @contextmanager
    def down(self):
        """Refuse connections."""
        self.close()
        try:
            yield
        finally:
            self._listen()

    @contextmanager
    def in_use(self):
        with pytest.MonkeyPatch.context() as patch:
            for name in [name for name in os.environ if name.startswith("AWS_")]:
                patch.delenv(name)
            for name, value in self.env.items():
                patch.setenv(name, value)
            yield

    def mend(self) -> None:
        self.fault, self._failing_until, self.ignored_header = lambda asked: None, 0.0, ""

    def close(self) -> None:
        self._server.shutdown()
        self._thread.join()

    def _listen(self) -> None:
        from werkzeug.serving import make_server

        self._server = make_server("127.0.0.1", self.port, self._answer, threaded=True)
        self.port = self._server.server_port
        self._thread = threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True)
        self._thread.start()

    def _answer(self, environ, start_response):
        from werkzeug.wrappers import Request, Response

        environ["wsgi.input"] = io.BytesIO(body := Request(environ).get_data())
        if len(body) < int(environ.get("CONTENT_LENGTH") or 0):
            return Response(status=400)(environ, start_response)
        asked = Asked(environ["REQUEST_METHOD"], environ["PATH_INFO"], environ["QUERY_STRING"])
        fault = 503 if time.monotonic() < self._failing_until else self.fault(asked)
        environ.pop("HTTP_" + self.ignored_header.upper().replace("-", "_"), None)
        if isinstance(fault, int):
            code = {403: "AccessDenied", 409: "ConditionalRequestConflict"}.get(fault, "SlowDown")
            reply = Response(f"<Error><Code>{code}</Code><Message>As asked</Message></Error>", fault)
        else:
            with self._one_at_a_time:
                reply = Response.from_app(self._moto, environ, buffered=True)
        self.asked.append(asked._replace(size=len(reply.get_data())))
        if fault == "lose":
            environ["werkzeug.socket"].shutdown(socket.SHUT_RDWR)
        return reply(environ, start_response)


_shared: list[S3Server] = []


@pytest.fixture(scope="session")
def s3_server():
    """One for the whole process, whichever folders import this: the product keeps its client."""
    if not _shared:
        _shared.append(S3Server())
    return _shared[0]


@pytest.fixture
def s3(s3_server):
    """The server, with a new bucket at `s3.url`."""
    s3_server.url = s3_server.new_bucket()
    s3_server.asked.clear()
    with s3_server.in_use():
        yield s3_server
    s3_server.mend()
