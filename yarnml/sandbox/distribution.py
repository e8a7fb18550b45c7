"""Getting Hadoop's and Kafka's jars through Maven, once for all sandboxes, and a Java that can run them."""

import os
import re
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from yarnml import folders
from yarnml.errors import ClusterError, UsageError
from yarnml.progress import Progress

_DOWNLOAD_SECONDS = 1800


def install_command(debian: str, fedora: str, conda: str) -> str:
    with_root = f"sudo dnf install {fedora}" if shutil.which("dnf") else f"sudo apt-get install {debian}"
    return f"Install it with `{with_root}`, or without root with `conda install -c conda-forge {conda}`."


def java_home(hadoop: str) -> Path:
    """Hadoop 3.5 needs Java 17. Older ones also run on 8, which has no way to do without DNS."""
    is_recent = tuple(map(int, hadoop.split("."))) >= (3, 5)
    wanted, versions = (17, "Java 17 or later") if is_recent else (11, "Java 11")
    way_out = install_command(f"openjdk-{wanted}-jre-headless", f"java-{wanted}-openjdk-headless", f"openjdk={wanted}")
    configured = os.environ.get("JAVA_HOME")
    java = shutil.which("java", path=f"{configured}/bin" if configured else None)
    if java is None:
        place = f"in JAVA_HOME ({configured})" if configured else "on PATH"
        raise UsageError(f"The sandbox needs {versions}, and there is no java {place}. {way_out}")
    report = subprocess.run([java, "-XshowSettings:properties", "-version"], capture_output=True, text=True).stderr
    found = dict(re.findall(r"^\s*(java\.home|java\.specification\.version) = (.*)$", report, re.MULTILINE))
    if len(found) < 2:
        raise UsageError(f"{java} does not run: {report.strip()}\n{way_out}")
    version = found["java.specification.version"].removeprefix("1.")
    if int(version) < wanted or (int(version) > wanted and not is_recent):
        raise UsageError(f"Hadoop {hadoop} needs {versions}; {java} is {version}. {way_out}")
    return Path(found["java.home"])


def distribution(product: str, version: str, progress: Progress) -> Path:
    """The folder that holds its `jars`, and Hadoop's `pages`. It appears whole or not at all."""
    folder = folders.cache() / f"{product}-{version}"
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".download-") as scratch:
            fetched = _fetch(product, version, Path(scratch), progress)
            if not folder.exists():  # another sandbox may have been quicker
                fetched.rename(folder)
    return folder


def _fetch(product: str, version: str, scratch: Path, progress: Progress) -> Path:
    maven, name = shutil.which("mvn"), product.title()
    if maven is None:
        way_out = install_command("maven", "maven", "maven")
        raise UsageError(f"The sandbox fetches {name} with Maven, and there is no mvn on PATH. {way_out}")
    shutil.copy(Path(__file__).with_name(f"{product}.pom.xml"), scratch / "pom.xml")
    command = [maven, "--batch-mode", "validate", f"-D{product}.version={version}", f"-Dtarget={product}"]
    log = scratch / "maven.log"
    deadline = time.monotonic() + _DOWNLOAD_SECONDS
    with (
        progress.step(f"Fetching {name} {version} with Maven, once", in_bytes=False) as advance,
        log.open("w") as output,
        log.open() as followed,
    ):
        process = subprocess.Popen(command, cwd=scratch, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        try:
            while process.poll() is None and time.monotonic() < deadline:
                advance(followed.read().count("Downloaded from"))
                time.sleep(0.2)
        finally:
            process.kill()
    if process.wait() != 0:
        lines = log.read_text(errors="replace").splitlines()
        errors = [line for line in lines if line.startswith("[ERROR]")][:3] or lines[-5:]
        raise ClusterError(
            "\n".join([f"Maven could not fetch {name}:", *errors])
            + "\nBehind a proxy or a mirror, name it in ~/.m2/settings.xml, and run `yarnml sandbox up` again."
        )
    return scratch / product
