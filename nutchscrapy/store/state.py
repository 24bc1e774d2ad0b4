"""The keys of a manifest's state, by the kind of dataset that has them.

Any key may be absent: it has not been set yet, or an earlier release wrote the manifest. Values are JSON,
and times are in the units of `clock`. Where a comment names a class, the value holds that class's fields.
"""

from __future__ import annotations

from typing import Any, TypedDict


class TableState(TypedDict, total=False):
    """A table also has `spent-N` for each partition, which only `Table` reads."""

    partitions: int


class AppliedState(TypedDict, total=False):
    # The parse version that has been applied, by the identity of the segment.
    applied: dict[str, int]


class RulesState(TypedDict, total=False):
    # A checksum of the scope and the URL rules: a segment's, or those of a crawldb's last generate.
    link_rules: int


class CrawlDbState(TableState, AppliedState, RulesState, total=False):
    spider: str
    scope: str
    has_callbacks: bool
    # When the pass that is open began. A segment has that of the pass which made it.
    pass_started: int | None
    # A digest of the spider's own arguments in that pass.
    pass_arguments: str
    # `Run`, until it has finished.
    run: dict[str, Any] | None
    # What the last crawl command was given: see `history.command_of`.
    command: dict[str, Any]
    # When each of the last runs started and ended.
    past_runs: list[list[int]]
    # When the run started, and what its workers must agree on.
    terms: list[Any]
    # How many times updatedb has run.
    rounds: int
    # `dedup.Rule`, as last used.
    dedup: dict[str, Any]
    # Whether near-duplicates are marked.
    has_near: bool
    # The ranking cache's description.
    heads: dict[str, Any] | None
    # `freshness.Plan`.
    freshness: dict[str, Any] | None
    pruned_at: int
    # The latest time at which updatedb has run, by which to notice a clock that goes back.
    latest: int
    # Whether it is a merge or a dump that has yet to generate, and so may well be without its segments.
    copied: bool
    # The newest segment whose pages have been compared with their older copies.
    compared: str
    # The identities of the segments that prune has emptied, or whose loss has been made up for.
    emptied: list[str]


class LinkDbState(TableState, AppliedState, total=False):
    # The settings that chose the links. Under others, every segment is read again.
    choices: list[Any] | None
    max_inlinks: int
    # No URL has more inlinks than this.
    inlinks_bound: int


class WebGraphState(AppliedState, total=False):
    ignored: list[str]
    ranked: bool


class HostDbState(TableState, total=False):
    # Whether a fetcher is running or was killed, and when the last one stopped cleanly.
    fetching: bool
    stopped: int
    # The partitions of updatehostdb's counts, and when it last read a crawldb.
    census_partitions: int
    counted: int


class PageDbState(TableState, total=False):
    # The count and checksum of the names of the parse files that it covers.
    seen: list[int]


class IndexRecordState(TableState, total=False):
    documents: int
    witness: str | None
    stamp: str | None
    settled: bool
    uncommitted: bool
    anchors: Any


class ReferenceCacheState(TypedDict, total=False):
    # The release that read the pages, and a checksum of the URL rules.
    read_with: list[Any]


class SegmentState(RulesState, total=False):
    name: str
    id: str
    batch_id: str
    # The path from the segment to its crawldb.
    crawldb: str

    # How it was generated.
    due_by: int
    refetch_before: int | None
    run_started: int | None
    round_seconds: float | None
    top_n: int | None
    has_condition: bool
    marked: bool
    scope: str
    settings: dict[str, Any]
    conf: str | None

    # How it is being fetched.
    parses: bool
    bodies_dropped: bool
    allowed_domains: list[str]
    # The epoch whose journals count, and the number of the last journal that became a Parquet file.
    journals: str
    sealed: int
    fetched_before_list: int
    refreshes: int
    # Whether a list of rechecks follows the first. For each origin that was judged: when its outage began and
    # was last seen, or None if it is over. What each held origin gave, and those that are seeds' sites.
    rechecked: bool
    outages: dict[str, list[int] | None]
    held: dict[str, str]
    held_seeds: list[str]
    # The origins that are judged again once their redirects have been followed.
    moving: list[str]
    # Why listed URLs were not tried: for the round, and for each origin.
    cut_short: str | None
    set_aside: dict[str, str]
    # In a worker's part, the redirects that led to its list. In a segment, the ids of the parts taken in.
    hops: int
    adopted: list[str]

    fetched: bool
    parse_version: int
    pruned: bool
    # In a folded segment: the folder of each input that is yet to be deleted, by identity; when it was made;
    # and how many folds deep it is.
    folded: dict[str, str]
    folded_at: int
    fold_level: int
    # A checksum of the names and sizes of the Nutch files that it came from.
    imported: int
    import_notes: dict[str, int]


class State(
    CrawlDbState,
    LinkDbState,
    WebGraphState,
    HostDbState,
    PageDbState,
    IndexRecordState,
    ReferenceCacheState,
    SegmentState,
):
    """The state of a dataset of any kind."""
