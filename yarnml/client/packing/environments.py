"""From a spec's `python` to an interpreter that the task can use, and what must be shipped for that."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from yarnml.client.credentials import secret_files
from yarnml.client.packing.fetching import fetch
from yarnml.errors import Key, UsageError
from yarnml.hadoop.storage import HADOOP_SCHEMES, Location
from yarnml.progress import Progress
from yarnml.protocol.status import some_of
from yarnml.shipping.archive import Blob, pack
from yarnml.shipping.cache import cached
from yarnml.shipping.python import archives, conda, layout, requirements
from yarnml.shipping.python.editables import editable_files
from yarnml.shipping.python.installation import Installation, current_interpreter
from yarnml.shipping.python.listing import as_file
from yarnml.shipping.python.packing import pack_environment
from yarnml.spec.model import source_name
from yarnml.spec.python_choice import Python
from yarnml.spec.resolved import ResolvedSpec, is_url

# The ends of the names of what yarnml has packed before, for an Oozie workflow. It is shipped as it is.
PACKED, PACKED_EDITABLES = ".yarnml-python.tar.gz", ".yarnml-editables.tar.gz"


@dataclass(frozen=True)
class Environment:
    interpreter: str | None = None  # on this machine, or as the spec names it on the nodes
    archive: Blob | None = None
    editables: Blob | None = None


class Environments:
    def __init__(self, job: ResolvedSpec, scratch: Path, progress: Progress, *, ship: bool) -> None:
        self._job = job
        self._scratch = scratch
        self._progress = progress
        self._ship = ship

    def resolve(self, key: Key, choice: Python | str) -> Environment:
        if isinstance(choice, str):
            return self.installed(current_interpreter()) if choice == "current" else Environment()
        if choice.archive and choice.archive.endswith(PACKED) and self._ship and not is_url(choice.archive):
            return _packed_before(self._job.path(key, choice.archive))
        if choice.archive:
            return self._from_archive(key, choice.archive)
        if choice.requirements:
            file = self._job.path(key, choice.requirements)
            return self.installed(requirements.build(file, choice.version, self._progress))
        if choice.conda:
            return self.installed(
                conda.prefix_of(choice.conda, self._job.path(key, choice.conda), self._progress) / "bin/python"
            )
        return Environment(str(current_interpreter()) if choice.path == "current" else choice.path)

    def installed(self, interpreter: Path) -> Environment:
        if not self._ship:
            return Environment(str(interpreter))
        python = Installation.of(interpreter)
        editables = None
        if files := editable_files(python, secret_files(self._job)):
            editables = pack(files, self._new_path(), "the editable packages", self._progress)
        return Environment(
            str(interpreter), pack_environment(layout.of_installation(python), python, self._progress), editables
        )

    def _from_archive(self, key: Key, source: str) -> Environment:
        prefix = archives.prefix_in(self._unpacked(key, source), source_name(source))
        interpreter = prefix / "bin/python"
        if not self._ship:
            return Environment(str(interpreter))
        try:
            python = Installation.of(interpreter) if (prefix / "lib").exists() else None
        except UsageError:
            python = None  # it may well run on the nodes, and if not they will say why
        listing, left_out = layout.of_unpacked_archive(prefix.resolve())
        if left_out:
            self._progress.warn(
                f"{source_name(source)} has links that lead outside it, which are left out: {some_of(left_out)}. "
                "If tasks need those files, pack the files themselves."
            )
        return Environment(str(interpreter), pack_environment(listing, python, self._progress))

    def _unpacked(self, key: Key, source: str) -> Path:
        """Where a file can say that it is unchanged, it is not fetched again."""
        url, name, path = self._job.url(key, source), source_name(source), self._new_path()
        facts: object
        if url.startswith("file:"):
            facts = as_file(path := self._job.path(key, source))
        elif url.startswith(HADOOP_SCHEMES):
            info = Location.parse(url).info() or {}
            facts = str(Location.parse(url)), info.get("size"), info.get("modification_time")
        else:
            fetch(url, path, self._progress)
            facts = Blob.of(path, name).sha256

        def unpack(folder: Path) -> None:
            if not path.exists():
                fetch(url, path, self._progress)
            archives.unpack_environment(path, name, folder)

        return cached(
            "environments", facts, f"Unpacking {name} (once)", self._progress, unpack, holding="**/bin/python*"
        )

    def _new_path(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self._scratch), "content")


def _packed_before(archive: Path) -> Environment:
    editables = archive.with_name(archive.name.removesuffix(PACKED) + PACKED_EDITABLES)
    return Environment(
        archive=Blob.of(archive, "the Python environment", ".tar.gz"),
        editables=Blob.of(editables, "the editable packages", ".tar.gz") if editables.exists() else None,
    )
