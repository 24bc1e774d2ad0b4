"""Each of Scrapy's settings, `Request.meta` keys and signals: whether it works the same here, or why not."""

from __future__ import annotations

from enum import Enum, auto
from typing import NamedTuple


class Kind(Enum):
    SAME = auto()
    # It works the same, but starts from another value.
    OTHER_DEFAULT = auto()
    # It is the same for a spider with callbacks, and means nothing to one without.
    CALLBACKS_ONLY = auto()
    # Choosing it gives a line in the log.
    DIFFERENT = auto()
    # Choosing it would change a spider's results, so it is refused.
    REFUSED = auto()


class Rule(NamedTuple):
    kind: Kind
    # Separated by white space.
    names: str
    reason: str = ""


SETTINGS = (
    Rule(
        Kind.SAME,
        """ADDONS ASYNCIO_EVENT_LOOP AUTOTHROTTLE_DEBUG AUTOTHROTTLE_MAX_DELAY AWS_ACCESS_KEY_ID
        AWS_ENDPOINT_URL AWS_MAX_POOL_CONNECTIONS AWS_REGION_NAME AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN
        AWS_USE_SSL AWS_VERIFY BOT_NAME CLOSESPIDER_ERRORCOUNT CLOSESPIDER_ITEMCOUNT CLOSESPIDER_PAGECOUNT
        CLOSESPIDER_PAGECOUNT_NO_ITEM CLOSESPIDER_TIMEOUT CLOSESPIDER_TIMEOUT_NO_ITEM COMMANDS_MODULE
        COMPRESSION_ENABLED CONCURRENT_ITEMS COOKIES_DEBUG COOKIES_ENABLED CRAWLSPIDER_FOLLOW_LINKS
        DEFAULT_DROPITEM_LOG_LEVEL DEFAULT_ITEM_CLASS DEFAULT_REQUEST_HEADERS DOWNLOADER_MIDDLEWARES
        DOWNLOADER_MIDDLEWARES_BASE DOWNLOADER_STATS DOWNLOAD_BIND_ADDRESS DOWNLOAD_FAIL_ON_DATALOSS
        DOWNLOAD_HANDLERS DOWNLOAD_HANDLERS_BY_NAME DOWNLOAD_MAXSIZE DOWNLOAD_SLOTS DOWNLOAD_TIMEOUT
        DOWNLOAD_TLS_MAX_VERSION DOWNLOAD_TLS_MIN_VERSION DOWNLOADER_CLIENT_TLS_CIPHERS
        DOWNLOAD_WARNSIZE EDITOR EVENT_LOOP_LAG_THRESHOLD EXTENSIONS EXTENSIONS_BASE FEEDS FEED_EXPORTERS
        FEED_EXPORTERS_BASE FEED_EXPORT_BATCH_ITEM_COUNT FEED_EXPORT_ENCODING FEED_EXPORT_FIELDS
        FEED_EXPORT_INDENT FEED_STORAGES FEED_STORAGES_BASE FEED_STORAGE_FTP_ACTIVE FEED_STORAGE_GCS_ACL
        FEED_STORAGE_S3_ACL FEED_STORE_EMPTY FEED_TEMPDIR FEED_URI_PARAMS FILES_STORE FILES_STORE_GCS_ACL
        FILES_STORE_S3_ACL FORCE_CRAWLER_PROCESS GCS_PROJECT_ID HTTPCACHE_ALWAYS_STORE HTTPCACHE_DBM_MODULE
        HTTPCACHE_DIR HTTPCACHE_ENABLED HTTPCACHE_EXPIRATION_SECS HTTPCACHE_GZIP HTTPCACHE_IGNORE_HTTP_CODES
        HTTPCACHE_IGNORE_MISSING HTTPCACHE_IGNORE_RESPONSE_CACHE_CONTROLS HTTPCACHE_IGNORE_SCHEMES
        HTTPCACHE_POLICY HTTPCACHE_SCOPE HTTPCACHE_STORAGE HTTPAUTH_DOMAIN HTTPAUTH_PASS HTTPAUTH_USER
        HTTPPROXY_AUTH_ENCODING HTTPPROXY_ENABLED IMAGES_STORE IMAGES_STORE_GCS_ACL IMAGES_STORE_S3_ACL
        ITEM_PIPELINES ITEM_PIPELINES_BASE ITEM_PROCESSOR JSONVALIDATION_ENABLED LOG_COLOR LOG_DATEFORMAT
        LOG_ENABLED LOG_ENCODING LOG_FILE LOG_FILE_APPEND LOG_FORMAT LOG_FORMATTER LOG_INSTALL_ROOT_HANDLER
        LOG_ROOT_FORMATTER LOG_SHORT_NAMES LOG_STDOUT MAIL_FROM MAIL_HOST MAIL_PASS MAIL_PORT MAIL_SSL
        MAIL_TLS MAIL_USER MEDIA_CACHE_SIZE MEDIA_STORAGES MEDIA_STORAGES_BASE MEMDEBUG_ENABLED
        MEMUSAGE_CHECK_INTERVAL_SECONDS MEMUSAGE_ENABLED MEMUSAGE_LIMIT_MB MEMUSAGE_NOTIFY_MAIL
        MEMUSAGE_WARNING_MB NEWSPIDER_MODULE PERIODIC_LOG_DELTA PERIODIC_LOG_STATS
        PERIODIC_LOG_TIMING_ENABLED REACTOR_THREADPOOL_MAXSIZE REMOTE_CONTROL_JOBS_DIR
        REMOTE_CONTROL_OUTPUT_MAX_BYTES REMOTE_CONTROL_TIMEOUT_DEFAULT REMOTE_CONTROL_TIMEOUT_MAX
        REMOTE_CONTROL_TRACEBACK_MAX_BYTES RESPONSE_ROUGH_SIZE RETRY_ENABLED RETRY_HTTP_CODES RETRY_TIMES
        ROBOTSTXT_USER_AGENT SCRAPER_SLOT_MAX_ACTIVE_SIZE SPIDER_CONTRACTS SPIDER_CONTRACTS_BASE
        SPIDER_LOADER_CLASS SPIDER_LOADER_WARN_ONLY SPIDER_MIDDLEWARES SPIDER_MIDDLEWARES_BASE SPIDER_MODULES
        STATSMAILER_RCPTS STATS_CLASS STATS_DUMP TELNETCONSOLE_HOST TELNETCONSOLE_PASSWORD TELNETCONSOLE_PORT
        TELNETCONSOLE_USERNAME TEMPLATES_DIR TWISTED_REACTOR TWISTED_REACTOR_ENABLED UPLOAD_TIMEOUT
        WARN_ON_GENERATOR_RETURN_VALUE""",
    ),
    Rule(
        Kind.OTHER_DEFAULT,
        "AUTOTHROTTLE_ENABLED DOWNLOAD_VERIFY_CERTIFICATES ROBOTSTXT_OBEY",
        "These are on unless you turn them off.",
    ),
    Rule(
        Kind.OTHER_DEFAULT,
        "DOWNLOAD_DELAY DOWNLOAD_DELAY_JITTER RANDOMIZE_DOWNLOAD_DELAY AUTOTHROTTLE_START_DELAY",
        "The delay is one second, counts from the end of a response, and is never shortened by jitter. "
        "AutoThrottle starts from it.",
    ),
    Rule(
        Kind.OTHER_DEFAULT,
        "CONCURRENT_REQUESTS CONCURRENT_REQUESTS_PER_DOMAIN AUTOTHROTTLE_TARGET_CONCURRENCY",
        "There are 100 requests at once, and one to a host. A host gets more only while the delay is 0.",
    ),
    Rule(
        Kind.OTHER_DEFAULT,
        "REMOTE_CONTROL_ENABLED RESPONSE_MAX_ACTIVE_SIZE TELNETCONSOLE_ENABLED",
        "These are off: no port is opened, and the crawl bounds its own memory.",
    ),
    Rule(
        Kind.OTHER_DEFAULT,
        "LOG_LEVEL LOG_LEVELS LOG_VERSIONS",
        "Scrapy itself logs only warnings, unless you give a level with `-L`.",
    ),
    Rule(Kind.OTHER_DEFAULT, "USER_AGENT", "It names nutchscrapy, and is built from `http.agent.*`."),
    Rule(Kind.OTHER_DEFAULT, "FEED_MODE", "Local feeds are appended to."),
    Rule(
        Kind.CALLBACKS_ONLY,
        """DEPTH_LIMIT DEPTH_PRIORITY DEPTH_STATS_VERBOSE HTTPERROR_ALLOWED_CODES HTTPERROR_ALLOW_ALL
        METAREFRESH_ENABLED METAREFRESH_IGNORE_TAGS METAREFRESH_MAXDELAY METAREFRESH_SCRIPTING
        REDIRECT_ENABLED REDIRECT_HTTP_CODES REDIRECT_MAX_TIMES REDIRECT_PRIORITY_ADJUST REFERER_ENABLED
        REFERRER_POLICIES REFERRER_POLICY STICKY_META_KEYS URLLENGTH_LIMIT""",
        "It acts on a spider's Requests, and a crawl without callbacks follows links by Nutch's properties.",
    ),
    Rule(
        Kind.DIFFERENT,
        """SCHEDULER SCHEDULER_DEBUG SCHEDULER_DISK_QUEUE SCHEDULER_MEMORY_QUEUE SCHEDULER_PRIORITY_QUEUE
        SCHEDULER_START_DISK_QUEUE SCHEDULER_START_MEMORY_QUEUE DOWNLOADER DUPEFILTER_DEBUG""",
        "Requests wait in the crawldb, which has a scheduler and a downloader of its own.",
    ),
    Rule(
        Kind.DIFFERENT,
        "JOBDIR JOBDIR_SYNC_EVERY",
        "Every crawl can be resumed from its own folder. `JOBDIR` keeps only `spider.state`.",
    ),
    Rule(
        Kind.DIFFERENT,
        "RETRY_EXCEPTIONS RETRY_GIVE_UP_LOG_LEVEL RETRY_PRIORITY_ADJUST",
        "Every network failure but a bad certificate is tried again, after a pause that grows.",
    ),
    Rule(
        Kind.DIFFERENT,
        """COMPRESSION_MAX_ENCODINGS CONCURRENT_CONNECTIONS_PER_HANDLER CONNECTION_KEEPALIVE_TIMEOUT
        DNSCACHE_ENABLED DNSCACHE_SIZE DNS_RESOLVER DNS_TIMEOUT TWISTED_DNS_RESOLVER
        DOWNLOADER_CLIENTCONTEXTFACTORY DOWNLOADER_CLIENT_TLS_METHOD
        DOWNLOADER_CLIENT_TLS_VERBOSE_LOGGING
        DOWNLOAD_HANDLERS_BASE HTTP2_MAX_FRAME_SIZE HTTPX_HTTP2_ENABLED""",
        "These tune Scrapy's HTTP clients. Ours speaks HTTP/1.1, and keeps its own connections and names.",
    ),
    Rule(
        Kind.DIFFERENT,
        "FTP_PASSIVE_MODE FTP_PASSWORD FTP_USER",
        "`ftp:` and `s3:` requests are off, unless `DOWNLOAD_HANDLERS` names a handler for them.",
    ),
    Rule(
        Kind.DIFFERENT,
        "DOWNLOADER_MIDDLEWARE_RESPONSE_EXCEPTIONS",
        "It is always on, so that the crawl learns how every request ended.",
    ),
    Rule(Kind.DIFFERENT, "ROBOTSTXT_PARSER", "robots.txt is read by our own parser."),
    Rule(Kind.DIFFERENT, "LOGSTATS_INTERVAL", "The crawl logs its own progress."),
    Rule(
        Kind.REFUSED,
        "FEED_FORMAT FEED_URI",
        "Scrapy has deprecated them. Use `FEEDS`, which survives a kill.",
    ),
    Rule(
        Kind.REFUSED,
        "DUPEFILTER_CLASS REQUEST_FINGERPRINTER_CLASS",
        "A stored request is a duplicate if its URL is. Merge URLs with a URL normaliser, and keep requests "
        "apart with `dont_filter`.",
    ),
)

META_KEYS = (
    Rule(
        Kind.SAME,
        """allow_offsite autothrottle_dont_adjust_delay bindaddress body_file cache_timestamp cached_response
        cookiejar delay delayed depth depth_reset dont_cache dont_merge_cookies dont_redirect dont_retry
        download_fail_on_dataloss download_handler download_latency download_maxsize download_slot
        download_timeout download_warnsize handle_httpstatus_all handle_httpstatus_list http_auth_domain
        http_pass http_user is_start_request link_text max_retry_times proxy redirect_http_codes
        redirect_reasons redirect_times redirect_ttl redirect_urls referrer_policy retry_times rule rule_name
        skip_dupefilter_once verbatim_url dont_obey_robotstxt""",
    ),
    Rule(
        Kind.DIFFERENT,
        "give_up_log_level priority_adjust",
        "A retry waits behind its host's other pages, and the summary counts those that fail.",
    ),
    Rule(
        Kind.DIFFERENT,
        "ftp_local_filename ftp_passive ftp_password ftp_user is_secure",
        "`ftp:` and `s3:` requests are off, unless `DOWNLOAD_HANDLERS` names a handler for them.",
    ),
    Rule(Kind.DIFFERENT, "proxy_headers", "A proxy is sent only `Proxy-Authorization`."),
)

SIGNALS = (
    Rule(
        Kind.SAME,
        """bytes_received engine_started engine_stopped feed_exporter_closed feed_slot_closed
        feed_slots_initialized headers_received item_dropped item_error item_scraped memusage_warning_reached
        request_left_downloader request_reached_downloader response_downloaded spider_closed spider_error
        spider_idle spider_opened spider_state_loaded spider_state_saving""",
    ),
    Rule(
        Kind.DIFFERENT,
        "request_dropped request_scheduled",
        "A stored request is announced when its turn comes, so a duplicate or an offsite one never is.",
    ),
    Rule(Kind.DIFFERENT, "response_received", "It is also sent for a stored request's redirect."),
    Rule(Kind.DIFFERENT, "scheduler_empty", "It is also sent while requests wait for their hosts' delays."),
    Rule(Kind.DIFFERENT, "robots_parsed", "It is not sent. The `hostdb` view holds each site's rules."),
)


def by_name(rules: tuple[Rule, ...], *kinds: Kind) -> dict[str, Rule]:
    """The names of those kinds, or of all."""
    return {name: rule for rule in rules if rule.kind in (kinds or Kind) for name in rule.names.split()}


SCRAPYS_META = frozenset(by_name(META_KEYS))
