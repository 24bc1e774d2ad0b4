"""Several fetching processes on one machine: the crawl's own, which leads, and its members."""
