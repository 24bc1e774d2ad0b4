"""TLS settings, and errors that say which one to change."""

from __future__ import annotations

import ssl
from collections.abc import Mapping
from typing import Any

from nutchscrapy.config import Config
from nutchscrapy.errors import InputError

CLIENT_CERTIFICATE_HINT = "(if the server wants a client certificate, set NUTCH_HTTP_TLS_CLIENT_CERTIFICATE)"
# A server seldom says which of these is the cause.
HANDSHAKE_HINT = (
    "(the TLS handshake failed: the server may need DOWNLOADER_CLIENT_TLS_CIPHERS, DOWNLOAD_TLS_MIN_VERSION "
    "or NUTCH_HTTP_TLS_CLIENT_CERTIFICATE)"
)
# What browsers offer, the best first. They have dropped DHE, which old servers prefer and give weak keys.
_CIPHERS = "ECDHE+AESGCM:ECDHE+CHACHA20:ECDHE+AES:kRSA+AESGCM:kRSA+AES:!aNULL:!AESCCM"
_CIPHERS_SETTING = "DOWNLOADER_CLIENT_TLS_CIPHERS"
_VERSION_SETTINGS = {
    "DOWNLOAD_TLS_MIN_VERSION": "minimum_version",
    "DOWNLOAD_TLS_MAX_VERSION": "maximum_version",
}
TLS_SETTINGS = (_CIPHERS_SETTING, *_VERSION_SETTINGS)
_VERSIONS = {"TLSv1.0": "TLSv1", "TLSv1.1": "TLSv1_1", "TLSv1.2": "TLSv1_2", "TLSv1.3": "TLSv1_3"}
# OP_LEGACY_SERVER_CONNECT, which Python 3.11 has no name for. Browsers talk to such servers.
_WITHOUT_RENEGOTIATION_INFO = 0x4
_UNKNOWN_ISSUER = (20, 21)


def tls_context(config: Config, settings: Mapping[Any, Any] | None = None) -> ssl.SSLContext:
    """With Scrapy's settings it is for crawling, and accepts what browsers do."""
    context = (
        ssl.create_default_context()
        if config.verify_certificates
        else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    )
    if settings is not None:
        _apply(settings, context)
    # Python 3.13 refuses private authorities that browsers accept.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if not config.verify_certificates:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    try:
        if path := config.ca_file:
            context.load_verify_locations(path)
        if path := config.client_certificate:
            # The empty password keeps OpenSSL from asking for one on the terminal.
            context.load_cert_chain(path, password="")
    except ssl.SSLError as error:
        wanted = "a certificate and its unencrypted key" if path != config.ca_file else "certificates"
        raise InputError(f"{path} is not a PEM file with {wanted}") from error
    return context


def _apply(settings: Mapping[Any, Any], context: ssl.SSLContext) -> None:
    context.options |= _WITHOUT_RENEGOTIATION_INFO
    ciphers = settings.get(_CIPHERS_SETTING)
    # Level 1 takes the keys that browsers take. OpenSSL speaks the versions before 1.2 only at level 0.
    level = 0 if settings.get("DOWNLOAD_TLS_MIN_VERSION") in ("TLSv1.0", "TLSv1.1") else 1
    try:
        context.set_ciphers(
            f"{_CIPHERS}:@SECLEVEL={level}" if ciphers in (None, "", "DEFAULT") else str(ciphers)
        )
    except ssl.SSLError:
        raise InputError(
            f"{_CIPHERS_SETTING} is {ciphers!r}, which names no cipher that OpenSSL has"
        ) from None
    for name, attribute in _VERSION_SETTINGS.items():
        if version := settings.get(name):
            if version not in _VERSIONS:
                raise InputError(f"{name} is {version!r}, but must be one of {', '.join(_VERSIONS)}")
            setattr(context, attribute, ssl.TLSVersion[_VERSIONS[version]])


def lacks_issuer(error: BaseException | None) -> bool:
    return isinstance(error, ssl.SSLCertVerificationError) and error.verify_code in _UNKNOWN_ISSUER


def tls_problem(error: ssl.SSLError) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return (
            f"certificate refused: {error.verify_message.rstrip('.')} "
            "(to trust a private authority, set NUTCH_HTTP_TLS_CA_FILE)"
        )
    reason = (getattr(error, "reason", None) or "handshake failed").lower().replace("_", " ")
    if "certificate" in reason:
        return f"TLS: {reason} {CLIENT_CERTIFICATE_HINT}"
    if "protocol" in reason or "handshake" in reason or "eof" in reason:
        return f"TLS: {reason} {HANDSHAKE_HINT}"
    return f"TLS: {reason}"
