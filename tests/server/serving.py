"""A real nutchserver in a subprocess, and a client for it."""

import http.client
import json
import signal
import time
from contextlib import closing, contextmanager
from typing import NamedTuple
from urllib.parse import parse_qs, urlencode, urlsplit

from tests import commands

MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script>\"'"


class Answer(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    text: str

    @property
    def json(self):
        return json.loads(self.text)


class Server:
    def __init__(self, process, url):
        self.process, self.url, self.address = process, url, urlsplit(url).netloc
        self.token = parse_qs(urlsplit(url).query).get("token", [""])[0]

    def link(self, path, **query):
        return f"http://{self.address}{path}?{urlencode(query | {'token': self.token})}"

    def ask(self, method, path, body=None, *, status=200, headers=None, **query):
        sent = {"Authorization": f"Bearer {self.token}"}
        if isinstance(body, dict):
            body, sent["Content-Type"] = json.dumps(body), "application/json"
        sent = {name: value for name, value in (sent | (headers or {})).items() if value is not None}
        with closing(http.client.HTTPConnection(self.address, timeout=60)) as connection:
            connection.request(method, f"{path}?{urlencode(query)}" if query else path, body, sent)
            response = connection.getresponse()
            answer = Answer(response.status, response.headers, response.read().decode())
        assert status in (None, answer.status), (method, path, answer.status, answer.text)
        return answer

    def get(self, path, **options):
        return self.ask("GET", path, **options)

    def post(self, path, body=None, **options):
        return self.ask("POST", path, body, **options)

    def seeds(self, *urls, name="seeds"):
        return self.post("/seed/create", {"name": name, "seedUrls": [{"url": url} for url in urls]}).text

    def start(self, kind, crawl, conf="default", status=200, **args):
        job = {"type": kind, "crawlId": crawl, "confId": conf, "args": args}
        return self.post("/job/create", job, status=status).json

    def ended(self, job):
        until(lambda: self.get(f"/job/{job['id']}").json["result"])
        return self.get(f"/job/{job['id']}").json

    def run(self, kind, crawl, conf="default", **args):
        job = self.ended(self.start(kind, crawl, conf, **args))
        assert job["state"] == "FINISHED", job["log"]
        return job

    def search(self, query, **options):
        until(lambda: not self.get("/search", q=query, **options).json["indexing"])
        return self.get("/search", q=query, **options).json


def until(happened, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := happened()):
        assert time.monotonic() < deadline, "it did not happen"
        time.sleep(0.1)
    return result


@contextmanager
def serving(folder, *flags, env=None, cwd=None):
    arguments = ["nutchscrapy", "nutchserver", str(folder), "-port", "0", "-s", "DOWNLOAD_DELAY=0", *flags]
    process = commands._start(arguments, cwd or folder, env)
    try:
        server = Server(process, process.stdout.readline().strip())
        assert server.address, process.stderr.read()
        yield server
    finally:
        process.send_signal(signal.SIGTERM)
        ended = commands.finish(process)
    assert not server.token or server.token not in ended.stdout + ended.stderr
