"""A sample of scripts/release: the code that meets the system compiles for the oldest one."""

import nanobind

import specimens
from support.program import ROOT, output


def assert_compiles(tmp_path, sources, *command):
    assert sources
    unit = tmp_path / "unit.cpp"
    unit.write_text("".join(f'#include "{path}"\n' for path in sorted(sources)))
    output(*command, "-std=c++20", "-fsyntax-only", f"-I{ROOT}/src", unit)


def test_the_host_layer_needs_only_glibc_2_17(tmp_path):
    prefix = specimens.conda_environment("gxx_impl_linux-64=14.3", "sysroot_linux-64=2.17")
    for library in ("fmt", "nlohmann"):
        (tmp_path / library).symlink_to(f"/usr/include/{library}")
    sources = [path for path in ROOT.glob("src/host/**/*.cpp") if path.parent.name != "windows"]
    assert_compiles(tmp_path, sources, prefix / "bin/x86_64-conda-linux-gnu-g++", f"-I{tmp_path}")


def test_the_module_needs_only_the_stable_abi(tmp_path):
    headers = [specimens.conda_python("3.12") / "include/python3.12", nanobind.include_dir()]
    flags = ["-DPy_LIMITED_API=0x030C0000", '-DWILLRUN_VERSION=""', *(f"-I{h}" for h in headers)]
    assert_compiles(tmp_path, list(ROOT.glob("src/python/**/*.cpp")), "g++", *flags)
