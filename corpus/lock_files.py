"""Compares what willrun says of a lock file with what it says of the environment made from it.

uv writes the lock against PyPI, and pip gets the wheels. The lock is then pointed at an index on
loopback, which both uv and willrun download from.
"""

import json
import os
import platform
import re
import shutil
import subprocess
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from corpus.cases import Install, normalised
from corpus.host import Host
from corpus.installer import DEFAULT_PYTHON, Installer
from support.index import Index

Json = dict[str, Any]

MACHINES = ("t4", "v100", "h100@550.54.15", "rtx5090", "mi300x")
FORMATS = ("pylock.toml", "uv.lock")
OLD_TAGS = {17: "manylinux2014", 12: "manylinux2010", 5: "manylinux1"}


def format_for(install: Install) -> str:
    """About half get each, and always the same one."""
    return FORMATS[zlib.crc32(install.name.encode()) % 2]


@dataclass(frozen=True)
class Target:
    """What an install is for, in the words of pip and of willrun. Windows has no glibc."""

    python: str
    cpu: str
    glibc: int | None

    @classmethod
    def of(cls, install: Install) -> "Target":
        name = install.platform or f"x86_64-manylinux_2_{platform.libc_ver()[1].split('.')[1]}"
        glibc = None if "windows" in name else int(name.rpartition("_")[2])
        return cls(install.python or DEFAULT_PYTHON, name.partition("-")[0], glibc)

    @property
    def for_pip(self) -> list[str]:
        tags = ["win_amd64"] if self.glibc is None else []
        for minor in range(self.glibc or 0, 4, -1):
            names = filter(None, [f"manylinux_2_{minor}", OLD_TAGS.get(minor)])
            tags += [f"{name}_{self.cpu}" for name in names]
        return [f"--python-version={self.python}", *(f"--platform={tag}" for tag in tags)]

    @property
    def for_willrun(self) -> list[str]:
        system = "windows" if self.glibc is None else f"glibc2.{self.glibc}"
        flags = ["--os", system, "--cpu", self.cpu, "--python", self.python]
        return [*flags, "--on", ",".join(MACHINES), "--json"]


def answers_in(done: "subprocess.CompletedProcess[str]") -> dict[str, set[str]]:
    """For each machine: the verdict, each package's, and the findings that have an effect."""
    if done.returncode not in (0, 1, 3) or not done.stdout:
        error = f"exit status {done.returncode}: {done.stderr.strip()[-300:]}"
        return {machine: {error} for machine in MACHINES}
    document = json.loads(done.stdout)

    def facts(result: Json) -> Iterator[str]:
        yield f"verdict {result['verdict']}"
        for package in result["packages"]:
            yield f"{normalised(package['name'])} {package['verdict']}"
        for finding in result["findings"] + document["findings"]:
            if finding["effect"] not in (None, "none"):
                yield f"{finding['code']} in {normalised(finding['package'] or 'the whole')}"

    results = zip(MACHINES, document["results"], strict=True)
    return {machine: set(facts(result)) for machine, result in results}


@dataclass(frozen=True)
class Comparison:
    verdicts: list[str]
    differences: list[str]


def point_at(index: Index, lock: str) -> str:
    return re.sub(
        r'\burl = "[^"]*/([^/"]+)"', lambda url: f'url = "{index.url}/files/{url[1]}"', lock
    )


@dataclass(frozen=True)
class LockTrial:
    """What a trial has fetched and installed stays in its folder, where the next one finds it."""

    install: Install
    format: str
    installer: Installer
    host: Host

    @property
    def folder(self) -> Path:
        return self.installer.folder / ".locks" / f"{self.install.name}-{self.format}"

    def run(self, program: Path) -> Comparison:
        lock, environment = self.folder / self.format, self.folder / ".venv"
        written = self.fetch()
        with Index(self.folder / "wheels") as index:
            lock.write_text(point_at(index, written))
            if not (self.folder / "installed").exists():
                self.installer.sync(self.install, lock, environment)
                (self.folder / "installed").touch()
            return self.compare(program, lock, environment)

    def fetch(self) -> str:
        """Returns the lock as uv wrote it."""
        kept, recipe = self.folder / "from-pypi", self.folder / "recipe"
        wanted = repr([self.installer.date, self.install.pip, Target.of(self.install)])
        if not recipe.exists() or recipe.read_text() != wanted:
            self.remove()
            self.folder.mkdir(parents=True)
            pins = self.installer.lock(self.install, self.folder / self.format)
            self.installer.download(pins, Target.of(self.install).for_pip, self.folder / "wheels")
            (self.folder / self.format).rename(kept)
            recipe.write_text(wanted)
        return kept.read_text()

    def compare(self, program: Path, lock: Path, environment: Path) -> Comparison:
        """The lock is checked twice: as its wheels come, and then from the cache alone."""
        flags = Target.of(self.install).for_willrun
        command: list[str | Path] = [program, "check", environment, *flags]
        installed = answers_in(self.host.run("hidden", environment, command))
        cache = self.folder / "cache"
        shutil.rmtree(cache, ignore_errors=True)
        differences: dict[str, list[str]] = {}
        for how, more in (("downloaded", ["--download"]), ("cached", [])):
            locked = answers_in(_run([program, "check", lock, *more, *flags], cache))
            for machine in MACHINES:
                one, other = locked[machine], installed[machine]
                only = [f"the lock has {each}" for each in sorted(one - other)]
                only += [f"the install has {each}" for each in sorted(other - one)]
                only += [each for each in one & other if each.startswith("exit status")]
                for each in only:
                    differences.setdefault(each, []).append(f"{machine} {how}")
        facts = (each for machine in MACHINES for each in installed[machine])
        return Comparison(
            [each.split()[1] for each in facts if each.startswith("verdict ")],
            [f"{each} ({_where(places)})" for each, places in differences.items()],
        )

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


def _where(places: Sequence[str]) -> str:
    return "always" if len(places) == 2 * len(MACHINES) else ", ".join(places)


def _run(command: Sequence[str | Path], cache: Path) -> "subprocess.CompletedProcess[str]":
    """With this host's CUDA toolkit in sight, since it must not count for a lock."""
    variables = {name: os.environ[name] for name in ("PATH", "CUDA_HOME") if name in os.environ}
    variables["XDG_CACHE_HOME"] = str(cache)
    return subprocess.run(
        command, env=variables, capture_output=True, text=True, timeout=3600, check=False
    )
