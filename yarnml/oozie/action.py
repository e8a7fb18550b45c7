"""Inside the shell action: one job for each run of it, however often its launcher starts."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote_plus

from yarnml.client.job import Job
from yarnml.client.schedulers.yarn import YarnScheduler
from yarnml.client.submission import checked, started
from yarnml.errors import UsageError
from yarnml.hadoop.config import HadoopConfig
from yarnml.hadoop.identity import current_user
from yarnml.hadoop.properties import read_properties
from yarnml.history.keys import has_key
from yarnml.oozie import names
from yarnml.oozie.properties import as_properties
from yarnml.progress import Progress
from yarnml.protocol.status import JobStatus
from yarnml.spec.document import read_file
from yarnml.spec.load import Flags

_MOST_CAPTURED_BYTES = 2048  # oozie.action.max.output.data; one more fails the action


def start(run: int, encoded_params: Mapping[str, str], progress: Progress, *, is_service: bool) -> Job:
    if not (file := os.environ.get("OOZIE_ACTION_CONF_XML")):
        raise UsageError("This is for Oozie's shell action alone. `yarnml oozie SPEC` writes a workflow.")
    given = {each.name: each.value for each in read_properties(file)}
    # Under a coordinator the tag is the same for a rerun, which is a new workflow. The key never is.
    tag, key = given["oozie.child.mapreduce.job.tags"], f"oozie:{given['oozie.action.id']}:{run}"
    params = {name: unquote_plus(value) for name, value in encoded_params.items()}
    spec = read_file(Path(names.JOB, names.SPEC), [], Path.cwd())
    job = checked(spec, Flags(params), local=False, tags=[] if is_service else [tag])
    job = replace(job, site=job.site.model_copy(update={"launcher": str(Path(names.LAUNCHER).absolute())}))
    if is_service:  # without Oozie's tag, so that nothing which ends this workflow ends it
        with started(job, progress, local=False, key=f"oozie-service:{job.name}", rerun=True) as service:
            return service

    scheduler = YarnScheduler(HadoopConfig.require())
    for live in scheduler.reports(user=current_user(), include_ended=False, since=None):
        if tag in live.status.tags and not has_key(live.status.tags, key):
            progress.note(f"Killing {live.status.id}, which an earlier run of this action has left.")
            Job(live.status.id, scheduler).kill()
    with started(job, progress, local=False, key=key) as submitted:
        return submitted


def captured_output(status: JobStatus, progress: Progress) -> str:
    values = {
        "id": status.id,
        "state": status.state,
        **{
            f"urls.{role}": ",".join(each.url for each in service.replicas if each.url)
            for role, service in status.services.items()
        },
        **{f"outputs.{name}": url for name, url in status.outputs.items()},
        **{f"metrics.{name}": value for name, value in status.metrics.items()},
    }
    text, left_out = "", 0
    for name, value in values.items():
        if len(text) + len(line := as_properties({name: value})) <= _MOST_CAPTURED_BYTES:
            text += line
        else:
            left_out += 1
    if left_out:
        progress.warn(f"Oozie takes 2 KiB, so {left_out} values are left out. `yarnml status --json` has them all.")
    return text
