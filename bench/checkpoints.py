"""Published models through the direct entry, beside eager: time and peak memory."""

import copy
import sys
import warnings
from collections.abc import Callable
from functools import partial
from itertools import accumulate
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


def peaks_in_mib(call: Callable[[], Any]) -> tuple[float, float]:
    """What PyTorch's allocator holds besides the weights: in the first call, and in later ones."""
    with torch.profiler.profile(profile_memory=True) as profile:
        call()
        with torch.profiler.record_function("later"):
            call()
            call()
    events = sorted(profile.profiler.kineto_results.events(), key=lambda each: each.start_ns())
    held = list(accumulate(each.nbytes() / 2**20 for each in events))
    later = [each.name() for each in events].index("later")
    return max(held[:later]), max(held[later:])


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
    torch.set_num_threads(1)
    (_, eager), (planning, ours) = (
        peaks_in_mib(partial(call, each)) for each in (model, static(model))
    )
    print_row(name, *cells, *(f"{each:.2f}" for each in (eager, ours, planning)))
    return min(ratios) >= 0.97 and ours <= eager


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    warnings.simplefilter("ignore", FutureWarning)
    timings = ("Eager, 1 thread", "Times faster", "2 threads", "Times faster")
    print_header("Model", *timings, "Eager's peak, MiB", "Ours", "While planning")
    met = [compare(name) for name in CASES]
    sys.exit(not all(met))
