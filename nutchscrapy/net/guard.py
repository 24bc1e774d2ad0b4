"""Keeps public pages from leading the crawler to loopback, private and link-local addresses."""

from __future__ import annotations

import ipaddress
from collections.abc import Iterable
from functools import lru_cache

REFUSAL = "a private address that no seed or private page leads to"
# These carry an IPv4 address in their last 32 bits: NAT64, and the old "compatible" form.
_CARRYING_IPV4 = (ipaddress.ip_network("64:ff9b::/96"), ipaddress.ip_network("::/96"))
_NOT_PUBLIC = tuple(map(ipaddress.ip_network, ("192.0.0.0/24", "64:ff9b:1::/48", "fec0::/10")))


class PrivateAddressError(OSError):
    """An OSError, which aiohttp passes on from the place where sockets are made."""


class Guard:
    def __init__(self, public_networks: Iterable[str] = ()) -> None:
        self._public = [ipaddress.ip_network(network, strict=False) for network in public_networks]
        self.is_private = lru_cache(maxsize=10_000)(self._is_private)

    def _is_private(self, given: str | ipaddress.IPv4Address | ipaddress.IPv6Address) -> bool:
        address = ipaddress.ip_address(str(given).partition("%")[0])
        if isinstance(address, ipaddress.IPv6Address):
            if int(address) > 1 and any(address in network for network in _CARRYING_IPV4):
                address = ipaddress.IPv4Address(address.packed[-4:])
            else:
                address = address.ipv4_mapped or address.sixtofour or address
        if any(address in network for network in self._public):
            return False
        return not address.is_global or address.is_multicast or any(address in net for net in _NOT_PUBLIC)
