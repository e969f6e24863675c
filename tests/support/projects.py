"""A project that the real uv locks and installs, from an index on loopback."""

import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from support import formats as f
from support.index import write_wheel
from support.program import Answer, run, run_json

SCRIPTS = sysconfig.get_path("scripts")
PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
LINUX = "py3-none-manylinux_2_17_x86_64"
ABI3 = "abi3.so"


def gpu_files(module, targets, toolkit=124, needed=()):
    library = f.cuda_library(targets, toolkit=toolkit, needed=needed)
    return {f"{module}/__init__.py": "from . import _C", f"{module}/_C.{ABI3}": library}


def torch_files(version, cuda, targets):
    library = f.cuda_library(targets, toolkit=int(cuda.replace(".", "")))
    return {
        "torch/__init__.py": "from . import _C",
        "torch/version.py": f"__version__ = {version!r}\ncuda = {cuda!r}\nhip = None",
        f"torch/_C.{ABI3}": f.elf(needed=["libtorch_cuda.so"], runpath="$ORIGIN/lib"),
        "torch/lib/libtorch_cuda.so": library,
    }


class Project:
    def __init__(self, folder, index):
        self.index = index
        self.wheels = index.folders[0]
        self.folder = folder / "app"
        self.folder.mkdir()
        self.lock = self.folder / "uv.lock"
        self.pyproject = self.folder / "pyproject.toml"
        self.env = {
            "PATH": f"{SCRIPTS}:/usr/bin:/bin",
            "XDG_CACHE_HOME": str(folder / "cache"),
            "UV_DEFAULT_INDEX": index.simple,
            "UV_PYTHON": sys.executable,
            "UV_PYTHON_DOWNLOADS": "never",
        }

    def publish(self, name, version, files=None, requires=(), tag=LINUX):
        if files is None:
            imports = "".join(f"import {each.split('=')[0]}\n" for each in requires)
            files, tag = {f"{name}/__init__.py": imports}, "py3-none-any"
        return write_wheel(self.wheels, name, version, tag, requires=requires, files=files)

    def uv(self, *arguments):
        program = shutil.which("uv", path=SCRIPTS)
        if program is None:
            pytest.skip("uv is not installed")
        done = subprocess.run(
            [program, *map(str, arguments)],
            cwd=self.folder,
            env=self.env | {"UV_NO_CACHE": "1"},
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def locked(self, *dependencies, more=""):
        self.pyproject.write_text(
            f'[project]\nname = "app"\nversion = "1"\nrequires-python = ">={PYTHON}"\n'
            f"dependencies = {list(dependencies)!r}\n{more}"
        )
        self.lock.unlink(missing_ok=True)
        self.uv("lock")
        return self.lock

    def installed(self, *flags):
        self.uv("sync", "--frozen", *flags)
        return self.folder / ".venv"

    def report(self, path, machines, *flags):
        return run_json("check", path, "--on", machines, *flags, env=self.env)

    def answer(self, machine, *flags, path=None):
        (result,) = self.report(path or self.lock, machine, "--download", *flags)["results"]
        return Answer(result)

    def run(self, *arguments, **options):
        return run(*arguments, env=self.env, cwd=self.folder, **options)


def line_at(origin):
    return Path(origin["file"]).read_text().splitlines()[origin["line"] - 1]
