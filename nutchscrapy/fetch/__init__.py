"""The frontier, politeness and the writing of segments. Nothing here imports Scrapy."""
