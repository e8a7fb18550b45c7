"""Where yarnml keeps things on the submitter's machine."""

import os
import re
from pathlib import Path


def _xdg(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / default) / "yarnml"


def cache() -> Path:
    """What can be rebuilt: jars, launcher bundles, the default sandbox."""
    return _xdg("XDG_CACHE_HOME", ".cache")


def data_cache() -> Path:
    """Blocks of inputs with `cache: node`, where there is no NodeManager to give them a place."""
    return cache() / "data"


def config() -> Path:
    return _xdg("XDG_CONFIG_HOME", ".config")


def local_jobs() -> Path:
    """The records and logs of jobs that ran under --local."""
    return _xdg("XDG_STATE_HOME", ".local/state") / "jobs"


def sandbox() -> Path:
    if chosen := os.environ.get("YARNML_SANDBOX"):
        return Path(chosen).expanduser().absolute()
    usual = (cache() / "sandbox").expanduser().absolute()
    return Path(f"/var/tmp/yarnml-sandbox-{os.geteuid()}") if unfit_character(usual) else usual


def unfit_character(path: Path) -> str | None:
    """YARN and skein put a sandbox's paths into shell commands and comma-separated lists as they are."""
    return odd[0] if (odd := re.search(r"[^A-Za-z0-9_./+@-]", str(path))) else None


def is_own(path: Path) -> bool:
    """In a folder that all may write to, another user can have taken the name."""
    try:
        return path.lstat().st_uid == os.geteuid()
    except OSError:
        return False
