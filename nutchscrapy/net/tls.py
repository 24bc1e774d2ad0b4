"""TLS settings, and errors that say which one to change."""

from __future__ import annotations

import ssl

from nutchscrapy.config import Config
from nutchscrapy.errors import InputError

CLIENT_CERTIFICATE_HINT = "(if the server wants a client certificate, set NUTCH_HTTP_TLS_CLIENT_CERTIFICATE)"


def tls_context(config: Config) -> ssl.SSLContext:
    context = ssl.create_default_context()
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


def tls_problem(error: ssl.SSLError) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return (
            f"certificate refused: {error.verify_message.rstrip('.')} "
            "(to trust a private authority, set NUTCH_HTTP_TLS_CA_FILE)"
        )
    reason = (getattr(error, "reason", None) or "handshake failed").lower().replace("_", " ")
    return f"TLS: {reason} {CLIENT_CERTIFICATE_HINT}"
