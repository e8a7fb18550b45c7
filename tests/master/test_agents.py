import subprocess
import sys

SCRIPT = """
import resource
from yarnml.master.agents import make_room_for
resource.setrlimit(resource.RLIMIT_NOFILE, (256, 1000))
print(make_room_for(500), resource.getrlimit(resource.RLIMIT_NOFILE)[0])
print(make_room_for(900).message)
"""


def test_a_master_raises_its_limit_on_open_files_or_says_that_it_cannot():
    assert subprocess.check_output([sys.executable, "-c", SCRIPT], text=True).splitlines() == [
        "None 628",
        "its master may have 1000 files open, and needs 1028 for 900 tasks",
    ]
