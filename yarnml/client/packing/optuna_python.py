"""Which Python runs Optuna for a search."""

import subprocess
import sys
from pathlib import Path

from yarnml.errors import UsageError

_FIND = "import importlib.util as u, sys; print(*(name for name in sys.argv[1:] if not u.find_spec(name)))"
_ANSWER_SECONDS = 60


def require_optuna(interpreters: list[Path], sampler: str) -> Path:
    """The first of these that has what the sampler needs."""
    needed = ["optuna", *(["scipy", "torch"] if sampler == "gp" else [])]
    lacks: dict[Path, list[str]] = {}
    for interpreter in interpreters:
        command = [str(interpreter), "-c", _FIND, *needed]
        try:
            found = subprocess.run(command, capture_output=True, text=True, timeout=_ANSWER_SECONDS)
        except (OSError, subprocess.TimeoutExpired):  # it may well run on the nodes, and if not they will say why
            return interpreter
        lacks[interpreter] = [name for name in found.stdout.split() if name in needed]
        if not lacks[interpreter]:
            return interpreter
    interpreter, missing = next(iter(lacks.items()))
    extra = " (the extra yarnml[tune] has Optuna)" if str(interpreter) == sys.executable else ""
    raise UsageError(
        f"a search with the {sampler} sampler needs {' and '.join(missing)}, which {interpreter} lacks; "
        f"run `pip install {' '.join(missing)}`{extra}, or set tune.python to an environment that has it"
    )
