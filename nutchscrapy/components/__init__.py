"""The classes that Scrapy builds: scheduler, downloader, handlers, middlewares and pipeline."""
