"""A job's code, files, listings and Python, packed and hashed, and where each goes in each role's containers."""

import posixpath
import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from yarnml.client.credentials import secret_files
from yarnml.client.packing.environments import Environment, Environments
from yarnml.client.packing.fetching import fetch
from yarnml.client.packing.optuna_python import require_optuna
from yarnml.errors import Key, SpecError, UsageError
from yarnml.hadoop.storage import HADOOP_SCHEMES, Location
from yarnml.progress import Progress
from yarnml.protocol.inputs import LISTINGS
from yarnml.protocol.plan import EDITABLES, JobPlan, Payload, RolePlan
from yarnml.protocol.search import SearchPlan
from yarnml.shipping.archive import Blob, Content, pack
from yarnml.shipping.code import all_files, code_files, refuse_secrets_in
from yarnml.shipping.python.installation import current_interpreter
from yarnml.spec.model import File
from yarnml.spec.resolved import ResolvedSpec

T = TypeVar("T")

_OPTUNAS = ("tune", "python")


class Cargo:
    def __init__(self, job: ResolvedSpec, scratch: Path, progress: Progress, cluster_file_system: str | None) -> None:
        """With no cluster, the job runs on this machine, and its Python is used where it is."""
        self._job = job
        self._scratch = scratch
        self._progress = progress
        self._cluster_file_system = cluster_file_system
        self._environments = Environments(job, scratch, progress, ship=cluster_file_system is not None)
        self._files: dict[Key, Payload] = {}
        self._pythons: dict[Key, Environment] = {}
        # By their names in a container: local files, and those that are already where YARN can fetch them.
        self.items: dict[str, Blob | Location] = {}

    @property
    def blobs(self) -> list[Blob]:
        return [item for item in self.items.values() if isinstance(item, Blob)]

    @property
    def interpreters(self) -> set[Path]:
        return {Path(python.interpreter) for python in self._pythons.values() if python.interpreter}

    def load(self, plan: JobPlan, listings: dict[str, bytes]) -> JobPlan:
        """Packs everything, and returns the plan with its payloads and Pythons filled in."""
        shared = self._blaming(("code",), self._code) + self._listings(listings)
        roles = {name: self._load_role(name, role, shared) for name, role in plan.roles.items()}
        search = plan.search and self._blaming(_OPTUNAS, partial(self._load_search, plan.search))
        return replace(plan, roles=roles, search=search)

    def _load_search(self, search: SearchPlan) -> SearchPlan:
        """Optuna's Python goes to the master alone, and is the tasks' own wherever it can be."""
        choice = self._job.spec.tune.python if self._job.spec.tune else None
        if choice is None:
            interpreter = require_optuna([current_interpreter(), Path(sys.executable)], search.sampler)
            known = (each for each in self._pythons.values() if each.interpreter == str(interpreter))
            python = next(known, None) or self._environments.installed(interpreter)
        else:
            python = self._environments.resolve(_OPTUNAS, choice)
            if python.interpreter and (python.archive or self._cluster_file_system is None):
                require_optuna([Path(python.interpreter)], search.sampler)
        folder = self._add(python.archive) if python.archive else None
        return replace(
            search, python=f"{folder}/bin/python" if folder else python.interpreter or "", environment=folder
        )

    def _load_role(self, name: str, role: RolePlan, shared: list[Payload]) -> RolePlan:
        payloads = shared + [self._file(key, file, place) for place, (key, file) in self._job.files_of(name).items()]
        key, choice = self._job.python_of(name)
        if key not in self._pythons:
            self._pythons[key] = self._blaming(key, lambda: self._environments.resolve(key, choice))
        python = self._pythons[key]
        if python.editables:
            payloads.append(Payload(self._add(python.editables), f"../{EDITABLES}", unpack=True))
        folder = self._add(python.archive) if python.archive else None
        interpreter = f"{folder}/bin/python" if folder else python.interpreter
        return replace(role, payloads=payloads, python=interpreter, environment=folder)

    def _code(self) -> list[Payload]:
        job = self._job
        if job.spec.code is None:
            return []
        members = code_files(job.path(("code",), job.spec.code), secret_files(job))
        return [Payload(self._add(pack(members, self._new_path(), "the code", self._progress)), ".", unpack=True)]

    def _listings(self, listings: dict[str, bytes]) -> list[Payload]:
        if not listings:
            return []
        members = {name: Content(listing) for name, listing in listings.items()}
        blob = pack(members, self._new_path(), "the inputs' listings", self._progress)
        return [Payload(self._add(blob), f"../{LISTINGS}", unpack=True)]

    def _file(self, key: Key, file: File, destination: str) -> Payload:
        if key not in self._files:
            payload = self._blaming(key, lambda: self._pack_file(key, file, posixpath.normpath(destination)))
            self._files[key] = replace(payload, shared=file.shared)
        return self._files[key]

    def _pack_file(self, key: Key, file: File, destination: str) -> Payload:
        if file.text is not None:
            (path := self._new_path()).write_text(file.text, encoding="utf-8", errors="surrogateescape")
            return Payload(self._add(Blob.of(path, destination)), destination)
        url = self._job.url(key, file.source)
        if url.startswith(HADOOP_SCHEMES):
            location = Location.parse(url)
            if (info := location.info()) is None:
                raise UsageError(f"{url} does not exist; check the path")
            if info["type"] == "file" and location.file_system == self._cluster_file_system:
                return Payload(self._add(location), destination, file.unpack)
        if url.startswith("file:"):
            refuse_secrets_in(path := self._job.path(key, file.source), secret_files(self._job))
        else:
            fetch(url, path := self._new_path(), self._progress)
        if path.is_dir():
            return Payload(
                self._add(pack(all_files(path), self._new_path(), destination, self._progress)), destination, True
            )
        if not path.is_file():
            raise UsageError(f"{file.source} is neither a file nor a folder with files; name one that is")
        return Payload(self._add(Blob.of(path, destination)), destination, file.unpack, path.stat().st_mode & 0o777)

    def _blaming(self, key: Key, work: Callable[[], T]) -> T:
        try:
            return work()
        except UsageError as error:
            raise SpecError([self._job.problem(key, str(error))]) from None

    def _add(self, item: Blob | Location) -> str:
        name = next((name for name, known in self.items.items() if known is item), f"payload-{len(self.items)}")
        self.items[name] = item
        return name

    def _new_path(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self._scratch), "content")
