"""Chooses between our kernels and ATen's for large operators, by timing both on this host.

Neither wins everywhere: MKL and oneDNN are tuned for some CPUs far better than for others. A family
of operators is timed when a plan first needs the answer, which is then kept on disk.
"""

from __future__ import annotations

import contextlib
import functools
import hashlib
import math
import os
import platform
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import torch
import torch.nn.functional as F

from willrun import _core

Function = Callable[..., Any]
Probe = tuple[Function, list[tuple[int, ...]]]  # with the shapes of its inputs

VARIABLE = "WILLRUN_LARGE_KERNELS"
_ROUNDS = 5
# In a model ours also fuse with their neighbours, and a near tie should not be left to noise.
_HANDICAP = 1.15


def _convolution(inward: int, outward: int, side: int, window: int, groups: int = 1) -> Probe:
    def function(x: torch.Tensor, weight: torch.Tensor, each: torch.Tensor) -> torch.Tensor:
        """With what usually follows it, which ours do in the same pass."""
        y = F.conv2d(x, weight, padding=window // 2, groups=groups)
        return F.batch_norm(y, each, each, each, each, eps=1).relu_()

    weights = (outward, inward // groups, window, window)
    return function, [(1, inward, side, side), weights, (outward,)]


def _lstm(x: torch.Tensor, state: torch.Tensor, *weights: torch.Tensor) -> Any:
    return torch.lstm(x, (state, state), weights, False, 1, 0.0, False, False, False)


# By the names in src/runtime/crossover.cpp.
PROBES: dict[str, list[Probe]] = {
    "elementwise": [
        (lambda x, y: (x + y).relu_(), [(1024, 512)] * 2),
        (functools.partial(F.layer_norm, normalized_shape=[512]), [(1024, 512)]),
    ],
    "transcendental": [(F.gelu, [(256, 1024)]), (lambda x: x * (x * 0.5).tanh(), [(256, 1024)])],
    "pool": [(functools.partial(F.max_pool2d, kernel_size=3, stride=2), [(1, 32, 112, 112)])],
    "linear": [(F.linear, [(1, 768), (2304, 768)]), (F.linear, [(16, 384), (1536, 384)])],
    "gemm": [(F.linear, [(320, 384), (768, 384)]), (torch.mm, [(128, 768), (768, 768)])],
    "attention": [
        (F.scaled_dot_product_attention, [(2, 12, 64, 32)] * 3),
        (F.scaled_dot_product_attention, [(1, 4, 256, 64)] * 3),
    ],
    "convolution": [_convolution(24, 64, 56, 3), _convolution(192, 192, 14, 3)],
    "pointwise": [_convolution(24, 96, 56, 1), _convolution(480, 112, 14, 1)],
    "grouped": [_convolution(128, 128, 28, 3, 32)],
    "depthwise": [_convolution(72, 72, 56, 3, 72), _convolution(480, 480, 14, 5, 480)],
    "lstm": [
        (_lstm, [(32, 1, 128), (1, 1, 128), (512, 128), (512, 128)]),
        (_lstm, [(16, 8, 128), (1, 8, 128), (512, 128), (512, 128)]),
    ],
}


def chooser(widest: str, takes_all: bool) -> Callable[[str], bool]:
    """Gives what tells the planner whether our kernels take a family's large operators."""
    pinned = os.environ.get(VARIABLE, "")
    if takes_all:
        return lambda _family: True
    if not pinned:
        return lambda family: family in PROBES and _is_faster(family, widest)
    names = {name.strip() for name in pinned.split(",")}
    if unknown := names - {"all", "none", *PROBES}:
        known = ", ".join(PROBES)
        raise _core.Error(f"{VARIABLE} names {min(unknown)!r}; give all, none, or some of {known}")
    return lambda family: family in (PROBES if "all" in names else names)


def _is_faster(family: str, widest: str) -> bool:
    threads = torch.get_num_threads()
    if threads > 1 and not _core.has_threads():
        return False
    return _cached_choice(_folder(widest, threads) / family)


def _folder(widest: str, threads: int) -> Path:
    build = (_cpu(), widest, torch.version.git_version, _core.version)
    digest = hashlib.sha256(repr(build).encode()).hexdigest()[:16]
    cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111
    return cache / "willrun/crossovers" / f"torch-{torch.__version__}-{threads}-threads-{digest}"


@functools.cache
def _cpu() -> list[str]:
    fields = ("vendor_id", "cpu family", "model", "CPU implementer", "CPU part")
    lines = [platform.machine(), *_core.instruction_sets()]
    with contextlib.suppress(OSError), Path("/proc/cpuinfo").open(errors="replace") as file:
        for line in file:
            if not line.strip():  # the first processor ends
                break
            if line.startswith(fields):
                lines.append(line)
    return lines


@functools.cache
def _cached_choice(path: Path) -> bool:
    with contextlib.suppress(OSError):
        if (kept := path.read_bytes().strip()) in (b"willrun", b"aten"):
            return kept == b"willrun"
    is_ours = speed_up(path.name) * _HANDICAP >= 1
    with contextlib.suppress(OSError):  # without a cache, each process measures
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            written = Path(folder, path.name)
            written.write_text("willrun\n" if is_ours else "aten\n")
            written.replace(path)
    return is_ours


def speed_up(family: str) -> float:
    """How many times faster than ATen our kernels are, on PyTorch's present number of threads."""
    with torch.no_grad():
        return geometric_mean(_speed_up(*probe) for probe in PROBES[family])


def _speed_up(function: Function, shapes: list[tuple[int, ...]]) -> float:
    from willrun.torch._static.recorder import Options
    from willrun.torch._static.runner import Runner  # which imports this module

    class OnKernels(Runner):
        def _aten_threads(self) -> int:
            return 0

    generator = torch.Generator().manual_seed(0)
    inputs = [torch.rand(each, generator=generator, dtype=torch.float32) - 0.5 for each in shapes]
    # Other processes do not disturb this thread's own clock, but it misses the other threads.
    clock = time.thread_time if torch.get_num_threads() == 1 else time.perf_counter
    contenders: list[Function] = [function, OnKernels(function, Options())]
    best = [math.inf, math.inf]
    for _ in range(1 + _ROUNDS):
        for i, contender in enumerate(contenders):
            start = clock()
            contender(*inputs)
            best[i] = min(best[i], clock() - start)
    tick = 1e-6  # a coarse clock may see no time pass
    return (best[0] + tick) / (best[1] + tick)
