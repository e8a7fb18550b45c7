"""Shipping a conda environment of over 1 GB, beside conda-pack. Needs micromamba."""

import json
import os
import shutil
import sys
import time
from pathlib import Path

from benchmarks.harness import Table, interleaved, run, sandbox
from yarnml.progress import Progress
from yarnml.shipping.python import conda

REPEATS = 3
ENVIRONMENT = "channels: [conda-forge]\ndependencies: [python=3.11, pytorch=*=cpu_generic*, numpy, pip]"

# What a submission does about its Python, and nothing else. The peak is that of this process or of its largest child.
RESOLVE = """\
import json, pathlib, resource, sys, tempfile, time
from yarnml.client.packing.environments import Environments
from yarnml.client.validation import validate
from yarnml.progress import Progress
from yarnml.spec.load import Flags
job, began = validate(sys.argv[1], Flags()), time.perf_counter()
with tempfile.TemporaryDirectory() as scratch:
    archive = Environments(job, pathlib.Path(scratch), Progress(), ship=True).resolve(*job.python_of("worker")).archive
peak = max(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
print(json.dumps({"seconds": time.perf_counter() - began, "mib": peak / 1024, "mb": archive.size / 1e6}))
"""


def main() -> None:
    with sandbox() as scratch:
        (scratch / "torch.yml").write_text(ENVIRONMENT)
        prefix = conda.prefix_of("torch.yml", scratch / "torch.yml", Progress())
        size = sum(path.stat().st_size for path in prefix.rglob("*") if path.is_file() and not path.is_symlink())
        assert size >= 1e9, size
        spec = scratch / "job/spec.json"
        spec.parent.mkdir()
        spec.write_text(json.dumps({"code": ".", "command": "true", "python": {"conda": str(prefix)}}))
        os.environ["XDG_CACHE_HOME"] = str(scratch / "cache")

        def unchanged() -> dict[str, float]:
            return json.loads(run(sys.executable, "-c", RESOLVE, spec))

        def first_pack() -> dict[str, float]:
            shutil.rmtree(scratch / "cache", ignore_errors=True)
            return unchanged()

        def conda_pack() -> dict[str, float]:
            began, target = time.perf_counter(), scratch / "packed.tar.gz"
            run(Path(sys.executable).with_name("conda-pack"), "--quiet", "--force", "-p", prefix, "-o", target)
            return {"seconds": time.perf_counter() - began, "mb": target.stat().st_size / 1e6}

        samples = interleaved({"first": first_pack, "again": unchanged, "conda-pack": conda_pack}, REPEATS)
        run("yarnml", "submit", "--detach", spec)
        (spec.parent / "train.py").write_text("changed")
        uploads = [each["what"] for each in json.loads(run("yarnml", "submit", "--dry-run", "--json", spec))["uploads"]]

    table, first, theirs = Table(), samples["first"], samples["conda-pack"]
    table.compare(f"First pack of {size / 1e9:.2f} GB", first["seconds"], theirs["seconds"], most=0.5)
    table.compare("The archive's size", first["mb"], theirs["mb"], most=None, unit="MB")
    table.bound("Its peak memory", first["mib"], most=300, unit="MiB")
    table.bound("Deciding that it is unchanged", samples["again"]["seconds"], most=1, unit="s")
    print(f"\nA second submission uploads: {', '.join(uploads)}.")
    sys.exit(table.missed or uploads != ["the code"])


if __name__ == "__main__":
    main()
