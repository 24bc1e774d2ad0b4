"""Serving the lab web with nginx, and reading what it logged."""

from __future__ import annotations

import os
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.lab_web import HOSTS, LabWeb
from benchmarks.report import BenchmarkError

# Every path under this one is a page, on every host, so that a list can be of any length.
ENDLESS_FOLDER = "/list/"
# Followed by a number, it holds a copy of the host's whole site.
COPY_FOLDER = "/copy"
HUGE_HOST = "127.2.9.1"
# Answers 429 to all but robots.txt.
BUSY_HOST = "127.2.9.2"
_ECHO_MODULE = "/usr/lib/nginx/modules/ngx_http_echo_module.so"


@dataclass(frozen=True, slots=True)
class Hit:
    """One logged request. Times are whole milliseconds."""

    host: str
    path: str
    status: int
    start: int
    end: int
    connection: int = 0

    @property
    def is_page(self) -> bool:
        return self.status == 200 and self.path != "/robots.txt"


def find_nginx() -> str:
    program = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin:/usr/local/sbin")
    if program is None:
        raise BenchmarkError(
            "The benchmarks need nginx: install it, for example with `apt install nginx-light`."
        )
    return program


@contextmanager
def serving(web: LabWeb, folder: Path) -> Iterator[list[Hit]]:
    """Run nginx for the length of the block. The list is filled from its log when the block ends."""
    prefix = folder / "nginx"
    prefix.mkdir(parents=True)
    (prefix / "nginx.conf").write_text(_configuration(web))
    hits: list[Hit] = []
    command = [find_nginx(), "-p", f"{prefix}/", "-c", "nginx.conf", "-e", "error.log"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server:
        try:
            # The pid file appears once every address is bound.
            while not (prefix / "nginx.pid").exists():
                if server.poll() is not None:
                    raise BenchmarkError(
                        f"nginx did not start:\n{(prefix / 'error.log').read_text()[-1000:]}"
                    )
                time.sleep(0.02)
            yield hits
        finally:
            server.terminate()
    hits.extend(map(_hit, (prefix / "access.log").read_text().splitlines()))


def _hit(line: str) -> Hit:
    host, status, logged_at, seconds, connection, path = line.split(" ", 5)
    end = round(float(logged_at) * 1000)
    return Hit(host, path, int(status), end - round(float(seconds) * 1000), end, int(connection))


def _configuration(web: LabWeb) -> str:
    listen = "".join(f"listen {host}:{web.port}{' ssl' if web.certificate else ''}; " for host in HOSTS)
    secure = f"""
        ssl_certificate "{web.certificate}"; ssl_certificate_key "{web.certificate}";
        ssl_protocols TLSv1.3; gzip_static on;"""
    # nginx cannot listen on all of 127/8 but by listening on every address.
    elsewhere = f"""
        server {{ listen {web.port}; allow 127.0.0.0/8; deny all; root "{web.root}/{HOSTS[0]}"; }}"""
    temporary = "".join(
        f"{kind}_temp_path tmp; " for kind in ("client_body", "fastcgi", "proxy", "scgi", "uwsgi")
    )
    # Started by root, nginx would otherwise serve as nobody, who cannot read the web's folder.
    user = "user root;" if os.getuid() == 0 else ""
    echo = f"load_module {_ECHO_MODULE};" if "echo_" in web.directives else ""
    return f"""
        {echo} daemon off; {user} pid nginx.pid; worker_processes 1; worker_rlimit_nofile 8192;
        events {{ worker_connections 4096; }}
        http {{
            {temporary}
            types {{ text/html html; text/plain txt; }}
            log_format timed '$server_addr $status $msec $request_time $connection $request_uri';
            access_log access.log timed;
            sendfile on; keepalive_requests 1000000;
            {web.directives}
            {elsewhere if web.everywhere else ""}
            server {{
                {listen}
                {secure if web.certificate else ""}
                root "{web.root}/$server_addr";
                rewrite ^{COPY_FOLDER}[0-9]+(/.*) $1;
                location {ENDLESS_FOLDER} {{ try_files /index.html =404; }}
            }}
            server {{
                listen {HUGE_HOST}:{web.port};
                root "{web.root}/{HOSTS[0]}";
                location {ENDLESS_FOLDER} {{ try_files /index.html =404; }}
            }}
            server {{
                listen {BUSY_HOST}:{web.port};
                location = /robots.txt {{ return 404; }}
                location / {{ return 429; }}
            }}
        }}
    """
