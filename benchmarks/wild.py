"""Real pages as in the wild: thousands of names, three pages a site, 200 ms answers, the default delay."""

from __future__ import annotations

import multiprocessing
import os
import socket
import struct
import subprocess
import sys
from pathlib import Path

from benchmarks.lab_web import LabWeb
from benchmarks.real_pages import MOST_MEGABYTES, YARDSTICK
from benchmarks.real_web import PORT, Layout, address, write_pages
from benchmarks.report import BenchmarkError, Figure, print_figures, progress
from benchmarks.runs import run_figures, run_ours, run_script
from tests.fetch.certificates import Authority

PAGES_PER_SITE = 3
ANSWER_SECONDS = 0.2
_IS_INSIDE = "NUTCHSCRAPY_BENCHMARK_NAMESPACE"
_DNS_HEADER = struct.Struct("!2sHHHHH")


def run(scratch: Path, *, wcxb: str = "", sites: int = 2_000, yardstick: str = YARDSTICK) -> bool:
    if not os.environ.get(_IS_INSIDE):
        return _again_in_a_namespace(scratch)
    layout = Layout(f"wild-web-{sites}", sites, _name)
    seeds, authority = write_pages(layout, wcxb, sites * PAGES_PER_SITE), Authority(scratch)
    for site in range(sites):
        authority.issue(_name(site)).rename(scratch / f"{address(site)}.pem")
    # Five seconds is how long Apache keeps an idle connection.
    server = f"""
        server {{
            listen 443 ssl backlog=4096; ssl_protocols TLSv1.3; keepalive_timeout 5s;
            ssl_certificate "{scratch}/$server_addr.pem"; ssl_certificate_key "{scratch}/$server_addr.pem";
            root "{layout.root}/$server_addr"; gzip_static on;
            location / {{ echo_sleep {ANSWER_SECONDS}; echo_exec @file; }}
            location @file {{ }}
        }}"""
    web = LabWeb(layout.root, PORT, directives=server)
    names = socket.socket(type=socket.SOCK_DGRAM)
    names.bind(("127.0.0.1", 53))
    multiprocessing.get_context("fork").Process(target=_answer_names, args=(names,), daemon=True).start()

    progress(f"nutchscrapy: {len(seeds):,} pages")
    ours = run_ours(web, scratch / "ours", seeds, {"NUTCH_HTTP_TLS_CA_FILE": authority.file}, depth=1)
    runs = [ours, run_script(Path(yardstick), web, scratch / "script", seeds, authority.file)]
    figures = [
        *run_figures(runs, [ours], MOST_MEGABYTES),
        Figure("requests", [f"{len(each.hits):,}" for each in runs]),
        Figure("handshakes", [f"{len({hit.connection for hit in each.hits}):,}" for each in runs]),
        Figure("against the script, per CPU-second", [f"{ours.against(runs[1]):.2f}x"]),
    ]
    return print_figures(["nutchscrapy", "hand-written script"], figures)


def _again_in_a_namespace(scratch: Path) -> bool:
    """There, loopback is the only network, and the system asks our own name server."""
    (resolver := scratch / "resolv.conf").write_text("nameserver 127.0.0.1\n")
    prepare = 'ip link set lo up && mount --bind "$0" /etc/resolv.conf || exit 2; exec "$@"'
    command = ["unshare", "--map-root-user", "--net", "--mount", "sh", "-c", prepare, str(resolver)]
    try:
        status = subprocess.call(
            [*command, sys.executable, "-m", "benchmarks", *(sys.argv[1:])],
            env={**os.environ, _IS_INSIDE: "1"},
        )
    except FileNotFoundError:
        status = 2
    if status > 1:
        raise BenchmarkError(
            "It did not run. It needs WCXB, Linux's unshare and ip, and nginx's echo module."
        )
    return status == 0


def _name(site: int) -> str:
    return f"site{site}.test"


def _answer_names(server: socket.socket) -> None:
    """Each site has its own loopback address, and no other record."""
    while True:
        query, client = server.recvfrom(512)
        start = _DNS_HEADER.size
        question = query[start : query.index(0, start) + 5]
        site, answer = question[1 : 1 + question[0]].removeprefix(b"site"), b""
        if site.isdigit() and question.endswith(b"\0\1\0\1"):
            answer = struct.pack("!HHHIH", 0xC000 + start, 1, 1, 300, 4) + socket.inet_aton(
                address(int(site))
            )
        server.sendto(_DNS_HEADER.pack(query[:2], 0x8180, 1, bool(answer), 0, 0) + question + answer, client)
