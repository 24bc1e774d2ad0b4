"""Nutch's status codes and names."""

from __future__ import annotations

from enum import IntEnum

from nutchscrapy.errors import InputError, suggestion


class Status(IntEnum):
    DB_UNFETCHED = 1
    DB_FETCHED = 2
    DB_GONE = 3
    DB_REDIR_TEMP = 4
    DB_REDIR_PERM = 5
    DB_NOTMODIFIED = 6
    DB_DUPLICATE = 7
    DB_ORPHAN = 8
    DB_PARSE_FAILED = 9
    FETCH_SUCCESS = 33
    FETCH_RETRY = 34
    FETCH_REDIR_TEMP = 35
    FETCH_REDIR_PERM = 36
    FETCH_GONE = 37
    FETCH_NOTMODIFIED = 38
    SIGNATURE = 65
    INJECTED = 66
    LINKED = 67
    PARSE_METADATA = 68
    PARSE_FAILED = 69

    @property
    def label(self) -> str:
        return self.name.lower()

    @classmethod
    def named(cls, name: str) -> Status:
        try:
            return cls[name.strip().upper()]
        except KeyError:
            hint = suggestion(name, (status.label for status in cls))
            raise InputError(f"{name!r} is not a status{hint}") from None


# Statuses of a page whose content the crawl holds.
HAS_CONTENT = (Status.DB_FETCHED, Status.DB_NOTMODIFIED, Status.DB_DUPLICATE)


class LinkKind(IntEnum):
    OUTLINK = 0
    REFRESH = 1
    REDIRECT = 2


# Protocol statuses: of any 200, and the start of that of a URL which the address guard refused.
SUCCESS = "success(1), lastModified=0"
BLOCKED = "blocked(23)"
# The start of that of a page whose callback or item failed, so that it stays due.
CALLBACK_FAILED = "failed(2)"
# What follows the colon in that of a request which a middleware would not let through.
IGNORED = "a middleware ignored the request"

# The metadata key under which a record holds a spider's Request.
REQUEST_KEY = "_request_"

# What comes before each of the sitemaps that end a server's stored robots.txt rules.
SITEMAP_LINE = "\nsitemap: "
# The `truncated` of a body that the server may have cut off. The word is Scrapy's.
DATA_LOST = "dataloss"
