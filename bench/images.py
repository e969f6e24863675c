"""`willrun check` on an image of vLLM, beside unpacking it. Exits 1 on a missed target."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from measure import WILLRUN, Contender, print_header, print_row

import specimens
from corpus import cases
from corpus.session import open_oracle
from support.real_images import Built

ROUNDS = 3
LEAST_OF_UNPACKING, LEAST_OF_GZIP, LEAST_OF_FIRST = 5, 2.5, 20
MOST_MIB = 256


def layers_of(layout: Path) -> list[Path]:
    def path_of(descriptor: dict[str, str]) -> Path:
        return layout / "blobs" / descriptor["digest"].replace(":", "/")

    (manifest,) = json.loads((layout / "index.json").read_text())["manifests"]
    return [path_of(each) for each in json.loads(path_of(manifest).read_text())["layers"]]


def compare(folder: Path) -> bool:
    corpus = cases.read()
    image = Built(folder)
    with open_oracle(corpus, keep=True) as oracle:
        vllm = next(case for case in corpus.cases if case.name == "vllm")
        image.add_environment(oracle.store.provide(vllm))
    cache, bundle, script = folder / "cache", folder / "bundle", folder / "serve.py"
    check = Contender(
        [WILLRUN, "check", image.layout, "--on", "h100"],
        environment={**os.environ, "XDG_CACHE_HOME": str(cache)},
    )
    unpack = Contender(["umoci", "unpack", "--image", image.name, bundle])
    gzip = Contender(["gzip", "-t", *layers_of(image.layout)])

    def forget() -> None:
        for each in (cache, bundle):
            shutil.rmtree(each, ignore_errors=True)
        subprocess.run(["sync"], check=True)

    def one_round(number: int) -> list[float]:
        forget()
        times = [gzip.seconds(), check.seconds(), check.seconds()]
        script.write_text(f"import vllm  # {number}\n")
        image.insert(script, "/app/serve.py")
        return [*times, check.seconds(), unpack.seconds()]

    rounds = [one_round(number) for number in range(int(sys.argv[1]) if sys.argv[1:] else ROUNDS)]
    testing, first, second, newer, unpacking = map(median, zip(*rounds, strict=True))
    packed = sum(each.stat().st_size for each in layers_of(image.layout))
    unpacked = sum(each.lstat().st_size for each in bundle.rglob("*"))
    kept = sum(each.stat().st_size for each in cache.rglob("*.facts"))
    forget()
    peaks = [check.peak_mib(), check.peak_mib()]

    print(f"{packed / 1e9:.1f} GB of layers, {unpacked / 1e9:.1f} GB unpacked, ", end="")
    print(f"{kept / 1e6:.0f} MB in the cache")
    print_header("Command", "Time", "Against the first check", "Peak memory")
    for label, seconds, peak in [
        ("`umoci unpack`", unpacking, None),
        ("`gzip -t` on the layers", testing, None),
        ("The first `willrun check`", first, peaks[0]),
        ("The second", second, peaks[1]),
        ("With a small new layer on top", newer, None),
    ]:
        memory = f"{peak:.0f} MiB" if peak else ""
        print_row(label, f"{seconds:.2f} s", f"{seconds / first:.3f}", memory)
    return (
        unpacking >= LEAST_OF_UNPACKING * first
        and testing >= LEAST_OF_GZIP * first
        and first >= LEAST_OF_FIRST * max(second, newer)
        and max(peaks) < MOST_MIB
    )


if __name__ == "__main__":
    specimens.CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=specimens.CACHE) as scratch:
        is_met = compare(Path(scratch))
    sys.exit(0 if is_met else "a target was missed")
