"""A connection to a cluster, and what can be asked of it."""

import json
import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Literal

from airflow.sdk import BaseHook

from yarnml.airflow.command import Command, Document
from yarnml.errors import ClusterError, UsageError, suggestion
from yarnml.hadoop.identity import KEYTAB, PRINCIPAL, PROXY_USER

_VARIABLES = {
    "hadoop_conf_dir": "HADOOP_CONF_DIR",
    "hadoop_home": "HADOOP_HOME",
    "java_home": "JAVA_HOME",
    "keytab": KEYTAB,
    "principal": PRINCIPAL,
    "proxy_user": PROXY_USER,
}


class YarnmlHook(BaseHook):
    """With no connection, it uses the cluster and the credentials of Airflow's own environment."""

    conn_name_attr = "yarnml_conn_id"
    default_conn_name = "yarnml_default"
    conn_type = "yarnml"
    hook_name = "yarnml"

    def __init__(self, yarnml_conn_id: str | None = None) -> None:
        super().__init__()
        self.yarnml_conn_id = yarnml_conn_id

    @classmethod
    def get_ui_field_behaviour(cls) -> dict[str, Any]:
        example = {"hadoop_conf_dir": "/etc/hadoop/conf", "principal": "ml@EXAMPLE.COM", "keytab": "/etc/ml.keytab"}
        hidden = ["host", "schema", "login", "password", "port"]
        return {"hidden_fields": hidden, "relabeling": {}, "placeholders": {"extra": json.dumps(example)}}

    def test_connection(self) -> tuple[bool, str]:
        try:
            return True, f"YARN answers, and has {len(self.live_jobs())} live jobs of this user."
        except (ClusterError, UsageError) as error:
            return False, str(error)

    def submit(
        self,
        spec: str | os.PathLike[str] | Mapping[str, object],
        *,
        params: Mapping[str, object] | None = None,
        overrides: Mapping[str, object] | None = None,
        env: Mapping[str, object] | None = None,
        key: str | None = None,
        rerun: bool = False,
        keep: bool = False,
        tags: Sequence[str] = (),
        folder: str | None = None,
    ) -> Document:
        """Returns the job's document without waiting. A relative path starts from `folder`."""
        flags = [f"--tag={tag}" for tag in tags] + [f"--key={key}"] * (key is not None)
        flags += ["--rerun"] * rerun + ["--keep"] * keep
        for flag, values in (("param", params), ("set", overrides), ("env", env)):
            flags += (f"--{flag}={name}={_as_text(value)}" for name, value in (values or {}).items())
        if isinstance(spec, Mapping):
            return self._command.tell("submit", "--detach", *flags, "-", stdin=_as_text(dict(spec)), folder=folder)
        return self._command.tell("submit", "--detach", *flags, os.path.join(folder or ".", spec))  # noqa: PTH118

    def status(self, job_id: str) -> Document:
        return self._command.ask("status", job_id)

    def wait(self, job_id: str, *, until: Literal["end", "serving"] = "end") -> Document:
        """Puts the job's logs and its verdict into the task's log. A wait in vain for a service raises."""
        if until == "serving":  # its logs may be those of months
            return self._command.tell("wait", job_id, "--until=serving", must_succeed=True)
        self._command.show("logs", "--follow", job_id)
        return self._command.tell("wait", job_id)

    def kill(self, job_id: str) -> Document:
        try:
            return self._command.ask("kill", job_id)
        except ClusterError as error:
            raise ClusterError(f"{job_id} may still be running: end it with `yarnml kill {job_id}`. {error}") from None

    def interrupt(self) -> None:
        """Ends a submission that is under way, and with it the job."""
        self._command.interrupt()

    def live_jobs(self) -> list[Document]:
        return list(self._command.ask("list")["jobs"])

    @cached_property
    def _command(self) -> Command:
        extra = dict(self.get_connection(self.yarnml_conn_id).extra_dejson) if self.yarnml_conn_id else {}
        variables = {str(name): str(value) for name, value in extra.pop("env", {}).items()}
        for field, value in extra.items():
            if field not in _VARIABLES:
                advice = suggestion(field, [*_VARIABLES, "env"])
                raise UsageError(f'The connection {self.yarnml_conn_id} has no field "{field}"; {advice}')
            variables |= {_VARIABLES[field]: str(value)} if value else {}
        return Command(variables, lambda line: self.log.info("%s", line))


def _as_text(value: object) -> str:
    return json.dumps(value, default=str) if isinstance(value, dict | list | bool | None) else str(value)
