"""Whole crawls from Hadoop's own writer, in each codec that it has without native libraries."""

import random
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.cli.running import nutch
from tests.commands import rows
from tests.importing import nutch_files as files
from tests.importing.test_going_on import FIRST, OK, THEN
from tests.shared import NUTCH
from tests.storeservers import hadoop_class_path

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not (shutil.which("javac") and shutil.which("mvn")), reason="needs a JDK and Maven"),
]

CODECS = ("DefaultCodec", "DeflateCodec", "GzipCodec", "BZip2Codec", "SnappyCodec", "Lz4Codec")
PACKINGS = [f"{codec}-{kind}" for codec in CODECS for kind in ("RECORD", "BLOCK")] + ["DefaultCodec-NONE"]
VIEWS = ("crawldb", "linkdb", "fetches", "contents", "pages", "outlinks")


def crawl_with_large_pages(crawl):
    """Some values are larger than a codec's buffer or a block, and some do not compress."""
    chance = random.Random(1)
    bodies = [
        b"",
        b"x",
        chance.randbytes(300_000),
        b"<p>words" * 150_000,
        chance.randbytes(9_000).hex().encode(),
    ]
    pages = {
        f"http://a.example/{number:03}": bodies[number] if number < 5 else b"%d" % number
        for number in range(300)
    }
    files.write(crawl, "crawldb", [(url, files.datum(2, THEN)) for url in pages])
    for part, value in {
        "crawl_generate": lambda url: files.datum(1, THEN),
        "crawl_fetch": lambda url: files.datum(33, THEN, meta=OK),
        "content": lambda url: files.content(url, pages[url], {}),
    }.items():
        files.write(crawl, part, [(url, value(url)) for url in pages], segment=FIRST)
    return crawl


def imported(source):
    nutch("import", source, "crawl")
    data = [rows("crawl", f"from {view} order by all") for view in VIEWS]
    shutil.rmtree("crawl")
    return data


def test_every_codec_gives_the_same_crawl():
    sources = [Path(__file__).with_name("Recompress.java")]
    for name in {"crawl.CrawlDatum", *files.CLASSES.values()}:
        package, kind = name.split(".")
        text = (
            f"package org.apache.nutch.{package}; public class {kind} extends recompress.Recompress.Raw {{}}"
        )
        sources.append(Path(f"{kind}.java"))
        sources[-1].write_text(text)
    quick, class_path = "-XX:TieredStopAtLevel=1", ["-cp", f"{hadoop_class_path()}:classes"]
    subprocess.run(["javac", f"-J{quick}", "-proc:none", *class_path, "-d", "classes", *sources], check=True)
    by_nutch = [NUTCH / "oracle/crawl"] if NUTCH.is_dir() else []
    for number, source in enumerate([crawl_with_large_pages(Path("large")), *by_nutch]):
        command = [
            "java",
            quick,
            *class_path,
            "recompress.Recompress",
            source,
            f"by-hadoop-{number}",
            *PACKINGS,
        ]
        subprocess.run(command, check=True)
        expected = imported(source)
        assert expected[VIEWS.index("contents")]
        assert [each for each in PACKINGS if imported(f"by-hadoop-{number}/{each}") != expected] == []
