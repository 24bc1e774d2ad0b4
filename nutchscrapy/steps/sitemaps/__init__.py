"""Sitemaps: their formats, which of them to read, and taking their entries into the crawldb."""
