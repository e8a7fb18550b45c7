"""Running what `yarnml init` writes."""

import tempfile
from pathlib import Path

from tests.support.examples import NO_DNS


def assert_template_trains(yarnml, framework, *options):
    with tempfile.TemporaryDirectory() as folder:
        yarnml("init", framework, f"{folder}/job")
        flags = ("--local", NO_DNS, f"--set=outputs.model={folder}/model", *options)
        result = yarnml("submit", f"{folder}/job/spec.yaml", *flags)
        said = sorted(line.partition("] ")[2] for line in result.stdout.splitlines() if "has learnt" in line)
        assert said == [f"Rank {rank} of 2 has learnt y = 2.00x + 1.00" for rank in (0, 1)]
        assert [file.stem for file in Path(folder, "model").iterdir()] == ["model"]
        assert yarnml.json("status", result.job_id)["metrics"]["loss"] < 1e-4
