"""A workflow's folder, which needs nothing of the machine that wrote it."""

import re
import shutil
import tempfile
from pathlib import Path

from yarnml.client.sending.yarn import file_systems_of, launcher_of
from yarnml.errors import SpecError, UsageError
from yarnml.hadoop.config import HadoopConfig
from yarnml.hadoop.identity import current_user
from yarnml.oozie import names
from yarnml.oozie.client import client_archive
from yarnml.oozie.relocation import relocate
from yarnml.oozie.workflow import FILE_SYSTEMS, HADOOP_CONF_DIR, job_properties, workflow_xml
from yarnml.progress import Progress
from yarnml.shipping import cache
from yarnml.shipping.archive import Blob, pack
from yarnml.spec.resolved import ResolvedSpec

_SCRIPT = f"""\
#!/bin/sh
[ "$YARNML_HADOOP_CONF_DIR" = inherit ] || HADOOP_CONF_DIR=$YARNML_HADOOP_CONF_DIR
export HADOOP_CONF_DIR="${{HADOOP_CONF_DIR:-/etc/hadoop/conf}}"
export XDG_CACHE_HOME="$PWD/cache" XDG_CONFIG_HOME="$PWD/config" YARNML_CONF_DIR="$PWD/{names.JOB}"
# YARN could unpack it, but may then fork a chmod for each of its files.
mkdir {names.CLIENT} && tar -xzf {names.CLIENT}.tar.gz -C {names.CLIENT} || exit
exec {names.CLIENT}/bin/python -E -m yarnml oozie-action "$@"
"""


def write_folder(job: ResolvedSpec, folder: Path, progress: Progress, until: str) -> str:
    """It appears whole or not at all. Returns where on HDFS job.properties expects it."""
    if folder.exists() and any(folder.iterdir()):
        raise UsageError(f"{folder} holds files already. Remove it, or name another folder.")
    config = HadoopConfig.require()
    if folder.resolve() == Path.cwd():
        raise UsageError("The workflow's folder is made anew, so it cannot be the current one. Name another with -o.")
    cluster = _cluster_properties(job, config)
    if taken := sorted(cluster.keys() & job.params.keys()):
        raise SpecError(job.problem(("params", name), "is the workflow's own property; rename it") for name in taken)
    name = re.sub(r"[^\w-]", "_", job.name)
    destination = f"{config.home(current_user())}/workflows/{name}"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with (
        cache.keeping(),
        tempfile.TemporaryDirectory(prefix="yarnml-") as scratch,
        tempfile.TemporaryDirectory(dir=folder.parent, prefix=".yarnml-") as beside,
    ):
        (draft := Path(beside, "workflow")).mkdir()
        for each in (draft, draft.parent):  # it may well lie in the job's code
            (each / ".yarnmlignore").write_text("*\n")
        relocated = relocate(job, Path(scratch), progress)
        pack(relocated.members, draft / f"{names.JOB}.tar.gz", "the job", progress)
        extras = ["s3fs"] * any(each.path.startswith("s3") for each in job.spec.inputs.values())
        shutil.copyfile(client_archive(extras, progress).path, draft / f"{names.CLIENT}.tar.gz")
        for file, path in relocated.pythons.items():
            shutil.copyfile(path, draft / file)
        launcher = launcher_of(job, progress)
        if isinstance(launcher, Blob):
            shutil.copyfile(launcher.path, draft / names.LAUNCHER)
        (draft / names.SCRIPT).write_text(_SCRIPT)

        source = names.LAUNCHER if isinstance(launcher, Blob) else f"{launcher}#{names.LAUNCHER}"
        declared = {name: job.spec.params[name] for name in job.params}
        defaults = {**cluster, **declared, **dict.fromkeys(relocated.private)}
        files = [names.SCRIPT, f"{names.CLIENT}.tar.gz", source, *relocated.pythons]
        (draft / "workflow.xml").write_bytes(workflow_xml(job, defaults, files, relocated.private, until))
        given = {name: value for name, value in job.params.items() if value != declared[name]}
        (draft / "job.properties").write_text(job_properties(destination, given, relocated.private))
        draft.replace(folder)
    return destination


def _cluster_properties(job: ResolvedSpec, config: HadoopConfig) -> dict[str, str]:
    return {
        "nameNode": config.default_file_system,
        "resourceManager": config.resource_manager_addresses()[0],
        FILE_SYSTEMS: ",".join(file_systems_of(job, config)),
        HADOOP_CONF_DIR: "inherit",  # Oozie refuses an empty variable
    }
