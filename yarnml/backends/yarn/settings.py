"""Hadoop settings for skein's two JVMs, which take none from their caller.

skein's driver uploads its `--jar` with every job, for the master's class path. That is 8 MB, so we give it a tiny jar
of settings instead, and the master gets the real one from the store. Hadoop reads a hadoop-site.xml on the class path
before all but core-default.xml, and what is final there stands.
"""

import hashlib
import os
import zipfile
from pathlib import Path

from yarnml import folders
from yarnml.hadoop.config import HadoopConfig

# skein's master asks YARN for news at half this interval: by default every 5 s, or 1 s if it awaits containers.
_HEARTBEATS = {"yarn.am.liveness-monitor.expiry-interval-ms": 1000}

# Closing a file may find its block unreported, and then sleeps for 400 ms. This waits as long in all, in finer steps.
_CLOSING = {
    "dfs.client.block.write.locateFollowingBlock.initial.delay.ms": 13,
    "dfs.client.block.write.locateFollowingBlock.retries": 10,
}


def settings_jar(config: HadoopConfig) -> Path:
    settings = _HEARTBEATS | ({} if any(map(config.get, _CLOSING)) else _CLOSING)
    entries = (
        f"<property><name>{name}</name><value>{value}</value><final>true</final></property>"
        for name, value in settings.items()
    )
    text = f"<configuration>{''.join(entries)}</configuration>"
    jar = folders.cache() / "driver" / f"settings-{hashlib.sha256(text.encode()).hexdigest()[:16]}.jar"
    if not zipfile.is_zipfile(jar):
        jar.parent.mkdir(parents=True, exist_ok=True)
        partial = jar.with_suffix(f".{os.urandom(8).hex()}")
        with zipfile.ZipFile(partial, "w") as archive:
            archive.writestr("hadoop-site.xml", text)
        partial.replace(jar)
    return jar
