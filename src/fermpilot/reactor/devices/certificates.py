"""Certificates for an encrypted link to a known server."""

import socket
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import quote

from asyncua.crypto import cert_gen
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from fermpilot.errors import InputError
from fermpilot.tables.files import read_bytes, write_atomically

_VALID = timedelta(days=5 * 365)
_BACKDATED = timedelta(days=2)  # since a server's clock may be behind, or in the wrong time zone
_KEY_USAGE = x509.KeyUsage(
    digital_signature=True,
    content_commitment=True,
    key_encipherment=True,
    data_encipherment=True,
    key_agreement=False,
    key_cert_sign=True,
    crl_sign=False,
    encipher_only=False,
    decipher_only=False,
)


def make_certificate(certificate_path: Path, key_path: Path) -> x509.Certificate:
    """Write a new self-signed certificate for this computer, and a key that only its owner can read."""
    for path in (certificate_path, key_path):
        if path.exists():
            raise InputError(f"{path} exists already, and a server may trust it. Move it away to make a new one.")
    key = cert_gen.generate_private_key()
    certificate = _self_signed(key, _ascii_host_name())
    try:
        key_path.parent.mkdir(parents=True, exist_ok=True)
        key_path.touch(mode=0o600, exist_ok=False)
        key_path.write_bytes(cert_gen.dump_private_key_as_pem(key))
    except OSError as error:
        raise InputError(f"Can't write {key_path}: {error.strerror}.") from None
    encoding = serialization.Encoding.PEM if certificate_path.suffix == ".pem" else serialization.Encoding.DER
    write_atomically(certificate_path, certificate.public_bytes(encoding))
    return certificate


def _ascii_host_name() -> str:
    """As DNS spells it. The codec "idna" refuses some names that computers have, such as those in mixed scripts."""
    labels = socket.gethostname().split(".")
    return ".".join(each if each.isascii() else f"xn--{each.lower().encode('punycode').decode()}" for each in labels)


def _self_signed(key: RSAPrivateKey, host: str) -> x509.Certificate:
    """An application instance certificate (OPC 10000-6, 6.2.2). asyncua's own would claim to be an authority's."""
    name, now = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "fermpilot")]), datetime.now(UTC)
    addresses = [x509.UniformResourceIdentifier(f"urn:{quote(host)}:fermpilot"), x509.DNSName(host)]
    builder = (
        x509.CertificateBuilder()
        .subject_name(name)
        .issuer_name(name)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - _BACKDATED)
        .not_valid_after(now + _VALID)
    )
    for extension in (
        x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
        x509.AuthorityKeyIdentifier.from_issuer_public_key(key.public_key()),
        x509.SubjectAlternativeName(addresses),
        x509.BasicConstraints(ca=False, path_length=None),
        _KEY_USAGE,
        x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH, ExtendedKeyUsageOID.SERVER_AUTH]),
    ):
        builder = builder.add_extension(extension, critical=False)
    return builder.sign(key, hashes.SHA256())


def read_certificate(path: Path, valid_until: datetime) -> x509.Certificate:
    content = read_bytes(path, 1)
    try:
        certificate = (x509.load_pem_x509_certificate if _is_pem(content) else x509.load_der_x509_certificate)(content)
    except ValueError:
        raise InputError(f"{path} is not a certificate in DER or PEM form.") from None
    if (expiry := certificate.not_valid_after_utc) < max(valid_until, datetime.now(UTC)):
        raise InputError(f"{path} is valid only until {expiry:%Y-%m-%d}, and so not to the end of the run. Renew it.")
    return certificate


def read_private_key(path: Path, certificate: x509.Certificate) -> bytes:
    """The key of `certificate`, in DER form."""
    content = read_bytes(path, 1)
    load = serialization.load_pem_private_key if _is_pem(content) else serialization.load_der_private_key
    try:
        key = load(content, password=None)
    except (ValueError, TypeError):
        raise InputError(f"{path} is not a private key in PEM or DER form without a passphrase.") from None
    if key.public_key() != certificate.public_key():
        raise InputError(f"{path} is the key of another certificate.")
    return key.private_bytes(
        serialization.Encoding.DER, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )


def application_uri(certificate: x509.Certificate) -> str | None:
    """Servers refuse a client that calls itself by another name than its certificate does."""
    for extension in certificate.extensions:
        if isinstance(extension.value, x509.SubjectAlternativeName):
            return next(iter(extension.value.get_values_for_type(x509.UniformResourceIdentifier)), None)
    return None


def thumbprint(certificate: x509.Certificate) -> str:
    """As OPC UA servers show it. It is for people: a pin compares whole certificates."""
    return certificate.fingerprint(hashes.SHA1()).hex().upper()


def _is_pem(content: bytes) -> bool:
    return b"-----BEGIN" in content
