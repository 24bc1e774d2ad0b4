"""Properties of a crawl's workers, on one machine or many."""

from __future__ import annotations

from nutchscrapy.config.property import area, prop


@area
class ClusterProperties:
    lease_seconds: float = prop(
        "cluster.lease.seconds",
        6.0,
        "Seconds of silence after which a worker's sites pass to others.",
        least=1,
    )
    callback_timeout: float = prop(
        "fetcher.callback.timeout",
        120.0,
        "Seconds after which a callback or pipeline that hangs is stopped, and its page fails. 0: no limit.",
        least=0,
    )
    storage_patience: float = prop(
        "cluster.storage.patience", 900.0, "Seconds that a worker waits for failing storage.", least=0
    )
