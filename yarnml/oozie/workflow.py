"""workflow.xml and job.properties."""

from collections.abc import Iterable, Mapping
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from yarnml.oozie import names
from yarnml.oozie.properties import as_properties
from yarnml.spec.resolved import ResolvedSpec

FILE_SYSTEMS = "yarnml.fileSystems"
HADOOP_CONF_DIR = "yarnml.hadoopConfDir"

_LAUNCHER_MIB = 1536  # Oozie's own JVM, skein's, and yarnml


def workflow_xml(
    job: ResolvedSpec, defaults: Mapping[str, str | None], files: list[str], private: list[str], until: str = "end"
) -> bytes:
    """`defaults` has every property of the workflow. Oozie refuses to start it without those that are None."""
    root = Element("workflow-app", xmlns="uri:oozie:workflow:1.0", name=_literal(job.name))
    _add_properties(SubElement(root, "parameters"), defaults)
    SubElement(root, "start", to="yarnml")
    action = SubElement(root, "action", name="yarnml")
    shell = SubElement(action, "shell", xmlns="uri:oozie:shell-action:1.0")
    _add(shell, "resource-manager", ["${resourceManager}"])
    _add(shell, "name-node", ["${nameNode}"])
    _add(launcher := SubElement(shell, "launcher"), "memory.mb", [str(_LAUNCHER_MIB)])
    _add(launcher, "queue", [_literal(job.spec.queue)])
    servers = "mapreduce.job.hdfs-servers"  # Oozie fetches a token for each
    tokens = dict.fromkeys((servers, f"oozie.launcher.{servers}"), _value(FILE_SYSTEMS))
    _add_properties(SubElement(shell, "configuration"), tokens)
    _add(shell, "exec", [names.SCRIPT])
    # Oozie pastes a value into this XML as it is, so one with & or < must be encoded.
    _add(
        shell,
        "argument",
        [f"--until={until}", "${wf:run()}", *(f"{name}=${{urlEncode(wf:conf('{name}'))}}" for name in job.params)],
    )
    _add(shell, "env-var", ["HADOOP_USER_NAME=${wf:user()}", f"YARNML_HADOOP_CONF_DIR={_value(HADOOP_CONF_DIR)}"])
    _add(shell, "file", [*files, *(f"{_value(name)}#{name}" for name in private)])
    _add(shell, "archive", [f"{names.JOB}.tar.gz#{names.JOB}"])
    SubElement(shell, "capture-output")
    SubElement(action, "ok", to="end")
    SubElement(action, "error", to="failed")
    message = "The job failed. Its verdict ends the stderr of ${wf:actionExternalId('yarnml')}, and is in YARN's UI."
    _add(SubElement(root, "kill", name="failed"), "message", [message])
    SubElement(root, "end", name="end")
    indent(root)
    return bytes(tostring(root, encoding="utf-8", xml_declaration=True)) + b"\n"


def job_properties(path: str, values: Mapping[str, str], private: list[str]) -> str:
    text = as_properties({"oozie.wf.application.path": path, **values})
    if private:
        text += "# Put each of these files on HDFS, where only you can read it, and say where:\n"
    return text + "".join(f"#{name}=\n" for name in private)


def _value(name: str) -> str:
    return f"${{wf:conf('{name}')}}"


def _literal(text: str) -> str:
    return text.replace("${", "${'$'}{")


def _add(parent: Element, tag: str, texts: Iterable[str]) -> None:
    for text in texts:
        SubElement(parent, tag).text = text


def _add_properties(parent: Element, values: Mapping[str, str | None]) -> None:
    for name, value in values.items():
        entry = SubElement(parent, "property")
        _add(entry, "name", [name])
        _add(entry, "value", [] if value is None else [value])
