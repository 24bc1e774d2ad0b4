"""Reference files that live beside the checkout, and are absent for most users."""

import atexit
import json
import shutil
import tempfile
from functools import cache
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parent.parent
# For the processes that tests start.
IMPORT_PATH = f"{CHECKOUT}:{CHECKOUT}/tests/quick_start"
NUTCH = CHECKOUT.parent / "shared" / "nutch"

needs_nutch_files = pytest.mark.skipif(not NUTCH.is_dir(), reason="Nutch's reference files are absent")


def load(name):
    return json.loads((NUTCH / name).read_text(encoding="utf-8"))


@cache
def oracle_conf():
    """A copy of the conf folder of Nutch's recorded crawl, which also asks for Nutch's choice of links."""
    folder = Path(tempfile.mkdtemp(prefix="nutchscrapy-conf-"))
    atexit.register(shutil.rmtree, folder)
    if NUTCH.exists():
        shutil.copytree(NUTCH / "oracle" / "conf", folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
        site, end = folder / "nutch-site.xml", "</configuration>"
        links = "<property><name>parser.html.links</name><value>nutch</value></property>"
        site.write_text(site.read_text().replace(end, links + end))
    return folder
