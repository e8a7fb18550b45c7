"""Bringing a file that a spec names by URL to this machine."""

import shutil
from pathlib import Path
from urllib.parse import urlsplit

from yarnml.errors import UsageError
from yarnml.hadoop.storage import CHUNK_BYTES, HADOOP_SCHEMES, Location
from yarnml.progress import Progress
from yarnml.shipping.download import download

_SILENCE_SECONDS = 60


def fetch(url: str, target: Path, progress: Progress) -> None:
    parts = urlsplit(url)
    if parts.scheme in HADOOP_SCHEMES:
        download(Location.parse(url), target, progress)
        return
    user, _, host = parts.netloc.rpartition("@")
    shown = f"{parts.scheme}://{host}{parts.path}"  # the user and the query may be secrets
    try:
        if parts.scheme in ("http", "https"):  # fsspec would need aiohttp for these
            _fetch_http(url, shown, target, progress)
        else:
            import fsspec

            with progress.step(f"Downloading {shown}"), fsspec.open(url) as source, target.open("wb") as file:
                shutil.copyfileobj(source, file)
    except Exception as error:  # each file system has errors of its own
        reason = str(error)
        for secret in filter(None, (user.rpartition(":")[2], parts.query)):
            reason = reason.replace(secret, "***")
        raise UsageError(f"cannot download {shown}: {reason}; check the URL") from None


def _fetch_http(url: str, shown: str, target: Path, progress: Progress) -> None:
    import urllib.request

    with urllib.request.urlopen(url, timeout=_SILENCE_SECONDS) as reply, target.open("wb") as file:
        with progress.step(f"Downloading {shown}", reply.length) as advance:
            while chunk := reply.read(CHUNK_BYTES):
                advance(file.write(chunk))
        if reply.length:
            raise OSError(f"the server stopped {reply.length} bytes short")
