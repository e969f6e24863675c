"""Whether an image's command starts. The oracle is the kernel, under chroot."""

import os
import shlex
import subprocess
from pathlib import Path

import pytest

from support import formats as f
from support.compilers import tool
from support.environments import Environment
from support.images import Image, Program
from support.linked import link, traced
from support.program import check

PASSES_ON = Program(b'#!/bin/sh\necho hello\nexec "$@"\n')


@pytest.fixture(scope="module")
def system(tmp_path_factory):
    """A real shell and env, and programs that only exit."""
    folder = tmp_path_factory.mktemp("system")
    helper = link(folder / "libhelper.so")
    files = {
        "etc/os-release": b"ID=debian\n",
        "app/server": link(folder / "server", "int main() {}", targets="sm_90"),
        "app/musl": link(folder / "musl", "int main() {}", targets="sm_90", musl=True),
        "app/front": link(folder / "front", "int main() {}", [helper]),
        "app/libhelper.so": helper,
        "bin/sh": Path("/bin/dash"),
        "usr/bin/env": Path("/usr/bin/env"),
        "usr/bin/python3": link(folder / "python3", "int main() {}"),
        "lib64/ld-linux-x86-64.so.2": Path("/lib64/ld-linux-x86-64.so.2"),
        "lib/x86_64-linux-gnu/libc.so.6": traced(Path("/bin/dash"))["libc.so.6"],
    }
    return {
        name: what.read_bytes() if isinstance(what, Path) else what for name, what in files.items()
    }


def starts(image, folder):
    if os.geteuid():
        pytest.skip("chroot needs root")
    name = f"{image.layout(folder / 'layout')}:latest"
    subprocess.run([tool("umoci"), "unpack", "--image", name, folder / "bundle"], check=True)
    settings = image.config["config"]
    command = ["chroot", folder / "bundle/rootfs", "/usr/bin/env", "-i", "PATH=/usr/bin:/bin"]
    command += [*settings["Env"], *settings["Entrypoint"]]
    return subprocess.run(command, capture_output=True, check=False).returncode == 0


@pytest.mark.parametrize(
    ("command", "files", "verdict", "words"),
    [
        ("/app/server", {}, "runs", ""),
        ("/bin/sh -c 'exec /app/server --port 80'", {}, "runs", ""),
        ("/bin/sh -c 'cd /app && PATH=. server'", {}, "runs", ""),
        ("/bin/sh -c 'echo hello'", {}, "runs", ""),
        ("/go /app/server", {"go": PASSES_ON}, "runs", ""),
        ("/go", {"go": Program(b"#!/usr/bin/env sh\n/app/server\n")}, "runs", ""),
        ("server", {}, "fails", "not on the image's PATH"),
        ("python a.py", {}, "fails", "Start /usr/bin/python3 instead"),
        ("/bin/sh -c 'python a.py'", {}, "fails", "not on the image's PATH"),
        ("/go server", {"go": PASSES_ON}, "unknown", "not on the image's PATH"),
        ("/data/run", {}, "unknown", "unless it is mounted"),
        ("/go", {"go": "/build/server"}, "fails", "a link to /build/server"),
        ("/bin/sh -c /app/server", {"bin/.wh.sh": b""}, "fails", "JSON list"),
        ("/go", {"go": b"#!/bin/sh\n"}, "fails", "RUN chmod +x /go"),
        ("/go", {"go": Program(b"#!/bin/sh\r\n/app/server\r\n")}, "fails", "Windows line endings"),
        ("/go", {"go": Program(b"#!/bin/bash\n")}, "fails", "a script for /bin/bash"),
        ("/go", {"go": Program(b"#!/usr/bin/env bash\n")}, "fails", "a script for bash"),
        ("/app/musl", {}, "fails", "built for musl"),
        ("/app/front", {}, "fails", 'ENV LD_LIBRARY_PATH="/app"'),
        ("/app/front", {"app/.wh.libhelper.so": b""}, "fails", "libhelper.so, which is not found"),
    ],
)
def test_the_command_starts_as_under_chroot(system, tmp_path, command, files, verdict, words):
    if "musl" not in command:
        files = files | {"app/.wh.musl": b""}
    image = Image(system, files, command=shlex.split(command), packing="")
    assert starts(image, tmp_path) == (verdict == "runs")
    answer = check(tmp_path / "layout", "sm_90")
    assert answer.verdict == verdict
    code = answer.codes[0]
    assert words in answer[code]["message"] + answer.fixes(code)


@pytest.fixture
def venv_layer(tmp_path):
    environment = Environment(tmp_path / "layer/opt/venv")
    environment.torch("2.8.0+cu124", f.cuda_library("sm_90"), cuda="12.4")
    environment.python.unlink()
    environment.python.symlink_to("/usr/local/bin/python3")
    return tmp_path / "layer"


@pytest.mark.parametrize(
    ("release", "env", "verdict"),
    [
        ("3.11", {"PATH": "/opt/venv/bin:/usr/bin"}, "runs"),
        ("3.12", {"PATH": "/opt/venv/bin:/usr/bin"}, "fails"),
        (None, {"PATH": "/opt/venv/bin:/usr/bin"}, "fails"),
        ("3.11", {"PATH": "/usr/local/bin"}, "unknown"),
    ],
)
def test_a_copied_environment_needs_its_python(system, venv_layer, tmp_path, release, env, verdict):
    python = {
        f"usr/local/bin/python{release}": system["usr/bin/python3"],
        "usr/local/bin/python": "python3",
        "usr/local/bin/python3": f"python{release}",
    }
    layers = [system, {".wh.app": b""}, python if release else {}, venv_layer]
    image = Image(*layers, env=env, command=["python", "serve.py"])
    answer = check(image.layout(tmp_path / "layout"), "sm_90")
    assert (answer.verdict, "command-fails" in answer.codes) == (verdict, verdict != "runs")
    if verdict == "unknown":
        assert 'ENV PATH="/opt/venv/bin:${PATH}"' in answer.fixes("command-fails")


@pytest.mark.parametrize(("folder", "verdict"), [("dist", "runs"), ("site", "unknown")])
def test_debians_python_has_its_own_folder(system, venv_layer, tmp_path, folder, verdict):
    site = venv_layer / "opt/venv/lib/python3.11/site-packages"
    files = {"etc/debian_version": b"12", ".wh.app": b"", "usr/lib/python3/dist-packages/a.py": b""}
    for path in filter(Path.is_file, site.rglob("*")):
        files[f"usr/local/lib/python3.11/{folder}-packages/{path.relative_to(site)}"] = (
            path.read_bytes()
        )
    files["usr/lib/python3.11/os.py"] = b""
    image = Image(system, files, command=["python3", "serve.py"])
    assert check(image.layout(tmp_path / "layout"), "sm_90").verdict == verdict
