"""A spec that names nothing on the edge node: what it did name is packed, and its parameters stay open."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from yarnml.client.credentials import secret_files
from yarnml.client.packing.environments import PACKED, PACKED_EDITABLES, Environments
from yarnml.errors import Key, SpecError, UsageError
from yarnml.oozie import names
from yarnml.progress import Progress
from yarnml.protocol.placeholders import fill
from yarnml.shipping.archive import Content, Member
from yarnml.shipping.code import all_files, code_files, refuse_secrets_in
from yarnml.shipping.python.installation import current_interpreter
from yarnml.spec.layers import SITE_FILE
from yarnml.spec.model import source_name
from yarnml.spec.resolved import ResolvedSpec


@dataclass
class Relocated:
    members: dict[str, Member] = field(default_factory=dict)  # of the job's archive
    pythons: dict[str, Path] = field(default_factory=dict)  # by their names in the workflow's folder
    private: list[str] = field(default_factory=list)  # the files that must not be in that folder


def relocate(job: ResolvedSpec, scratch: Path, progress: Progress) -> Relocated:
    return _Relocation(job, scratch, progress).run()


def _with_quotes(value: Any, params: dict[str, str]) -> Any:
    """YAML reads an unquoted `{name}` as a mapping with one key and no value."""
    if isinstance(value, list):
        return [_with_quotes(item, params) for item in value]
    if not isinstance(value, dict):
        return value
    if len(value) == 1 and value.keys() <= params.keys() and None in value.values():
        return f"{{{next(iter(value))}}}"
    return {key: item if key == "params" else _with_quotes(item, params) for key, item in value.items()}


class _Relocation:
    def __init__(self, job: ResolvedSpec, scratch: Path, progress: Progress) -> None:
        self._job = job
        self._environments = Environments(job, scratch, progress, ship=True)
        self._keys: dict[str, Any] = {"name": job.name, **_with_quotes(job.unfilled.plain(), job.params)}
        self._result = Relocated()

    def run(self) -> Relocated:
        job, members = self._job, self._result.members
        self._refuse_relative_data()
        self._hide_secrets()
        if job.spec.code is not None:
            folder = self._path(("code",), self._keys["code"])
            members |= {f"code/{name}": path for name, path in code_files(folder, secret_files(job)).items()}
            self._keys["code"] = f"{names.JOB}/code"
        for scope in ((), *(("roles", role) for role in self._keys.get("roles") or {})):
            if (section := self._section(scope)).get("files"):
                section["files"] = self._files((*scope, "files"), section["files"])
        for key, choice in dict(map(job.python_of, job.roles)).items():
            self._pack_python(key, choice)
        site = job.site.model_dump(exclude_none=True, exclude={"launcher"})
        members[names.SPEC] = Content(json.dumps(self._keys, indent=2).encode())
        members[SITE_FILE] = Content(json.dumps(site).encode())
        return self._result

    def _section(self, scope: Key) -> dict[str, Any]:
        """The job's keys, or a role's."""
        return (self._keys["roles"].get(scope[1]) or {}) if scope else self._keys

    def _refuse_relative_data(self) -> None:
        spec = self._job.spec
        paths: dict[Key, str | None] = {
            **{("inputs", name): each.path for name, each in spec.inputs.items()},
            **{("outputs", name): each.path for name, each in spec.outputs.items()},
            ("checkpoints",): spec.checkpoints.path if spec.checkpoints else None,
            ("tensorboard",): spec.tensorboard,
            **{("roles", name, "model"): role.model for name, role in self._job.roles.items()},
        }
        why = "is a path on this machine, and Oozie runs the job from another; give an hdfs:// URL"
        relative = [key for key, path in paths.items() if path and ":/" not in path and not path.startswith("/")]
        if relative:
            raise SpecError(self._job.problem(key, why) for key in relative)

    def _hide_secrets(self) -> None:
        for name in self._job.spec.secrets:
            self._keys["secrets"][name] = {"file": self._private(names.SECRET + name)}
        if self._job.spec.security.keytab:
            self._keys["security"]["keytab"] = self._private(names.KEYTAB)

    def _private(self, name: str) -> str:
        self._result.private.append(name)
        return name

    def _files(self, key: Key, files: Any) -> Any:
        if isinstance(files, dict):
            return {name: self._file((*key, name), each) for name, each in files.items()}
        listed = files if isinstance(files, list) else [files]
        return [self._file((*key, at), each) for at, each in enumerate(listed)]

    def _file(self, key: Key, file: Any) -> Any:
        if isinstance(file, dict):
            return file | ({"source": self._file(key, file["source"])} if file.get("source") else {})
        if not self._job.url(key, fill(file, self._job.params)).startswith("file:"):
            return file
        path, place = self._path(key, file), f"files/{len(self._result.members)}/{source_name(file)}"
        try:
            refuse_secrets_in(path, secret_files(self._job))
        except UsageError as error:
            raise SpecError([self._job.problem(key, str(error))]) from None
        inside = {f"{place}/{name}": each for name, each in all_files(path).items()} if path.is_dir() else {}
        self._result.members |= {place: path, **inside}
        return f"{names.JOB}/{place}"

    def _path(self, key: Key, text: str) -> Path:
        if fill(text, self._job.params) != text:
            why = "is packed now, so no parameter can change it later; write its value, or put it on HDFS"
            raise SpecError([self._job.problem(key, why)])
        return self._job.path(key, text)

    def _pack_python(self, key: Key, choice: Any) -> None:
        section, archive = self._section(key[:-1]), getattr(choice, "archive", None)
        if getattr(choice, "path", None) == "current":
            section["python"] = {"path": str(current_interpreter())}
        elif archive is None or self._job.url(key, archive).startswith("file:"):
            environment = self._environments.resolve(key, choice)
            if environment.archive:
                name = f"python-{len(self._result.pythons)}"
                section["python"] = {"archive": name + PACKED}
                blobs = {PACKED: environment.archive, PACKED_EDITABLES: environment.editables}
                self._result.pythons |= {name + suffix: blob.path for suffix, blob in blobs.items() if blob}
