"""Properties of trap detection and near-duplicates."""

from __future__ import annotations

from nutchscrapy.config.property import area, prop


@area
class TrapProperties:
    trap_policy: str = prop(
        "traps.policy",
        "sample",
        "For URLs that a trap makes: slow and `sample` them, also fetch them `last`, or `off`.",
        choices=("sample", "last", "off"),
    )
    trap_free_urls: int = prop(
        "traps.free.urls", 500, "How many URLs of each pattern are fetched whatever they bring.", least=50
    )
    trap_round_urls: int = prop(
        "traps.round.urls", 200, "How many URLs of a slowed pattern are fetched in each round.", least=1
    )
    dedup_near: bool = prop("deduplication.near", False, "As dedup's -near.")
    dedup_similarity: float = prop(
        "deduplication.similarity",
        0.75,
        "The share of their three-word phrases that near-duplicates have in common.",
        least=0.5,
        most=1,
    )
