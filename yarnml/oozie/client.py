"""yarnml itself, with a Python, for a node that has neither: this installation less all that yarnml does not need."""

import re
import sys
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import yarnml
from yarnml.progress import Progress
from yarnml.shipping.archive import Blob
from yarnml.shipping.python.installation import Installation
from yarnml.shipping.python.layout import of_installation
from yarnml.shipping.python.listing import Listing, list_folder
from yarnml.shipping.python.packing import pack_environment

_PACKAGE = re.compile(r"(lib(?:64)?/python[^/]+/site-packages[^/]*)/([^/]+)(/.*)?")
_UNUSED = re.compile(r"(include|share|etc)/.*|bin/(?!\.?python).*|.*/pyarrow/(include|src|tests)/.*")


def client_archive(extras: Iterable[str], progress: Progress) -> Blob:
    """`extras` are further distributions that a spec needs at submission."""
    python = Installation.of(Path(sys.executable))  # the activated one need not have yarnml's dependencies
    return pack_environment(client_listing(python, extras), python, progress)


def client_listing(python: Installation, extras: Iterable[str]) -> Listing:
    needed = {"yarnml-packages.pth", *_top_level_names(["yarnml", *extras])} - {"yarnml"}
    listing, folders = {}, set()
    for name, entry in of_installation(python, only_python=True).items():
        package = _PACKAGE.fullmatch(name)
        if not _UNUSED.fullmatch(name) and (package is None or package[2] in needed):
            listing[name] = entry
            folders |= {package[1]} if package else set()
    return listing | list_folder(str(Path(yarnml.__file__).parent), f"{min(folders)}/yarnml")  # an editable install too


def _top_level_names(distributions: list[str]) -> set[str]:
    names, seen = set(), set()
    while distributions:
        if (name := canonicalize_name(distributions.pop())) not in seen:
            seen.add(name)
            distribution = metadata.distribution(name)
            names |= {file.parts[0] for file in distribution.files or () if file.suffix != ".pth"}
            needs = map(Requirement, distribution.requires or ())
            distributions += (each.name for each in needs if not each.marker or each.marker.evaluate({"extra": ""}))
    return names
