"""Builds the files of a release into dist/. scripts/release installs its tools and runs it."""

import argparse
import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import specimens
from licenses import third_party_licenses

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
# Every build is made in this one folder, so that ccache compiles the engine once for a platform.
WORK = BUILD / "wheel"
DIST = ROOT / "dist"
NOTICES = "THIRD-PARTY-LICENSES.txt"
# nanobind's stable ABI starts at 3.12, so that wheel also serves every later Python.
PYTHONS = {"3.10": "cp310-cp310", "3.11": "cp311-cp311", "3.12": "cp312-abi3"}


@dataclass(frozen=True)
class Target:
    name: str  # as static-libraries.sh takes it
    archive: str
    conda_platform: str
    wheel_platforms: tuple[str, ...]

    @property
    def is_windows(self) -> bool:
        return self.name == "windows"

    @property
    def toolchain(self) -> str:
        return f"{ROOT}/cmake/{'Mingw' if self.is_windows else 'Manylinux'}.cmake"

    @property
    def defines(self) -> dict[str, str]:
        return {
            "CMAKE_CXX_FLAGS_RELEASE": "-O2 -DNDEBUG",
            "CMAKE_INSTALL_BINDIR": ".",
            "WILLRUN_CPU": self.name,
            "WILLRUN_ISAL": "ON",
            "WILLRUN_OBTAIN": "OFF",
        }


def _linux(cpu: str, conda_platform: str) -> Target:
    tags = (f"manylinux_2_17_{cpu}", f"manylinux2014_{cpu}")  # pip before 20.3 knows only the last
    return Target(cpu, f"linux-{cpu}", conda_platform, tags)


TARGETS = {
    target.name: target
    for target in (
        _linux("x86_64", "linux-64"),
        _linux("aarch64", "linux-aarch64"),
        Target("windows", "windows-x86_64", "win-64", ("win_amd64",)),
    )
}


def run(*command: str | Path, **variables: str) -> None:
    """Shows the output only of a command that fails. The caller's build flags never reach it."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not re.fullmatch(r"(C|CXX|CPP|LD)FLAGS|CC|CXX|CMAKE_\w+|SKBUILD_\w+", name)
    }
    done = subprocess.run(
        command,
        cwd=ROOT,
        env=inherited | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        check=False,
    )
    if done.returncode != 0:
        sys.stderr.buffer.write(done.stdout)
        sys.exit(f"This failed: {' '.join(map(str, command))}")


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def build_environment(python: str) -> Path:
    """It stays in one place, unlike an isolated build's, so that ccache finds its work again."""
    folder = BUILD / f"python-{python}"
    interpreter = specimens.conda_python(python) / "bin/python"
    run(sys.executable, "-m", "uv", "venv", "--allow-existing", "--python", interpreter, folder)
    requirements = ROOT / "scripts/requirements.txt"
    run(sys.executable, "-m", "uv", "pip", "install", "--python", folder, "-r", requirements)
    return folder


def pack(target: Target, component: str, name: str, notices: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, f"{name}-{target.archive}")
        install = ["--component", component, "--strip", "--prefix", str(folder)]
        run("cmake", "--install", WORK, *install)
        shutil.copy(ROOT / "LICENSE", folder)
        shutil.copy(notices, folder / NOTICES)
        form = "zip" if target.is_windows else "gztar"
        shutil.make_archive(
            str(DIST / folder.name), form, scratch, folder.name, owner="root", group="root"
        )


def build_archives(target: Target, notices: Path) -> None:
    say(f"Building the archives for {target.archive}")
    shutil.rmtree(WORK, ignore_errors=True)
    defines = [f"-D{name}={value}" for name, value in target.defines.items()]
    run("cmake", "-GNinja", "-B", WORK, "--toolchain", target.toolchain, *defines)
    run("cmake", "--build", WORK, "--parallel", str(os.cpu_count()))
    pack(target, "program", "willrun", notices)
    if not target.is_windows:
        pack(target, "library", "libwillrun", notices)


def python_settings(target: Target, python: str) -> tuple[str, dict[str, str]]:
    """The target's suffix for modules, and where CMake finds its Python."""
    prefix = specimens.conda_python(python, target.conda_platform)
    digits = python.replace(".", "")
    if not target.is_windows:
        suffix = f".cpython-{digits}-{target.name}-linux-gnu.so"
        return suffix, {"Python_INCLUDE_DIR": f"{prefix}/include/python{python}"}
    return f".cp{digits}-win_amd64.pyd", {
        "Python_INCLUDE_DIR": f"{prefix}/include",
        "Python_LIBRARY": f"{prefix}/libs/python{digits}.lib",
        "Python_SABI_LIBRARY": f"{prefix}/libs/python3.lib",
    }


def build_wheel(target: Target, python: str, notices: Path) -> None:
    """A Python of the same version runs the build here, against the target's headers."""
    tag = PYTHONS[python]
    say(f"Building the {tag} wheel for {target.archive}")
    suffix, defines = python_settings(target, python)
    defines |= target.defines | {"NB_SUFFIX": suffix}
    shutil.rmtree(WORK, ignore_errors=True)
    interpreter = build_environment(python) / "bin/python"
    run(
        *(interpreter, "-m", "build", "--wheel", "--no-isolation", "--outdir", DIST),
        *(f"-Ccmake.define.{name}={value}" for name, value in defines.items()),
        CMAKE_BUILD_PARALLEL_LEVEL=str(os.cpu_count()),
        SETUPTOOLS_EXT_SUFFIX=suffix,
        SKBUILD_BUILD_DIR=str(WORK),
        SKBUILD_CMAKE_TOOLCHAIN_FILE=target.toolchain,
        SKBUILD_WHEEL_PY_API=tag.split("-")[0] if tag.endswith("abi3") else "",
        SKBUILD_WHEEL_TAGS=";".join(f"{tag}-{each}" for each in target.wheel_platforms),
        SKBUILD_WHEEL_FORCE_INCLUDE=f"{notices}=${{SKBUILD_METADATA_DIR}}/licenses/{NOTICES}",
    )


def write_checksums() -> None:
    lines = [
        f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {path.name}\n"
        for path in sorted(DIST.iterdir())
    ]
    (DIST / "SHA256SUMS").write_text("".join(lines))


def main() -> None:
    parser = argparse.ArgumentParser("scripts/release", description="Builds a release into dist/.")
    parser.add_argument(
        "--only", action="append", choices=TARGETS, help="build only for this platform"
    )
    targets = [TARGETS[name] for name in parser.parse_args().only or TARGETS]
    newest = build_environment(max(PYTHONS))
    shutil.rmtree(DIST, ignore_errors=True)
    run(newest / "bin/python", "-m", "build", "--sdist", "--no-isolation", "--outdir", DIST)
    for target in targets:
        say(f"Building the libraries for {target.archive}")
        run(ROOT / "scripts/static-libraries.sh", target.name)
        notices = DIST / f"THIRD-PARTY-LICENSES-{target.archive}.txt"
        notices.write_bytes(third_party_licenses(BUILD / f"{target.name}-libraries", newest))
        build_archives(target, notices)
        for python in PYTHONS:
            build_wheel(target, python, notices)
    write_checksums()
    say("dist/ is complete. `./test --release` tries each file as its user would.")


if __name__ == "__main__":
    try:
        main()
    except specimens.UnavailableError as error:
        sys.exit(f"A release cannot be built here: {error}")
