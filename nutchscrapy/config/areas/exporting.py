"""Properties of exports."""

from __future__ import annotations

from nutchscrapy.config.property import area, prop

# A task holds the URLs of its shard.
MOST_SHARD_PAGES = 1_000_000


@area
class ExportingProperties:
    shard_pages: int = prop(
        "export.shard.pages",
        10_000,
        "Pages in each shard of `export` and `warc`.",
        least=1,
        most=MOST_SHARD_PAGES,
    )
    chunk_characters: int = prop(
        "export.chunk.characters",
        1500,
        "The most characters in a chunk, for `export -chunks` and for search.",
        least=200,
        most=100_000,
    )
