"""The extension points for scoring and scheduling."""

from __future__ import annotations

from nutchscrapy.plugins import ExtensionPoint

SCORING_FILTERS = ExtensionPoint(
    "scoring_filters",
    "scoring_filters",
    {
        "scoring-opic": "nutchscrapy.scoring.filters:Opic",
        "scoring-link": "nutchscrapy.scoring.filters:KeptScores",
        "scoring-depth": "nutchscrapy.scoring.filters:ShallowFirst",
        "scoring-orphan": "nutchscrapy.scoring.filters:Orphans",
        "scoring-metadata": "nutchscrapy.scoring.metadata:PassedMetadata",
        "urlmeta": "nutchscrapy.scoring.metadata:UrlMeta",
    },
)
SCHEDULES = ExtensionPoint(
    "schedules",
    "schedule",
    {
        "DefaultFetchSchedule": "nutchscrapy.scoring.schedules:DefaultFetchSchedule",
        "AdaptiveFetchSchedule": "nutchscrapy.scoring.schedules:AdaptiveFetchSchedule",
        "FreshnessSchedule": "nutchscrapy.scoring.schedules:FreshnessSchedule",
    },
)
