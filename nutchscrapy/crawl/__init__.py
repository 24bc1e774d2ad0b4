"""Running a crawl inside a Scrapy process: settings, rounds, progress and the summary."""
