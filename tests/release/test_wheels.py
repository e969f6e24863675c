"""The wheels and the sdist, installed into clean environments outside the checkout."""

import json
import os
import shutil
import sys
from pathlib import Path

import pip
import pytest
from uv import find_uv_bin

import specimens
import with_torch
from support import formats as f
from support.program import EXAMPLE, ROOT, output
from support.released import DIST, VERSION, emulator
from support.wine import drivers
from wheels import UNOPTIMISED, clean_environment, pip_install

PYTHONS = ["3.10", "3.11", "3.12", "3.13", "3.14", "3.15"]
FROM_DIST = ["--no-index", "--only-binary=:all:", "--find-links", DIST, "willrun"]
MACHINES = "sm_75,sm_80,sm_120"
ASK = f"import json, sys, willrun; print(json.dumps(willrun.check(sys.argv[1], '{MACHINES}')))"
NO_TOOLS = {"PATH": "/nonexistent"}


def assert_first_verdicts(document):
    assert [each["verdict"] for each in json.loads(document)["results"]] == ["fails", "runs", "jit"]


def installed(python, folder):
    """pip chooses the wheel, and has no compiler to fall back on."""
    output(specimens.conda_python(python) / "bin/python", "-m", "venv", folder, env=NO_TOOLS)
    output(folder / "bin/pip", "install", *FROM_DIST, env=NO_TOOLS)
    return folder


@pytest.mark.parametrize("python", PYTHONS)
def test_the_program_and_the_api_without_a_compiler(python, tmp_path):
    tools = installed(python, tmp_path) / "bin"
    assert_first_verdicts(output(tools / "python", "-c", ASK, EXAMPLE, env=NO_TOOLS))
    assert "runs" in output(tools / "willrun", "check", EXAMPLE, "--on", "h100", env=NO_TOOLS)
    pip_install(tmp_path, f"pytest=={pytest.__version__}")
    options = ["-c", ROOT / "pyproject.toml", "-p", "pytester", "-o", "python_files=check_*.py"]
    command = [tools / "python", "-m", "pytest", *options, ROOT / "tests/installed/api"]
    assert " passed" in output(*command, env={"WILLRUN": str(tools / "willrun")})


@pytest.mark.parametrize("python", ["3.10", "3.15"])
def test_uvx(python, tmp_path):
    (wheel,) = DIST.glob(f"*-{'cp310' if python == '3.10' else 'abi3'}-manylinux*x86_64.whl")
    uvx = [Path(find_uv_bin()).with_name("uvx"), "--offline", "--cache-dir", tmp_path]
    uvx += ["--python", specimens.conda_python(python) / "bin/python"]
    variables = NO_TOOLS | {"HOME": str(tmp_path)}
    for source in (["--from", wheel], ["--no-index", "--find-links", DIST]):
        command = [*uvx, *source, "willrun", "check", EXAMPLE, "--on", "h100"]
        assert "runs" in output(*command, env=variables)


@pytest.mark.parametrize("python", ["3.10", "3.11", "3.14"])
@pytest.mark.parametrize(("cpu", "model"), [("x86_64", "qemu64"), ("aarch64", "cortex-a53")])
def test_on_glibc_2_17_and_an_old_cpu(python, cpu, model, tmp_path):
    prefix = specimens.conda_python(python, f"linux-{cpu.removeprefix('x86_')}")
    choice = ["--python-version", python, "--platform", f"manylinux2014_{cpu}"]
    output(sys.executable, "-m", "pip", "install", "--target", tmp_path, *choice, *FROM_DIST)
    script = ASK + "; import os; assert os.confstr('CS_GNU_LIBC_VERSION') == 'glibc 2.17'"
    script += "; assert willrun._core.Guard().is_unchanged()"
    start = emulator(cpu, model)
    variables = {"PYTHONPATH": str(tmp_path)}
    assert_first_verdicts(
        output(*start, prefix / "bin/python", "-c", script, EXAMPLE, env=variables)
    )
    assert "runs" in output(*start, tmp_path / "bin/willrun", "check", EXAMPLE, "--on", "h100")


@pytest.mark.parametrize("python", ["3.10", "3.11", "3.12", "3.14"])
def test_windows(python, wine, tmp_path):
    folder = tmp_path / "naïve 環境"
    # A copy, since venv and _wmi call functions that Wine 8 lacks.
    unused = shutil.ignore_patterns("_wmi.pyd", "*.pdb", "include", "test", "lib")
    shutil.copytree(specimens.conda_python(python, "win-64"), folder, ignore=unused)
    interpreter = folder / "python.exe"
    libraries = {"WINEPATH": f"Z:{folder}/Library/bin"}

    def succeed(program, *arguments, **options):
        done = wine(*arguments, program=program, cwd=tmp_path, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    succeed("winecfg", "-v", "win10")
    succeed(interpreter, Path(pip.__file__).parent, "install", *FROM_DIST, env=libraries)
    shutil.copy(EXAMPLE, folder)
    assert_first_verdicts(succeed(interpreter, "-c", ASK, f"{folder.name}\\{EXAMPLE.name}"))
    assert "RTX 4090" in succeed(folder / "Scripts/willrun.exe", "devices")
    for arch in ("sm_75", "sm_89"):
        (folder / f"{arch}.dll").write_bytes(f.pe([(".nv_fatb", f.fatbin(arch))]))
    script = Path(__file__).with_name("use_on_windows.py")
    assert (
        succeed(interpreter, script, env=drivers(tmp_path / "dlls", "nvml cuda")) == "all is well\n"
    )


@pytest.mark.parametrize("python", ["", "3.14"], ids=["this Python", "the stable ABI"])
def test_routing_and_the_static_runtime_against_pytorch(python, tmp_path):
    interpreter = with_torch.torch_environment(python)
    output(interpreter, "-m", "pip", "install", "--target", tmp_path, *FROM_DIST)
    variables = os.environ | {"PYTHONPATH": str(tmp_path), "WILLRUN": str(tmp_path / "bin/willrun")}
    command = [interpreter, "-m", "pytest", "tests/graphs", "-m", "not slow"]
    assert " passed" in output(*command, env=variables, cwd=ROOT)


def test_the_sdist_builds(tmp_path):
    clean_environment(tmp_path)
    pip_install(tmp_path, DIST / f"willrun-{VERSION}.tar.gz", **UNOPTIMISED)
    assert_first_verdicts(output(tmp_path / "bin/python", "-c", ASK, EXAMPLE))
