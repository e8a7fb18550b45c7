"""The frameworks as TonY starts them: its variables, roles of any name, and one process in a container."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from yarnml.errors import Key
from yarnml.frameworks.base import Framework, Layout, Member, RoleOutline, Variables, as_text
from yarnml.frameworks.horovod import Horovod
from yarnml.frameworks.mxnet import MXNet
from yarnml.frameworks.pytorch import PyTorch
from yarnml.frameworks.tensorflow import tf_config
from yarnml.protocol.ports import PortUse
from yarnml.protocol.roles import Kind

if TYPE_CHECKING:
    from yarnml.protocol.plan import JobPlan, RolePlan

AM = "am"  # the role for what TonY runs in its ApplicationMaster: preprocessing, or a job with no roles
TENSORBOARD = "tensorboard"

_BASH = "/bin/bash"  # as YARN names it. A job's own PATH may lead to none
# libhdfs needs the class path with its wildcards expanded.
_PRELUDE = """\
unset MALLOC_ARENA_MAX
hadoop=${HADOOP_HDFS_HOME:-$HADOOP_HOME}/bin/hadoop
if [ -z "${SKIP_HADOOP_PATH+set}" ] && [ -x "$hadoop" ] && jars=$("$hadoop" classpath --glob); then
  export CLASSPATH=$jars${CLASSPATH:+:$CLASSPATH}
fi
"""
_FIRST_WORD = re.compile(r"(?:export .*\n)*\s*([\w.][\w./+@-]*)(?:[\s;]|$)")


class Tony(Framework):
    probe: str | None = None  # the job's Python is not on its PATH
    hides_gpus = False  # many of its jobs reach GPUs by a node label alone

    def implied_roles(self, declared: Sequence[str]) -> dict[str, list[str]]:
        return {}

    def default_kind(self, role: str, roles: Mapping[str, RoleOutline]) -> Kind:
        return Kind.SERVER if role == "ps" else Kind.TASK

    def default_processes(self, role: str, gpus: int) -> int:
        return 1

    def check(self, roles: Mapping[str, RoleOutline]) -> Iterator[tuple[Key, str]]:
        for name in (name for name, role in roles.items() if role.processes not in (None, 1)):
            yield ("roles", name, "processes"), "TonY runs one in a container; remove it, or `tony-` from `framework`"

    def ranks(self, layout: Layout) -> list[Member]:
        """The tasks that the job waits for. Workers come first, so that their rank is their index."""
        tracked = [member for member in _tasks(layout) if layout.roles[member.role].kind is Kind.TASK]
        return sorted(tracked, key=lambda member: member.role != "worker")

    def environments(self, layout: Layout) -> Iterator[tuple[Member, list[Variables]]]:
        own = dict(self.own_variables(layout))
        tracked = sum(role.instances for name, role in layout.roles.items() if role.kind is Kind.TASK and name != AM)
        for member in layout.members:
            is_first_worker = (member.role, member.index) == ("worker", 0)
            is_chief = member.role == "chief" or (is_first_worker and "chief" not in layout.roles)
            variables = as_text(TB_PORT=member.second_port if is_chief or member.role != "worker" else None)
            if member.role == AM:
                yield member, [variables | as_text(PREPROCESSING_JOB="true")]
                continue
            variables |= as_text(
                JOB_NAME=member.role,
                TASK_INDEX=member.index,
                TASK_NUM=tracked,
                IS_CHIEF="true" if is_chief else None,
                JOB_ID=layout.job_id,
                appid=layout.job_id,
                DISTRIBUTED_MODE="FCFS" if layout.roles[member.role].starts_alone else "GANG",
                NUM_AM_RETRIES=layout.attempt - 1 or None,
                SESSION_ID=layout.attempt - 1,
                ATTEMPT_NUMBER=layout.attempt - 1,
            )
            yield member, [variables | own.get(member, {})]

    def own_variables(self, layout: Layout) -> Iterator[tuple[Member, Variables]]:
        """The framework's, beyond those that every task of TonY's gets."""
        for member, processes in super().environments(layout):
            yield member, processes[0]

    def role_with_second_port(self, plan: "JobPlan") -> str | None:
        if plan.tensorboard:
            return None
        if TENSORBOARD in plan.roles and "TB_LOG_DIR" in plan.roles[TENSORBOARD].env:
            return TENSORBOARD
        return AM if list(plan.roles) == [AM] else next((n for n in ("chief", "worker") if n in plan.roles), None)

    def argv(self, name: str, role: "RolePlan") -> list[str]:
        if role.preload:
            return role.argv
        script = _PRELUDE + ("export HOME=$PWD\n" if name == AM else "")
        is_script = role.argv[:2] == ["bash", "-c"]
        if program := _FIRST_WORD.match(role.argv[-1] if is_script else role.argv[0]):
            script += "[ -x {0} ] || [ ! -f {0} ] || command -p chmod u+x {0}\n".format(shlex.quote(program[1]))
        return [_BASH, "-c", f'{script}exec "$@"', "bash", _BASH if is_script else role.argv[0], *role.argv[1:]]

    def handed_on(self, role: str) -> tuple[str, str] | None:
        return ("MODEL_PARAMS", "Model parameters: ") if role == AM else None


class TonyStandalone(Tony):
    def role_with_second_port(self, plan: "JobPlan") -> str | None:
        return AM if list(plan.roles) == [AM] else None


class TonyTensorFlow(Tony):
    def own_variables(self, layout: Layout) -> Iterator[tuple[Member, Variables]]:
        everyone: dict[str, list[str]] = {name: [] for name in layout.roles if name != AM}
        for member in (each for each in (*layout.departed, *layout.members) if each.role != AM):
            everyone[member.role].append(member.address)
        cluster_spec, trainers, with_evaluator = (
            layout.shared.mark({name: addresses for name, addresses in everyone.items() if name not in hidden})
            for hidden in ((), (TENSORBOARD, "evaluator"), (TENSORBOARD,))
        )
        for member in (each for each in _tasks(layout) if not layout.roles[each.role].starts_alone):
            config = tf_config(with_evaluator if member.role == "evaluator" else trainers, member)
            yield member, as_text(CLUSTER_SPEC=cluster_spec, TF_CONFIG=config)


class TonyPyTorch(Tony, PyTorch):
    def own_variables(self, layout: Layout) -> Iterator[tuple[Member, Variables]]:
        ranks, torchruns = self.ranks(layout), dict(super().own_variables(layout))
        others = [member for member in _tasks(layout) if member not in torchruns]
        for rank, member in enumerate([*ranks, *others] if ranks else []):
            own = as_text(INIT_METHOD=f"tcp://{ranks[0].address}", RANK=rank, WORLD=len(ranks))
            yield member, torchruns.get(member, {}) | own

    def port_use(self, role: str, is_first: bool) -> PortUse:
        return PortUse.OWN


class TonyHorovod(Tony, Horovod):
    def own_variables(self, layout: Layout) -> Iterator[tuple[Member, Variables]]:
        for member, variables in super().own_variables(layout):
            yield member, variables | as_text(HOROVOD_GLOO_TIMEOUT_SECONDS=2000)


class TonyMXNet(Tony, MXNet):
    def check(self, roles: Mapping[str, RoleOutline]) -> Iterator[tuple[Key, str]]:
        yield from super().check(roles)
        if "scheduler" not in roles and list(roles) != [AM]:
            yield ("roles",), "MXNet's tasks meet at a scheduler; add one instance of that role"

    def own_variables(self, layout: Layout) -> Iterator[tuple[Member, Variables]]:
        for member, variables in super().own_variables(layout):
            yield member, variables | as_text(DMLC_LOCAL=0)

    def port_use(self, role: str, is_first: bool) -> PortUse:
        return PortUse.OWN


def _tasks(layout: Layout) -> list[Member]:
    return [member for member in layout.members if member.role != AM]
