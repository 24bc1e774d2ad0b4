"""Two usual spiders for the shop, on the base class that the variable BASE names: `stock` or `ours`."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any

from scrapy import Request, Spider
from scrapy.http import Response
from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import CrawlSpider, Rule

Base: Any = Spider
CrawlBase: Any = CrawlSpider
if os.environ["BASE"] == "ours":
    from nutchscrapy import NutchSpider

    Base = CrawlBase = NutchSpider


def described(response: Response) -> dict[str, Any]:
    return {
        "url": response.url,
        "name": response.css("h1::text").get(),
        "price": response.css(".price::text").get(),
        "features": response.css("p.body strong::text").getall(),
    }


class Callbacks(Base):  # type: ignore[misc]
    name = "callbacks"
    start_urls = (os.environ["SHOP"],)

    def parse(self, response: Response) -> Iterator[Request]:
        yield from response.follow_all(response.css("nav a"), self.listing)

    def listing(self, response: Response) -> Iterator[Request]:
        yield from response.follow_all(response.css("a.product"), self.product)
        yield from response.follow_all(response.css("a.next"), self.listing)

    def product(self, response: Response) -> Iterator[dict[str, Any]]:
        yield described(response)


class Rules(CrawlBase):  # type: ignore[misc]
    name = "rules"
    start_urls = (os.environ["SHOP"],)
    rules = (
        Rule(LinkExtractor(allow="/product/"), "product", follow=True),
        Rule(LinkExtractor(allow="/category/")),
    )

    def product(self, response: Response) -> Iterator[dict[str, Any]]:
        yield described(response)
