"""Fetches the intermediate certificates that a server has left out, as browsers do."""

from __future__ import annotations

import asyncio
import ssl
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import cached_property

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, pkcs7
from cryptography.x509.oid import AuthorityInformationAccessOID
from OpenSSL import crypto

_LONGEST_CHAIN = 4
_MOST_ADDRESSES = 2
_MOST_REMEMBERED = 1000


class Intermediates:
    def __init__(self, context: ssl.SSLContext, ca_file: str) -> None:
        self._context, self._ca_file = context, ca_file
        self._known: dict[str, list[x509.Certificate]] = {}
        self._turn = asyncio.Lock()

    async def complete(self, leaf: bytes, fetch: Callable[[str], Awaitable[bytes]]) -> bool:
        """Teach the context the way from a server's certificate to a trusted root. False if there is none."""
        chain = _certificates(leaf)
        for _ in range(_LONGEST_CHAIN if chain else 0):
            for url in _issuer_addresses(chain[-1]):
                if issuers := await self._fetched(url, fetch):
                    chain += issuers
                    break
            else:
                return False
            if verified := self._verified(chain):
                # Only what a trusted root has signed gets in, and even that must not count as a root.
                self._context.verify_flags &= ~ssl.VERIFY_X509_PARTIAL_CHAIN
                self._context.load_verify_locations(cadata=verified)
                return True
        return False

    async def _fetched(self, url: str, fetch: Callable[[str], Awaitable[bytes]]) -> list[x509.Certificate]:
        async with self._turn:  # many sites name one authority's server
            found = self._known.get(url) or _certificates(await fetch(url))
            if len(self._known) < _MOST_REMEMBERED:
                self._known[url] = found
            return found

    def _verified(self, chain: list[x509.Certificate]) -> bytes:
        """The certificates between the first one and its root, in DER."""
        leaf, *others = map(crypto.X509.from_cryptography, chain)
        try:
            path = crypto.X509StoreContext(self._roots, leaf, others).get_verified_chain()
        except crypto.X509StoreContextError:
            return b""
        return b"".join(each.to_cryptography().public_bytes(Encoding.DER) for each in path[1:-1])

    @cached_property
    def _roots(self) -> crypto.X509Store:
        store, system = crypto.X509Store(), ssl.get_default_verify_paths()
        if system.cafile or system.capath:
            store.load_locations(system.cafile, system.capath)
        if self._ca_file:
            store.load_locations(self._ca_file)
        return store


def _certificates(data: bytes) -> list[x509.Certificate]:
    """Authorities publish them in all of these forms."""
    readers: tuple[Callable[[bytes], list[x509.Certificate]], ...] = (
        lambda der: [x509.load_der_x509_certificate(der)],
        x509.load_pem_x509_certificates,
        pkcs7.load_der_pkcs7_certificates,
    )
    for read in readers:
        with suppress(ValueError, x509.InvalidVersion):
            return read(data)
    return []


def _issuer_addresses(certificate: x509.Certificate) -> list[str]:
    try:
        access = certificate.extensions.get_extension_for_class(x509.AuthorityInformationAccess).value
    except (ValueError, x509.ExtensionNotFound, x509.DuplicateExtension, x509.UnsupportedGeneralNameType):
        return []
    issuers = AuthorityInformationAccessOID.CA_ISSUERS
    named = (str(each.access_location.value) for each in access if each.access_method == issuers)
    # An https address could need a certificate of its own in turn.
    return [url for url in named if url.startswith("http://")][:_MOST_ADDRESSES]
