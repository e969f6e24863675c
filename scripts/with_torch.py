"""Runs Python with these arguments where both PyTorch and this checkout's willrun can be imported.

PyTorch is in a cached environment of its own; WILLRUN_TORCH names another release of it, or is
"newest". The package is linked together from python/ and build/test, so a change needs no install.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import tomllib

import specimens

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build" / "test"


def newest_torch() -> str:
    command = [sys.executable, "-m", "pip", "index", "versions", "--json", "torch"]
    release = str(json.loads(subprocess.check_output(command))["latest"])
    print(f"The newest PyTorch is {release}", file=sys.stderr)
    return release


def torch_environment(python: str = "") -> Path:
    lines = (ROOT / "tests/requirements-torch.txt").read_text().splitlines()
    torch, *others = [line for line in lines if not line.startswith("#")]
    if release := os.environ.get("WILLRUN_TORCH"):
        torch = f"torch=={newest_torch() if release == 'newest' else release}"
    return specimens.python_with(torch, also=others, version=python)


def link_package() -> Path:
    """A folder for PYTHONPATH, with the entry points that pip would record."""
    site = BUILD / "site"
    package, record = site / "willrun", site / "willrun-0.dist-info"
    wanted = [
        *(ROOT / "python/willrun").glob("[!_]*"),
        *(ROOT / "python/willrun").glob("_*.py*"),
        *BUILD.glob("_core*.so"),
        BUILD / "willrun-probe",
    ]
    if {path.resolve() for path in package.glob("*") if path.is_symlink()} != {
        path.resolve() for path in wanted
    }:
        shutil.rmtree(site, ignore_errors=True)
        package.mkdir(parents=True)
        for path in wanted:
            (package / path.name).symlink_to(path)
    groups = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["entry-points"]
    points = [f"{name} = {target}" for name, target in groups["torch_dynamo_backends"].items()]
    record.mkdir(exist_ok=True)
    (record / "METADATA").write_text("Metadata-Version: 2.1\nName: willrun\nVersion: 0\n")
    (record / "entry_points.txt").write_text("\n".join(["[torch_dynamo_backends]", *points, ""]))
    return site


if __name__ == "__main__":
    python = str(torch_environment())
    folders = [str(link_package()), *filter(None, [os.environ.get("PYTHONPATH")])]
    settings = {"WILLRUN": str(BUILD / "willrun"), **os.environ, "PYTHONPATH": ":".join(folders)}
    os.execve(python, [python, *sys.argv[1:]], settings)
