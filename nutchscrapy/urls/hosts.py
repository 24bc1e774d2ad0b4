"""The host in a URL, and the domain and site that a host belongs to."""

from __future__ import annotations

import re
from functools import cache, lru_cache
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from nutchscrapy.urls.columns import EMPTY, as_strings, piece

if TYPE_CHECKING:
    from tldextract import TLDExtract

_CACHED_HOSTS = 65_536
_HOST = r"(?P<host>\[[^\]/]*\]|[^:/?#]*)"
_PARTS = re.compile(rf"(?P<origin>(?:[^/]*//(?P<authority>{_HOST}[^/?#]*))?)")
_SLASHES = pa.scalar("//", pa.string())


def _part(url: str, name: str) -> str:
    found = _PARTS.match(url)
    return (found and found[name]) or ""


def host_of(url: str) -> str:
    """The lower-case host without its port. An IPv6 address keeps its brackets."""
    return _part(url, "host").lower()


def authority_of(url: str) -> str:
    """`host[:port]`."""
    return _part(url, "authority")


def origin_of(url: str) -> str:
    """`scheme://host[:port]`."""
    return _part(url, "origin")


def hosts_of(urls: pa.Array) -> pa.Array:
    """`host_of` for a column. Nulls stay null."""
    padded = pc.binary_join_element_wise(as_strings(urls), _SLASHES, EMPTY)
    # Capturing is the slow part, so it runs once per distinct authority.
    authorities = piece(padded, "/", 2).dictionary_encode()
    hosts = pc.extract_regex(authorities.dictionary, "^" + _HOST).field("host")
    return pc.ascii_lower(hosts).take(authorities.indices)


def paths_of(urls: pa.Array, *, with_query: bool = False) -> pa.Array:
    """Each URL's path, which may be empty, and if asked its `?` and query."""
    tails = pc.replace_substring_regex(piece(urls, "#", 0), "^[^:/?]*:(?://[^/?]*)?", "")
    return tails if with_query else piece(tails, "?", 0)


def parents_of(host: str) -> list[str]:
    """`a.b.c`, `b.c` and `c` for `a.b.c`."""
    names = [host]
    while host := host.partition(".")[2]:
        names.append(host)
    return names


def www_twin(host: str) -> str:
    """`www.a.org` for `a.org`, and the reverse. A port or a path may follow the host."""
    return host.removeprefix("www.") if host.startswith("www.") else "www." + host


def suffix_of(host: str) -> str:
    """The ICANN suffix, such as `co.uk`; else the last label of a name."""
    last = host.rpartition(".")[2]
    return "" if last.isdigit() else _suffix_list()(host).suffix or last


@lru_cache(_CACHED_HOSTS)
def domain_of(host: str) -> str:
    """Nutch's domain: the name registered under an ICANN suffix, else the host itself."""
    host = host.removesuffix(".")
    if _is_own_domain(host):
        return host
    return _suffix_list()(host).top_domain_under_public_suffix or host


@lru_cache(_CACHED_HOSTS)
def site_of(host: str) -> str:
    """What a person calls one site: `me.github.io` is one, and `wiki.acme.corp` is part of `acme.corp`."""
    host = host.removesuffix(".")
    if _is_own_domain(host):
        return host
    parts = _suffix_list()(host, include_psl_private_domains=True)
    if parts.suffix:
        return parts.top_domain_under_public_suffix or host
    return ".".join(host.split(".")[-2:])


def _is_own_domain(host: str) -> bool:
    """True for an address or a name of at most two labels, which no suffix list could shorten."""
    return host.count(".") < 2 or host.startswith("[") or host.rpartition(".")[2].isdigit()


@cache
def _suffix_list() -> TLDExtract:
    from tldextract import TLDExtract  # takes 0.1 s to import

    return TLDExtract(suffix_list_urls=(), cache_dir=None)
