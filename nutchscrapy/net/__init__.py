"""The network below Scrapy: connections, DNS, TLS, the address guard, bounded bodies and robots.txt."""
