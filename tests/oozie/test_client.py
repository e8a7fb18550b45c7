import sys
from dataclasses import replace
from pathlib import Path

from yarnml.oozie import client
from yarnml.progress import Progress
from yarnml.shipping.python.installation import Installation


def test_a_conda_environments_other_libraries_stay_behind(write, tmp_path, monkeypatch):
    for name in ("conda-meta/history", "lib/libmkl.so", "site/skein/core.py", "site/torch/nn.py", "lib/python3/os.py"):
        write(name, "text")
    site = [str(tmp_path / "site")]
    places = {"prefix": str(tmp_path), "standard_library": str(tmp_path / "lib/python3"), "search_path": site}
    python = replace(Installation.of(Path(sys.executable)), is_virtual=False, site_folders=site, **places)
    monkeypatch.setattr(client, "_top_level_names", lambda distributions: {"skein"})
    shipped = {entry[0] for entry in client.client_listing(python, []).values() if isinstance(entry, tuple)}
    own = {str(Path(path).relative_to(tmp_path)) for path in shipped if Path(path).is_relative_to(tmp_path)}
    assert own == {"site/skein/core.py", "lib/python3/os.py"}


def test_it_is_made_of_yarnmls_own_python_whichever_is_activated(write, monkeypatch):
    monkeypatch.setenv("VIRTUAL_ENV", str(write("other/bin/python", "").parents[1]))
    monkeypatch.setattr(client, "client_listing", lambda python, extras: {})
    monkeypatch.setattr(client, "pack_environment", lambda listing, python, progress: python.interpreter)
    assert client.client_archive([], Progress()) == sys.executable
