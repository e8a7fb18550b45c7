"""The task's Python: making it `python`, checking that it runs on this node, and letting it import yarnml."""

import os
import shlex
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

from yarnml.protocol.plan import EDITABLES, LENT_PACKAGES, YARNML_SOURCE

# This stands on PYTHONPATH, which comes before the user's own packages. So it steps aside, and puts ours last.
_STAND_IN = """\
import sys

sys.path[:] = [entry for entry in sys.path if entry != {here!r}] + [{fallback!r}]
del sys.modules["yarnml"]
import yarnml
"""
_ACTIVATE = 'for script in "$CONDA_PREFIX"/etc/conda/activate.d/*.sh; do . "$script"; done; exec "$@"'
_CA_BUNDLES = (
    Path("/etc/ssl/certs/ca-certificates.crt"),  # Debian
    Path("/etc/pki/tls/certs/ca-bundle.crt"),  # Red Hat
    Path("/etc/ssl/ca-bundle.pem"),  # SUSE
    Path("/etc/ssl/cert.pem"),
)
_MACHINES = {0x3E: "x86_64", 0xB7: "aarch64", 0x15: "ppc64le", 0x16: "s390x", 0x03: "i686"}


class NoSuchPython(Exception):
    pass


class TaskPython:
    def __init__(self, container: Path, name: str | None) -> None:
        """`name` is a path, relative to the container or absolute, a name to find on PATH, or None for the node's."""
        self._container = container
        self.interpreter: Path | None = None
        self.is_shipped = name is not None and "/" in name and not name.startswith("/")
        self._path: list[Path] = []
        if name:
            found = shutil.which(container / name if "/" in name else name)
            if found is None:
                link = container / name
                missing = f"{name}, a link to {link.resolve()}" if link.is_symlink() else name
                raise NoSuchPython(f"its Python, {missing}, is not on this node. Set `python` to one that is")
            self.interpreter = Path(found)
            self._path = [*self._shims(self.interpreter), self.interpreter.parent]
        self._imports = container / "imports"
        self.lent = self._offer_yarnml()  # where this very yarnml can be imported from

    def apply(self, env: dict[str, str]) -> dict[str, str]:
        own = {
            "PATH": os.pathsep.join([*map(str, self._path), env.get("PATH", os.defpath)]),
            "PYTHONPATH": os.pathsep.join(filter(None, [env.get("PYTHONPATH"), str(self._imports)])),
            "YARNML_EDITABLES": str(self._container / EDITABLES),
        }
        if conda := self._conda_prefix():
            own["CONDA_PREFIX"] = str(conda)
        # A shipped OpenSSL looks for certificates where they were on the machine that it came from.
        bundles = [*([conda / "ssl/cacert.pem"] if conda else []), *(_CA_BUNDLES if self.is_shipped else [])]
        if bundle := next((path for path in bundles if os.access(path, os.R_OK)), None):
            own["SSL_CERT_FILE"] = env.get("SSL_CERT_FILE", str(bundle))
        return env | own

    def program(self, env: dict[str, str]) -> str:
        return str(self.interpreter or shutil.which("python", path=env["PATH"]) or "python3")

    def activated(self, argv: list[str]) -> list[str]:
        """Some conda packages set their variables in a script."""
        conda = self._conda_prefix()
        if conda and any(conda.glob("etc/conda/activate.d/*.sh")) and os.environ.get("CONDA_PREFIX") != str(conda):
            return ["bash", "-c", _ACTIVATE, "bash", *argv]
        return argv

    def why_it_does_not_run(self, output: str) -> str:
        assert self.interpreter is not None
        built_for = {_machine_of(path) for path in self.interpreter.parent.glob("*python*")} - {
            None,
            os.uname().machine,
        }
        if built_for:
            return f"its Python is built for {built_for.pop()}, and this node is {os.uname().machine}. Build it on one"
        way_out = "Ship a complete one, with `python: current` or conda-pack"
        if "GLIBC_" in output:
            way_out = f"This node has {os.confstr('CS_GNU_LIBC_VERSION')}: build it on a system no newer, or with conda"
        return f"its Python does not run here: {' '.join(output.split())[:1000].removesuffix('.')}. {way_out}"

    def _conda_prefix(self) -> Path | None:
        prefix = self.interpreter and self.interpreter.parent.parent
        return prefix if prefix and (prefix / "conda-meta").is_dir() else None

    def _shims(self, interpreter: Path) -> list[Path]:
        """A folder in which `python` and `python3` are this very interpreter, unless its own is one."""
        names, shims = ("python", "python3"), self._container / "bin"
        if all((other := interpreter.with_name(name)).exists() and other.samefile(interpreter) for name in names):
            return []
        shims.mkdir(exist_ok=True)
        for name in names:  # scripts, because a link would lose a virtual environment
            (shims / name).write_text(f'#!/bin/sh\nexec {shlex.quote(str(interpreter))} "$@"\n')
            (shims / name).chmod(0o755)
        return [shims]

    def _offer_yarnml(self) -> Path:
        here, fallback = self._imports, Path(sys.prefix, YARNML_SOURCE)
        here.mkdir(exist_ok=True)
        if not fallback.exists():  # we run from an installation, whose other packages the task must not get
            fallback = here / "ours"
            fallback.mkdir(exist_ok=True)
            for spec in filter(None, map(find_spec, LENT_PACKAGES)):
                source = Path(next(iter(spec.submodule_search_locations or [str(spec.origin)])))
                (fallback / source.name).unlink(missing_ok=True)
                (fallback / source.name).symlink_to(source)
        (here / "yarnml.py").write_text(_STAND_IN.format(here=str(here), fallback=str(fallback)))
        return fallback


def _machine_of(path: Path) -> str | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        header = file.read(20)
    number = int.from_bytes(header[18:], "little" if header[5:6] == b"\x01" else "big")
    return _MACHINES.get(number, f"machine {number}") if header.startswith(b"\x7fELF") else None
