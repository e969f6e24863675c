"""Our kernels beside ATen's operators at growing sizes: what src/runtime/crossover.cpp rests on.

Arguments are families, or `host` for the timings that choose between the two at large sizes.
ATEN_CPU_CAPABILITY narrows both sides.
"""

import sys
from collections.abc import Callable, Iterator
from functools import partial

import torch
import torch.nn.functional as F
from calls import microseconds
from measure import print_header, print_row

from support.runtimes import always_on_kernels
from willrun.torch import static
from willrun.torch._static import crossovers

Case = tuple[str, int, Callable[..., torch.Tensor], list[torch.Tensor]]
r = torch.randn


def elements() -> Iterator[Case]:
    for rows in (16, 64, 256, 1024, 4096):
        x = r(rows, 512)
        yield f"add {rows}x512", x.numel(), torch.add, [x, r(rows, 512)]
        for function in (
            F.gelu,
            F.silu,
            torch.tanh,
            torch.exp,
            partial(F.softmax, dim=-1),
            partial(torch.sum, dim=1),
        ):
            name = (function.func if isinstance(function, partial) else function).__name__
            yield f"{name} {rows}x512", x.numel(), function, [x]
        yield (
            f"layer_norm {rows}x512",
            x.numel(),
            partial(F.layer_norm, normalized_shape=[512]),
            [x],
        )


def pool() -> Iterator[Case]:
    for channels, side in ((16, 32), (64, 56), (64, 112)):
        x = r(1, channels, side, side)
        yield (
            f"max {channels}x{side}",
            x.numel(),
            partial(F.max_pool2d, kernel_size=3, stride=2),
            [x],
        )
        yield f"mean {channels}x{side}", x.numel(), partial(F.avg_pool2d, kernel_size=2), [x]


def gemm() -> Iterator[Case]:
    for depth, columns in ((128, 128), (384, 384), (384, 1536), (1536, 384), (768, 3072)):
        for rows in (1, 4, 16, 64, 256):
            x, size, work = r(rows, depth), f"{rows}x{depth}x{columns}", rows * depth * columns
            yield f"linear {size}", work, F.linear, [x, r(columns, depth)]
            yield f"mm {size}", work, torch.mm, [x, r(depth, columns)]


def attention() -> Iterator[Case]:
    for depth in (32, 64):
        for queries, keys in ((1, 64), (1, 512), (16, 16), (64, 64), (128, 128), (256, 256)):
            q, k, v = (r(1, n, 12, depth).transpose(1, 2) for n in (queries, keys, keys))
            work = 24 * queries * keys * depth
            yield f"{queries}x{keys}x{depth}", work, F.scaled_dot_product_attention, [q, k, v]


def convolution() -> Iterator[Case]:
    shapes = [(3, 16, 32), (16, 32, 16), (32, 64, 16), (3, 32, 112), (32, 32, 32), (64, 64, 28)]
    for inward, outward, side in [*shapes, (64, 64, 56), (128, 128, 28), (512, 512, 7)]:
        for window, groups in ((3, 1), (1, 1), (3, inward)):
            count = outward if groups == 1 else inward
            weight = r(count, inward // groups, window, window)
            work = side * side * weight[0].numel() * (count + 8 if groups == 1 else count)
            function = partial(F.conv2d, padding=window // 2, groups=groups)
            name = f"{inward}>{count} {side}x{side} window {window} groups {groups}"
            yield name, work, function, [r(1, inward, side, side), weight]


def ratio(function: Callable[..., torch.Tensor], inputs: list[torch.Tensor]) -> float:
    """Both run from a plan, so only the kernel differs."""
    ours, aten = always_on_kernels(function), static(function, exact=True)
    times = microseconds({"ours": partial(ours, *inputs), "ATen": partial(aten, *inputs)}, 20)
    return times["ATen"] / times["ours"]


def on_one_thread_and_two(measure: Callable[[], float]) -> Iterator[str]:
    for threads in (1, 2):
        torch.set_num_threads(threads)
        yield f"{measure():.2f}"


if __name__ == "__main__":
    if not sys.argv[1:] or "host" in sys.argv:
        print_header("On this host", "Times ATen on 1 thread", "on 2")
        for name in crossovers.PROBES:
            print_row(name, *on_one_thread_and_two(partial(crossovers.speed_up, name)))
    for family in (elements, pool, gemm, attention, convolution):
        if sys.argv[1:] and family.__name__ not in sys.argv:
            continue
        print_header(family.__name__, "Thousands of steps", "Times ATen on 1 thread", "on 2")
        for name, work, function, inputs in family():
            ratios = on_one_thread_and_two(partial(ratio, function, inputs))
            print_row(name, str(work // 1000), *ratios)
