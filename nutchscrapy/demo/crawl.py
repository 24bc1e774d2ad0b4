"""Crawls the demo's web, untouched by the user's project, conf folder and proxies."""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlsplit


def crawl(folder: Path, sites: Sequence[str]) -> bool:
    """Crawl from the first site into `folder/crawl`. Return whether all went well."""
    (folder / "seeds.txt").write_text(sites[0] + "\n", encoding="utf-8")
    has_many_hosts = len({urlsplit(site).hostname for site in sites}) > 1
    command = [sys.executable, "-m", "nutchscrapy", "crawl", "seeds.txt", "-dir", str(folder / "crawl")]
    command += ["-depth", "4", "-s", "DOWNLOAD_DELAY=0.05", "-s", "LOG_FORMAT=%(message)s"]
    command += ["-D", f"linkdb.ignore.internal.links={has_many_hosts}"]
    return subprocess.run(command, cwd=folder, env=_environment(), check=False).returncode == 0


def _environment() -> dict[str, str]:
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not (name.lower().endswith("_proxy") or name.startswith(("NUTCH_", "SCRAPY_")))
    }
    # This copy of the package, even if it is run from a checkout without being installed.
    search_path = [str(Path(__file__).parents[2]), inherited.get("PYTHONPATH", "")]
    return inherited | {
        "PYTHONPATH": os.pathsep.join(filter(None, search_path)),
        "SCRAPY_SETTINGS_MODULE": "nutchscrapy.settings",
        "no_proxy": "*",
    }
