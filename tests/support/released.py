"""The files in dist/, and the systems that they are tried on."""

import re
import shutil

import specimens
from support.compilers import tool
from support.program import ROOT, output

DIST = ROOT / "dist"
VERSION = re.search(r"willrun VERSION ([0-9.]+)", (ROOT / "CMakeLists.txt").read_text())[1]
CPUS = ("x86_64", "aarch64")


def unpacked(name, folder):
    """The top folder of the archive whose name begins so."""
    (archive,) = DIST.glob(f"{name}.*")
    shutil.unpack_archive(archive, folder)
    return folder / name


def system_root(cpu, glibc):
    """conda-forge's system roots hold the real C libraries of CentOS 7 and RHEL 8."""
    package = f"sysroot_linux-{cpu.removeprefix('x86_')}={glibc}"
    return specimens.from_conda(package, f"ld-{glibc}.so").parents[1]


def with_glibc(program, glibc):
    """Makes an x86-64 program, and any copy of it that it starts, load that C library."""
    libraries = system_root("x86_64", glibc) / "lib64"
    loader = libraries / f"ld-{glibc}.so"
    output(tool("patchelf"), "--set-interpreter", loader, program)
    output(tool("patchelf"), "--force-rpath", "--set-rpath", libraries, program)
    loaded = output(program, env={"LD_TRACE_LOADED_OBJECTS": "1"})
    assert all(str(libraries) in line for line in loaded.splitlines() if "vdso" not in line), loaded
    return program


def emulator(cpu, model, glibc="2.17"):
    """The start of a command that runs a program on that model of CPU."""
    root = system_root(cpu, glibc)
    libraries = f"LD_LIBRARY_PATH={root}/lib64"  # or the loader would read this machine's cache
    return [tool(f"qemu-{cpu}"), "-cpu", model, "-L", root, "-E", libraries]
