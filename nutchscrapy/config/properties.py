"""Every property: its name, type, default and help line.

Validation, `nutch-site.xml`, `-D`, Scrapy settings and docs/settings.md all come from this table.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path

from nutchscrapy.config.areas.analysis import AnalysisProperties
from nutchscrapy.config.areas.audit import AuditProperties
from nutchscrapy.config.areas.batch import BatchProperties
from nutchscrapy.config.areas.cluster import ClusterProperties
from nutchscrapy.config.areas.commands import CommandProperties
from nutchscrapy.config.areas.exporting import ExportingProperties
from nutchscrapy.config.areas.freshness import FRESHNESS, FreshnessProperties
from nutchscrapy.config.areas.indexing import IndexingProperties
from nutchscrapy.config.areas.search import SearchProperties
from nutchscrapy.config.areas.sitemaps import SitemapProperties
from nutchscrapy.config.areas.sites import SiteProperties
from nutchscrapy.config.areas.storage import StorageProperties
from nutchscrapy.config.areas.traps import TrapProperties
from nutchscrapy.config.property import OtherProperties, Property, prop

MIB = 1024 * 1024
_ADAPTIVE = "db.fetch.schedule.adaptive."
_INLINE = "The rules themselves, in place of that file."
_PROFILE = "db.signature.text_profile."


# fmt: off
@dataclass(frozen=True)
class Config(
    SearchProperties,
    IndexingProperties,
    ClusterProperties,
    StorageProperties,
    BatchProperties,
    CommandProperties,
    FreshnessProperties,
    TrapProperties,
    SitemapProperties,
    SiteProperties,
    AnalysisProperties,
    AuditProperties,
    ExportingProperties,
):
    """The checked value of every property. `Config()` holds the defaults."""

    conf_dir: Path | None = None
    # What was set but is not in this table, as text. A plug-in reads `config.other["my.key"]`.
    other: Mapping[str, str] = field(default_factory=OtherProperties, hash=False, repr=False, kw_only=True)

    agent_name: str = prop(
        "http.agent.name", "nutchscrapy", "The crawler's name, in User-Agent and for robots.txt.")
    agent_version: str = prop("http.agent.version", "", "Follows the name in User-Agent; ours if empty.")
    agent_description: str = prop("http.agent.description", "", "Shown in User-Agent.")
    agent_url: str = prop("http.agent.url", "", "A page about the crawl, shown in User-Agent.")
    agent_email: str = prop("http.agent.email", "", "A contact address, shown in User-Agent.")
    robots_agents: tuple[str, ...] = prop(
        "http.robots.agents", (), "Further names whose robots.txt groups bind the crawler.")
    robots_403_allow: bool = prop(
        "http.robots.403.allow", True, "Whether a 403 for robots.txt allows the site or forbids it.")
    robots_redirect_max: int = prop(
        "http.robots.redirect.max", 5, "Redirects followed for robots.txt.", least=0)
    http_timeout: int = prop(
        "http.timeout", 20_000, "Milliseconds of silence after which a request fails.", least=1)
    time_limit: float = prop(
        "http.time.limit", 60.0, "Seconds a request may take; a body still arriving is cut. -1: no limit.",
        setting="DOWNLOAD_TIMEOUT", least=-1)
    content_limit: int = prop(
        "http.content.limit", 32 * MIB,
        "Bytes at which a body is cut, before and after decompression. -1: 1 GiB.", least=-1, most=1024 * MIB)
    redirect_max: int = prop(
        "http.redirect.max", 10, "Redirects followed within a round. 0: the target waits for the next round.",
        least=-1)
    conditional_requests: bool = prop(
        "http.enable.if.modified.since.header", True, "Send a page's ETag and Last-Modified back.")
    verify_certificates: bool = prop(
        "http.tls.certificates.check", True, "Verify servers' certificates.",
        setting="DOWNLOAD_VERIFY_CERTIFICATES")
    ca_file: str = prop("http.tls.ca.file", "", "A PEM file of authorities to trust beside the system's.")
    client_certificate: str = prop(
        "http.tls.client.certificate", "", "A PEM file with a client certificate and its key.")
    public_networks: tuple[str, ...] = prop(
        "http.guard.public.networks", (), "Networks, such as 10.8.0.0/16, that count as public.")

    delay: float = prop(
        "fetcher.server.delay", 1.0, "Least seconds between a response's end and the host's next request.",
        setting="DOWNLOAD_DELAY", least=0)
    max_crawl_delay: float = prop(
        "fetcher.max.crawl.delay", 30.0,
        "Longest pause, in seconds, that a round waits out. -1: any.", least=-1)
    concurrency: int = prop(
        "fetcher.threads.fetch", 100, "Requests in flight, over all hosts.",
        setting="CONCURRENT_REQUESTS", least=1)
    queue_concurrency: int = prop(
        "fetcher.threads.per.queue", 1, "Requests in flight to one host, when there is no delay to keep.",
        setting="CONCURRENT_REQUESTS_PER_DOMAIN", least=1)
    site_concurrency: int = prop(
        "fetcher.threads.per.site", 4, "Hosts of one domain that may be contacted at once.", least=1)
    queue_mode: str = prop(
        "fetcher.queue.mode", "byHost", "What shares one queue and one delay.",
        choices=("byHost", "byDomain", "byIP"))
    retry_times: int = prop(
        "fetcher.retry.times", 2, "Further tries within the round after a passing failure.",
        setting="RETRY_TIMES", least=0)
    max_failures: int = prop(
        "fetcher.max.exceptions.per.queue", 5,
        "URLs that fail in a row before their host is set aside for the round. -1: never.", least=-1)
    round_minutes: float = prop(
        "fetcher.timelimit.mins", -1.0, "Minutes a round may fetch; what is left stays due. -1: no limit.",
        least=-1)
    outage_seconds: int = prop(
        "fetcher.outage.believe.after", 604_800,
        "Seconds after which a whole host's failure starts to change its pages' statuses.", least=0)
    fetcher_parse: bool = prop(
        "fetcher.parse", False, "Whether the fetch command also parses. A crawl always does.")
    store_content: bool = prop("fetcher.store.content", True, "Keep bodies. If false, fetch also parses.")

    fetch_interval: int = prop(
        "db.fetch.interval.default", 2_592_000, "Seconds between fetches of a page.", least=0, most=2**31 - 1)
    max_interval: int = prop(
        "db.fetch.interval.max", 7_776_000, "Longest interval, in seconds.", least=1, most=2**31 - 1)
    retry_max: int = prop(
        "db.fetch.retry.max", 3, "Failed rounds in a row after which a URL is gone.", least=0)
    schedule: str = prop(
        "db.fetch.schedule.class", "DefaultFetchSchedule", "How the next fetch time is chosen.",
        choices=("DefaultFetchSchedule", "AdaptiveFetchSchedule", FRESHNESS), takes_plugins=True)
    inc_rate: float = prop(_ADAPTIVE + "inc_rate", 0.4, "Growth of an unchanged page's interval.", least=0)
    dec_rate: float = prop(
        _ADAPTIVE + "dec_rate", 0.2, "Shrinkage of a changed page's interval.", least=0, most=1)
    adaptive_min: float = prop(
        _ADAPTIVE + "min_interval", 60.0, "The adaptive interval at its shortest.", least=0)
    adaptive_max: float = prop(
        _ADAPTIVE + "max_interval", 31_536_000.0, "The adaptive interval at its longest.", least=1)
    sync_delta: bool = prop(_ADAPTIVE + "sync_delta", True, "Move fetches toward the last change's time.")
    sync_delta_rate: float = prop(_ADAPTIVE + "sync_delta_rate", 0.3, "How far they move.", least=0, most=1)
    additions_allowed: bool = prop("db.update.additions.allowed", True, "Whether updatedb adds new URLs.")
    purge_gone: bool = prop("db.update.purge.404", False, "Drop db_gone rows in inject and updatedb.")
    inject_overwrite: bool = prop("db.injector.overwrite", False, "As inject's -overwrite.")
    inject_update: bool = prop("db.injector.update", False, "As inject's -update.")

    injected_score: float = prop("db.score.injected", 1.0, "A seed's score.")
    internal_link_factor: float = prop("db.score.link.internal", 1.0, "Weight of a link within a host.")
    external_link_factor: float = prop("db.score.link.external", 1.0, "Weight of a link between hosts.")
    count_filtered: bool = prop(
        "db.score.count.filtered", False, "Divide a page's score among dropped links too.")
    conserve: bool = prop(
        "scoring.opic.conserve", True,
        "Drop self-links, pass scores through redirects, and let a refetch pay only what is new.")
    max_depth: int = prop(
        "scoring.depth.max", -1, "Deepest page to add, where a seed is 1. -1: no limit.",
        least=-1, most=2**31 - 1)

    ignore_internal_links: bool = prop("db.ignore.internal.links", False, "Drop outlinks within a host.")
    ignore_external_links: bool = prop("db.ignore.external.links", False, "Drop outlinks to other hosts.")
    ignore_links_mode: str = prop(
        "db.ignore.external.links.mode", "byHost", "What counts as internal.", choices=("byHost", "byDomain"))
    ignore_also_redirects: bool = prop(
        "db.ignore.also.redirects", True, "Apply db.ignore.*.links to redirects too.")
    max_outlinks: int = prop(
        "db.max.outlinks.per.page", -1, "Outlinks kept from a page. -1: all.", least=-1)
    max_url_length: int = prop("db.max.outlink.length", 4096, "Longest URL, in characters.", least=1)

    url_filter_file: str = prop(
        "urlfilter.regex.file", "regex-urlfilter.txt", "The URL rules' file in the conf folder.")
    url_filter_rules: str = prop("urlfilter.regex.rules", "", _INLINE)
    automaton_file: str = prop(
        "urlfilter.automaton.file", "automaton-urlfilter.txt", "The file of urlfilter-automaton.")
    automaton_rules: str = prop("urlfilter.automaton.rules", "", _INLINE)
    prefix_file: str = prop("urlfilter.prefix.file", "prefix-urlfilter.txt", "The file of urlfilter-prefix.")
    prefix_rules: str = prop("urlfilter.prefix.rules", "", _INLINE)
    suffix_file: str = prop("urlfilter.suffix.file", "suffix-urlfilter.txt", "The file of urlfilter-suffix.")
    suffix_rules: str = prop("urlfilter.suffix.rules", "", _INLINE)
    domain_file: str = prop("urlfilter.domain.file", "domain-urlfilter.txt", "The file of urlfilter-domain.")
    domain_rules: str = prop("urlfilter.domain.rules", "", _INLINE)
    denylist_file: str = prop(
        "urlfilter.domaindenylist.file", "domaindenylist-urlfilter.txt", "The deny list's file.")
    denylist_rules: str = prop("urlfilter.domaindenylist.rules", "", _INLINE)
    fast_file: str = prop("urlfilter.fast.file", "fast-urlfilter.txt", "The file of urlfilter-fast.")
    fast_rules: str = prop("urlfilter.fast.rules", "", _INLINE)
    fast_max_length: int = prop(
        "urlfilter.fast.url.max.length", -1, "The longest URL for urlfilter-fast. -1: any.", least=-1)
    fast_max_path: int = prop(
        "urlfilter.fast.url.path.max.length", -1, "The longest path that urlfilter-fast accepts.", least=-1)
    fast_max_query: int = prop(
        "urlfilter.fast.url.query.max.length", -1, "The longest query that urlfilter-fast accepts.", least=-1)
    url_filter_order: tuple[str, ...] = prop(
        "urlfilter.order", (), "The included URL filters that run, in order. Empty: all.")

    normalizer_file: str = prop(
        "urlnormalizer.regex.file", "regex-normalize.xml", "The file of urlnormalizer-regex.")
    normalizer_rules: str = prop("urlnormalizer.regex.rules", "", _INLINE)
    hosts_file: str = prop(
        "urlnormalizer.hosts.file", "host-urlnormalizer.txt", "The file of urlnormalizer-host.")
    hosts_rules: str = prop("urlnormalizer.hosts.rules", "", _INLINE)
    protocols_file: str = prop(
        "urlnormalizer.protocols.file", "protocols.txt", "The file of urlnormalizer-protocol.")
    protocols_rules: str = prop("urlnormalizer.protocols.rules", "", _INLINE)
    slashes_file: str = prop("urlnormalizer.slashes.file", "slashes.txt", "The file of urlnormalizer-slash.")
    slashes_rules: str = prop("urlnormalizer.slashes.rules", "", _INLINE)
    trim_host_dot: bool = prop(
        "urlnormalizer.basic.host.trim-trailing-dot", False, "Remove the dot that ends a host.")
    url_normalizer_order: tuple[str, ...] = prop(
        "urlnormalizer.order", (), "The URL normalisers that run first, in order.")
    normalizer_loops: int = prop(
        "urlnormalizer.loop.count", 1, "Most passes through the normalisers.", least=1, most=100)

    form_links: bool = prop("parser.html.form.use_action", False, "Count a form's action as an outlink.")
    html_links: str = prop(
        "parser.html.links", "browser", "Take the links that a reader can follow, or those that Nutch takes.",
        choices=("browser", "nutch"))
    ignored_link_tags: tuple[str, ...] = prop(
        "parser.html.outlinks.ignore_tags", (), "Elements whose links are not outlinks.")
    max_tags: int = prop("parser.html.max.tags", 500_000, "Tags after which a page is cut.", least=1)
    max_nesting: int = prop("parser.html.max.nesting", 500, "Nesting at which a large page is cut.", least=1)
    parse_metadata_keys: tuple[str, ...] = prop(
        "db.parsemeta.to.crawldb", (), "Parse metadata to copy into the crawldb.")
    signature: str = prop(
        "db.signature.class", "MD5Signature", "What counts as the same content.",
        choices=("MD5Signature", "TextMD5Signature", "TextProfileSignature"), takes_plugins=True)
    min_token_length: int = prop(
        _PROFILE + "min_token_len", 2, "A text profile keeps words longer than this.", least=0)
    quant_rate: float = prop(
        _PROFILE + "quant_rate", 0.01, "How coarsely a text profile counts words.", least=0)

    max_per_key: int = prop(
        "generate.max.count", -1, "URLs of one host or domain in a segment. -1: no limit.", least=-1)
    count_mode: str = prop(
        "generate.count.mode", "host", "What generate.max.count counts by.", choices=("host", "domain"))
    mark_generated: bool = prop(
        "generate.update.crawldb", False, "Mark selected URLs, so that the next generate skips them.")
    generate_delay: int = prop(
        "crawl.gen.delay", 604_800_000, "Milliseconds that a generate mark lasts.", least=0)
    min_score: float = prop("generate.min.score", 0.0, "Select no URL that scores less.")
    interval_at_most: int = prop(
        "generate.min.interval", -1, "Select no URL with a longer interval. -1: any.", least=-1)
    restrict_status: str = prop("generate.restrict.status", "", "Select only URLs with this status.")

    linkdb_ignore_internal: bool = prop(
        "linkdb.ignore.internal.links", True, "Leave links within a host out of the linkdb.")
    linkdb_ignore_external: bool = prop(
        "linkdb.ignore.external.links", False, "Leave links between hosts out of the linkdb.")
    max_inlinks: int = prop("linkdb.max.inlinks", 10_000, "Inlinks shown for a URL.", least=1)
    max_anchor_length: int = prop("linkdb.max.anchor.length", 100, "Characters kept of an anchor.", least=0)

    plugin_includes: str = prop(
        "plugin.includes",
        "protocol-http|urlfilter-regex|urlnormalizer-(basic|regex|pass)|parse-(html|tika)|scoring-opic"
        "|index-(basic|anchor)",
        "A pattern for the ids of the plug-ins that are switched on.")
    plugin_excludes: str = prop("plugin.excludes", "", "A pattern for ids that stay off all the same.")
    url_normalizers: tuple[str, ...] = prop("url.normalizers", (), "More URL normalisers, by id or path.")
    url_filters: tuple[str, ...] = prop("url.filters", (), "More URL filters.")
    parsers: tuple[str, ...] = prop("parsers", (), "More parsers.")
    parse_filters: tuple[str, ...] = prop("parse.filters", (), "More HTML parse filters.")
    scoring_filters: tuple[str, ...] = prop("scoring.filters", (), "More scoring filters.")
    merge_filters: tuple[str, ...] = prop("segment.merge.filters", (), "Segment merge filters.")
    scoring_order: tuple[str, ...] = prop(
        "scoring.filter.order", (), "The scoring filters that run, in order. Empty: all that are on.")

    parser_timeout: float = prop(
        "parser.timeout", 30.0, "Seconds a document's parser may take. -1: no limit.", least=-1)
    parser_memory_mb: int = prop("parser.memory.mb", 2048, "Megabytes a document's parser may use.", least=64)
    parse_plugins_file: str = prop(
        "parse.plugin.file", "parse-plugins.xml", "The file in the conf folder that maps types to parsers.")
    metatag_names: tuple[str, ...] = prop(
        "metatags.names", ("description", "keywords"), "The meta tags that parse-metatags copies; * for all.")

    depth_override_pattern: str = prop(
        "scoring.depth.override.pattern", "", "For scoring-depth: URLs that get another depth limit.")
    depth_override: int = prop(
        "scoring.depth.max.override", 10, "The override pattern's depth limit.", least=1, most=2**31 - 1)
    orphan_gone_after: int = prop(
        "scoring.orphan.mark.gone.after", 2_592_000,
        "For scoring-orphan: seconds without a link after which a URL is gone.", least=0)
    orphan_after: int = prop(
        "scoring.orphan.mark.orphan.after", 3_456_000, "And after which it is an orphan.", least=0)
    purge_orphans: bool = prop("db.update.purge.orphans", False, "Drop db_orphan rows in updatedb.")
    db_metadata_keys: tuple[str, ...] = prop(
        "scoring.db.md", (), "For scoring-metadata: keys passed from a record to its content.")
    content_metadata_keys: tuple[str, ...] = prop(
        "scoring.content.md", (), "For scoring-metadata: keys passed from the content to its parse.")
    link_metadata_keys: tuple[str, ...] = prop(
        "scoring.parse.md", (), "For scoring-metadata: keys passed from the parse to its outlinks.")
    urlmeta_keys: tuple[str, ...] = prop("urlmeta.tags", (), "For urlmeta: keys passed on to outlinks.")

    auth_file: str = prop(
        "http.auth.file", "httpclient-auth.xml", "The file in the conf folder with Basic credentials.")
    skip_logout_links: bool = prop(
        "http.auth.skip.logout", True, "Where the crawl is logged in, skip logout and delete links.")

    memory_mb: int = prop(
        "step.memory.mb", 256, "Megabytes a batch step's queries use before they spill to disk.", least=128)
# fmt: on


PROPERTIES: dict[str, Property] = {
    column.name: column.metadata["property"] for column in fields(Config) if column.metadata
}
