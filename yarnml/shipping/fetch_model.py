"""The helper that an agent runs to fetch a model: `python -m yarnml.shipping.fetch_model URL VERSION STAMP FOLDER`."""

import os
import sys
from functools import partial
from pathlib import Path

from yarnml.errors import ClusterError, YarnmlError
from yarnml.hadoop.storage import Location
from yarnml.protocol.service import Version
from yarnml.shipping.transfers import Transfers
from yarnml.shipping.versions import versions


def fetch(home: Location, version: Version, folder: Path) -> None:
    source, transfers = home / version.name, Transfers(f"{home.file_system} has given")

    def get(name: str) -> None:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with (folder / name).open("wb") as file:
            file.writelines(transfers.watch((source / name).chunks()))

    folder.mkdir(parents=True)
    [names] = transfers.run([source.files])
    transfers.run(partial(get, name) for name in names)
    if version not in transfers.run([partial(versions, home)])[0]:
        raise ClusterError(f"{source} was changed or removed meanwhile")


if __name__ == "__main__":
    url, name, stamp, target = sys.argv[1:]
    try:
        fetch(Location.parse(url), Version(name, float(stamp)), Path(target))
    except (YarnmlError, OSError) as error:
        print(error, file=sys.stderr, flush=True)
        os._exit(1)  # without waiting for the other downloads
