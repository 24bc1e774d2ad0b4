"""The site audit: broken links and the other problems that a crawl's stored data shows."""
