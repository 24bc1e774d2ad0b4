"""The yardstick: what a person writes in an hour with aiohttp and selectolax.

Usage: plain_script.py SEEDS CA_FILE OUTPUT. It stores each listed page's body, text and absolute links in
one zstd file. It has no robots.txt, delay, URL rules, crawldb or safety from a crash.
"""

from __future__ import annotations

import asyncio
import json
import ssl
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import urljoin

import aiohttp
import pyarrow as pa
import uvloop
from selectolax.lexbor import LexborHTMLParser

REQUESTS_AT_ONCE = 100


def text_and_links(url: str, body: bytes) -> tuple[str, list[tuple[str, str]]]:
    page = LexborHTMLParser(body)
    page.strip_tags(["script", "style"])
    links = []
    for anchor in page.css("a[href]"):
        with suppress(ValueError):
            links.append((urljoin(url, anchor.attrs["href"] or ""), anchor.text()))
    return " ".join(page.root.text(separator=" ").split()) if page.root else "", links


async def fetch_some(
    client: aiohttp.ClientSession, waiting: Iterator[str], known: set[str], output: pa.NativeFile
) -> None:
    for url in waiting:
        async with client.get(url, allow_redirects=False) as answer:
            body = await answer.read()
        text, links = text_and_links(url, body)
        known.update(target for target, _ in links)
        output.write(json.dumps({"url": url, "text": text, "links": links}).encode() + body)


async def fetch_all(seeds: str, ca_file: str, path: str) -> None:
    waiting = iter(Path(seeds).read_text().split())
    known: set[str] = set()
    connections = aiohttp.TCPConnector(limit=0, ssl=ssl.create_default_context(cafile=ca_file))
    with pa.CompressedOutputStream(path, "zstd") as output:
        async with aiohttp.ClientSession(connector=connections) as client, asyncio.TaskGroup() as tasks:
            for _ in range(REQUESTS_AT_ONCE):
                tasks.create_task(fetch_some(client, waiting, known, output))


if __name__ == "__main__":
    uvloop.run(fetch_all(*sys.argv[1:]))
