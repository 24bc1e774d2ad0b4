"""The least that a crawl's work on real pages can cost: one call to the fastest library for each part of it.

Usage: floor_script.py SEEDS CA_FILE OUTPUT. It stores each listed page as it arrived, with its signature,
text, links, JSON-LD and turbohtml's own main text. It has no Scrapy, robots.txt, URL rules or crawldb, and
does not even resolve the links.
"""

from __future__ import annotations

import asyncio
import hashlib
import pickle
import ssl
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import aiohttp
import turbohtml
import uvloop
from zlib_ng import zlib_ng

REQUESTS_AT_ONCE = 100
_GZIP = 31


def record_of(compressed: bytes) -> tuple[object, ...]:
    body = zlib_ng.decompress(compressed, _GZIP)
    tree = turbohtml.parse(body.decode(errors="replace"), positions=False)
    structured = [script.text for script in tree.select("script[type='application/ld+json']")]
    tree.remove("script, style")
    links = [(anchor.attr("href"), anchor.text) for anchor in tree.select("a[href]")]
    return compressed, hashlib.md5(body).digest(), tree.to_text(), links, structured, tree.main_text()


async def store_some(client: aiohttp.ClientSession, waiting: Iterator[str], output: BinaryIO) -> None:
    for url in waiting:
        async with client.get(url) as answer:
            pickle.dump(record_of(await answer.read()), output)


async def store_all(seeds: str, ca_file: str, path: str) -> None:
    waiting = iter(Path(seeds).read_text().split())
    connections = aiohttp.TCPConnector(limit=0, ssl=ssl.create_default_context(cafile=ca_file))
    async with aiohttp.ClientSession(connector=connections, auto_decompress=False) as client:
        with Path(path).open("wb") as output:
            await asyncio.gather(*(store_some(client, waiting, output) for _ in range(REQUESTS_AT_ONCE)))


if __name__ == "__main__":
    uvloop.run(store_all(*sys.argv[1:]))
