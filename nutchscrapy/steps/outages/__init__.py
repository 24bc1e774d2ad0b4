"""When most of a site's good pages go bad together, the crawl keeps what it had until that has lasted."""
