"""Makes the environments with uv and micromamba."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from corpus.cases import Case, Install, Twin, install_of
from corpus.locks import locked
from specimens import UnavailableError

DEFAULT_PYTHON = "3.11"
# What conda's solver would read from the driver of a machine with a GPU.
CONDA_CUDA = "13.0"


class InstallError(Exception):
    """A package manager refused."""


@dataclass(frozen=True)
class Pasted:
    """The variables that the commands set, and what they said if one of them failed."""

    variables: dict[str, str]
    error: str | None


def _variables_in(dump: Path) -> dict[str, str]:
    return dict(each.split("=", 1) for each in dump.read_text().split("\0") if each)


def _tool(name: str) -> str:
    found = shutil.which(name, path=sysconfig.get_path("scripts")) or shutil.which(name)
    if found is None:
        raise UnavailableError(f"{name} is not installed")
    return found


def site_packages(environment: Path) -> Path | None:
    patterns = ("lib/python3.??/site-packages", "Lib/site-packages")
    return next((each for pattern in patterns for each in environment.glob(pattern)), None)


def _target(python: str | None, platform: str | None) -> list[str]:
    options = {"--python-version": python, "--python-platform": platform}
    return [f"{option}={value}" for option, value in options.items() if value]


def _move_abroad(environment: Path, platform: str, version: str) -> None:
    """Gives a venv the layout that it has on `platform`. Its interpreter stays behind there."""
    shutil.rmtree(environment / "bin")
    if "windows" in platform:
        home = rf"C:\Program Files\Python{version.replace('.', '')}"
        (environment / "lib64").unlink(missing_ok=True)
        (environment / f"lib/python{version}").rename(environment / "Lib")
        shutil.rmtree(environment / "lib")
        (environment / "Scripts").mkdir()
    else:
        home = f"/opt/{platform}/bin"
        (environment / "bin").mkdir()
        (environment / "bin/python").symlink_to(f"{home}/python{version}")
    config = environment / "pyvenv.cfg"
    config.write_text(re.sub(r"(?m)^home = .*", lambda _: f"home = {home}", config.read_text()))


@dataclass(frozen=True)
class Installer:
    """Keeps its caches in `folder`. Without a date, it takes the newest releases."""

    folder: Path
    date: str | None

    def make(self, case: Case, environment: Path, base: Path | None = None) -> None:
        """A twin starts as a copy of the environment `base`."""
        shutil.rmtree(environment, ignore_errors=True)
        if isinstance(case, Twin):
            subprocess.run(["cp", "-al", str(base), environment], check=True)
            self._break(case, environment)
        elif case.conda:
            self._conda(environment, self._wanted(case.conda))
        else:
            self._venv(case, environment)

    def lock(self, install: Install, lock: Path) -> list[str]:
        """Writes a pylock.toml or a uv.lock, and returns the pins for the install's platform."""
        python = install.python or DEFAULT_PYTHON
        wanted = self._wanted(install.pip)
        date = [f"--exclude-newer={self.date}"] if self.date else []
        options = ["--no-build", "--python", self._python(python), *date]
        resolve = ["pip", "compile", *options, *_target(python, install.platform)]
        listed = lock.with_name("requirements.in")
        if lock.name == "uv.lock":
            project = f'name = "trial"\nversion = "1"\nrequires-python = "=={python}.*"'
            lock.with_name("pyproject.toml").write_text(
                f"[project]\n{project}\ndependencies = {json.dumps(wanted)}\n"
            )
            self._uv("export", "--project", lock.parent, *options, "--no-hashes", "-o", listed)
            resolve.append("--no-deps")
        else:
            listed.write_text("\n".join(wanted))
            self._uv(*resolve, listed, "-o", lock)
        return self._uv(*resolve, listed, "--no-header", "--no-annotate").stdout.split()

    def download(self, pins: Sequence[str], target: Sequence[str], folder: Path) -> None:
        options = ["--no-deps", "--only-binary=:all:", "--no-cache-dir", *target]
        self._run(sys.executable, "-m", "pip", "download", *options, "-d", folder, *pins)

    def sync(self, install: Install, lock: Path, environment: Path) -> None:
        """`environment` is the .venv beside the lock."""
        shutil.rmtree(environment, ignore_errors=True)
        self._uv("venv", "--no-project", "--python", self._python(install.python), environment)
        # The index has another port each time, so uv's cache would only grow.
        cache = lock.with_name("uv-cache")
        options = ["--no-build", f"--cache-dir={cache}", *_target(None, install.platform)]
        if lock.name == "uv.lock":
            self._uv("sync", "--frozen", "--project", lock.parent, *options)
        else:
            self._uv("pip", "sync", "--python", environment, *options, lock)
        shutil.rmtree(cache)
        if install.platform:
            _move_abroad(environment, install.platform, install.python or DEFAULT_PYTHON)

    def paste(self, commands: Sequence[str], environment: Path, dated: bool) -> Pasted:
        """Runs them in one shell, which goes on after a failure, as a terminal does."""
        with tempfile.TemporaryDirectory() as scratch, self._unpruned():
            Path(scratch, "uv").symlink_to(_tool("uv"))
            script = [
                'cd "$1"; export PATH="$2/bin:$1:/usr/bin:/bin"',
                "unset LD_LIBRARY_PATH CUDA_HOME CUDA_PATH VIRTUAL_ENV CONDA_PREFIX",
                f"export UV_EXCLUDE_NEWER={self.date}" if dated and self.date else "",
                "env -0 >before; failed=0",
                *(f"{each} || failed=1" for each in commands),
                "env -0 >after; exit $failed",
            ]
            done = self._run(
                "bash", "-c", "\n".join(script), "bash", scratch, environment, check=False
            )
            if not Path(scratch, "after").exists():
                return Pasted({}, f"the shell stopped: {done.stderr[-1500:]}")
            before, after = (_variables_in(Path(scratch, each)) for each in ("before", "after"))
        changed = {name: value for name, value in after.items() if before.get(name) != value}
        return Pasted(
            changed, f"a command failed: {done.stderr[-1500:]}" if done.returncode else None
        )

    def broken_requirements(self, case: Case, environment: Path) -> list[str]:
        said = self.complaints(case, environment)
        return [line for line in said if re.match(r"The package \S+ requires `", line)]

    def complaints(self, case: Case, environment: Path) -> list[str]:
        """What `uv pip check` says. It needs an interpreter, which a foreign venv lacks."""
        install = install_of(case)
        if install.conda:
            return []
        with tempfile.TemporaryDirectory() as scratch:
            self._uv("venv", "--python", self._python(install.python), scratch)
            site = next(Path(scratch).glob("lib/*/site-packages"))
            shutil.rmtree(site)
            site.symlink_to(str(site_packages(environment)))
            options = ["--python", scratch, *_target(None, install.platform)]
            said = self._uv("pip", "check", *options, check=False).stderr
        return [line for line in said.splitlines() if line.startswith("The package ")]

    def prune_caches(self) -> None:
        """Drops what no environment uses. Neither tool can tell that, and both fetch it again."""
        with self._alone():
            for metadata in list(self.folder.glob(".uv/archive-*/*/*.dist-info/METADATA")):
                if metadata.exists() and metadata.stat().st_nlink == 1:
                    shutil.rmtree(metadata.parents[1])
            used = {record.stem for record in self.folder.glob("*/conda-meta/*.json")}
            for index in list(self.folder.glob(".conda/**/info/repodata_record.json")):
                if index.parents[1].name not in used:
                    shutil.rmtree(index.parents[1])

    def _alone(self) -> AbstractContextManager[None]:
        """Another run must not delete from the caches what this one is about to link."""
        return locked(self.folder / ".caches.lock")

    def _unpruned(self) -> AbstractContextManager[None]:
        """uv's installs can share its cache with each other."""
        return locked(self.folder / ".caches.lock", shared=True)

    def _wanted(self, requirements: Sequence[str]) -> list[str]:
        if self.date:
            return list(requirements)
        # A conda requirement keeps its build string.
        return [re.sub(r"==[^=]+(=?)", lambda m: m[1] and "=*=", each) for each in requirements]

    def _run(self, *command: str | Path, check: bool = True) -> subprocess.CompletedProcess[str]:
        settings = {
            "UV_CACHE_DIR": str(self.folder / ".uv"),
            "UV_LINK_MODE": "hardlink",
            "UV_NO_CONFIG": "1",
            "UV_PYTHON_DOWNLOADS": "never",
            "UV_HTTP_TIMEOUT": "600",
            "MACOSX_DEPLOYMENT_TARGET": "15.0",
            "CONDA_PKGS_DIRS": str(self.folder / ".conda"),
            "CONDA_OVERRIDE_CUDA": CONDA_CUDA,
        }
        done = subprocess.run(
            command, env={**os.environ, **settings}, capture_output=True, text=True, check=False
        )
        if check and done.returncode:
            raise InstallError((done.stderr or done.stdout).strip()[-1500:])
        return done

    def _uv(self, *arguments: str | Path, check: bool = True) -> subprocess.CompletedProcess[str]:
        return self._run(_tool("uv"), *arguments, check=check)

    def _conda(self, prefix: Path, packages: Sequence[str]) -> None:
        channel = ["--override-channels", "-c", "conda-forge"]
        with self._alone():
            self._run(
                _tool("micromamba"), "create", "-y", "--no-pyc", *channel, "-p", prefix, *packages
            )
            for archive in (self.folder / ".conda").glob("**/*.conda"):
                if archive.is_file():
                    archive.unlink()

    def _python(self, version: str | None) -> str:
        version = version or DEFAULT_PYTHON
        if version == sysconfig.get_python_version():
            return sys.executable
        found = self._uv("python", "find", "--system", version, check=False).stdout.strip()
        if found:
            return found
        prefix = self.folder / f".python{version}"
        if not (prefix / "bin/python").exists():
            self._conda(prefix, [f"python={version}"])
        return str(prefix / "bin/python")

    def _pip_install(self, environment: Path, *arguments: str) -> None:
        date = [f"--exclude-newer={self.date}"] if self.date else []
        options = ["--python", str(environment), "--only-binary=:all:", *date]
        with self._unpruned():
            self._uv("pip", "install", *options, *arguments)

    def _venv(self, install: Install, environment: Path) -> None:
        self._uv("venv", "--python", self._python(install.python), environment)
        options = [f"--no-binary={name}" for name in install.source]
        options += _target(None, install.platform)
        self._pip_install(environment, *options, *self._wanted(install.pip))
        if install.platform:
            _move_abroad(environment, install.platform, install.python or DEFAULT_PYTHON)

    def _break(self, twin: Twin, environment: Path) -> None:
        if twin.remove:
            self._uv("pip", "uninstall", "--python", environment, *twin.remove)
        if twin.add:
            options = ["--no-deps", "--reinstall", *_target(twin.python, twin.platform)]
            self._pip_install(environment, *options, *twin.add)
