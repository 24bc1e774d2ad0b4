"""The sitemaps and hosts that a user names."""

from __future__ import annotations

import logging

from nutchscrapy.errors import InputError
from nutchscrapy.steps.job import Job
from nutchscrapy.steps.seeds import SeedReport, read_seeds
from nutchscrapy.urls.hosts import origin_of

logger = logging.getLogger("nutchscrapy")


def read_given(job: Job, source: str) -> list[str]:
    """Every line of a folder or file, or the URLs themselves. A host comes back as its root URL."""
    report = SeedReport()
    batches = read_seeds(source, job.rules, report, storage=job.config.storage, normalize=False, filter=False)
    urls = [url for batch in batches for url in batch["url"].to_pylist()]
    report.require_some("sitemaps")
    for example in report.examples:
        logger.warning("%s", example)
    if local := next((url for url in urls if not url.startswith("http")), None):
        raise InputError(f"{local}: a sitemap must be on the web")
    return [_with_allowed_scheme(job, url) for url in dict.fromkeys(urls)]


def _with_allowed_scheme(job: Job, url: str) -> str:
    """A bare host is asked by https if the URL filters take only that."""
    root = origin_of(url) + "/"
    if url not in (root, root[:-1]):
        return url
    secure = root.replace("http://", "https://")
    return secure if job.rules.rejection(root) and not job.rules.rejection(secure) else root
