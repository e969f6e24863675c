"""The real uv and pip, as oracles for which wheels a lock installs."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from specimens import UnavailableError
from support.index import write_wheel
from support.program import run, run_json

PYTHON = "{}.{}".format(*sys.version_info)

# uv's name for each, and the flags that describe it to willrun.
PLATFORMS = {
    "x86_64-manylinux_2_17": "--os glibc2.17 --cpu x86_64",
    "x86_64-manylinux_2_35": "--os glibc2.35 --cpu x86_64",
    "aarch64-manylinux_2_28": "--os glibc2.28 --cpu aarch64",
    "x86_64-unknown-linux-musl": "--os musl --cpu x86_64",
    "x86_64-pc-windows-msvc": "--os windows --cpu x86_64",
    "aarch64-apple-darwin": "--on m2 --os macos14",
}
LINUX, WINDOWS = "x86_64-manylinux_2_35", "x86_64-pc-windows-msvc"


def publish(folder, name, version="1.0", tags="py3-none-any", build="", **options):
    """Each wheel installs a file that holds its own name."""
    for tag in tags.split():
        stem = f"{name.replace('-', '_')}-{version}"
        own = "-".join(filter(None, [stem, build, tag])) + ".whl"
        files = {f"{name}.chosen": own}
        made = write_wheel(Path(folder, "new"), name, version, tag, files=files, **options)
        made.rename(Path(folder, own))


def call(*command, cwd, env=None, check=True):
    env = {"PATH": os.environ["PATH"], "HOME": str(cwd), **(env or {})}
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 0 or not check, done.stderr
    return done


def uv(*arguments, cwd, check=True, env=None):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    if not (program := shutil.which("uv", path=path)):
        raise UnavailableError("uv is not installed")
    settings = {
        "UV_NO_CACHE": "1",
        "UV_PYTHON": sys.executable,
        "UV_PYTHON_DOWNLOADS": "never",
        "MACOSX_DEPLOYMENT_TARGET": "14.0",
    }
    return call(program, *arguments, cwd=cwd, env=settings | (env or {}), check=check)


def pip(*arguments, cwd, check=True):
    flags = ["--isolated", "--no-cache-dir", "--disable-pip-version-check"]
    return call(sys.executable, "-m", "pip", *flags, *arguments, cwd=cwd, check=check)


def take_installed(folder):
    """The wheels that an installer put there, by package. The folder is then removed."""
    found = {path.stem: path.read_text() for path in Path(folder).rglob("*.chosen")}
    shutil.rmtree(folder, ignore_errors=True)
    return found


def synced(project, platform, *flags):
    """What `uv sync` installs, or None if it refuses."""
    flags = ["--frozen", "--no-install-workspace", "--python-platform", platform, *flags]
    done = uv("sync", *flags, cwd=project, check=False)
    installed = take_installed(project / ".venv")
    return installed if done.returncode == 0 else None


def pip_synced(lock, platform, python, *flags):
    """The same of `uv pip sync`."""
    flags = ["--python-platform", platform, "--python-version", python, *flags]
    done = uv("pip", "sync", lock.name, "--target", "site", *flags, cwd=lock.parent, check=False)
    installed = take_installed(lock.parent / "site")
    return installed if done.returncode == 0 else None


class Plan:
    """What willrun says that a lock installs."""

    def __init__(self, lock, *flags, **options):
        flags = [word for flag in flags for word in PLATFORMS.get(flag, flag).split()]
        machine = [] if "--on" in flags else ["--on", "h100"]
        document = run_json("check", lock, *machine, *flags, **options)
        assert len(document.get("locks", [])) == 1, document
        (plan,) = document["locks"]
        self.host = "{os} {cpu} {python}".format(**plan)
        self.packages = {each["name"]: each for each in plan["packages"]}
        self.wheels = {name: each["wheel"] for name, each in self.packages.items()}
        (result,) = document["results"]
        self.codes = [finding["code"] for finding in result["findings"]]
        self.installed = None if result["verdict"] == "fails" else self.wheels


def error_of(lock, *flags):
    done = run("check", lock, "--on", "h100", *flags)
    assert done.returncode == 2, done.stdout
    return " ".join((done.stdout + done.stderr).split())
