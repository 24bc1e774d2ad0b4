"""The audit beside LinkChecker, on Debian's manuals with seeded damage."""

from __future__ import annotations

import csv
import json
import os
import random
import re
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from urllib.parse import unquote, urljoin

from benchmarks.manuals import MANUALS
from benchmarks.report import BenchmarkError, Figure, print_figures, progress
from tests.commands import rows
from tests.shared import IMPORT_PATH
from tests.sites.test_manuals import serve
from tests.webserver import Reply, Site, Web

LEAST_RATIO = 5
_BROKEN = ("broken_link", "broken_fragment", "redirect_loop", "bad_canonical", "bad_hreflang")
# What is put into a page, by the problem that it makes. Those of "" only look like one.
_DAMAGE = {
    "broken_link": [
        '<a href="/lost-{n}.html">x</a>',
        '<a rel="nofollow" href="/shy-{n}.html">x</a>',
        '<a href="/download-{n}.zip">x</a>',
        '<a href="/fails/{n}">x</a>',
        '<a href="/hop/0/lost-{n}.html">x</a>',
        '<a href="{outside}/lost-{n}">x</a>',
        '<a href="{closed}/{n}">x</a>',
        '<img src="/lost-{n}.png" alt="">',
        '<script src="/lost-{n}.js"></script>',
        '<link rel="stylesheet" href="/lost-{n}.css">',
        '<iframe src="/frame-{n}.html"></iframe>',
    ],
    "broken_fragment": ['<a href="/index.html#lost-{n}">x</a>'],
    "redirect_loop": ['<a href="/loop/{n}">x</a>'],
    "": [
        '<a href="/hop/0/index.html?{n}">x</a>',
        '<a href="{outside}/no-head/{n}">x</a>',
        "<!-- <a href=/{n}> -->",
    ],
}
_OUTSIDE = re.compile(r"""(?i)(\b(?:href|src|action|cite)\s*=\s*["']?)(?:https?:|ftp:)?//""")
# Both get this as well, since a manual may name a host in other ways, as in a mailto: link.
_NOT_LOOPBACK = r"^(?!http://127\.)"
# Without this header, LinkChecker pauses between requests.
_UNTHROTTLED = {"LinkChecker": "yes"}
_ADDRESS = re.compile('(?:href|src)="([^"]*)"')


def run(scratch: Path, *, manual: str = "", copies: int = 3, anchors: int = 0) -> bool:
    """`manual` is a folder with an index.html. With `anchors`, LinkChecker checks fragments too, slowly."""
    if not shutil.which("linkchecker"):
        raise BenchmarkError("This benchmark needs the command linkchecker.")
    sources = [Path(manual)] if manual else list(MANUALS.values())
    results = [
        _compare(scratch / str(place), each, copies, bool(anchors)) for place, each in enumerate(sources)
    ]

    figures = []
    for name in results[0]:
        values = [each[name] for each in results]
        shown = [f"{value:,}" if isinstance(value, int) else f"{value:.1f}" for value in values]
        if name == "ratio":
            figures.append(Figure(name, shown, f"at least {LEAST_RATIO}", min(values) >= LEAST_RATIO))
        else:
            is_fault = name.endswith(("misses", "alarms"))
            figures.append(Figure(name, shown, "0" * is_fault, not (is_fault and any(values))))
    return print_figures([each.parent.name for each in sources], figures)


def _compare(folder: Path, source: Path, copies: int, anchors: bool) -> dict[str, float]:
    if not (source / "index.html").is_file():
        raise BenchmarkError(f"There is no manual at {source}.")
    with closing(Web()) as web:
        outside, closed = web.site(), web.site()
        closed.close()
        outside.route("*", lambda request: Reply(_outside_status(request.method, request.path), _UNTHROTTLED))
        site = serve(web, root := folder / "site", _UNTHROTTLED)
        seeded = _damaged_copy(source, root, site, outside.url(""), closed.url(""), copies)

        progress(f"nutchscrapy: {source}")
        ours = [sys.executable, "-m", "nutchscrapy"]
        crawl = ["crawl", site.url("/index.html"), "-scope", "host", "-depth", "50", "-checkLinks"]
        crawl += ["-D", f"audit.check.exclude={_NOT_LOOPBACK}"]
        crawling = _cpu_seconds([*ours, *crawl, "-s", "DOWNLOAD_DELAY=0"], folder, "crawl.log")
        auditing = _cpu_seconds([*ours, "audit", "crawl", "-format", "json"], folder, "ours.json")
        progress(f"LinkChecker: {source}")
        settings = "[checking]\nmaxrequestspersecond=100000\n" + "[AnchorCheck]\n" * anchors
        (folder / "linkcheckerrc").write_text(settings)
        peer = ["linkchecker", "-f", "linkcheckerrc", "--check-extern", "--no-status", "-o", "csv"]
        peer += ["--ignore-url", _NOT_LOOPBACK]
        theirs = _cpu_seconds([*peer, site.url("/index.html")], folder, "theirs.csv")

    reported = map(json.loads, (folder / "ours.json").read_text().splitlines())
    found = {(row["problem"], row["url"]) for row in reported if row["problem"] in _BROKEN}
    urls, by_peer = {unquote(url) for _, url in found}, _found_by_linkchecker(folder / "theirs.csv", anchors)
    # An alarm that neither the damage nor LinkChecker bears out is judged by the files.
    doubtful = urls - by_peer - {url for _, url in seeded}
    false = {url for url in doubtful if _is_on_disk(root, url.removeprefix(site.url("/")))}
    for name, wrong in (("Missed", by_peer - urls), ("Missed", seeded - found), ("False alarm", false)):
        for each in sorted(wrong)[:10]:
            progress(f"{name}: {each}")
    return {
        "pages": rows(folder / "crawl", "select count(*) from pages")[0][0],
        "seeded faults": len(seeded),
        "URLs that LinkChecker reports": len(by_peer),
        "URLs that the audit reports": len(urls),
        "LinkChecker, CPU s": theirs,
        "crawl with check_links, CPU s": crawling,
        "audit, CPU s": auditing,
        "LinkChecker's that the audit misses": len(by_peer - urls),
        "seeded faults that the audit misses": len(seeded - found),
        "false alarms": len(false),
        "ratio": theirs / (crawling + auditing),
    }


def _outside_status(method: str, path: str) -> int:
    if path.startswith(("/lost-", "/robots.txt")):
        return 404
    return 405 if method == "HEAD" and path.startswith("/no-head/") else 200


def _damaged_copy(
    source: Path, root: Path, site: Site, outside: str, closed: str, copies: int
) -> set[tuple[str, str]]:
    """Return the seeded problems. Every host that the manual names becomes a folder of `outside`."""
    shutil.copytree(source, root, ignore_dangling_symlinks=True)
    pages = sorted(root.rglob("*.html"))
    for file in [*pages, *root.rglob("*.css"), *root.rglob("*.svg")]:
        text = _OUTSIDE.sub(rf"\1{outside}/", file.read_text(errors="surrogateescape"))
        text = re.sub(r"""(url\(["']?)(?:https?:)?//""", rf"\1{outside}/", text)
        file.write_text(text, errors="surrogateescape")
    # Those that the home page links to are sure to be reached.
    home = (root / "index.html").read_text(errors="replace")
    near = [file for file in pages if f'href="{file.relative_to(root)}' in home]
    chance, seeded = random.Random(1), set()
    kinds = [(problem, markup) for problem, many in _DAMAGE.items() for markup in many]
    for number, (problem, markup) in enumerate(kinds * copies):
        markup, file = markup.format(n=number, outside=outside, closed=closed), chance.choice(near)
        text = file.read_text(errors="surrogateescape").replace("</body>", f"{markup}</body>")
        file.write_text(text, errors="surrogateescape")
        if problem:
            seeded.add((problem, urljoin(site.url(), _ADDRESS.search(markup)[1])))
        site.page(f"/fails/{number}", status=500)
        for path, target in {
            f"/hop/0/lost-{number}.html": f"/lost-{number}.html",
            f"/hop/0/index.html?{number}": "/index.html",
            f"/loop/{number}": f"/loop/{number}/back",
            f"/loop/{number}/back": f"/loop/{number}",
        }.items():
            site.page(path, status=301, headers={"Location": target})
    return seeded


def _cpu_seconds(command: list[str], folder: Path, output: str) -> float:
    env = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    env |= {"PYTHONPATH": IMPORT_PATH} if command[0] == sys.executable else {"HOME": str(folder)}
    with (
        (folder / output).open("wb") as out,
        subprocess.Popen(command, cwd=folder, env=env, stdout=out, stderr=subprocess.PIPE) as child,
    ):
        said = child.stderr.read().decode(errors="replace")
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode not in (0, 1):
        raise BenchmarkError(f"{command} failed:\n{said[-2000:]}")
    return usage.ru_utime + usage.ru_stime


def _found_by_linkchecker(report: Path, anchors: bool) -> set[str]:
    lines = [line for line in report.read_text().splitlines(keepends=True) if not line.startswith("#")]
    found = set()
    for row in csv.DictReader(lines, delimiter=";"):
        url = unquote(urljoin(row["base"] or row["parentname"], row["urlname"]))
        if not url.startswith("http"):
            continue
        if row["valid"] == "False":
            found.add(url.partition("#")[0])
        elif anchors and "Anchor `" in row["warningstring"] and "/index.html?" not in url:
            # It looks for fragments on other sites too, whose pages the audit does not download.
            found |= {url} if url.split("/")[2] == row["parentname"].split("/")[2] else set()
    return found


def _is_on_disk(root: Path, path: str) -> bool:
    """Whether a URL has its file, and the file its fragment. So has any URL of another site."""
    name, _, fragment = path.partition("#")
    if "://" in name:
        return True
    file = root / name.partition("?")[0]
    named = rf"""\s(?:id|name)\s*=\s*["']?{re.escape(fragment)}["'\s>]"""
    return file.is_file() and (not fragment or bool(re.search(named, file.read_text(errors="replace"))))
