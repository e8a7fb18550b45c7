"""Which files of a folder are shipped."""

import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from yarnml.errors import UsageError
from yarnml.protocol.units import format_memory

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

MOST_BYTES = 512 << 20
MOST_FILES = 50_000

_IGNORE_FILES = (".gitignore", ".yarnmlignore")  # the later has the last word
_KEYTAB_STARTS = (b"\x05\x01\x00\x00", b"\x05\x02\x00\x00")


@dataclass(frozen=True)
class _Rules:
    folder: Path
    patterns: "GitIgnoreSpec"

    def verdict(self, path: Path, is_folder: bool) -> bool | None:
        """True to ignore, False to keep, None if no pattern fits."""
        return self.patterns.check_file(path.relative_to(self.folder).as_posix() + "/" * is_folder).include


def code_files(folder: Path, secret_files: Collection[Path]) -> dict[str, Path]:
    """Files and folders by their relative names, less what is ignored and what is never code."""
    folder = folder.resolve()
    return _bounded(folder, _inherited_rules(folder), _IGNORE_FILES, {path.resolve() for path in secret_files})


def package_files(folder: Path, secret_files: Collection[Path]) -> dict[str, Path]:
    """For a Python package's folder, where git ignores the very extension modules that it needs."""
    return _bounded(folder.resolve(), [], (".yarnmlignore",), {path.resolve() for path in secret_files})


def _bounded(folder: Path, rules: list[_Rules], ignore_files: tuple[str, ...], secrets: set[Path]) -> dict[str, Path]:
    members: dict[str, Path] = {}
    sizes: dict[str, int] = {}
    total = 0
    for path in _walk(folder, rules, ignore_files, (folder,)):
        if path.is_file() and (path.resolve() in secrets or _is_keytab(path)):
            continue
        name = path.relative_to(folder).as_posix()
        members[name], size, top = path, path.stat().st_size * path.is_file(), name.partition("/")[0]
        sizes[top], total = sizes.get(top, 0) + size, total + size
        if total > MOST_BYTES or len(members) > MOST_FILES:
            largest = sorted(sizes, key=lambda top: -sizes[top])[:3]
            raise UsageError(
                f"{folder} holds more than code may ({format_memory(MOST_BYTES >> 20)} or {MOST_FILES} files); the "
                f"largest so far: {', '.join(f'{top} ({format_memory(sizes[top] / 2**20)})' for top in largest)}. "
                "List what tasks do not need in .yarnmlignore, and ship large files with `files` or from HDFS."
            )
    return members


def all_files(folder: Path) -> dict[str, Path]:
    """For a folder named under `files`, which is shipped as it is."""
    return {path.relative_to(folder).as_posix(): path for path in _walk(folder, None, (), (folder.resolve(),))}


def refuse_secrets_in(source: Path, secret_files: Collection[Path]) -> None:
    for secret in secret_files:
        if secret.resolve().is_relative_to(source.resolve()):
            raise UsageError(
                f"it would ship {secret}, which the spec names as a secret or a keytab; keep that elsewhere"
            )


def _walk(
    folder: Path, rules: list[_Rules] | None, ignore_files: tuple[str, ...], ancestors: tuple[Path, ...]
) -> Iterator[Path]:
    if rules is not None:
        rules = [*rules, *_rules_in(folder, ignore_files)]
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        raise UsageError(f"Cannot list {folder}: {error.strerror}. Fix that, or list it in .yarnmlignore.") from None
    for path in entries:
        is_folder = path.is_dir()
        if rules is not None and (_is_never_code(path) or _is_ignored(path, is_folder, rules)):
            continue
        if not path.exists():
            raise UsageError(f"{path} is a link that leads nowhere. Remove it, or list it in .yarnmlignore.")
        if is_folder and path.resolve() in ancestors:
            raise UsageError(f"{path} is a link to a folder that holds it. Remove it, or list it in .yarnmlignore.")
        if is_folder or path.is_file():
            yield path
        if is_folder:
            yield from _walk(path, rules, ignore_files, (*ancestors, path.resolve()))


def _is_ignored(path: Path, is_folder: bool, rules: list[_Rules]) -> bool:
    verdicts = (each.verdict(path, is_folder) for each in reversed(rules))
    return next((verdict for verdict in verdicts if verdict is not None), False)


def _is_never_code(path: Path) -> bool:
    names = {path.name.lower(), Path(os.path.realpath(path)).name.lower()}
    if any(
        name in (".git", ".env", "__pycache__") or name.startswith(".env.") or name.endswith(".keytab")
        for name in names
    ):
        return True
    return any(os.access(path / sign, os.F_OK) for sign in ("pyvenv.cfg", "conda-meta"))  # `python` ships those


def _is_keytab(path: Path) -> bool:
    if not os.access(path, os.R_OK):
        return False  # packing will say so
    with path.open("rb") as file:
        return file.read(4) in _KEYTAB_STARTS


def _inherited_rules(folder: Path) -> list[_Rules]:
    """Those of the folders above, up to the root of the git repository."""
    lineage = [folder, *folder.parents]
    depth = next((depth for depth, parent in enumerate(lineage) if (parent / ".git").exists()), 0)
    rules = [each for parent in reversed(lineage[1 : depth + 1]) for each in _rules_in(parent, _IGNORE_FILES)]
    # Whoever names an ignored folder as code means it, and would otherwise ship nothing.
    return [each for each in rules if not each.verdict(folder, is_folder=True)]


def _rules_in(folder: Path, ignore_files: tuple[str, ...]) -> Iterator[_Rules]:
    for path in (folder / name for name in ignore_files):
        if path.is_file():
            try:
                data = path.read_bytes()
                text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig", "replace")
                from pathspec import GitIgnoreSpec  # slow to import, and many jobs have no such file

                yield _Rules(folder, GitIgnoreSpec.from_lines(text.splitlines()))
            except (OSError, ValueError) as error:
                raise UsageError(f"Cannot use {path}: {error}. Correct it.") from None
