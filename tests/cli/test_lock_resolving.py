"""Requirements go through the real uv and the real pip, against an index on loopback."""

import base64
import json
import shutil
import subprocess
import sys
import sysconfig
import tarfile
from pathlib import Path

import pytest

from specimens import UnavailableError
from support.index import Index, write_wheel
from support.program import environment, run
from support.registry import tool

LINUX = ("--os", "linux", "--cpu", "x86_64", "--python", "3.12")
WINDOWS = ("--os", "windows", "--cpu", "x86_64", "--python", "3.13")
LOGIN = ("ada", "s3cret/pass@word")


class User:
    """Someone who has one of the tools, a project folder, and an index in their settings."""

    def __init__(self, home, resolver, index):
        self.home, self.resolver, self.index = home, resolver, index
        self.wheels = index.folders[0]
        self.project, self.bin, self.scratch = (
            home / each for each in ("my project", "bin", "tmp")
        )
        for folder in (self.project, self.bin, self.scratch):
            folder.mkdir()
        (self.bin / "curl").symlink_to(tool("curl"))
        (self.bin / "python3").write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
        (self.bin / "python3").chmod(0o755)
        if resolver == "uv":
            if not (uv := shutil.which("uv", path=sysconfig.get_path("scripts"))):
                raise UnavailableError("uv is not installed")
            (self.bin / "uv").symlink_to(uv)
        self.variables = {"PATH": str(self.bin), "HOME": str(home), "TMPDIR": str(self.scratch)}
        self.setting = "UV_DEFAULT_INDEX" if resolver == "uv" else "PIP_INDEX_URL"
        self.variables[self.setting] = index.simple

    def write(self, text, name="requirements.txt", encoding="utf-8"):
        (self.project / name).parent.mkdir(exist_ok=True)
        (self.project / name).write_bytes(text.encode(encoding))

    def check(self, path="requirements.txt", flags=("--download", *LINUX)):
        self.index.requests.clear()
        before = sorted(self.project.rglob("*"))
        done = run("check", path, "--on", "t4", "-v", *flags, env=self.variables, cwd=self.project)
        assert sorted(self.project.rglob("*")) == before
        assert not list(self.scratch.glob("willrun*"))
        assert "s3cret" not in done.stdout + done.stderr
        return done

    def fetched(self, *arguments):
        """The wheels that willrun itself asks for, with nothing in its cache."""
        shutil.rmtree(self.home / ".cache/willrun", ignore_errors=True)
        done = self.check(*arguments)
        assert done.returncode != 2, done.stderr
        return {
            "-".join(Path(request.path).name.split("-")[:2])
            for request in self.index.downloads(".whl")
            if not request.headers.get("User-Agent", "").startswith(("uv/", "pip/"))
        }

    def source(self, name, version=None):
        """A folder, or with a version an archive on the index. Building it leaves a mark."""
        folder = (self.home if version else self.project) / "-".join(filter(None, [name, version]))
        folder.mkdir()
        (folder / "setup.py").write_text(f"open({str(self.home / 'mark')!r}, 'w')\n")
        (folder / "pyproject.toml").write_text(
            '[build-system]\nrequires = []\nbuild-backend = "setup"\nbackend-path = ["."]\n'
        )
        if version:
            (folder / "PKG-INFO").write_text(
                f"Metadata-Version: 1.0\nName: {name}\nVersion: {version}\n"
            )
            with tarfile.open(self.wheels / f"{folder.name}.tar.gz", "w:gz") as archive:
                archive.add(folder, folder.name)
        return folder


@pytest.fixture
def user(request, tmp_path):
    wheels = tmp_path / "index"
    write_wheel(wheels, "app", "1.0", requires=["base", "winonly; sys_platform == 'win32'"])
    for name, version in [("base", "1.0"), ("base", "2.0"), ("winonly", "1.0")]:
        write_wheel(wheels, name, version)
    with Index(wheels, metadata=True) as index:
        yield User(tmp_path, getattr(request, "param", "uv"), index)


either = pytest.mark.parametrize("user", ["uv", "pip"], indirect=True)


@either
def test_a_requirement_is_resolved_for_the_machine_and_not_for_this_one(user):
    write_wheel(user.wheels, "base", "3.0", "cp313-cp313-win_amd64")
    write_wheel(user.wheels, "base", "4.0", "cp312-cp312-manylinux_2_39_x86_64")
    write_wheel(user.wheels, "base", "5.0", "cp313-cp313t-manylinux2014_aarch64")
    assert user.fetched("pypi:app", WINDOWS) == {"app-1.0", "base-3.0", "winonly-1.0"}
    assert user.fetched("pypi:app", LINUX) == {"app-1.0", "base-4.0"}
    arm = ("--os", "rhel8", "--cpu", "aarch64", "--python", "3.13t")
    assert user.fetched("pypi:app", arm) == {"app-1.0", "base-5.0"}


@either
def test_a_file_is_read_with_those_that_it_names_however_it_was_saved(user):
    user.write("# ours\r\n-r more/gpu.txt  # theirs\r\n", encoding="utf-16")
    user.write(
        "-c limits.txt\n-f wheels\n-r ../requirements.txt\napp \\\n >=1\nown", "more/gpu.txt"
    )
    user.write("base<2\n", "more/limits.txt")
    write_wheel(user.project / "more/wheels", "own", "1.0", requires=["winonly"])
    assert user.fetched() == {"app-1.0", "base-1.0", "winonly-1.0"}


@either
def test_no_source_is_built_and_the_rest_is_resolved(user):
    for name in ("editable", "folder", "named"):
        user.source(name)
    for name in ("forced", "indirect", "archive", "newer"):
        user.source(name, "2.0")
    write_wheel(user.wheels, "forced", "2.0")
    write_wheel(user.wheels, "newer", "1.0")  # which no installer would take
    write_wheel(user.wheels, "top", "1.0", requires=["indirect>=2"])
    user.write(
        f"-e ./editable\n./folder\nnamed @ {(user.project / 'named').as_uri()}\n"
        f"--no-binary forced\nforced\ntop\nnewer\napp\n{user.index.url}/files/archive-2.0.tar.gz\n"
        f"git+{user.index.url}/org/cloned.git@main\n"
    )
    assert user.fetched() == {"app-1.0", "base-2.0", "top-1.0"}
    assert not (user.home / "mark").exists()
    (result,) = json.loads(user.check(flags=("--download", "--json", *LINUX)).stdout)["results"]
    unbuilt = {each["package"] for each in result["findings"] if each["code"] == "source-only"}
    assert " ".join(sorted(unbuilt)) == "archive cloned editable folder forced indirect named newer"


@either
def test_the_tool_s_own_flag_would_have_built_it(user):
    user.source("editable")
    command = ["uv", "pip", "compile", "--no-build", "requirements.txt"]
    if user.resolver == "pip":
        command = ["python3", "-m", "pip", "install", "--dry-run", "--only-binary=:all:"]
        command += ["-r", "requirements.txt"]
    user.write("-e ./editable\n")
    variables = environment(user.variables)
    subprocess.run(command, env=variables, cwd=user.project, capture_output=True, check=False)
    assert (user.home / "mark").exists()


@either
def test_source_that_a_wheel_requires_by_its_url_is_not_built(user):
    write_wheel(user.wheels, "top", "1.0", requires=[f"far @ {user.source('far').as_uri()}"])
    done = user.check("pypi:top", LINUX)
    assert "far" in done.stdout + done.stderr
    assert not (user.home / "mark").exists()


@either
def test_a_project_that_states_its_dependencies_gets_them(user):
    with (user.source("ours") / "pyproject.toml").open("a") as file:
        file.write('[project]\nname = "ours"\nversion = "1"\ndependencies = ["base<2"]\n')
        file.write('optional-dependencies = {gpu = ["app"], other = ["winonly"]}\n')
    user.write("-e ./ours[gpu]\n")
    assert user.fetched() == {"app-1.0", "base-1.0"}
    assert not (user.home / "mark").exists()


@either
def test_without_download_nothing_is_asked_of_the_network(user):
    user.write(f"app\nbase @ {user.index.url}/files/base-1.0-py3-none-any.whl\n")
    done = user.check(flags=LINUX)
    assert (done.returncode, user.index.requests) == (3, [])
    assert "--download" in done.stdout

    user.write("app\n")
    done = user.check(flags=("--find-links", str(user.wheels), *LINUX))
    assert "cpu-only" in done.stdout
    assert user.index.requests == []


@either
def test_the_file_s_index_and_its_login_serve_for_the_download(user):
    user.index.login = LOGIN
    del user.variables[user.setting]
    user.variables["TOKEN"] = "s3cret%2Fpass%40word"
    user.write(f"--index-url {user.index.simple.replace('://', '://ada:${TOKEN}@')}\napp\n")
    assert user.fetched() == {"app-1.0", "base-2.0"}


@either
def test_an_index_that_only_pip_s_file_names_is_used(user):
    user.index.login = LOGIN
    del user.variables[user.setting]
    (user.home / ".config/pip").mkdir(parents=True)
    (user.home / ".config/pip/pip.conf").write_text(
        f"[global]\nindex-url = {user.index.url}/other\n"
        f"[install]\nextra_index_url =\n    {user.index.with_login(user.index.simple)}\n"
    )
    user.variables["HTTPS_PROXY"] = user.index.url  # where a request for PyPI would end
    assert user.fetched("pypi:app", LINUX) == {"app-1.0", "base-2.0"}
    assert all(request.command != "CONNECT" for request in user.index.requests)


def test_uv_s_own_index_comes_before_pip_s_and_has_its_login_by_name(user):
    user.index.login = LOGIN
    del user.variables[user.setting]
    user.write(
        f'[[index]]\nname = "my-corp"\nurl = "{user.index.simple}"\ndefault = true', "uv.toml"
    )
    user.variables["PIP_INDEX_URL"] = f"{user.index.url}/other"
    user.variables["UV_INDEX_MY_CORP_USERNAME"], user.variables["UV_INDEX_MY_CORP_PASSWORD"] = LOGIN
    assert user.fetched("pypi:app", LINUX) == {"app-1.0", "base-2.0"}
    assert user.index.asked("/other") == []


@either
def test_a_failure_gives_the_tool_s_reason_and_no_login(user):
    user.index.login = LOGIN
    url = user.index.with_login(user.index.url)
    user.variables[user.setting] = f"{url}/simple"
    for text, reason in [
        ("app\nbase>7\n", "base>7"),
        (f"gone @ {url}/files/gone-1.0-py3-none-any.whl?token=s3cret\n", "404"),
        (f"gone = {url}\n", "gone ="),
    ]:
        user.write(text)
        done = user.check()
        assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
        assert f"{user.resolver} cannot resolve" in done.stderr
        assert reason in done.stderr


@either
def test_no_login_is_among_the_tool_s_arguments(user):
    user.index.login = LOGIN
    del user.variables[user.setting]
    user.write(f"-i {user.index.with_login(user.index.simple)}\napp\n")
    for name in ("python3", user.resolver.replace("pip", "curl")):
        (user.bin / name).rename(user.home / name)
        log = f'echo "$@" >>"{user.home}/arguments"'
        (user.bin / name).write_text(f'#!/bin/sh\n{log}\nexec "{user.home / name}" "$@"\n')
        (user.bin / name).chmod(0o755)
    assert user.fetched() == {"app-1.0", "base-2.0"}
    arguments = (user.home / "arguments").read_text()
    assert "s3cret" not in arguments
    assert base64.b64encode(":".join(LOGIN).encode()).decode() not in arguments


@pytest.mark.parametrize(
    "text", ["-e .", "--no-index", "app\n-e .", "app --hash=x", "app\x0c-e .", "a @ b -e ."]
)
def test_a_requirement_cannot_be_an_option(user, text):
    done = user.check(f"pypi:{text}", LINUX)
    assert (done.returncode, user.index.requests) == (2, [])
    assert "a requirement must follow" in done.stderr


def test_a_missing_file_is_named(user):
    user.write("-r gone.txt\n")
    done = user.check()
    assert done.returncode == 2
    assert "gone.txt" in done.stderr


@pytest.mark.parametrize("user", ["pip"], indirect=True)
def test_a_python_without_pip_is_no_resolver(user):
    (user.bin / "python3").write_text(f'#!/bin/sh\nexec "{sys.executable}" -S "$@"\n')
    done = user.check("pypi:app", LINUX)
    assert done.returncode == 2
    assert "uv, or a Python with pip" in done.stderr
