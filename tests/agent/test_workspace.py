import subprocess
import sys

import pytest

from yarnml.agent.workspace import Workspace
from yarnml.protocol.messages import Run, Start
from yarnml.protocol.ports import PortUse

LONGEST = (128 << 10) - len("TF_CONFIG=\0")
PRINT = "import os, yarnml.protocol.variables as v; print(os.environ['TF_CONFIG'][0], len(v.whole('TF_CONFIG')))"


@pytest.mark.parametrize(("length", "first"), [(LONGEST, "x"), (LONGEST + 1, "@")])
def test_a_list_that_linux_would_refuse_as_a_variable_comes_in_a_file(tmp_path, length, first):
    workspace, run = Workspace(tmp_path), Run("worker:0", 1, 0, 1)
    workspace.run_folder(run).mkdir(parents=True)
    start = Start(run, ["train"], {"TF_CONFIG": "x" * length}, [], [{}], PortUse.OWN, split_gpus=False)
    env = workspace.environment(start, local_rank=0)
    assert subprocess.check_output([sys.executable, "-c", PRINT], env=env, text=True) == f"{first} {length}\n"
