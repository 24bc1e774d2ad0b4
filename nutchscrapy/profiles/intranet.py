"""A few sites of your own, kept fresh. Run this nightly; each run fetches what is due:

scrapy crawl nutch -a seeds=urls -a scope=domain -a depth=50
"""

_DAY = 86_400

# Only for servers that you may load. AutoThrottle still backs off when one slows down.
DOWNLOAD_DELAY = 0
CONCURRENT_REQUESTS_PER_DOMAIN = 4

# Pages that change are visited more often. A new token in the markup is no change.
NUTCH_DB_FETCH_SCHEDULE_CLASS = "AdaptiveFetchSchedule"
NUTCH_DB_FETCH_INTERVAL_DEFAULT = _DAY
NUTCH_DB_FETCH_SCHEDULE_ADAPTIVE_MIN_INTERVAL = _DAY // 4
NUTCH_DB_FETCH_SCHEDULE_ADAPTIVE_MAX_INTERVAL = 14 * _DAY
NUTCH_DB_SIGNATURE_CLASS = "TextMD5Signature"

# Nearly every link is within a site, and its anchor often names a document best.
NUTCH_LINKDB_IGNORE_INTERNAL_LINKS = False
NUTCH_PARSE_FILTERS = ["parse-metatags"]

# For a company's own certificate authority:
# NUTCH_HTTP_TLS_CA_FILE = "company-ca.pem"
