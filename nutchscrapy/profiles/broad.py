"""Many sites, none of which may take over the crawl. Say who you are, so that their owners can reach you:

    scrapy crawl nutch -a seeds=urls -a topN=50000 -a depth=20 \\
        -s NUTCH_HTTP_AGENT_EMAIL=you@example.org
"""

CONCURRENT_REQUESTS = 400

# A round lasts as long as its slowest site, so each site gets a short list and little patience.
NUTCH_GENERATE_MAX_COUNT = 100
NUTCH_GENERATE_COUNT_MODE = "domain"
NUTCH_FETCHER_QUEUE_MODE = "byDomain"
NUTCH_FETCHER_TIMELIMIT_MINS = 30
DOWNLOAD_TIMEOUT = 30
RETRY_TIMES = 1

# Bounds on what one page can add. A site cannot raise its own score much by linking to itself.
NUTCH_HTTP_CONTENT_LIMIT = 4 * 1024 * 1024
NUTCH_DB_MAX_OUTLINKS_PER_PAGE = 500
NUTCH_DB_SCORE_LINK_INTERNAL = 0.25
NUTCH_URL_FILTERS = ["urlfilter-validator"]
