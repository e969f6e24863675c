"""Compiles the generated wrappers for the installed PyTorch, and finds them again."""

from __future__ import annotations

import hashlib
import importlib.util
import os
import shlex
import shutil
import subprocess
import sysconfig
import tempfile
import warnings
from pathlib import Path
from types import ModuleType

import torch

from willrun import _core

_TORCH = Path(torch.__file__).parent
_MODULE = "willrun_wrappers"
_loaded: dict[Path, ModuleType | None] = {}


def operator_table() -> Path:
    return _TORCH.parent / "torchgen/packaged/ATen/native/native_functions.yaml"


def wrappers_path() -> Path:
    """Another for each build of PyTorch, of Python and of willrun."""
    libraries = [Path(_core.__file__), *sorted(_TORCH.glob("lib/*torch_[cp][py]*"))]
    sizes = [each.stat().st_size for each in libraries]
    build = (torch.version.git_version, sysconfig.get_config_var("SOABI"), _core.version, sizes)
    digest = hashlib.sha256(repr(build).encode()).hexdigest()[:16]
    cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111
    return cache.absolute() / "willrun/wrappers" / f"torch-{torch.__version__}-{digest}.so"


def load_wrappers() -> ModuleType | None:
    """None unless they were built."""
    path = wrappers_path()
    if os.environ.get("WILLRUN_WRAPPERS") == "0" or not os.access(path, os.R_OK):
        return None
    if path not in _loaded:
        try:
            _loaded[path] = _load(path)
        except ImportError as error:
            _loaded[path] = None
            warnings.warn(f"willrun: going on without the wrappers: {error}", stacklevel=1)
    return _loaded[path]


def build_wrappers() -> Path:
    """Compiles them unless that is done. Several processes may call this at once."""
    import fcntl

    path = wrappers_path()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not _can_load(path):
                with tempfile.TemporaryDirectory(dir=path.parent) as folder:
                    _compile(Path(folder)).replace(path)
                _loaded.pop(path, None)
    except OSError as error:
        raise _core.Error(f"cannot build the wrappers in {path.parent}: {error}") from None
    return path


def _compile(folder: Path) -> Path:
    compiler = shlex.split(os.environ.get("CXX") or "c++")
    if not compiler or not shutil.which(compiler[0]):
        raise _core.Error(
            f"the wrappers need a C++ compiler, and {shlex.join(compiler)} is not on PATH. Install "
            "one or name it in CXX; the static runtime also works without the wrappers"
        )
    _core.write_wrappers(os.fsencode(operator_table()), os.fsencode(folder))
    built = folder / f"{_MODULE}.so"
    headers = (_TORCH / "include", _TORCH / "include/torch/csrc/api/include")
    command = [
        *compiler,
        *("-std=c++20", "-O1", "-DNDEBUG", "-w", "-shared", "-fPIC", "-fvisibility=hidden"),
        f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}",
        *(f"-isystem{each}" for each in (*headers, sysconfig.get_path("include"))),
        *(str(folder / f"{_MODULE}.cpp"), "-o", str(built), f"-L{_TORCH / 'lib'}"),
        *("-ltorch_python", "-ltorch_cpu", "-lc10"),
    ]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode != 0:
        errors = [line for line in done.stderr.splitlines() if "error" in line]
        raise _core.Error(f"{compiler[0]} could not compile the wrappers: {(errors or ['?'])[0]}")
    return built


def _load(path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(_MODULE, path)
    if spec is None:
        raise ImportError(f"{path} is no extension module")
    return importlib.util.module_from_spec(spec)


def _can_load(path: Path) -> bool:
    try:
        _load(path)
    except ImportError:
        return False
    return True
