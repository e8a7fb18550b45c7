"""All that users may rely on, as text: a line for each name, flag and key. Run it to write that down again."""

import ast
import dataclasses
import enum
import importlib
import importlib.util
import pkgutil
import re
import typing
from pathlib import Path

import click

from docs.reference import choices_of, commands, default_of, sections
from yarnml.client.cleaning import Outcome
from yarnml.client.doctor import Finding
from yarnml.pipeline.plans import Plan
from yarnml.protocol.metrics import Series
from yarnml.protocol.status import EXIT_CODES, JobStatus
from yarnml.sandbox.sandbox import SandboxStatus
from yarnml.scaling.study import Study
from yarnml.spec.model import Site, Spec
from yarnml.web.log_pages import Page
from yarnml.web.prometheus import GAUGES

PINNED = Path(__file__).parents[1] / "interface.txt"

_MODULES = ("airflow", "checkpoint", "data", "models", "pipeline", "ps", "spark", "task")
# What only Airflow, Keras or the provider's own parts call.
_PLUMBING = re.compile(r"on_\w+|conclude|execute|get_ui_field_behaviour|interrupt|poke|resume_execution|test_\w+")
_MADE_BY_YARNML = ("Job", "JobFailed", "SpecError", "Dataset", "Stream", "Cluster", "Feed")  # no promise of __init__
_DOCUMENTS = {
    "status": JobStatus,
    "clean": Outcome,
    "doctor.findings[]": Finding,
    "plan": Plan,
    "sandbox": SandboxStatus,
    "scaling": Study,
    "/series.series[]": Series,
    "/logs": Page,
}


def interface():
    parts = {
        "Python": python_names(),
        "TensorFlowOnSpark's modules": _tensorflowonspark(),
        "Commands": _flags(),
        "Keys of a spec": _keys(Spec),
        "Keys of a site file": _keys(Site),
        "JSON": (line for name, kind in _DOCUMENTS.items() for line in _json_keys(name, kind)),
        "Causes and their exit codes": (f"{kind} {code}" for kind, code in EXIT_CODES.items()),
        "Prometheus": (f"yarnml_{name}" for name in GAUGES),
    }
    return "\n".join("\n".join([f"# {title}", *sorted(lines), ""]) for title, lines in parts.items())


def python_names():
    """From the source, since Airflow, Keras and torch are slow to import or not installed."""
    for module in ("yarnml", *(f"yarnml.{name}" for name in _MODULES)):
        [exported] = (node.value for node in _source(module).body if ast.unparse(node).startswith("__all__ ="))
        for name in ast.literal_eval(exported) + ["KerasCallback"] * (module == "yarnml.task"):
            yield from [f"yarnml.{name}"] if name in _MODULES else _described(f"{module}.{name}", module, name)


def _tensorflowonspark():
    package = importlib.import_module("yarnml.tensorflowonspark")
    for module in (f"{package.__name__}.{each.name}" for each in pkgutil.iter_modules(package.__path__)):
        for node in _source(module).body:
            if isinstance(node, ast.FunctionDef | ast.ClassDef) and "._" not in f"{module}.{node.name}":
                yield from _described(f"{module}.{node.name}".removeprefix("yarnml."), module, node.name)


def _source(module):
    return ast.parse(Path(importlib.util.find_spec(module).origin).read_text())


def _definition(module, name):
    """With the module that has it. None for what is not yarnml's."""
    tree = _source(module)
    for node in tree.body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and node.name == name:
            return module, node
    for node in (each for each in ast.walk(tree) if isinstance(each, ast.ImportFrom)):
        if node.module.startswith("yarnml") and name in (alias.name for alias in node.names):
            return _definition(node.module, name)
    return None, None


def _described(label, module, name):
    module, node = _definition(module, name)
    if isinstance(node, ast.FunctionDef):
        yield label + _signature(node)
        return
    if name == "Spec":  # whose keys have a part of their own
        yield label
        return
    yield f"{label} < {', '.join(map(ast.unparse, node.bases))}" if node.bases else label
    for member, text in _members(module, node).items():
        is_a_setting = not text and (module.startswith("yarnml.airflow") or name == "KerasCallback")
        is_public = not (member.startswith("_") or _PLUMBING.fullmatch(member) or is_a_setting)
        if is_public or (member == "__init__" and name not in _MADE_BY_YARNML):
            yield f"{label}.{member}{text}"


def _members(module, node):
    members = {}
    for home, base in (_definition(module, ast.unparse(each)) for each in reversed(node.bases)):
        members |= _members(home, base) if base else {}
    for each in node.body:
        if isinstance(each, ast.FunctionDef | ast.AsyncFunctionDef):
            is_property = any("property" in ast.unparse(decorator) for decorator in each.decorator_list)
            members[each.name] = "" if is_property else _signature(each)
        elif isinstance(each, ast.AnnAssign):
            members[each.target.id] = ""
        elif isinstance(each, ast.Assign) and isinstance(each.targets[0], ast.Name):
            members[each.targets[0].id] = ""
    set_on_self = (each for each in ast.walk(node) if isinstance(each, ast.Attribute) and type(each.ctx) is ast.Store)
    return {each.attr: "" for each in set_on_self if ast.unparse(each.value) == "self"} | members


def _signature(function):
    for argument in (each for each in ast.walk(function.args) if isinstance(each, ast.arg)):
        argument.annotation = None
    return f"({ast.unparse(function.args).removeprefix('self').removeprefix(', ')})"


def _flags():
    for name, command in commands().items():
        yield name
        for place, each in enumerate(command.params, 1):
            facts = each.to_info_dict()
            words = [name, *each.opts] if isinstance(each, click.Option) else [name, f"argument {place}"]
            words += ["|".join(facts["type"].get("choices", ["VALUE"]))] * (not facts.get("is_flag"))
            words += [f"={facts['default']}"] * bool(facts["default"])
            yield " ".join([*words, *(trait for trait in ("required", "multiple") if facts[trait])])


def _keys(root):
    for section, place in sections(root).items():
        for name, field in section.model_fields.items():
            facts = f"{place}.{name}".removeprefix("."), "|".join(choices_of(field)), default_of(section, name)
            yield " ".join(filter(None, facts))


def _json_keys(path, kind):
    if dataclasses.is_dataclass(kind):
        for name, inner in typing.get_type_hints(kind).items():
            yield from list(_json_keys(f"{path}.{name}", inner)) or [f"{path}.{name}"]
    elif isinstance(kind, enum.EnumMeta):
        yield f"{path} {'|'.join(each.value for each in kind)}"
    else:
        step = {list: "[]", tuple: "[]", dict: ".NAME"}.get(typing.get_origin(kind), "")
        for inner in typing.get_args(kind):
            yield from _json_keys(path + step, inner)


if __name__ == "__main__":
    PINNED.write_text(interface())
