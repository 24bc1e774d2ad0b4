"""From the errors of our HTTP client to those that Scrapy's own handlers raise."""

from __future__ import annotations

import ssl

import aiohttp
from aiohttp.http import HttpProcessingError
from scrapy.exceptions import (
    CannotResolveHostError,
    DownloadConnectionRefusedError,
    DownloadFailedError,
    ResponseDataLossError,
)

from nutchscrapy.fetch.outcomes import TlsError
from nutchscrapy.net.connections import Expired
from nutchscrapy.net.decompress import BrokenEncodingError
from nutchscrapy.net.guard import REFUSAL, PrivateAddressError
from nutchscrapy.net.tls import CLIENT_CERTIFICATE_HINT, HANDSHAKE_HINT, tls_problem

FAILURES = (aiohttp.ClientError, HttpProcessingError, OSError, ValueError, BrokenEncodingError)


class ConnectionExpired(DownloadFailedError):
    """The server closed an idle connection just as we used it again."""


def translated(error: Exception, url: str) -> Exception:
    """aiohttp's texts can quote a proxy's password."""
    cause = error.__cause__ or error
    if isinstance(cause, PrivateAddressError):
        return PrivateAddressError(REFUSAL)
    if isinstance(cause, ssl.SSLError):
        return TlsError(tls_problem(cause))
    if isinstance(error, Expired):
        return ConnectionExpired("the server closed the connection")
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        return CannotResolveHostError(f"cannot resolve {error.host}")
    if isinstance(error, aiohttp.ClientConnectorError):
        is_hung_up = url.startswith("https:") and isinstance(cause, ConnectionResetError)
        hint = f" {HANDSHAKE_HINT}" if is_hung_up else ""
        return DownloadConnectionRefusedError(f"cannot connect to {error.host}:{error.port}{hint}")
    if isinstance(error, aiohttp.ClientPayloadError):
        return ResponseDataLossError("the body was cut off")
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return DownloadFailedError(f"the proxy answered {error.status}")
    if isinstance(error, aiohttp.ClientResponseError | HttpProcessingError):
        return DownloadFailedError("the answer is not valid HTTP")
    if isinstance(error, aiohttp.ServerDisconnectedError | aiohttp.ClientOSError):
        # Under TLS 1.3 a server turns a client away after the handshake, often without a word.
        hint = f" {CLIENT_CERTIFICATE_HINT}" if url.startswith("https:") else ""
        return DownloadFailedError(f"the server closed the connection{hint}")
    return DownloadFailedError(str(error) or type(error).__name__)
