"""Hugging Face's `datasets`, datatrove and polars read whole folders that we have written.

They bring pandas, which pyarrow would import in every other test, so they have an environment of their own.
"""

import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.cli.running import nutch
from tests.exporting.reading import crawled
from tests.shared import CHECKOUT
from tests.steps.bench import A
from tests.webserver import Reply

PYTHON = Path(os.environ.get("CONSUMERS_PYTHON", CHECKOUT / ".venv/consumers/bin/python"))
RICH = """Words first <html lang=en><title>Rich</title><meta name=description content=About>
<meta name=robots content="noai,noarchive"><link rel=canonical href=/rich>
<meta property=og:type content=article><h1 id=top>Tides</h1><p>High water."""
# The first has no value for most columns, and libmagic takes neither for HTML.
WEB = {f"{A}bare": Reply(body="Bare words"), f"{A}rich": Reply(body=RICH)}


@pytest.mark.ci
@pytest.mark.skipif(not PYTHON.exists(), reason="needs the environment that .ci/run makes for them")
def test_each_library_reads_every_page(bench, tmp_path):
    for url, reply in WEB.items():
        crawled(bench, {url: reply})
    for name in ("jsonl", "jsonl-chunks", "parquet", "parquet-chunks", "warc"):
        flags = ["-format", *name.replace("-", " -").split(), *["-shardSize", "1"] * ("jsonl" not in name)]
        nutch("export", bench.root, tmp_path / "exports" / name, *flags)
    command = [
        PYTHON,
        "-P",
        Path(__file__).with_name("consumers.py"),
        tmp_path / "exports",
        tmp_path / "cache",
    ]
    offline = os.environ | {"HF_HUB_OFFLINE": "1"}
    found = json.loads(subprocess.run(command, env=offline, stdout=subprocess.PIPE, check=True).stdout)
    assert len(found) == 13
    assert {reader: set(urls) for reader, urls in found.items()} == {reader: set(WEB) for reader in found}
