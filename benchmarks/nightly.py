"""The disk that nightly recrawls of unchanged real pages take, when the server gives no validators."""

from __future__ import annotations

from pathlib import Path

from benchmarks.real_web import real_web
from benchmarks.report import Figure, print_figures, progress
from benchmarks.runs import run_ours

MOST_GROWTH = 1.5
_NO_VALIDATORS = 'etag off; if_modified_since off; add_header Last-Modified "";'


def run(scratch: Path, *, wcxb: str = "", pages: int = 150, nights: int = 60) -> bool:
    web, seeds, authority = real_web(scratch, wcxb, pages, _NO_VALIDATORS)
    # The pages' links lead nowhere, so the crawl is kept to the pages themselves.
    settings = {
        "DOWNLOAD_DELAY": 0,
        "NUTCH_HTTP_TLS_CA_FILE": authority,
        "NUTCH_DB_UPDATE_ADDITIONS_ALLOWED": False,
    }
    crawl, sizes, runs = scratch / "crawl", [], []
    for night in range(nights):
        runs.append(run_ours(web, scratch / str(night), seeds, settings, dir=crawl, depth=1, refetch="all"))
        sizes.append(sum(path.stat().st_size for path in crawl.rglob("*") if path.is_file()))
        progress(f"night {night + 1}: {runs[-1].pages:,} pages, {sizes[-1] / 1e6:.2f} MB")
    ends, growth = (0, -1), sizes[-1] / sizes[0]
    figures = [
        Figure(
            "pages",
            [f"{runs[end].pages:,}" for end in ends],
            f"{pages:,}",
            all(each.pages == pages for each in runs),
        ),
        Figure("CPU seconds", [f"{runs[end].cpu_seconds:.1f}" for end in ends]),
        Figure("disk, MB", [f"{sizes[end] / 1e6:.2f}" for end in ends]),
        Figure("growth", [f"{growth:.2f}x"], f"under {MOST_GROWTH}x", growth < MOST_GROWTH),
    ]
    return print_figures(["first night", f"night {nights}"], figures)
