"""The released program in dist/ beside the local build. Exits 1 where it is clearly slower."""

import os
import sys
import tempfile
from pathlib import Path

from measure import WILLRUN, Contender, median_seconds, print_header, print_row

import specimens
from support.images import Image
from support.released import unpacked

ROUNDS = 7
MOST_OF_LOCAL = 1.1


def compare(folder: Path) -> bool:
    released = unpacked("willrun-linux-x86_64", folder) / "willrun"
    wheel = specimens.wheel("torch==2.13.0")
    library = specimens.from_wheel("torch==2.13.0", "libtorch_cuda.so")
    layer = {f"usr/lib/{library.name}": library.read_bytes()}
    images = [Image(layer, packing=each).layout(folder / each) for each in ("+gzip", "+zstd")]
    on = ["--on", "h100"]
    work: list[tuple[str, list[str | Path], int]] = [
        ("The torch wheel", ["check", wheel, *on], 1),
        ("libtorch_cuda.so in a gzip layer", ["check", images[0], *on], 1),
        ("The same in a zstd layer", ["check", images[1], *on], 1),
        ("An environment with torch", ["check", specimens.torch_python().parents[1], *on], 5),
        ("`devices`", ["devices"], 30),
    ]
    uncached = {**os.environ, "WILLRUN_CACHE_MB": "0"}
    print_header("Work", "Local build", "Release", "Ratio")
    ratios = []
    for label, arguments, runs in work:
        pair = [Contender([each, *arguments], runs, uncached) for each in (WILLRUN, released)]
        local, release = median_seconds(pair, ROUNDS)
        ratios.append(release / local)
        print_row(label, f"{local * 1e3:.1f} ms", f"{release * 1e3:.1f} ms", f"{ratios[-1]:.2f}")
    return max(ratios) <= MOST_OF_LOCAL


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        is_met = compare(Path(scratch))
    sys.exit(0 if is_met else "a target was missed")
