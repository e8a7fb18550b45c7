"""A spec with everything laid over it, that still knows where each value came from."""

import re
from dataclasses import dataclass
from pathlib import Path

from yarnml.errors import Key, Problem
from yarnml.spec.document import Node
from yarnml.spec.model import File, Role, Site, Spec
from yarnml.spec.python_choice import Python


def is_url(text: str) -> bool:
    return re.match(r"[A-Za-z][A-Za-z0-9+.-]*:/", text) is not None


PLAIN_ROLE = Role.model_construct()  # unchecked, since building a model's validator takes milliseconds


@dataclass(frozen=True)
class ResolvedSpec:
    spec: Spec
    site: Site
    tree: Node
    default_name: str
    params: dict[str, str]  # as given or by default
    unfilled: Node  # the tree before they went in
    searches: bool = False  # for `yarnml tune`, so the names of `tune.space` have no values yet
    submit_command: tuple[str, ...] = ()  # that would run one of its trials, once it is given the values

    @property
    def name(self) -> str:
        return self.spec.name or self.default_name

    @property
    def declared_roles(self) -> dict[str, Role]:
        return {name: role or PLAIN_ROLE for name, role in self.spec.roles.items()} or {"worker": PLAIN_ROLE}

    @property
    def roles(self) -> dict[str, Role]:
        """Those that have tasks."""
        return {name: role for name, role in self.declared_roles.items() if role.instances}

    @property
    def copies(self) -> int:
        """Of its roles, that run at once."""
        return self.spec.tune.parallel if self.searches and self.spec.tune else 1

    @property
    def master_memory(self) -> int:
        """In MiB. By default a search's has as much again, for Optuna."""
        master = self.spec.master
        return master.memory * (2 if self.searches and "memory" not in master.model_fields_set else 1)

    def roles_before(self, name: str) -> set[str]:
        """All that this role waits for, directly or not. It is among them only if `after` goes in a circle."""
        declared = self.declared_roles
        found: set[str] = set()
        unvisited = list(declared[name].after)
        while unvisited:
            if (earlier := unvisited.pop()) in declared and earlier not in found:
                found.add(earlier)
                unvisited += declared[earlier].after
        return found & self.roles.keys()

    def key_for(self, role: str, name: str) -> Key:
        """Where a role's command, python, docker or node_label is set: on the role, or else on the job."""
        return ("roles", role, name) if getattr(self.roles[role], name) is not None else (name,)

    def python_of(self, role: str) -> tuple[Key, Python | str]:
        """An image brings its own, unless the spec says otherwise."""
        key, choice = self.key_for(role, "python"), self.roles[role].python or self.spec.python
        is_default = key == ("python",) and "python" not in self.spec.model_fields_set
        return key, "none" if is_default and (self.roles[role].docker or self.spec.docker) else choice

    def preload_of(self, role: str) -> list[str]:
        own = self.roles[role].preload
        return self.spec.preload if own is None else own

    def files_of(self, role: str) -> dict[str, tuple[Key, File]]:
        """By destination, each with its key."""
        scopes: list[tuple[Key, dict[str, File]]] = [((), self.spec.files), (("roles", role), self.roles[role].files)]
        return {name: ((*scope, "files", name), file) for scope, files in scopes for name, file in files.items()}

    def path(self, key: Key, text: str) -> Path:
        """A local path, which is relative to the folder of the file that holds the key."""
        text = re.sub(r"^file:(//)?", "", text)
        return self.tree.nearest(key).folder / (Path.home() / text[2:] if f"{text}/".startswith("~/") else text)

    def url(self, key: Key, text: str) -> str:
        return text if is_url(text) else f"file://{self.path(key, text)}"

    def problem(self, key: Key, message: str) -> Problem:
        return Problem(key, message, self.tree.nearest(key).where)
