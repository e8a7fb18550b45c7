"""A task that is one job, however often Airflow tries it."""

import hashlib
import os
import time
from collections.abc import Mapping
from datetime import timedelta
from functools import cached_property
from typing import Any, Literal

from airflow.sdk import BaseOperator, BaseOperatorLink, Context
from airflow.sdk.configuration import conf
from airflow.sdk.exceptions import TaskDeferralError, TaskDeferralTimeout
from airflow.sdk.execution_time.xcom import XCom

from yarnml.airflow.command import Document
from yarnml.airflow.hook import YarnmlHook
from yarnml.airflow.outcome import is_worth_a_look, lacks_a_service, result_of, service_of
from yarnml.airflow.trigger import YarnmlTrigger
from yarnml.errors import ClusterError, UsageError


class YarnLink(BaseOperatorLink):
    name = "YARN"
    xcom_key = "url"  # where Airflow's pages look, so that the link is there while the job runs

    def get_link(self, operator: BaseOperator, *, ti_key: Any) -> str:
        return str(XCom.get_value(ti_key=ti_key, key=self.xcom_key) or "")


class YarnmlOperator(BaseOperator):
    """Runs a spec: a file, whose path may start from the DAG's folder, or a mapping.

    `parameters`, `overrides` and `env` are the command line's -p, --set and -e. (`params` is Airflow's own.)
    With `until="serving"` the job is a service, which outlives the task and is shared by all its runs.
    """

    template_fields = ("spec", "parameters", "overrides", "env")
    operator_extra_links = (YarnLink(),)

    def __init__(
        self,
        *,
        spec: str | os.PathLike[str] | Mapping[str, object],
        parameters: Mapping[str, object] | None = None,
        overrides: Mapping[str, object] | None = None,
        env: Mapping[str, object] | None = None,
        until: Literal["end", "serving"] = "end",
        yarnml_conn_id: str | None = None,
        deferrable: bool = False,
        poll_interval: float = 30,
        **kwargs: Any,
    ) -> None:
        super().__init__(**{"multiple_outputs": True, **kwargs})
        if until not in ("end", "serving"):
            raise UsageError(f'`until` is "end" or "serving", and not "{until}".')
        self.until = until
        self.spec = os.fspath(spec) if isinstance(spec, os.PathLike) else spec
        self.parameters, self.overrides, self.env = parameters, overrides, env
        self.yarnml_conn_id, self.deferrable, self.poll_interval = yarnml_conn_id, deferrable, poll_interval
        self._job_id: str | None = None
        self._tag: str | None = None

    @cached_property
    def hook(self) -> YarnmlHook:
        return YarnmlHook(self.yarnml_conn_id)

    def execute(self, context: Context) -> Document:
        began, task = time.monotonic(), context["ti"]
        deployment = conf.get("api", "base_url", fallback="")  # two may share a Hadoop user, and their DAGs
        flags: Any = {"params": self.parameters, "overrides": self.overrides, "env": self.env}
        if self.until == "serving":
            key = f"airflow-service:{_digest(deployment, task.dag_id, task.task_id, task.map_index)}"
            flags |= {"key": key, "rerun": True, "keep": True}
        else:
            tag = self._claim_tag(deployment, context)
            flags |= {"key": tag, "tags": [tag]}
        job = self.hook.submit(self.spec, **flags, folder=str(context["dag"].folder))
        self._job_id = job["id"]
        self.log.info("The job is %s: %s", job["id"], job["links"].get("yarn", "YARN has forgotten it"))
        task.xcom_push("id", job["id"])
        task.xcom_push(YarnLink.xcom_key, job["links"].get("yarn", ""))
        if self.deferrable and not is_worth_a_look(job, self.until):
            left = self.execution_timeout and self.execution_timeout - timedelta(seconds=time.monotonic() - began)
            trigger = YarnmlTrigger(job["id"], self.yarnml_conn_id, self.poll_interval, self.until == "end", self.until)
            self.defer(trigger=trigger, method_name="conclude", timeout=left)
        return self.conclude(context, job["id"])

    def conclude(self, context: Context, event: str) -> Document:
        self._job_id = event
        if self.until == "serving":
            return self._wait_until_serving(event)
        try:
            return result_of(self.hook.wait(event))
        except ClusterError:
            self._leave_or_kill(context)
            raise

    def resume_execution(self, next_method: str, next_kwargs: dict[str, Any] | None, context: Context) -> Any:
        """Airflow calls no on_kill when a trigger times out or fails."""
        self._job_id = context["ti"].xcom_pull(self.task_id, key="id", map_indexes=context["ti"].map_index)
        try:
            return super().resume_execution(next_method, next_kwargs, context)
        except TaskDeferralTimeout:
            self.on_kill()
            raise
        except TaskDeferralError:
            self._leave_or_kill(context)
            raise

    def _wait_until_serving(self, job_id: str) -> Document:
        try:
            return service_of(self.hook.wait(job_id, until="serving"))
        except ClusterError:
            if lacks_a_service(self.hook.status(job_id)):  # no task would ever wait for it, or kill it
                self.hook.kill(job_id)
            raise

    def _claim_tag(self, deployment: str, context: Context) -> str:
        task = context["ti"]
        instance = f"airflow:{_digest(deployment, task.dag_id, task.task_id, task.run_id, task.map_index)}:"
        # A retry leaves both as they are. Clearing raises the first, and a run that is made anew has another second.
        self._tag = tag = instance + _digest(task.max_tries, context["dag_run"].start_date)
        for live in self.hook.live_jobs():
            if tag not in live["tags"] and any(each.startswith(instance) for each in live["tags"]):
                self.log.info("Killing %s, which is from before this task was cleared", live["id"])
                self.hook.kill(live["id"])
        return tag

    def _leave_or_kill(self, context: Context) -> None:
        if context["ti"].try_number <= context["ti"].max_tries:
            self.log.warning("%s may still be running. The next try attaches to it.", self._job_id)
        else:
            self.on_kill()

    def on_kill(self) -> None:
        """Raises nothing, so that the task still ends for the reason that it was ended for."""
        try:
            if self.until == "serving":
                self.hook.interrupt()
                self.log.warning("The service is left running. `yarnml stop %s` ends it.", self._job_id or "ID")
            elif self._job_id:
                self.hook.kill(self._job_id)
            elif self._tag:  # an earlier try's job may be running, though this one has not found it yet
                self.hook.interrupt()
                for live in self.hook.live_jobs():
                    if self._tag in live["tags"]:
                        self.hook.kill(live["id"])
        except ClusterError as error:
            self.log.error("%s", error)


def _digest(*facts: object) -> str:
    return hashlib.sha256(repr(list(map(str, facts))).encode()).hexdigest()[:20]
