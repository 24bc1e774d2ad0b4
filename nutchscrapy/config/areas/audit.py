"""Properties of the site audit."""

from __future__ import annotations

from nutchscrapy.config.property import area, prop


@area
class AuditProperties:
    audit_slow_seconds: float = prop(
        "audit.slow.seconds", 2.0, "A page that takes longer to arrive is a `slow_page`.", least=0
    )
    audit_large_bytes: int = prop(
        "audit.large.bytes", 2_000_000, "A page with more HTML than this is a `large_page`.", least=0
    )
    audit_max_clicks: int = prop(
        "audit.max.clicks", 3, "A page that is more clicks from the nearest seed is a `deep_page`.", least=0
    )
    check_exclude: str = prop(
        "audit.check.exclude",
        "",
        "A regular expression for the URLs that `-a check_links=1` must not request.",
    )
