"""The keys with which a cluster's processes authenticate each other, over mutual TLS."""

import secrets
import ssl
from dataclasses import asdict, dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Self

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from distributed import Security

from opwire import InvalidArgumentError
from opwire_service.config.secret_files import write_secret

FILES = {"ca": "ca.pem", "cert": "cert.pem", "key": "key.pem"}

_CLOCK_SKEW = timedelta(days=1)
_NEVER = datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC)  # RFC 5280's date for no expiry.
_ROLES = "client", "scheduler", "worker"


@dataclass(frozen=True, repr=False)
class ClusterKeys:
    """PEM text: the authority that every process trusts, and a certificate from it with its key."""

    ca: str
    cert: str
    key: str

    @classmethod
    def make(cls) -> Self:
        """Generate new keys. The CA's private key is discarded, so it can sign nothing else."""
        authority, own = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
        issuer = f"opwire cluster {secrets.token_hex(8)}"

        def certificate(subject: str, key: ec.EllipticCurvePrivateKey) -> str:
            builder = x509.CertificateBuilder(
                issuer_name=x509.Name.from_rfc4514_string(f"CN={issuer}"),
                subject_name=x509.Name.from_rfc4514_string(f"CN={subject}"),
                public_key=key.public_key(),
                serial_number=x509.random_serial_number(),
            )
            builder = builder.not_valid_before(datetime.now(UTC) - _CLOCK_SKEW)
            builder = builder.not_valid_after(_NEVER)
            builder = builder.add_extension(x509.BasicConstraints(key is authority, None), True)
            signed = builder.sign(authority, hashes.SHA256())
            return signed.public_bytes(serialization.Encoding.PEM).decode()

        key = own.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        )
        return cls(certificate(issuer, authority), certificate("opwire", own), key.decode())

    @classmethod
    def read(cls, folder: Path) -> Self:
        ca, cert, key = paths = [folder / name for name in FILES.values()]
        try:
            keys = cls(*[path.read_text() for path in paths])
            ssl.create_default_context(cafile=ca).load_cert_chain(cert, key, password="")
        except (OSError, UnicodeError) as error:
            raise InvalidArgumentError(
                f"{folder}: expected {', '.join(FILES.values())}, as `opwire cluster-keys` makes "
                f"them ({error})"
            ) from None
        return keys

    def write(self, folder: Path) -> None:
        for part, text in asdict(self).items():
            write_secret(folder / FILES[part], text)

    def security(self) -> Security:
        """Every field is given, so that Dask's own settings cannot weaken it."""
        return Security(
            require_encryption=True,
            tls_min_version=ssl.TLSVersion.TLSv1_3,
            tls_max_version=None,
            tls_ciphers=None,
            tls_ca_file=self.ca,
            **{f"tls_{role}_cert": self.cert for role in _ROLES},
            **{f"tls_{role}_key": self.key for role in _ROLES},
        )
