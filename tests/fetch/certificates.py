"""A private certificate authority."""

import ipaddress
import ssl
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat


class Authority:
    def __init__(self, folder, name="authority", *, parent=None, strict=False):
        """With a parent it is an intermediate, which servers do not send.

        A strict one has all that Python 3.13 and later ask for by default, which many private ones lack.
        """
        self._strict = strict
        self._folder, self._name, self._key = folder, name, ec.generate_private_key(ec.SECP256R1())
        # The URL at which its certificates say that its own can be had.
        self.address = None
        self.file = folder / f"{name}.pem"
        usage = x509.KeyUsage(False, False, False, False, False, True, True, False, False)
        extensions = [x509.BasicConstraints(True, None), usage]
        self.file.write_bytes((parent or self)._signed(name, self._key, extensions, 30))

    @property
    def certificate(self):
        return x509.load_pem_x509_certificate(self.file.read_bytes())

    def issue(self, address, days=30, *, others=(), key=None):
        """A PEM file with a certificate and its key. Negative days make an expired one."""
        key = key or ec.generate_private_key(ec.SECP256R1())
        names = x509.SubjectAlternativeName([_named(each) for each in (address, *others)])
        file = self._folder / f"{self._name}-{address}-{days}.pem"
        secret = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
        file.write_bytes(self._signed(address, key, [names], days) + secret)
        return file

    def server(self, address, days=30, *, wants_client=False, key=None):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.issue(address, days, key=key))
        if wants_client:
            context.verify_mode = ssl.CERT_REQUIRED
            context.load_verify_locations(self.file)
        return context

    def _signed(self, subject, key, extensions, days):
        now = datetime.now(UTC)
        builder = x509.CertificateBuilder(
            issuer_name=x509.Name.from_rfc4514_string(f"CN={self._name}"),
            subject_name=x509.Name.from_rfc4514_string(f"CN={subject}"),
            public_key=key.public_key(),
            serial_number=x509.random_serial_number(),
            not_valid_before=now - timedelta(60),
            not_valid_after=now + timedelta(days),
        )
        if self.address:
            issuers = x509.AuthorityInformationAccessOID.CA_ISSUERS
            access = x509.AccessDescription(issuers, x509.UniformResourceIdentifier(self.address))
            extensions = [*extensions, x509.AuthorityInformationAccess([access])]
        if self._strict:
            signer = x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key())
            extensions = [*extensions, signer, x509.SubjectKeyIdentifier.from_public_key(key.public_key())]
        for extension in extensions:
            is_critical = self._strict and isinstance(extension, x509.BasicConstraints)
            builder = builder.add_extension(extension, critical=is_critical)
        return builder.sign(self._key, hashes.SHA256()).public_bytes(Encoding.PEM)


def _named(host):
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)
