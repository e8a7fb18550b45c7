"""An environment is packed as for YARN, unpacked somewhere else, and run with the original out of the way."""

import shutil
import subprocess
import sys
import tarfile
from dataclasses import replace
from pathlib import Path

import pytest

from tests.support.environments import venv, wheel
from yarnml.client.packing.environments import Environment, Environments
from yarnml.client.validation import validate
from yarnml.errors import UsageError
from yarnml.progress import Progress
from yarnml.shipping.python import layout
from yarnml.shipping.python.installation import Installation
from yarnml.shipping.python.packing import pack_environment
from yarnml.spec.load import Flags

GREETER = "def main(): print('hello')"
SYSTEM_PYTHON = Path("/usr/bin/python3")


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def pack(tmp_path):
    def pack(python="current", **keys):
        job = validate({"command": "true", "python": python, **keys}, Flags())
        return Environments(job, tmp_path, Progress(), ship=True).resolve(*job.python_of("worker"))

    return pack


def on_a_node(environment, folder, script):
    for name, blob in (("python", environment.archive), ("editables", environment.editables)):
        (folder / name).mkdir(parents=True)
        if blob:
            subprocess.run(["tar", "-xzf", blob.path, "-C", folder / name], check=True)
    env = {
        "PATH": f"{folder}/python/bin:/usr/bin:/bin",
        "YARNML_EDITABLES": str(folder / "editables"),
        "HOME": str(folder),
    }
    done = subprocess.run(["bash", "-ec", script], env=env, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def project(write, name, backend, files):
    requires = backend.partition(".")[0]
    write(
        f"{name}/pyproject.toml",
        f'[build-system]\nrequires = ["{requires}"]\nbuild-backend = "{backend}"\n'
        f'[project]\nname = "{name}"\nversion = "1"',
    )
    for file in files:
        write(f"{name}/{file}", f"NAME = '{name}'")
    return f"--editable={name}"


@pytest.mark.parametrize("base", [sys.executable, *filter(Path.exists, [SYSTEM_PYTHON])], ids=str)
def test_a_virtual_environment_goes_whole_with_its_interpreter_scripts_and_bytecode(pack, tmp_path, monkeypatch, base):
    prefix = venv(tmp_path / "my env", wheel(tmp_path, "greeter", GREETER), python=base)
    monkeypatch.setenv("VIRTUAL_ENV", str(prefix))
    environment = pack()
    assert list(prefix.rglob("greeter*.pyc")) == []
    shutil.rmtree(prefix)

    node = tmp_path / "node"
    where = (
        "import ssl, ctypes, sqlite3, os, sys, greeter; "
        "print(sys.executable, os.__file__, greeter.__file__, ssl._ssl.__spec__.origin, sep='\\n')"
    )
    child = 'import subprocess, sys; subprocess.run([sys.executable, "-c", "import greeter; greeter.main()"], env={})'
    printed = on_a_node(environment, node, f"greeter; python3 -c '{child}'; python -c \"{where}\"")
    assert printed[:2] == ["hello", "hello"]
    assert all(path == "built-in" or Path(path).is_relative_to(node / "python") for path in printed[2:])
    [source] = node.rglob("greeter.py")
    source.write_text("raise SystemExit('compiled again')")
    assert on_a_node(Environment(), tmp_path / "other", f"{node}/python/bin/python -c 'import greeter'") == []


def test_editable_installs_go_along_and_editing_one_repacks_nothing_else(pack, write, tmp_path, monkeypatch):
    projects = [
        project(write, "flat", "setuptools.build_meta", ["flat/__init__.py"]),
        project(write, "nested", "setuptools.build_meta", ["src/nested/__init__.py"]),
        project(write, "hatched", "hatchling.build", ["hatched/__init__.py", "data/huge.bin"]),
    ]
    monkeypatch.setenv("VIRTUAL_ENV", str(venv(tmp_path / "env", *projects)))
    before = pack()
    write("flat/flat/__init__.py", "NAME = 'edited'")
    after = pack()
    assert (after.archive == before.archive, after.editables.sha256 == before.editables.sha256) == (True, False)

    for name in ("flat", "nested", "hatched"):
        shutil.rmtree(tmp_path / name)
    script = "python -c 'import flat, nested, hatched; print(flat.NAME, nested.NAME, hatched.NAME)'; ls editables"
    assert on_a_node(after, tmp_path / "node", script) == ["edited nested hatched", "flat", "hatched", "nested"]

    with pytest.raises(UsageError, match="is an editable install whose files cannot be found"):
        pack()


@pytest.fixture
def packages(tmp_path, monkeypatch):
    """The site-packages of an empty environment, which is activated."""
    monkeypatch.setenv("VIRTUAL_ENV", str(venv(tmp_path / "env")))
    return next(tmp_path.glob("env/lib/python*/site-packages"))


def test_whatever_a_path_file_names_is_importable_on_the_node(pack, packages, write, tmp_path):
    egg = wheel(packages, "egg").rename(packages / "egg.egg")
    write(packages / "vendored/inside.py")
    sources = ["one/src/regular/__init__.py", "one/src/acme/first.py", "one/src/acme/table.csv", "two/acme/second.py"]
    sources += ["two/flat/__init__.py", "two/pyproject.toml", "two/data/huge.bin", "two/data/prepare.py"]
    for name in sources:
        write(f"projects/{name}")
    entries = [wheel(tmp_path / "projects", "zipped"), egg, packages / "vendored", tmp_path / "projects/one/src"]
    write(packages / "extra.pth", "\n".join(map(str, [*entries, "../../../../projects/two"])))
    environment = pack()
    for name in ("env", "projects"):
        shutil.rmtree(tmp_path / name)

    script = (
        "python -Bc 'import zipped, egg, inside, regular, flat, acme.first, acme.second'; cd editables; ls acme data"
    )
    assert on_a_node(environment, tmp_path / "node", script) == [
        "acme:",
        "first.py",
        "second.py",
        "table.csv",
        "",
        "data:",
        "prepare.py",
    ]


def test_no_secret_goes_along_with_an_editable_package(pack, packages, write, tmp_path):
    for name in ("__init__.py", ".env", "ana.keytab", "token.txt"):
        write(f"src/project/{name}", "KEY = 1")
    write("src/project/credentials", b"\x05\x02\x00\x00 as a keytab starts")
    write("src/keys.py", "KEY = 1")
    write(packages / "project.pth", str(tmp_path / "src"))
    environment = pack(secrets={"TOKEN": {"file": "src/project/token.txt"}, "KEYS": {"file": "src/keys.py"}})
    with tarfile.open(environment.editables.path) as archive:
        assert archive.getnames() == ["project/__init__.py"]


def test_what_wheels_put_beside_the_packages_goes_along(pack, packages, write, tmp_path):
    write("env/lib/libmkl_rt.so.2", "library")
    script = 'python -c \'import os; print(open(os.environ["LD_LIBRARY_PATH"] + "/libmkl_rt.so.2").read())\''
    assert on_a_node(pack(), tmp_path / "node", script) == ["library"]


def test_an_environment_that_sees_other_packages_gets_their_scripts_too(packages, write, tmp_path):
    base = venv(tmp_path / "base", wheel(tmp_path, "greeter", GREETER))
    write("base/bin/unrelated", "#!/bin/sh\n", mode=0o755)
    for prefix in ("base", "env"):
        write(f"{prefix}/bin/both", f"#!{tmp_path}/{prefix}/bin/python\nprint('{prefix}')", mode=0o755)
    # As under --system-site-packages, which would need a Python to install into.
    own, folders = Installation.of(tmp_path / "env/bin/python"), [str(packages), str(*base.glob("lib/*/site-packages"))]
    python = replace(own, search_path=[*own.search_path, *folders], site_folders=folders)
    environment = Environment(archive=pack_environment(layout.of_installation(python), python, Progress()))
    shutil.rmtree(base)
    script = "greeter; both; command -v unrelated || echo none"
    assert on_a_node(environment, tmp_path / "node", script) == ["hello", "env", "none"]


def test_requirements_come_from_where_pip_is_set_to_look_and_are_built_again_when_they_change(
    yarnml, spec, write, tmp_path, monkeypatch
):
    for name in ("first", "second"):
        wheel(tmp_path / "mirror", name, GREETER)
    monkeypatch.delenv("PIP_FIND_LINKS", raising=False)
    monkeypatch.setenv(
        "PIP_CONFIG_FILE", str(write("pip.conf", f"[global]\nno-index = true\nfind-links = {tmp_path}/mirror"))
    )
    write("requirements.txt", "\ufeff-r base.txt\r\n")
    write("base.txt", "first")
    path = spec(command="first; second || echo none", python={"requirements": "requirements.txt"})
    assert yarnml("submit", "--local", path).lines_of("worker:0") == ["hello", "none"]
    write("base.txt", "first\nsecond")
    assert yarnml("submit", "--local", path).lines_of("worker:0") == ["hello", "hello"]
    write("base.txt", "absent")
    assert "python: uv could not build" in (message := yarnml("submit", "--local", path, code=2).stderr)
    assert "absent" in message


@pytest.fixture
def packed_venv(tmp_path):
    prefix = venv(tmp_path / "env", wheel(tmp_path, "greeter", GREETER))
    subprocess.run([sys.executable, "-m", "venv_pack", "-q", "-p", prefix, "-o", "packed.tar.gz"], check=True)
    shutil.rmtree(prefix)
    return tmp_path / "packed.tar.gz"


@pytest.mark.parametrize("name", ["env.tar.gz", "env.v1.2.tar.gz", "env.tgz", "ENV.TGZ"])
def test_an_archive_from_venv_pack_is_recognised_and_holds_no_link_to_the_outside(pack, packed_venv, tmp_path, name):
    environment = pack({"archive": packed_venv.rename(tmp_path / name).name})
    assert (
        on_a_node(environment, tmp_path / "node", "greeter; python -c 'import greeter; greeter.main()'")
        == ["hello"] * 2
    )
    with tarfile.open(environment.archive.path) as archive:  # YARN would change the mode of what it points to
        assert [member.name for member in archive if member.linkname.startswith("/")] == []


def test_a_zip_of_a_folder_with_an_environment_in_it(pack, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--copies", "--without-pip", "outer/venv"], check=True)
    shutil.make_archive("env", "zip", "outer")
    shutil.rmtree("outer")
    printed = on_a_node(pack({"archive": "env.zip"}), tmp_path / "node", "python -c 'import sys; print(sys.prefix)'")
    assert printed == [str(tmp_path / "node/python")]


@pytest.fixture
def bare_archive(write, tmp_path):
    write("made/bin/python", "#!/bin/sh\n", mode=0o755)

    def bare_archive():
        with tarfile.open("env.tar", "w") as archive:
            archive.add(tmp_path / "made", ".")
        return {"archive": "env.tar"}

    return bare_archive


def test_an_archives_links_to_the_outside_bring_nothing_from_this_machine(pack, bare_archive, write, tmp_path, caplog):
    private = write("private/notes", "mine")
    for name, target in {"file": private, "folder": private.parent, "by_way_of": "folder/notes", "own": "bin"}.items():
        (tmp_path / "made" / name).symlink_to(target)
    with tarfile.open(pack(bare_archive()).archive.path) as archive:
        assert archive.getnames() == ["bin/python", "own"]
    assert "links that lead outside it, which are left out: by_way_of, file, folder." in caplog.text


def test_what_has_gone_from_the_cache_is_made_again(pack, bare_archive):
    choice = bare_archive()
    first = pack(choice)
    first.archive.path.unlink()
    assert pack(choice).archive.size > 0
    shutil.rmtree(Path(first.interpreter).parent)
    assert (pack(choice), Path(first.interpreter).exists()) == (first, True)


def test_a_pex(pack, tmp_path):
    (python := tmp_path / "python3").symlink_to(sys.executable)  # a shebang cannot hold a space
    build = ["--no-index", wheel(tmp_path, "greeter", GREETER), "--python-shebang", python, "-o", "env.pex"]
    subprocess.run([sys.executable, "-m", "pex", *build], check=True)
    assert on_a_node(pack({"archive": "env.pex"}), tmp_path / "node", "python -c 'import greeter; greeter.main()'") == [
        "hello"
    ]


@pytest.mark.parametrize(
    ("member", "message"), [("../escaped", "outside its folder"), ("train.py", "holds no bin/python")]
)
def test_an_archive_that_will_not_do_is_refused_every_time(pack, write, member, message):
    with tarfile.open("env.tar", "w") as archive:
        archive.add(write("file"), member)
    for _ in range(2):
        with pytest.raises(UsageError, match=message):
            pack({"archive": "env.tar"})


def test_a_conda_name_that_is_not_there_is_told_from_those_that_are(pack, write, monkeypatch, tmp_path):
    write("envs/torch-gpu/conda-meta/history")
    monkeypatch.setenv("CONDA_ENVS_PATH", str(tmp_path / "envs"))
    with pytest.raises(UsageError, match='did you mean "torch-gpu"'):
        pack({"conda": "torch_gpu"})
