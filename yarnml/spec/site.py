"""The site's own settings, and the defaults that it gives to specs."""

from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError

from yarnml.errors import Problem
from yarnml.protocol.units import parse_duration
from yarnml.spec.document import Node
from yarnml.spec.explain import explain
from yarnml.spec.layers import merge, read_site_files
from yarnml.spec.model import Limits, Site


def load_site(cluster_folder: Path | None, problems: list[Problem]) -> tuple[Site, Node]:
    site, defaults = Site.model_construct(), Node({}, "", Path.cwd())
    for file in read_site_files(cluster_folder, problems):
        others = {key: node for key, node in file.entries.items() if key not in Site.model_fields}
        defaults = merge(defaults, replace(file, value=others))
        if len(others) == len(file.entries):
            continue
        try:
            layer = Site(**{key: node.plain() for key, node in file.entries.items() if key not in others})
        except ValidationError as error:
            problems += (replace(found, where=file.nearest(found.key).where) for found in explain(error, Site))
            continue
        given = {key: getattr(layer, key) for key in layer.model_fields_set}
        driver = site.driver.model_copy(update=layer.driver.model_dump(exclude_unset=True))
        site = site.model_copy(update={**given, "driver": driver, "limits": _tighter(site.limits, layer.limits)})
    return site, defaults


def _tighter(earlier: Limits, later: Limits) -> Limits:
    both = (earlier, later)
    queues = [[queue.removeprefix("root.") for queue in each.queues] for each in both if each.queues is not None]
    return Limits.model_construct(
        gpus=min((each.gpus for each in both if each.gpus is not None), default=None),
        tasks=min((each.tasks for each in both if each.tasks is not None), default=None),
        cache=min((each.cache for each in both if each.cache is not None), default=None),
        run_time=min((each.run_time for each in both if each.run_time), key=parse_duration, default=None),
        queues=[queue for queue in queues[0] if queue in queues[-1]] if queues else None,
    )
