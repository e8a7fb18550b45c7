"""Which files make an environment that runs from any folder on any node, and where each goes."""

import os
import re
import shlex
from pathlib import Path

from yarnml.shipping.archive import Content, Link
from yarnml.shipping.python import editables
from yarnml.shipping.python.installation import Installation, ask
from yarnml.shipping.python.listing import Listing, as_file, list_folder

REAL_INTERPRETER = "bin/.python"
LIBRARIES = "lib"

Packages = dict[str, Path]  # the folders that pip installs into, in the order of search, by their names in the archive

_UNUSED_IN_STANDARD_LIBRARY = ("site-packages", "dist-packages", "test", "idlelib", "turtledemo", "EXTERNALLY-MANAGED")
# The second form is what pip writes for a path that is long or holds a space.
_SHEBANG = re.compile(rb"#!/\S*/python[\d.]*( .*)?\n|#!/bin/sh\n'''exec' .*/python[\d.]*['\"]? .*\n' ?'''.*\n")

# With `exec -a`, Python takes this script for itself, so that its children start through it too.
_STANDALONE = f"""\
#!/bin/bash
home=$(cd "${{0%/*}}/.." && pwd -P)
libraries=$home/{LIBRARIES}
[[ :$LD_LIBRARY_PATH: = *:"$libraries":* ]] || export LD_LIBRARY_PATH=$libraries${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}
PYTHONNOUSERSITE=1 exec -a "$home/bin/python" "$home/{REAL_INTERPRETER}" "$@"
"""
_BORROWED = """\
#!/bin/bash
interpreter={interpreter}
[ -x "$interpreter" ] || {{ echo "it links to $interpreter, which this node lacks" >&2; exit 127; }}
exec -a "$0" "$interpreter" "$@"
"""
_ADD_EDITABLES = 'import os, sys; sys.path.extend(filter(None, [os.environ.get("YARNML_EDITABLES")]))\n'


def of_installation(python: Installation, *, only_python: bool = False) -> Listing:
    """`only_python` leaves out the other programs and libraries of a conda environment, such as MKL and CUDA."""
    listing, packages = _conda(python) if python.is_conda and not only_python else _standalone(python)
    for name in [name for name in listing if name.rpartition("/")[0] in packages]:
        if editables.HOOK.fullmatch(name.rpartition("/")[2]):
            del listing[name]
        elif name.endswith(".pth") and isinstance(listing[name], tuple):
            listing |= _relocated_path_file(name, packages)
    listing[f"{next(iter(packages))}/yarnml-editables.pth"] = Content(_ADD_EDITABLES.encode())
    return listing


def _relocated_path_file(name: str, packages: Packages) -> Listing:
    """With the zips and eggs that it names. A path to the outside would find whatever the node has there."""
    here, _, file = name.rpartition("/")
    listing: Listing = {}
    lines = []
    for line in os.fsdecode((packages[here] / file).read_bytes()).removeprefix("\ufeff").splitlines():
        if not line.strip() or line.startswith(("#", "import ", "import\t")):
            lines.append(line)
            continue
        target = Path(os.path.normpath(packages[here] / line.rstrip()))
        places = (
            f"{shipped}/{path.relative_to(folder)}"
            for path in (target, target.resolve())
            for shipped, folder in packages.items()
            if path.is_relative_to(folder)
        )
        if place := next(places, None):
            lines.append(os.path.relpath(place, here))
        elif target.is_file():  # a folder goes with the editable packages
            lines.append(f"{file}.d/{len(listing)}/{target.name}")
            listing[f"{here}/{lines[-1]}"] = as_file(target)
    return listing | {name: Content(os.fsencode("".join(f"{line}\n" for line in lines)))}


def of_unpacked_archive(prefix: Path) -> tuple[Listing, list[str]]:
    """As its maker laid it out, and the links that are left out because they would bring this machine's files along.

    An interpreter that is a link to the outside stays the node's to supply.
    """
    outside: list[str] = []
    listing = list_folder(str(prefix), "", instead_of_following=outside.append)
    for path in prefix.glob("bin/python*"):
        if path.is_symlink() and not (target := _last_link_inside(path, prefix)).is_relative_to(prefix):
            script = _BORROWED.format(interpreter=shlex.quote(str(target)))
            listing[f"bin/{path.name}"] = Content(script.encode(), mode=0o755)
    return listing, sorted(name for name in outside if name not in listing)


def _last_link_inside(path: Path, prefix: Path) -> Path:
    for _ in range(40):
        if path.is_symlink() and path.is_relative_to(prefix):
            path = Path(os.path.normpath(path.parent / path.readlink()))
    return path


def _conda(python: Installation) -> tuple[Listing, Packages]:
    """Its programs find their libraries by relative paths, so it goes as it is."""
    prefix = Path(python.prefix).resolve()
    listing = list_folder(str(prefix), "", skip=("pkgs", "envs", "conda-bld", "conda-meta"))
    listing["conda-meta/history"] = Content(b"")
    return listing, {
        folder.relative_to(prefix).as_posix(): folder for folder in python.packages if folder.is_relative_to(prefix)
    }


def _standalone(python: Installation) -> tuple[Listing, Packages]:
    """The interpreter that the environment borrows, and the environment's packages installed straight into it."""
    standard = Path(python.standard_library)
    library = f"{python.library_folder}/{standard.name}"
    unused = (*_UNUSED_IN_STANDARD_LIBRARY, *(path.name for path in standard.glob("config-*")))
    listing = list_folder(str(standard), library, skip=unused)
    for extensions in (entry for entry in python.search_path if entry.endswith("lib-dynload") and Path(entry).is_dir()):
        listing |= list_folder(extensions, f"{library}/lib-dynload")
    if Path(python.headers).is_dir():  # torch.compile and Triton build against them
        listing |= list_folder(python.headers, f"include/{Path(python.headers).name}")
    if python.is_virtual:
        # Wheels put files here too, as MKL's do its libraries.
        for folder in filter(Path.is_dir, (Path(python.prefix, name) for name in ("share", "etc", LIBRARIES))):
            listing |= list_folder(str(folder), folder.name, skip=[standard.name])
    listing |= _scripts(python)
    listing[REAL_INTERPRETER] = as_file(Path(python.binary))
    listing["bin/python"] = Content(_STANDALONE.encode(), mode=0o755)
    listing |= dict.fromkeys(("bin/python3", f"bin/{standard.name}"), Link("python"))

    folders = python.packages or [standard / "site-packages"]
    packages = {f"lib/{standard.name}/site-packages{f'-{n}' if n else ''}": path for n, path in enumerate(folders)}
    for name, folder in packages.items():
        listing |= list_folder(str(folder), name) if folder.is_dir() else {}
    # Debian's Python, for one, does not look in site-packages unless it is in a virtual environment.
    searched = ask(Path(python.binary), "import site; print(site.getsitepackages(['/'])[0])").split()[-1].lstrip("/")
    additions = (
        f"import site, sys; site.addsitedir(sys.prefix + '/{name}')\n" for name in packages if name != searched
    )
    listing[f"{searched}/yarnml-packages.pth"] = Content("".join(additions).encode())
    return listing, packages


def _scripts(python: Installation) -> Listing:
    """Those of every installation whose packages it sees. Of a folder like /usr/bin, only those that are Python's."""
    own = Path(python.scripts).resolve()
    beside_packages = (Path(os.path.normpath(folder / "../../../bin")) for folder in reversed(python.packages))
    return {
        f"bin/{path.name}": as_file(path)
        for folder in (*(each for each in beside_packages if each != own), own)
        for path in folder.glob("*")
        if path.is_file() and not path.name.lower().startswith(("python", "activate"))
        if (python.is_virtual and folder == own) or python_shebang(path)
    }


def python_shebang(path: Path) -> int:
    """The length of the lines with which this script names a Python by its path, or 0."""
    if not os.access(path, os.R_OK):
        return 0
    with path.open("rb") as file:
        match = _SHEBANG.match(file.read(2048))
    return match.end() if match else 0
