"""Times whole commands side by side."""

import re
import resource
import statistics
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WILLRUN = ROOT / "build" / "release" / "willrun"

Command = Sequence[str | Path]


def cpu_seconds_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def read_of_process(pid: str, name: str) -> str:
    try:
        return Path("/proc", pid, name).read_text(errors="replace")
    except OSError:
        return ""  # it has just ended


def mib_of_family(pid: int) -> float:
    """What a process and its descendants hold now. A page that they share counts once."""
    stats = {each.name: read_of_process(each.name, "stat") for each in Path("/proc").glob("[0-9]*")}
    parents = {each: stat.rpartition(")")[2].split()[1] for each, stat in stats.items() if stat}
    family, kib = [str(pid)], 0
    while family:
        member = family.pop()
        family += [each for each, parent in parents.items() if parent == member]
        kib += sum(
            map(int, re.findall(r"(?m)^Pss: +(\d+)", read_of_process(member, "smaps_rollup")))
        )
    return kib / 1024


@dataclass(frozen=True)
class Contender:
    command: Command
    runs_per_round: int = 1
    environment: Mapping[str, str] | None = None
    counts_cpu_time: bool = False

    def seconds(self) -> float:
        clock = cpu_seconds_of_children if self.counts_cpu_time else time.perf_counter
        start = clock()
        done = subprocess.run(
            self.command,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=self.environment,
            check=False,
        )
        elapsed = clock() - start
        self.require_success(done.returncode)
        return elapsed

    def peak_mib(self) -> float:
        # A child of Python inherits Python's own peak, so GNU time has to start it.
        command = ["/usr/bin/time", "-q", "-f", "%M", *self.command]
        done = subprocess.run(
            command,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            env=self.environment,
            check=False,
        )
        return int(done.stderr.splitlines()[-1]) / 1024

    def peak_mib_with_children(self) -> float:
        """GNU time knows only the largest single process, so their sum is sampled as well."""
        with tempfile.NamedTemporaryFile() as largest:
            command = ["/usr/bin/time", "-q", "-f", "%M", "-o", largest.name, *self.command]
            quiet, peak = subprocess.DEVNULL, 0.0
            with subprocess.Popen(command, stdout=quiet, stderr=quiet, env=self.environment) as run:
                while run.poll() is None:
                    peak = max(peak, mib_of_family(run.pid))
                    time.sleep(0.01)
            self.require_success(run.returncode)
            return max(peak, int(largest.read()) / 1024)

    def require_success(self, status: int) -> None:
        # willrun's 1 and 3 are verdicts.
        if status not in ((0, 1, 3) if Path(self.command[0]).name == WILLRUN.name else (0,)):
            raise subprocess.CalledProcessError(status, self.command)


def median_seconds(contenders: Sequence[Contender], rounds: int) -> list[float]:
    """Runs them in turn, after one round that only warms the cache."""
    for contender in contenders:
        contender.seconds()
    samples: list[list[float]] = [[] for _ in contenders]
    for _ in range(rounds):
        for contender, times in zip(contenders, samples, strict=True):
            times += [contender.seconds() for _ in range(contender.runs_per_round)]
    return [statistics.median(times) for times in samples]


def print_row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def print_header(*cells: str) -> None:
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))
