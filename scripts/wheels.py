"""willrun's own wheel, built once for the tests and the benchmark."""

import functools
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# The other suites run the optimised code. These builds are quicker so, and share their objects.
UNOPTIMISED = {"SKBUILD_CMAKE_DEFINE": "CMAKE_CXX_FLAGS_RELEASE=-O0"}


def _settings() -> dict[str, str]:
    """Each build is in a new temporary folder, which ccache must look past."""
    return {
        **os.environ,
        "CCACHE_BASEDIR": tempfile.gettempdir(),
        "CCACHE_NOHASHDIR": "1",
        "SKBUILD_BUILD_DIR": "build",
    }


@functools.cache
def built_wheel(**variables: str) -> Path:
    """From the sdist, as a release's would be."""
    folder = ROOT / "build" / "dist"
    shutil.rmtree(folder, ignore_errors=True)
    command = [sys.executable, "-m", "build", "--outdir", str(folder), str(ROOT)]
    settings = _settings() | variables
    subprocess.run(command, env=settings, stdout=subprocess.DEVNULL, cwd="/", check=True)
    return next(folder.glob("*.whl"))


def clean_environment(folder: Path) -> Path:
    subprocess.run([sys.executable, "-m", "venv", str(folder)], check=True)
    return folder


def pip_install(folder: Path, *arguments: str | Path, **variables: str) -> None:
    command: list[str | Path] = [folder / "bin/pip", "install", "-q", "--no-cache-dir", *arguments]
    subprocess.run(command, env=_settings() | variables, check=True)
