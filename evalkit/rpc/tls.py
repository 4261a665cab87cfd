"""Mutual TLS between parts on different machines, with no certificate to hand out or renew.

Every part derives the same authority from the secret key, and signs its own certificate with it.
"""

from datetime import UTC, datetime

import grpc
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

_NAME = "evalkit-internal"


class InternalTls:
    def __init__(self, seed: bytes) -> None:
        # 31 bytes are always below the order of the curve.
        authority = ec.derive_private_key(int.from_bytes(seed[:31]), ec.SECP256R1())
        own = ec.generate_private_key(ec.SECP256R1())
        root, chain = _certify(authority, authority), _certify(own, authority)
        key = own.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
        self.server = grpc.ssl_server_credentials([(key, chain)], root, require_client_auth=True)
        self.client = grpc.ssl_channel_credentials(root, key, chain)
        self.client_options = [("grpc.ssl_target_name_override", _NAME)]


def _certify(subject: ec.EllipticCurvePrivateKey, issuer: ec.EllipticCurvePrivateKey) -> bytes:
    is_authority = subject is issuer
    authority = x509.Name.from_rfc4514_string(f"CN={_NAME} authority")
    return (
        x509.CertificateBuilder()
        .issuer_name(authority)
        .subject_name(authority if is_authority else x509.Name.from_rfc4514_string(f"CN={_NAME}"))
        .public_key(subject.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(datetime(2000, 1, 1, tzinfo=UTC))
        .not_valid_after(datetime(9999, 12, 31, tzinfo=UTC))
        .add_extension(x509.BasicConstraints(is_authority, None), critical=True)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(_NAME)]), critical=False)
        .sign(issuer, hashes.SHA256())
        .public_bytes(Encoding.PEM)
    )
