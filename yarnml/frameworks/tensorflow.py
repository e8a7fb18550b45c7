"""TensorFlow's distribution strategies, which learn their cluster from TF_CONFIG."""

import json
from collections.abc import Iterator, Mapping

from yarnml.errors import Key
from yarnml.frameworks.base import Framework, Layout, Member, RoleOutline, Variables
from yarnml.protocol.ports import PortUse
from yarnml.protocol.roles import Kind, Restart

_TRAINERS = ("chief", "worker", "ps")


class TensorFlow(Framework):
    roles = (*_TRAINERS, "evaluator")

    def default_kind(self, role: str, roles: Mapping[str, RoleOutline]) -> Kind:
        # Under ParameterServerStrategy the chief drives the training, and workers sit in Server.join() for ever.
        if role == "worker" and "chief" in roles and "ps" in roles:
            return Kind.SERVER
        return super().default_kind(role, roles)

    def default_restart(self, role: str, roles: Mapping[str, RoleOutline]) -> Restart:
        if role == "evaluator":
            return Restart.ALONE
        # The chief's ClusterCoordinator does without a lost worker, and takes it back when its address answers again.
        return Restart.IN_PLACE if role == "worker" and "chief" in roles and "ps" in roles else Restart.GANG

    def check(self, roles: Mapping[str, RoleOutline]) -> Iterator[tuple[Key, str]]:
        yield from super().check(roles)
        if "chief" in roles and roles["chief"].instances > 1:
            yield ("roles", "chief", "instances"), "TensorFlow takes one chief; make the others workers"
        for name in self.roles:
            if name in roles and roles[name].processes not in (None, 1):
                yield ("roles", name, "processes"), "one TensorFlow process uses all of a container's GPUs; remove it"

    def environments(self, layout: Layout) -> Iterator[tuple[Member, list[Variables]]]:
        # ParameterServerStrategy refuses a cluster that lists an evaluator, so only the evaluator is told of itself.
        trainers, everyone = (layout.shared.mark(layout.addresses(*roles)) for roles in (_TRAINERS, self.roles))
        for member in layout.of(*self.roles):
            yield member, [{"TF_CONFIG": tf_config(everyone if member.role == "evaluator" else trainers, member)}]

    def port_use(self, role: str, is_first: bool) -> PortUse:
        return PortUse.SHARED if role in _TRAINERS else PortUse.OWN


def tf_config(cluster_json: str, member: Member) -> str:
    return f'{{"cluster":{cluster_json},"task":{{"type":{json.dumps(member.role)},"index":{member.index}}}}}'
