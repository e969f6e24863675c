"""`willrun check` on vLLM's lock file, beside installing it. Exits 1 on a missed target."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from measure import WILLRUN, Command, Contender, median_seconds, print_header, print_row

import specimens
from corpus import cases
from support.index import Index

MOST_MIB = 256
MOST_OF_INSTALLED_SIZE = 1 / 100
MOST_OF_AN_IMPORT = 1 / 10
UV = Path(sys.executable).with_name("uv")


@dataclass(frozen=True)
class Footprint:
    peak_mib: float
    served: int


def size_of(folder: Path) -> int:
    return sum(each.lstat().st_size for each in folder.rglob("*") if not each.is_dir())


def print_target(label: str, figure: float, most: float) -> bool:
    print_row(label, f"{figure:.3g}", f"{most:g}", "yes" if figure < most else "no")
    return figure < most


class Race:
    """All that it writes lies in `folder`, so that uv can link from its cache."""

    def __init__(self, folder: Path, index: Index, requirement: str) -> None:
        self.index = index
        self.lock, self.venv = folder / "pylock.toml", folder / "venv"
        self.facts, self.uv_cache = folder / "cache", folder / "uv"
        self.variables = {
            # The user's own indexes and proxies must not come between the two and this index.
            **{k: v for k, v in os.environ.items() if not k.startswith(("UV_", "WILLRUN_"))},
            "no_proxy": "127.0.0.1",
            "NO_PROXY": "127.0.0.1",
            "UV_NO_CONFIG": "1",
            "UV_PYTHON_DOWNLOADS": "never",
            "UV_CACHE_DIR": str(self.uv_cache),
            "XDG_CACHE_HOME": str(self.facts),
            # uv compiles no bytecode, and an import without it would be too easy to beat.
            "PYTHONDONTWRITEBYTECODE": "",
            "PYTHONPYCACHEPREFIX": str(folder / "bytecode"),
        }
        (wanted := folder / "requirements.in").write_text(requirement)
        self.uv("pip", "compile", wanted, "--default-index", index.simple, "-o", self.lock)
        self.sync = self.contender(UV, "pip", "sync", "--python", self.venv, self.lock)
        self.first = self.contender(WILLRUN, "check", self.lock, "--download", "--on", "h100")

    def contender(self, *command: str | Path, runs: int = 1) -> Contender:
        return Contender(command, runs, self.variables)

    def uv(self, *arguments: str | Path) -> None:
        command = [UV, *arguments, "-q", "--python", sys.executable]
        subprocess.run(command, env=self.variables, check=True)

    def forget(self) -> None:
        for each in (self.facts, self.uv_cache, self.venv):
            shutil.rmtree(each, ignore_errors=True)
        self.uv("venv", self.venv)
        os.sync()

    def footprints(self) -> list[Footprint]:
        """Sampling the memory takes time, so this round is not timed. It warms the file cache."""
        self.forget()
        footprints = []
        for contender in (self.first, self.sync):
            self.index.requests.clear()
            footprints.append(
                Footprint(contender.peak_mib_with_children(), self.index.bytes_sent())
            )
        return footprints

    def one_round(self) -> tuple[float, float]:
        # The install goes last, since the kernel is writing its files long after it has ended.
        self.forget()
        return self.first.seconds(), self.sync.seconds()

    def verdicts(self, path: Path) -> tuple[str, dict[str, str]]:
        command: Command = [WILLRUN, "check", path, "--on", "h100", "--json"]
        done = subprocess.run(command, env=self.variables, stdout=subprocess.PIPE, check=False)
        (result,) = json.loads(done.stdout)["results"]
        return result["verdict"], {each["name"]: each["verdict"] for each in result["packages"]}


def compare(race: Race, rounds: int, module: str) -> bool:
    ours, uvs = race.footprints()
    first, sync = map(median, zip(*(race.one_round() for _ in range(rounds)), strict=True))
    kept, installed = size_of(race.facts), size_of(race.venv)
    os.sync()

    race.index.requests.clear()
    foreseen, found = race.verdicts(race.lock), race.verdicts(race.venv)
    assert foreseen == found, f"the lock gives {foreseen}, and the environment {found}"
    again = race.contender(WILLRUN, "check", race.lock, "--on", "h100", runs=3)
    load = race.contender(race.venv / "bin/python", "-Wignore", "-c", f"import {module}")
    second, importing = median_seconds([again, load], rounds=7)
    assert not race.index.requests, "a check from the cache asked the index"

    print(f"The verdict is `{found[0]}`, for the lock file and for the environment.")
    print_header("Command", "Time", "Peak memory", "Downloaded", "Left on disk")
    for label, seconds, footprint, size in [
        ("`uv pip sync pylock.toml`", sync, uvs, installed),
        ("`willrun check pylock.toml --download --on h100`", first, ours, kept),
    ]:
        sizes = (f"{each / 1e6:.1f} MB" for each in (footprint.served, size))
        print_row(label, f"{seconds:.1f} s", f"{footprint.peak_mib:.0f} MiB", *sizes)
    for label, seconds, contender in [
        (f'`python -c "import {module}"`', importing, load),
        ("`willrun check pylock.toml --on h100`, from the cache", second, again),
    ]:
        print_row(label, f"{seconds * 1000:.0f} ms", f"{contender.peak_mib():.0f} MiB", "", "")

    print_header("Target", "Measured", "Must be under", "Met")
    met = [
        print_target("The first check's time, against the install's", first / sync, 1),
        print_target("Its peak memory, in MiB", ours.peak_mib, MOST_MIB),
        print_target(
            "The cache, against the installed size", kept / installed, MOST_OF_INSTALLED_SIZE
        ),
        print_target(
            "A check from the cache, against the import", second / importing, MOST_OF_AN_IMPORT
        ),
    ]
    return all(met)


def main() -> bool:
    corpus = cases.read()
    (vllm,) = cases.install_of(next(case for case in corpus.cases if case.name == "vllm")).pip
    parser = argparse.ArgumentParser(prog="bench/run locks", description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="of the install and the first check")
    parser.add_argument("--requirement", default=vllm, help="what to lock in vLLM's place")
    parser.add_argument("--module", default="torch", help="what to import in torch's place")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    wheels = specimens.wheels_for(options.requirement, corpus.date)
    with Index(wheels) as index, tempfile.TemporaryDirectory(dir=specimens.CACHE) as scratch:
        race = Race(Path(scratch), index, options.requirement)
        return compare(race, options.rounds, options.module)


if __name__ == "__main__":
    sys.exit(0 if main() else "a target was missed")
