"""Reading sitemaps politely, within a crawl or for the `sitemap` command."""
