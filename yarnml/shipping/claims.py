"""What each submission takes from the store and where its outputs go, written down before it does anything.

The store's own files cannot show their last use: YARN refuses a file whose time has changed.

NAME.json      the claim
NAME.JOB_ID    an empty folder, once YARN has taken the job
"""

import json
import os
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from yarnml.errors import ClusterError, UsageError
from yarnml.hadoop.storage import Location, modified_at
from yarnml.protocol.codec import decode, encode

FORMAT = 1


@dataclass(frozen=True)
class Submitter:
    machine: str | None  # tells the processes that share one set of ids from all others
    pid: int

    @classmethod
    def this_process(cls) -> "Submitter":
        machine = None
        with suppress(OSError):
            boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
            machine = f"{boot} {Path('/proc/self/ns/pid').readlink()}"
        return cls(machine, os.getpid())

    @property
    def is_known_to_be_gone(self) -> bool:
        is_here = self.machine is not None and self.machine == self.this_process().machine
        return is_here and not Path(f"/proc/{self.pid}").exists()


@dataclass(frozen=True)
class Claim:
    blobs: list[str]
    outputs: list[str]
    resource_managers: list[str]  # several YARN clusters may share one HDFS
    submitter: Submitter = field(default_factory=Submitter.this_process)
    format: int = FORMAT


@dataclass(frozen=True)
class StoredClaim:
    claim: Claim
    made_at: float
    job_id: str | None
    files: list[Location]


class Claims:
    def __init__(self, folder: Location) -> None:
        self.folder = folder

    def make(self, claim: Claim) -> str:
        """Returns its name."""
        name = uuid.uuid4().hex
        (self.folder / f"{name}.json").write_promptly(json.dumps(encode(claim)).encode())
        return name

    def assign(self, name: str, job_id: str) -> None:
        (self.folder / f"{name}.{job_id}").make_folder()  # one call to the NameNode, where a file takes half a second

    def read(self) -> list[StoredClaim]:
        entries = self.folder.children()
        jobs = {name: suffix for name, _, suffix in (entry.partition(".") for entry in entries) if suffix != "json"}

        def read_one(name: str) -> StoredClaim | None:
            file, job_id = self.folder / f"{name}.json", jobs.get(name)
            files = [file, self.folder / f"{name}.{job_id}"] if job_id else [file]
            claim = _read(file)
            return StoredClaim(claim, modified_at(entries[file.name]), job_id, files) if claim else None

        names = [entry.removesuffix(".json") for entry in entries if entry.endswith(".json")]
        with ThreadPoolExecutor(8) as pool:
            return list(filter(None, pool.map(read_one, names)))


def _read(file: Location) -> Claim | None:
    try:
        fields = json.loads(file.read())
        if fields["format"] > FORMAT:
            raise UsageError(f"{file} is from a later yarnml (format {fields['format']}). Upgrade yarnml.")
        return decode(Claim, fields)
    except ClusterError:
        if file.exists():
            raise
        return None  # another `yarnml clean` was quicker
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise ClusterError(f"{file} is damaged ({error!r}). Remove it.") from None
