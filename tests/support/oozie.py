"""A real Oozie server in front of a sandbox, driven through its REST API as the `oozie` command drives it."""

import getpass
import json
import os
import re
import shutil
import subprocess
import urllib.request
from pathlib import Path
from xml.sax.saxutils import escape

from tests.support.servers import Servers, fetched_once, free_port, from_conda_forge
from tests.support.waiting import eventually

_POM = Path(__file__).parents[1] / "services/oozie/pom.xml"
_HISTORY_SERVER = "org.apache.hadoop.mapreduce.v2.hs.JobHistoryServer"


def _fetch(folder):
    shutil.copy(_POM, folder)
    subprocess.run(["mvn", "--batch-mode", "--quiet", "validate"], cwd=folder, check=True)
    present = {_library(jar) for jar in (folder / "server").iterdir()}
    for jar in (folder / "war/WEB-INF/lib").iterdir():
        if _library(jar) not in present:
            jar.rename(folder / "server" / jar.name)
    (folder / "pages/webapp").mkdir(parents=True)


def _library(jar):
    return re.split(r"-\d", jar.name)[0]


def _xml(settings):
    entries = (
        f"<property><name>{key}</name><value>{escape(str(value))}</value></property>" for key, value in settings.items()
    )
    return f"<configuration>{''.join(entries)}</configuration>"


def read_properties(text):
    pairs = (line.partition("=") for line in text.splitlines() if line and not line.startswith("#"))
    return {key: value.replace("\\:", ":").encode().decode("unicode_escape") for key, _, value in pairs}


class Oozie:
    def __init__(self, folder, sandbox):
        self._folder, self._sandbox, self._servers = folder, sandbox, Servers(folder)
        self._jars, self._java = (
            fetched_once("oozie-5.2.1", _fetch, "server/*"),
            from_conda_forge("openjdk=8", "bin/java"),
        )
        self._port = free_port()
        self._url = f"http://127.0.0.1:{self._port}/oozie"

    def start(self):
        folder, conf, service = self._folder, self._folder / "conf", "oozie.service"
        shutil.copytree(self._sandbox.root / "etc/hadoop", conf / "hadoop")
        (conf / "action-conf").mkdir()
        library = f"/tmp/oozie-{self._port}"
        shared = [
            jar for name in ("oozie-sharelib-oozie", "json-simple") for jar in self._jars.glob(f"server/{name}-*")
        ]
        self._sandbox.upload(shared, f"{library}/lib_20260101000000/oozie")
        settings = {
            "oozie.http.hostname": "127.0.0.1",
            "oozie.http.port": self._port,
            "oozie.base.url": self._url,
            # Jetty empties a folder of a fixed name there, which in /tmp may be another server's or another user's.
            "oozie.jsp.tmp.dir": folder,
            f"{service}.JPAService.create.db.schema": "true",
            f"{service}.HadoopAccessorService.hadoop.configurations": f"*={conf}/hadoop",
            f"{service}.WorkflowAppService.system.libpath": self._sandbox.status["hdfs"] + library,
            f"{service}.ActionCheckerService.action.check.interval": 2,
            f"{service}.ActionCheckerService.action.check.delay": 5,
        }
        if keytabs := self._sandbox.status["keytabs"]:
            self._start_history_server(conf / "hadoop", keytabs)
            settings |= {
                "local.realm": "SANDBOX",
                f"{service}.HadoopAccessorService.kerberos.enabled": "true",
                f"{service}.HadoopAccessorService.kerberos.principal": f"{getpass.getuser()}@SANDBOX",
                f"{service}.HadoopAccessorService.keytab.file": f"{keytabs}/{getpass.getuser()}.keytab",
            }
        (conf / "oozie-site.xml").write_text(_xml(settings))
        places = {"home": folder, "config": conf, "log": folder, "data": folder / "data"}
        options = [*(f"-Doozie.{name}.dir={path}" for name, path in places.items()), *self._java_options]
        class_path = f"{self._jars}/server/*:{self._jars}/pages:{conf}/hadoop"
        main = "org.apache.oozie.server.EmbeddedOozieServer"
        self._servers.start("server", [self._java, *options, "-cp", class_path, main], {"PATH": "/usr/bin:/bin"})
        eventually(lambda: self._servers.are_alive() and self._answers(), 180)

    def stop(self):
        self._servers.stop()

    def run(self, folder, user=None, **properties):
        """Uploads a workflow's folder to where its job.properties says, and starts it."""
        given = read_properties((folder / "job.properties").read_text())
        self._sandbox.upload(folder.iterdir(), "/" + given["oozie.wf.application.path"].split("/", 3)[3])
        settings = {"user.name": user or getpass.getuser(), **given, **properties}
        return self._ask("POST", "jobs?action=start", _xml(settings).encode())["id"]

    def validate(self, file):
        return self._ask("POST", f"validate?file={file.name}&user={getpass.getuser()}", file.read_bytes())["validate"]

    def kill(self, workflow):
        self._ask("PUT", f"job/{workflow}?action=kill")

    def action(self, workflow):
        return next((each for each in self._ask("GET", f"job/{workflow}")["actions"] if each["name"] == "yarnml"), {})

    def outcome(self, workflow):
        def ended():
            status = self._ask("GET", f"job/{workflow}")["status"]
            assert self.action(workflow).get("status") not in ("START_RETRY", "START_MANUAL"), self.action(workflow)
            return status not in ("PREP", "RUNNING") and status

        return eventually(ended, 240)

    @property
    def _java_options(self):
        realm = f"-Djava.security.krb5.conf={self._sandbox.root}/etc/hadoop/krb5.conf"
        temporary = f"-Djava.io.tmpdir={self._folder}"
        frugal = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx512m"]
        return [realm, temporary, "-Djava.net.preferIPv4Stack=true", *frugal]

    def _start_history_server(self, conf, keytabs):
        key, root = "mapreduce.jobhistory", self._sandbox.root
        settings = {f"{key}.{name}address": f"localhost:{free_port()}" for name in ("", "webapp.", "admin.")}
        settings |= {f"{key}.principal": "yarn/localhost@SANDBOX", f"{key}.keytab": f"{keytabs}/hadoop.service.keytab"}
        (conf / "mapred-site.xml").write_text(_xml(settings))
        options = [*self._java_options, f"-Djdk.net.hosts.file={root}/etc/hosts", "-Dsandbox.log.level=INFO"]
        options += ["--add-opens=java.base/java.lang=ALL-UNNAMED"]
        class_path = f"{conf}:{root}/share/jars/*:{self._jars}/history/*"
        self._servers.start(
            "history", ["java", *options, "-cp", class_path, _HISTORY_SERVER], {"PATH": os.environ["PATH"]}
        )
        log = self._folder / "history.log"
        eventually(lambda: self._servers.are_alive() and "Instantiated HistoryClientService" in log.read_text())

    def _answers(self):
        try:
            return self._ask("GET", "admin/status")
        except OSError:
            return False

    def _ask(self, method, path, body=None):
        request = urllib.request.Request(
            f"{self._url}/v2/{path}", body, {"Content-Type": "application/xml"}, method=method
        )
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=60) as reply:
            return json.loads(reply.read() or "null")
