"""A crawl on many machines, which meet in Redis."""
