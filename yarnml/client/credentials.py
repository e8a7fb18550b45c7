"""What only this job may know: its key, and the user's secrets."""

import datetime
import json
import os
from dataclasses import dataclass, field
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from yarnml.errors import SpecError
from yarnml.protocol.codec import encode
from yarnml.protocol.plan import CERTIFICATE_FILE, KEY_FILE, PLAN_FILE, SECRETS_FILE, JobPlan
from yarnml.spec.resolved import ResolvedSpec

_MOST_SECRET_BYTES = 100_000  # it becomes a variable, which Linux limits to 128 KiB


@dataclass(frozen=True)
class Credentials:
    certificate: bytes
    key: bytes = field(repr=False)

    @classmethod
    def new(cls) -> "Credentials":
        """One pair serves a job's connections, skein's and ours. skein requires this name."""
        key = ec.generate_private_key(ec.SECP256R1())
        name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "skein-internal")])
        now = datetime.datetime.now(datetime.timezone.utc)
        certificate = (
            x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
            .not_valid_before(now - datetime.timedelta(days=2))  # a node's clock may be behind
            .not_valid_after(now + datetime.timedelta(days=3650))
            .add_extension(x509.SubjectAlternativeName([x509.DNSName("skein-internal")]), critical=False)
            .sign(key, hashes.SHA256())
        )
        pem = serialization.Encoding.PEM
        key_bytes = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        return cls(certificate.public_bytes(pem), key_bytes)


def new_driver_key() -> tuple[str, str]:
    """No job's, since a driver may serve the next job too."""
    credentials = Credentials.new()
    return credentials.certificate.decode(), credentials.key.decode()


def read_secrets(job: ResolvedSpec) -> dict[str, str]:
    return {
        name: os.environ[secret.env] if secret.env else _read_secret_file(job, name, secret.file or "")
        for name, secret in job.spec.secrets.items()
    }


def secret_files(job: ResolvedSpec) -> list[Path]:
    """These must stay out of everything that is packed."""
    files = [job.path(("secrets", name), secret.file) for name, secret in job.spec.secrets.items() if secret.file]
    return [*files, *filter(None, [keytab_of(job)])]


def keytab_of(job: ResolvedSpec) -> Path | None:
    return job.path(("security", "keytab"), job.spec.security.keytab) if job.spec.security.keytab else None


def _read_secret_file(job: ResolvedSpec, name: str, file: str) -> str:
    """Without the BOM and the last line break that an editor adds."""
    key = ("secrets", name)
    path = job.path(key, file)
    try:
        with path.open("rb") as content:
            data = content.read(_MOST_SECRET_BYTES + 1)
        text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except OSError as error:
        raise SpecError([job.problem(key, f"{path} cannot be read: {error.strerror}; name a text file")]) from None
    except UnicodeDecodeError:
        text = ""
    if not text.strip() or "\0" in text or len(data) > _MOST_SECRET_BYTES:
        raise SpecError([job.problem(key, f"{path} must hold up to 100 kB of text; encode binary data with base64")])
    return text.removesuffix("\n").removesuffix("\r")


def write_private_files(folder: Path, plan: JobPlan, secrets: dict[str, str], credentials: Credentials) -> None:
    """Everything that the master needs, where only the owner can read it."""
    contents = {
        PLAN_FILE: json.dumps(encode(plan)).encode(),
        SECRETS_FILE: json.dumps(secrets).encode(),
        CERTIFICATE_FILE: credentials.certificate,
        KEY_FILE: credentials.key,
    }
    for name, content in contents.items():
        (folder / name).touch(mode=0o600)
        (folder / name).write_bytes(content)
