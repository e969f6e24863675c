"""Published models through the direct entry, beside eager: time, and each process's peak memory."""

import copy
import resource
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from calls import microseconds
from measure import print_header, print_row

from support import checkpoints
from willrun.torch import static

# The model, and what calls it or its stand-in.
Case = tuple[torch.nn.Module, Callable[[Callable[..., Any]], Any]]


def minilm(length: int) -> Case:
    model, tokenizer = checkpoints.minilm()
    inputs = checkpoints.tokens(tokenizer, length)
    return model, lambda run: run(**inputs)


def distilgpt2() -> Case:
    """One token, after 32 in the cache."""
    model, tokenizer = checkpoints.distilgpt2()
    ids = checkpoints.tokens(tokenizer, 33)["input_ids"]
    cache = model(ids[:, :-1]).past_key_values

    def step(run: Callable[..., Any]) -> Any:
        own = copy.copy(cache)
        own.layers = [copy.copy(layer) for layer in cache.layers]
        return run(input_ids=ids[:, -1:], past_key_values=own)

    return model, step


def resnet18() -> Case:
    image = checkpoints.image()
    return checkpoints.resnet18(), lambda run: run(image)


CASES: dict[str, Callable[[], Case]] = {
    "all-MiniLM-L6-v2, 16 tokens": partial(minilm, 16),
    "all-MiniLM-L6-v2, 128 tokens": partial(minilm, 128),
    "distilgpt2, one token": distilgpt2,
    "resnet18": resnet18,
}


def peak_mib(name: str, entry: str) -> float:
    # A child of Python inherits Python's own peak, so a shell has to start it.
    command = ["sh", "-c", '"$@"; true', "sh", sys.executable, __file__, name, entry]
    return float(subprocess.run(command, capture_output=True, check=True).stdout) / 1024


def print_own_peak(name: str, entry: str) -> None:
    model, call = CASES[name]()
    run = model if entry == "eager" else static(model)
    for _ in range(10):
        call(run)
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)


def compare(name: str) -> bool:
    model, call = CASES[name]()
    fast = static(model)
    cells, ratios = [], []
    for threads in (1, 2):
        torch.set_num_threads(threads)
        times = microseconds({"eager": partial(call, model), "ours": partial(call, fast)}, 40)
        ratios.append(times["eager"] / times["ours"])
        cells += [f"{times['eager'] / 1000:.1f} ms", f"{ratios[-1]:.2f}"]
    if fast.eager_reasons:
        raise RuntimeError(f"{name} ran eagerly: {fast.eager_reasons}")
    eager, ours = (peak_mib(name, entry) for entry in ("eager", "static"))
    print_row(name, *cells, f"{eager:.0f} MiB", f"{ours / eager:.3f}")
    return min(ratios) >= 0.97 and ours / eager < 1.01


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    if sys.argv[1:]:
        print_own_peak(*sys.argv[1:])
    else:
        timings = ("Eager, 1 thread", "Times faster", "2 threads", "Times faster")
        print_header("Model", *timings, "Eager's peak", "Ours over it")
        met = [compare(name) for name in CASES]
        sys.exit(not all(met))
