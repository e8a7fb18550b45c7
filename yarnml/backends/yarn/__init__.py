"""YARN, through skein. No other folder knows of skein."""

import importlib.util
from pathlib import Path

from yarnml.errors import UsageError

# Both JVMs do little but load classes, of which none is a stranger's. Class-data sharing would gain little more.
QUICK_JVM = (
    *("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"),
    *("-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote"),
)


def skein_jar() -> Path:
    return skein_folder() / "java/skein.jar"


def skein_folder() -> Path:
    """Found without importing the package."""
    skein = importlib.util.find_spec("skein")
    if skein is None or not skein.submodule_search_locations:
        raise UsageError("This Python lacks skein. Install yarnml again with pip.")
    return Path(skein.submodule_search_locations[0])
