"""What is kept of wheels gives the answers of the environment that uv really installs from them."""

import json
import random
import subprocess
import sys
from pathlib import Path

import pytest

from support import formats as f
from support.cpu_code import AVX2, at_load
from support.environments import MODULE, rocblas
from support.index import Index
from support.linked import link
from support.program import run, run_json
from support.projects import PYTHON
from support.wheels import Executable, Link, PathLock, members_of, ptxas, torch_files

UV = Path(sys.executable).with_name("uv")
MACHINES = "sm_75@550.54.15,sm_80@550.54.15,sm_120@580.65.06,gfx90a,gfx942"
IMPORTS_C = "from . import _C\n"
KERNELS = f.cuda_library("sm_80", soname="libk.so")


def install(lock, windows):
    """One wheel at a time, since uv leaves it to chance which of two files of one name stays."""
    if not UV.exists():
        pytest.skip("uv is not installed")
    venv = lock.path.with_name("venv")

    def uv(*arguments):
        quietly = ["--quiet", "--offline", "--no-cache", "--no-config"]
        subprocess.run([UV, *arguments, *quietly], check=True, env={"PATH": "/usr/bin:/bin"})

    uv("venv", venv, "--python", sys.executable)
    for wheel in sorted(lock.wheels):
        uv("pip", "install", "--no-deps", "--no-index", "--python", venv, "-f", wheel.parent,
           wheel.name.split("-")[0])  # fmt: skip
    if windows:  # uv cannot make such an environment here
        (venv / "lib64").unlink(missing_ok=True)
        next(venv.glob("lib/python*")).rename(venv / "Lib")
        (venv / "lib").rmdir()
        (venv / "bin").rename(venv / "Scripts")
        for record in venv.glob("Lib/site-packages/*/RECORD"):
            lines = record.read_text().replace("../../../bin/", "../../Scripts/")
            record.write_text(lines.replace("../../../", "../../"))
    return venv


def outcome(path, flags, env=None):
    """For each machine, the verdict, the packages and the findings."""
    document = run_json("check", path, "--on", MACHINES, "--python", PYTHON, *flags, env=env)
    assert not document["errors"]
    return [
        (
            result["verdict"],
            result["packages"],
            [(each["code"], each["package"], each["severity"]) for each in result["findings"]],
        )
        for result in document["results"]
    ]


def compare(lock, *flags, windows=False):
    """Read anew, and then from the cache alone. Returns the verdicts, and all the codes."""
    flags = ["--os", "windows" if windows else "debian12", *flags]
    installed = outcome(install(lock, windows), flags)
    env = {"WILLRUN_CACHE_DIR": str(lock.path.with_name("cache"))}
    assert outcome(lock, flags, env) == installed
    for wheel in lock.wheels:
        wheel.unlink()
    assert outcome(lock, flags, env) == installed
    codes = {finding[0] for _, _, findings in installed for finding in findings}
    return " ".join(verdict for verdict, _, _ in installed), codes


@pytest.fixture
def lock(tmp_path):
    return PathLock(tmp_path)


def package(name, module, more=None):
    return {f"{name}/__init__.py": IMPORTS_C, f"{name}/_C.{MODULE}": module} | (more or {})


def test_torch_is_known_by_its_version_file(lock):
    lock.add("torch", "2.8.0", torch_files(f.cuda_library("sm_80")))
    assert compare(lock)[0] == "fails runs fails fails fails"


@pytest.mark.parametrize(
    ("place", "runpath"),
    [
        ("{data}/purelib/shared", "$ORIGIN/../shared"),
        ("{data}/platlib/shared", "$ORIGIN/../shared"),
        ("{data}/data/lib", "$ORIGIN/../../.."),
        ("{data}/data/lib", "$ORIGIN/../../../../lib64"),
        ("{data}/scripts", "$ORIGIN/../../../../bin"),
    ],
)
def test_a_data_folder_goes_where_an_installer_puts_it(lock, place, runpath):
    module = f.elf(needed=["libk.so"], runpath=runpath)
    other = f.cuda_library("sm_75", soname="libk.so")
    lock.add("k", "1", package("k", module, {f"{place}/libk.so": KERNELS, "k/old/libk.so": other}))
    assert compare(lock)[0] == "fails runs fails fails fails"


def test_a_path_through_a_missing_folder_leads_nowhere(lock):
    module = f.elf(needed=["libk.so"], runpath="$ORIGIN/gone/../a:$ORIGIN/a/../b")
    copies = {"k/a/libk.so": f.cuda_library("sm_75", soname="libk.so"), "k/b/libk.so": KERNELS}
    lock.add("k", "1", package("k", module, copies))
    assert compare(lock)[0] == "fails runs fails fails fails"


def test_a_link_becomes_a_file(lock):
    module = f.cuda_library("sm_80", needed=["libk.so"])
    lock.add(
        "k", "1", package("k", module, {"k/libk.so": Link("libk.so.1"), "k/libk.so.1": KERNELS})
    )
    assert compare(lock)[0].split()[1] != "runs"


@pytest.mark.parametrize("target", ["sm_80", "sm_75"])
def test_the_later_of_two_files_stays(lock, target):
    module = f.elf(needed=["libk.so"], runpath="$ORIGIN/../shared")
    lock.add("aa", "1", package("aa", module, {"shared/libk.so": KERNELS}))
    later = f.cuda_library(target, soname="libk.so")
    lock.add("bb", "1", package("bb", module, {"shared/libk.so": later}))
    verdicts, codes = compare(lock)
    assert ("packages-overlap" in codes) == (target != "sm_80")
    assert (verdicts.split()[1] == "fails") == (target != "sm_80")


@pytest.mark.parametrize(
    ("source", "verdict"),
    [
        ("from .inner import x\n", "fails"),
        ("import os\rfrom .inner import x\r", "fails"),
        ("try:\n    from .inner import x\nexcept ImportError:\n    pass\n", "runs"),
        ("def later():\n    from .inner import x\n", "runs"),
    ],
)
def test_imports_say_which_binaries_decide(lock, source, verdict):
    files = {
        "k/__init__.py": source + "from . import _C",
        f"k/_C.{MODULE}": f.cuda_library("sm_75 sm_80"),
        "k/inner.py": "from . import _new\n",
        f"k/_new.{MODULE}": f.cuda_library("sm_80"),
    }
    assert compare(lock.add("k", "1", files))[0].split()[:2] == [verdict, "runs"]


@pytest.mark.parametrize(
    ("name", "verdict"), [("kernels.so", "fails"), ("kerne{}.so", "fails"), ("other", "unknown")]
)
def test_a_string_may_name_a_binary(lock, name, verdict):
    files = package("k", f.elf(), {"k/libkernels.so": f.cuda_library("sm_80")})
    files["k/__init__.py"] += f"load({name!r})\n"
    assert compare(lock.add("k", "1", files))[0].split()[0] == verdict


@pytest.mark.parametrize(
    ("defined", "version", "verdict"),
    [("there", "NEW", "runs"), ("other", "NEW", "fails"), ("there", "OLD", "fails")],
)
def test_symbols_are_kept_with_their_versions(lock, tmp_path, defined, version, verdict):
    def library(name, node):
        source = f"int {name}() {{ return 1; }}"
        return link(tmp_path / "built/libk.so", source, versions=f"{node} {{ global: *; }};")

    source = "int there(); int f() { return there(); }"
    user = link(tmp_path / "built/_C.so", source, [library("there", "NEW")], "sm_80", "$ORIGIN")
    files = package("k", user.read_bytes(), {"k/libk.so": library(defined, version).read_bytes()})
    assert compare(lock.add("k", "1", files))[0].split()[1] == verdict


def test_the_other_string_abi_is_recognised(lock, tmp_path):
    def library(abi):
        source = "#include <string>\nnamespace k { int take(std::string) { return 1; } }"
        return link(tmp_path / "built/libk.so", source, flags=[f"-D_GLIBCXX_USE_CXX11_ABI={abi}"])

    source = "#include <string>\nnamespace k { int take(std::string); int n = take({}); }"
    user = link(tmp_path / "built/_C.so", source, [library(1)], "sm_80", "$ORIGIN")
    files = package("k", user.read_bytes(), {"k/libk.so": library(0).read_bytes()})
    assert "abi-mismatch" in compare(lock.add("k", "1", files))[1]


@pytest.mark.parametrize(("guard", "crashes"), [("if FAST:", True), ("if has('AVX2'):", False)])
def test_a_source_may_test_the_cpu(lock, tmp_path, guard, crashes):
    files = package("k", at_load(tmp_path / "built/_C.so", AVX2).read_bytes())
    files["k/__init__.py"] = f"{guard} {IMPORTS_C}"
    assert ("fails" in compare(lock.add("k", "1", files), "--cpu", "nehalem")[0]) == crashes


def test_a_compiler_without_a_suffix_is_read(lock):
    files = {"jit/__init__.py": "", "jit/bin/ptxas": ptxas("12.4"), "jit/go": Executable(b"#!sh")}
    assert compare(lock.add("jit", "1", files))[0] == "runs runs fails fails fails"


@pytest.mark.parametrize(
    ("name", "content", "is_native"),
    [
        ("ptxas", ptxas("12.4"), True),
        ("tool", Executable(f.elf(type=2) + bytes(100_000)), True),
        ("tool", Executable(b"#!/bin/sh\n"), False),
        ("nvcc.profile", b"TOP = ..", False),
        ("LICENSE", bytes(100_000), False),
    ],
    ids=["a compiler", "a program", "a script", "a setting", "a long text"],
)
def test_only_a_wheel_with_a_binary_is_fetched_whole(lock, name, content, is_native):
    files = {"k/data.bin": random.Random(0).randbytes(1 << 20), f"k/bin/{name}": content}
    (wheel,) = lock.add("k", "1", files).wheels
    with Index(wheel.parent) as index:
        text = lock.path.read_text()
        lock.path.write_text(
            text.replace(f'path = "{wheel.name}"', f'url = "{index.url_of(wheel)}"')
        )
        assert not run_json("check", lock, "--on", "sm_80", "--download")["errors"]
        assert (index.bytes_sent() >= wheel.stat().st_size) == is_native


def test_bindings_are_read_as_text(lock):
    files = {"py/__init__.py": "", "py/hip.py": "import ctypes\nlib.hipModuleLoadData()\n"}
    assert compare(lock.add("py", "1", files))[0] == "unknown unknown unknown runs runs"


def test_kernels_beside_a_library_are_listed(lock):
    module = f.elf(
        [(".hip_fatbin", f.bundle("gfx90a", "gfx942"))], ["librocblas.so.4"], runpath="$ORIGIN/lib"
    )
    lock.add("k", "1", package("k", module, rocblas("k/lib", "gfx90a")))
    verdicts = compare(lock)[0].split()
    assert verdicts[3] == "runs" != verdicts[4]


@pytest.mark.parametrize("place", ["k", "{data}/data/Library/bin", "{data}/scripts"])
def test_windows_has_its_own_layout(lock, place):
    dll = f.pe([(".nv_fatb", f.fatbin("sm_80"))])
    files = {"k/__init__.py": IMPORTS_C, "k/_C.pyd": f.pe(imports=["k.dll"]), f"{place}/k.dll": dll}
    assert compare(lock.add("k", "1", files), windows=True)[0].startswith("fails runs fails")


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ({"k.py": ""}, "it has no dist-info folder"),
        (members_of("k", "1", {"j-1.dist-info/METADATA": ""}), "two dist-info folders"),
        (members_of("k", "1", {"k/../../k.py": ""}), "outside the environment"),
        (members_of("k", "1", {}) | {"k-1.dist-info/METADATA": ""}, "METADATA is missing"),
    ],
)
def test_a_wheel_that_no_installer_takes_is_an_error(lock, members, cause):
    done = run("check", lock.add_zip("k", "1", members), "--on", "sm_80", "--json")
    (error,) = json.loads(done.stdout)["errors"]
    assert cause in error["message"]
    assert "k-1-py3-none-any.whl" in error["message"]
