"""All that is done for a task before its gang may start, and all that can show that it never could."""

import asyncio
import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from yarnml.agent import gpus, stacks
from yarnml.agent.address import NoSuchInterface, advertised, interfaces
from yarnml.agent.gauges import GpuGauge
from yarnml.agent.inputs import InputFailed, Inputs, cache_name
from yarnml.agent.limits import disk_is_full
from yarnml.agent.ports import Ports
from yarnml.agent.processes import ProcessTree
from yarnml.agent.python import NoSuchPython, TaskPython
from yarnml.agent.warm import WarmInterpreter
from yarnml.agent.workspace import SetupFailed, Workspace
from yarnml.protocol.messages import Hello, Prepare, Ready, Unfit
from yarnml.protocol.ports import NoFreePort

if TYPE_CHECKING:
    from yarnml.agent.serving.replica import Replica

_PROBE_SECONDS = 300  # a pex unpacks itself on its first run


@dataclass(frozen=True)
class Prepared:
    ready: Ready
    ports: Ports
    python: TaskPython
    gpus: gpus.Gpus
    warm: WarmInterpreter | None
    inputs: Inputs
    gpu_gauge: GpuGauge
    replica: "Replica | None"


async def prepare(
    order: Prepare, hello: Hello, toward_master: str, workspace: Workspace, processes: ProcessTree
) -> Prepared | Unfit:
    try:
        if order.docker_image and not _is_in_a_container():
            raise SetupFailed(
                f"YARN started it outside its image, {order.docker_image}. "
                "Ask the cluster's operators to allow the Docker runtime"
            )
        host, interface = advertised(order.network.interface, interfaces(), toward_master, hello.host)
        ports = Ports(order.network.task_ports, hello.container)
        second_port = ports.second() if order.wants_second_port else None
        await asyncio.to_thread(workspace.lay_out, order.payloads)
        python = TaskPython(workspace.container, order.python)
        await _try_python(order, python, workspace, processes)
        devices = await gpus.claim(order.gpus, processes)
        inputs = Inputs(order, python, workspace, processes)
        await inputs.provide()
        if order.watch_for_stalls:
            stacks.install(workspace.container)
        warm = None
        if order.preload:
            env = python.apply(workspace.node_environment() | order.env) | devices.variables(0, 1)
            warm = await WarmInterpreter.start(order.preload, python, env, workspace, processes)
        replica = None
        if order.service:
            from yarnml.agent.serving.replica import Replica

            # Without an interface, the host is a name, which on this node alone may mean loopback.
            listener = ports.listen_on_second(host if interface else "")
            replica = Replica(order.service, listener, host, workspace.container, processes)
    except NoSuchInterface as error:
        return Unfit("network", str(error))
    except NoFreePort as error:
        return Unfit("network", f"{error}; widen network.task_ports")
    except gpus.TooFewGpus as error:
        return Unfit("gpu", str(error))
    except InputFailed as error:
        return Unfit("disk" if disk_is_full(workspace.container) else "input", str(error))
    except (SetupFailed, NoSuchPython, OSError) as error:
        return Unfit("disk" if disk_is_full(workspace.container) else "setup", str(error))
    ready = Ready(host, ports.offer(), interface, devices.warning, cache_name(hello.host), second_port)
    return Prepared(ready, ports, python, devices, warm, inputs, GpuGauge(devices.ids, processes), replica)


async def _try_python(order: Prepare, python: TaskPython, workspace: Workspace, processes: ProcessTree) -> None:
    async def failure_of(source: str) -> str | None:
        env = python.apply(workspace.node_environment() | order.env)
        argv = [python.program(env), "-c", source]
        code, output = await processes.run(argv, _PROBE_SECONDS, env=env, cwd=workspace.directory)
        return (output or f"it ended with status {code}") if code else None

    if python.is_shipped and (failure := await failure_of("pass")):
        raise SetupFailed(python.why_it_does_not_run(failure))
    if order.probe and (failure := await failure_of(order.probe)):
        raise SetupFailed(failure)


def _is_in_a_container() -> bool:
    """A NodeManager that is not set up for Docker ignores the request, and says nothing."""
    return "container" in os.environ or any(Path(sign).exists() for sign in ("/.dockerenv", "/run/.containerenv"))
