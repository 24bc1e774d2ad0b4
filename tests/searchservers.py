"""Real search servers on loopback. `.ci/install-search-servers` installs Solr and OpenSearch."""

from __future__ import annotations

import base64
import hashlib
import itertools
import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path

import psutil
import pytest

from tests.commands import nutchscrapy

PREFIX = Path(os.environ.get("NUTCHSCRAPY_SEARCH_SERVERS", "/var/tmp/nutchscrapy-search-servers"))
# For a short life on few cores: no optimising compiler, no parallel collector, no checks of the classes.
_JAVA = ["java", "-Xmx384m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:+UnlockDiagnosticVMOptions"]
_JAVA += ["-XX:-BytecodeVerificationRemote"]
_NOBODY = 65534
_START_SECONDS = 180
# Of the users "admin" and "crawler". It has the characters that a URL or a header might get wrong.
PASSWORD = "p@ss:w/ord é%41"
_SECRET, _SALT = PASSWORD.encode(), bytes(32)
_ELASTICSEARCH = "8.17.4"
_HEALTH = "/_cluster/health?wait_for_status=yellow"
_names = (f"nutch{number}" for number in itertools.count())


@dataclass(frozen=True)
class SearchServer:
    port: int
    folder: Path

    def ask(self, method, path, body=None):
        # A server that checks no passwords ignores this one.
        headers = {"Content-Type": "application/json", "Authorization": f"Basic {_text(b'admin:' + _SECRET)}"}
        connection = HTTPConnection("127.0.0.1", self.port, timeout=60)
        try:
            connection.request(method, path, body and json.dumps(body), headers)
            reply = connection.getresponse()
            text = reply.read()
        finally:
            connection.close()
        if reply.status >= 300:
            raise ConnectionError(f"{reply.status}: {text}")
        return json.loads(text)

    def path_of(self, url):
        return url.partition(str(self.port))[2]


class Solr(SearchServer):
    def new_index(self, edit=lambda name, text: text):
        """A core with the schema that we ship, whose files a test may change."""
        name = next(_names)
        (self.folder / name / "conf").mkdir(parents=True)
        for path in (self.folder / "shipped").iterdir():
            (self.folder / name / "conf" / path.name).write_text(edit(path.name, path.read_text()))
        self.ask("GET", f"/solr/admin/cores?action=CREATE&name={name}")
        return f"http://127.0.0.1:{self.port}/solr/{name}"

    def documents(self, url, query="*:*", key="id"):
        found = self.ask("GET", f"{self.path_of(url)}/select?q={query}&rows=10000")["response"]["docs"]
        return {document[key]: document for document in found}

    def empty(self, url):
        self.ask("POST", f"{self.path_of(url)}/update?commit=true", {"delete": {"query": "*:*"}})


class OpenSearch(SearchServer):
    def new_index(self):
        return f"http://127.0.0.1:{self.port}/{next(_names)}"

    def documents(self, url, query="*"):
        found = self.ask("GET", f"{self.path_of(url)}/_search?q={query}&size=10000")["hits"]["hits"]
        return {hit["_source"]["id"]: hit["_source"] for hit in found}

    def empty(self, url):
        self.ask("DELETE", self.path_of(url))


@contextmanager
def solr() -> Iterator[Solr]:
    home = _installed("apache-solr")
    with tempfile.TemporaryDirectory(prefix="nutchscrapy-solr-") as name:
        server = Solr(_free_port(), Path(name))
        nutchscrapy("solrindex", "-schema", "shipped", cwd=server.folder)
        (server.folder / "solr.xml").write_text('<solr><metrics enabled="false"/></solr>')
        # Passwords are checked, but not required until a test sets blockUnknown.
        digest = hashlib.sha256(hashlib.sha256(_SALT + _SECRET).digest()).digest()
        users = {"admin": f"{_text(digest)} {_text(_SALT)}"}
        check = {"class": "solr.BasicAuthPlugin", "blockUnknown": False, "credentials": users}
        (server.folder / "security.json").write_text(json.dumps({"authentication": check}))
        settings = {
            "jetty.home": home / "server",
            "jetty.port": server.port,
            "solr.jetty.host": "127.0.0.1",
            "solr.install.dir": home,
            "solr.solr.home": name,
            "solr.log.dir": name,
            "java.io.tmpdir": name,
        }
        command = [*_JAVA, *(f"-D{key}={value}" for key, value in settings.items())]
        command += ["-jar", "start.jar", "--module=http"]
        with _running(server, command, "/solr/admin/cores", cwd=home / "server"):
            yield server


@contextmanager
def opensearch() -> Iterator[OpenSearch]:
    installed = _installed("opensearch")
    with tempfile.TemporaryDirectory(prefix="nutchscrapy-opensearch-") as name:
        server = OpenSearch(_free_port(), home := Path(name))
        # A home with the one module that we need starts in half the time.
        for part in ("config", "lib", "modules/transport-netty4"):
            shutil.copytree(installed / part, home / part)
        for part in ("plugins", "logs", "bin"):
            (home / part).mkdir()
        settings = _single_node(server)
        command = [*_JAVA, "-Djava.security.manager=allow", "-Dlog4j2.disable.jmx=true"]
        command += [f"-Dopensearch.path.home={home}", f"-Dopensearch.path.conf={home}/config"]
        command += [
            f"-Djava.io.tmpdir={home}/logs",
            "-cp",
            f"{home}/lib/*",
            "org.opensearch.bootstrap.OpenSearch",
        ]
        command += [f"-E{key}={value}" for key, value in settings.items()]
        with _running(server, command, _HEALTH, cwd=home, **_not_as_root(home)):
            yield server


@contextmanager
def elasticsearch() -> Iterator[OpenSearch]:
    """The build that Elastic publishes for tests, which Maven downloads. It requires a password."""
    if not (shutil.which("mvn") and shutil.which("unzip")):
        pytest.skip("Elasticsearch needs Maven and unzip")
    with tempfile.TemporaryDirectory(prefix="nutchscrapy-elasticsearch-") as name:
        artifact = f"org.elasticsearch.distribution.integ-test-zip:elasticsearch:{_ELASTICSEARCH}:zip"
        download = ["mvn", "-q", "-B", "dependency:copy", f"-Dartifact={artifact}", "-DoutputDirectory=."]
        for command in (download, ["unzip", "-q", "*.zip"]):
            subprocess.run(command, cwd=name, check=True)
        server = OpenSearch(_free_port(), home := Path(name, f"elasticsearch-{_ELASTICSEARCH}"))
        digest = hashlib.pbkdf2_hmac("sha512", _SECRET, _SALT, 1000, 32)
        stored = f"{{PBKDF2}}1000${_text(_SALT)}${_text(digest)}"
        # In files, since this build lacks a module that the index of users and API keys needs.
        (home / "config/users").write_text(f"admin:{stored}\ncrawler:{stored}\n")
        (home / "config/users_roles").write_text("superuser:admin\ndocumented:crawler\n")
        allowed = {"names": ["nutch*"], "privileges": ["read", "write", "maintenance", "create_index"]}
        (home / "config/roles.yml").write_text(f"documented:\n  indices: {json.dumps([allowed])}\n")
        settings = {
            **_single_node(server),
            "xpack.security.enabled": "true",
            "xpack.security.autoconfiguration.enabled": "false",
            "telemetry.metrics.enabled": "false",
            "telemetry.tracing.enabled": "false",
        }
        command = [home / "bin/elasticsearch", *(f"-E{key}={value}" for key, value in settings.items())]
        java_home = Path(shutil.which("java")).resolve().parent.parent
        variables = {"ES_JAVA_HOME": str(java_home), "ES_TMPDIR": name, "PATH": os.environ["PATH"]}
        variables["ES_JAVA_OPTS"] = "-Xms512m -Xmx512m -XX:TieredStopAtLevel=1"
        with _running(server, command, _HEALTH, cwd=home, env=variables, **_not_as_root(Path(name))):
            yield server


def _single_node(server):
    return {
        "network.host": "127.0.0.1",
        "http.port": server.port,
        "transport.port": 0,
        "discovery.type": "single-node",
        "cluster.routing.allocation.disk.threshold_enabled": "false",
    }


def _not_as_root(home):
    """Options for Popen, since OpenSearch and Elasticsearch refuse to run as root."""
    if os.geteuid():
        return {}
    for path in (home, *home.rglob("*")):
        os.chown(path, _NOBODY, _NOBODY)
    return {"user": _NOBODY, "group": _NOBODY}


def _text(data):
    return base64.b64encode(data).decode()


def _installed(name):
    home = PREFIX / name / "libexec" / name
    if not (home.is_dir() and shutil.which("java")):
        pytest.skip(f"{name} needs Java and .ci/install-search-servers")
    return home


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]


@contextmanager
def _running(server, command, ready_path, **options):
    log = server.folder / "output.txt"
    with log.open("w") as output:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, **options)
    try:
        deadline = time.monotonic() + _START_SECONDS
        while True:
            with suppress(OSError):
                server.ask("GET", ready_path)
                break
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)
        yield
    finally:
        # Elasticsearch's launcher has the server as its child.
        for child in psutil.Process(process.pid).children() if process.poll() is None else ():
            child.kill()
        process.kill()
        process.wait()
