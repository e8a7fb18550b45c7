import shlex
import sys
import sysconfig

import pytest

from tests.support.spark import spark_session

# This environment's packages but for yarnml, which only a .pth file or the repository's folder would supply.
WITHOUT_YARNML = f"""\
#!/bin/sh
if [ -e yarnml/__init__.py ]; then cd "$(dirname "$0")"; fi
PYTHONPATH=$PYTHONPATH:{shlex.quote(sysconfig.get_path("purelib"))} exec {shlex.quote(sys.executable)} -S "$@"
"""


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    python = tmp_path_factory.mktemp("executor") / "python"
    python.write_text(WITHOUT_YARNML)
    python.chmod(0o755)
    with spark_session(python=python) as session:
        yield session
