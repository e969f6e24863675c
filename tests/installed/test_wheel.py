"""The Python package, installed into clean environments outside the checkout."""

import json
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import specimens
from support.program import EXAMPLE, ROOT, output, run_json
from wheels import UNOPTIMISED, built_wheel, clean_environment, pip_install


def assert_checks(folder):
    expected = run_json("check", EXAMPLE, "--on", "sm_80,sm_120")["results"]
    assert (folder / "bin/willrun").read_bytes().startswith(b"\x7fELF")
    by_command = output(folder / "bin/willrun", "check", EXAMPLE, "--on", "sm_80,sm_120", "--json")
    script = (
        "import json, sys, willrun; print(json.dumps(willrun.check(sys.argv[1], 'sm_80,sm_120')))"
    )
    by_api = output(folder / "bin/python", "-c", script, EXAMPLE)
    assert json.loads(by_command)["results"] == json.loads(by_api)["results"] == expected
    assert [result["verdict"] for result in expected] == ["runs", "jit"]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = clean_environment(tmp_path_factory.mktemp("wheel"))
    pip_install(folder, "--no-index", built_wheel(**UNOPTIMISED))
    return folder


def test_the_wheel_that_the_sdist_gives(installed):
    assert_checks(installed)


def test_an_install_from_a_git_url(tmp_path):
    # A copy, so that what is not yet committed is tested too.
    source = tmp_path / "source"
    for name in output("git", "-C", ROOT, "ls-files", "-co", "--exclude-standard").splitlines():
        if (ROOT / name).exists():
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, source / name)
    for command in ("init", "add -A", "-c user.name=t -c user.email=t@example.com commit -m t"):
        output("git", "-C", source, *command.split())
    folder = clean_environment(tmp_path / "env")
    pip_install(folder, f"git+file://{source}", **UNOPTIMISED)
    assert_checks(folder)


def test_it_stands_alone(installed):
    with zipfile.ZipFile(built_wheel(**UNOPTIMISED)) as wheel:
        (metadata,) = [name for name in wheel.namelist() if name.endswith("/METADATA")]
        assert b"Requires-Dist" not in wheel.read(metadata)
        assert "willrun/py.typed" in wheel.namelist()
    (package,) = installed.glob("lib/*/site-packages/willrun")
    for binary in (installed / "bin/willrun", package / "willrun-probe", *package.glob("*.so")):
        assert set(re.findall(r"NEEDED.*\[(\w+)", output("readelf", "-d", binary))) <= {
            "libc",
            "libm",
            "ld",
        }


def test_the_api(installed):
    pip_install(installed, f"pytest=={pytest.__version__}")
    tests = Path(__file__).with_name("api")
    command = [
        installed / "bin/python",
        "-m",
        "pytest",
        "-c",
        ROOT / "pyproject.toml",
        "-p",
        "pytester",
    ]
    assert " passed" in output(
        *command,
        "-o",
        "python_files=check_*.py",
        tests,
        env={"WILLRUN": str(installed / "bin/willrun")},
    )


def test_the_stub_matches_the_module_and_the_types_are_seen(installed, tmp_path):
    (site,) = installed.glob("lib/*/site-packages")
    (tmp_path / "use.py").write_text(
        "import willrun\nsize: str = willrun.devices()[0].memory.free\n"
    )
    command = [
        sys.executable,
        "-m",
        "mypy",
        "--strict",
        "--cache-dir=/dev/null",
        f"--python-executable={installed}/bin/python",
        "use.py",
    ]
    said = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False).stdout
    assert 'expression has type "int | None"' in said
    stub = set(re.findall(r"(?:def |\n)([a-z]\w*)[(:]", (site / "willrun/_core.pyi").read_text()))
    script = "from willrun import _core as c\n"
    script += "for each in (c, c.Session, c.Rules, c.Guard, c.Program, c.Ref): print(*dir(each))"
    native = {
        name
        for name in output(installed / "bin/python", "-c", script).split()
        if re.match("[a-z]", name)
    }
    assert stub == native


def test_the_python_example(installed, backends, hopper):
    example = [installed / "bin/python", ROOT / "examples/pick_backend.py", *backends]
    assert output(*example, env=hopper) == "found sm_90\nrunning on hopper\n"
    assert output(*example) == "running on cpu\n"


def test_torchs_toolkit_is_what_torch_says(installed):
    (site,) = installed.glob("lib/*/site-packages")
    script = "import sys, willrun as w\n"
    script += "print(w.torch_toolkit(), w.torch_toolkit_suffix(), 'torch' in sys.modules)\n"
    script += "import torch\n"
    script += "print(torch.version.cuda, w.torch_build().version == torch.__version__)"
    assert (
        output(specimens.torch_python(), "-c", script, env={"PYTHONPATH": str(site)})
        == "(13, 0) 130 False\n13.0 True\n"
    )


def test_both_backends_are_found_without_an_import_or_a_compiler(installed):
    (site,) = installed.glob("lib/*/site-packages")
    script = """import torch
for name in ("willrun", "willrun_static"):
    torch._dynamo.reset()
    print(torch.compile(lambda x: (x + 1).relu().sum(), backend=name)(torch.ones(3)).item())
"""
    variables = {"PYTHONPATH": str(site), "PATH": ""}
    assert output(specimens.torch_python(), "-c", script, env=variables) == "6.0\n6.0\n"
