"""The static runtime on requests whose shapes vary. Its times include all planning."""

import random
import statistics
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from measure import print_header, print_row
from peers import onnx_session
from torch.utils._pytree import tree_leaves

from support import checkpoints, models
from willrun.torch import static

Tensors = Sequence[torch.Tensor]
THREADS = (1, 2)


def take_turns(
    contenders: Mapping[str, Callable[[Any], Any]], requests: Sequence[Any], turn: int = 1
) -> dict[str, list[float]]:
    """Each one's seconds for each request. Each ends its turn with the same result as the first."""
    seconds: dict[str, list[float]] = {name: [] for name in contenders}
    order = random.Random(0)
    for first in range(0, len(requests), turn):
        results = {}
        for name in order.sample(list(contenders), len(contenders)):
            for request in requests[first : first + turn]:
                start = time.perf_counter()
                results[name] = contenders[name](request)
                seconds[name].append(time.perf_counter() - start)
        expected, *others = ([*map(torch.as_tensor, tree_leaves(results[x]))] for x in contenders)
        for each in others:
            torch.testing.assert_close(each, expected, rtol=1e-3, atol=1e-3)
    return seconds


class FirstOutput(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, ids: torch.Tensor, mask: torch.Tensor) -> Any:
        return self.model(input_ids=ids, attention_mask=mask)[0]


def padded_batch(draw: random.Random, longest: int) -> Tensors:
    """From 1 to 8 texts, padded to the longest as a tokenizer does."""
    lengths = torch.tensor([draw.randint(4, longest) for _ in range(draw.randint(1, 8))])
    mask = (torch.arange(int(lengths.max())) < lengths[:, None]).long()
    return torch.randint(1000, 30000, mask.shape) * mask, mask


def encode(name: str, model: torch.nn.Module, longest: int, threads: int) -> bool:
    draw = random.Random(0)
    requests = [padded_batch(draw, longest) for _ in range(600)]
    example = next(each for each in requests if 1 < len(each[0]) != each[0].shape[1])
    axes = dict.fromkeys((0, 1), torch.export.Dim.DYNAMIC)
    with tempfile.TemporaryDirectory() as folder:
        session = onnx_session(model, tuple(example), Path(folder), threads, (axes, axes))
    fast = static(model)
    seconds = take_turns(
        {
            "eager": lambda request: model(*request),
            "ours": lambda request: fast(*request),
            "peer": lambda request: session.run(
                None, {"ids": request[0].numpy(), "mask": request[1].numpy()}
            ),
        },
        requests,
        turn=10,
    )
    totals = {each: sum(times) for each, times in seconds.items()}
    tails = {each: statistics.quantiles(times, n=100)[-1] for each, times in seconds.items()}
    print_row(
        *(name, str(threads), str(len({each[0].shape for each in requests}))),
        str(fast.counters.traces),
        *(f"{totals[each]:.1f} s, {tails[each] * 1000:.0f} ms" for each in seconds),
        f"{totals['eager'] / totals['ours']:.2f}",
    )
    return totals["eager"] >= 1.3 * totals["ours"] and tails["ours"] <= tails["eager"]


def compare_encoders() -> list[bool]:
    print_header(
        *("Total and p99", "Threads", "Shapes", "Traces", "Eager", "willrun", "ONNX Runtime"),
        "Times eager",
    )
    met = []
    for name, load, longest in (
        ("all-MiniLM-L6-v2", checkpoints.minilm, 48),
        ("ms-marco-MiniLM-L6-v2", checkpoints.cross_encoder, 96),
    ):
        model = FirstOutput(load()[0]).eval()
        for threads in THREADS:
            torch.set_num_threads(threads)
            met.append(encode(name, model, longest, threads))
    return met


def generate(name: str, model: Any, tokenizer: Any, threads: int) -> bool:
    forwards = {"eager": model.forward, "ours": static(model.forward)}

    def with_forward(forward: Callable[..., Any]) -> Callable[[Any], Any]:
        def run(prompt: Any) -> Any:
            model.forward = forward
            lengths = {"min_new_tokens": 64, "max_new_tokens": 64}
            return model.generate(**prompt, **lengths, do_sample=False, pad_token_id=0)

        return run

    prompts = [checkpoints.tokens(tokenizer, each) for each in (9, 31, 17, 70, 5, 120, 44, 23)]
    seconds = take_turns({key: with_forward(each) for key, each in forwards.items()}, prompts)
    del model.forward
    eager, ours = map(sum, seconds.values())
    first, *later = (theirs / each for theirs, each in zip(*seconds.values(), strict=True))
    print_row(
        *(name, str(threads), str(forwards["ours"].counters.traces), f"{eager:.1f} s"),
        *(f"{ours:.1f} s", f"{eager / ours:.2f}", f"{first:.2f}", f"{min(later):.2f}"),
    )
    return eager >= 1.2 * ours and min(later) >= 1


def compare_generators() -> list[bool]:
    print_header(
        *("8 requests of 64 tokens", "Threads", "Traces", "Eager", "willrun", "Times eager"),
        *("In the first request", "In the worst later one"),
    )
    met = []
    for name, load in (("distilgpt2", checkpoints.distilgpt2), ("SmolLM2", checkpoints.smollm2)):
        model, tokenizer = load()
        for threads in THREADS:
            torch.set_num_threads(threads)
            met.append(generate(name, model, tokenizer, threads))
    return met


def small_speed_up(name: str) -> float:
    """Over 20,000 requests with batches of 1 to 32."""
    model, inputs = models.build(name)
    batches = [[each.repeat_interleave(size, 0) for each in inputs] for size in range(1, 33)]
    fast = static(model)
    seconds = take_turns(
        {"eager": lambda batch: model(*batch), "ours": lambda batch: fast(*batch)},
        random.Random(0).choices(batches, k=20_000),
        turn=100,
    )
    return sum(seconds["eager"]) / sum(seconds["ours"])


def compare_small_models() -> list[bool]:
    names = ("mlp", "rank1", "policy")
    print_header("Times eager, on threads", *names, "Geometric mean")
    met = []
    for threads in THREADS:
        torch.set_num_threads(threads)
        ratios = [small_speed_up(name) for name in names]
        ratios.append(statistics.geometric_mean(ratios))
        print_row(str(threads), *(f"{each:.1f}" for each in ratios))
        met.append(ratios[-1] >= 3)
    return met


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = {
        "encode": compare_encoders,
        "generate": compare_generators,
        "small": compare_small_models,
    }
    with torch.inference_mode():
        targets = [each for name in sys.argv[1:] or parts for each in parts[name]()]
    sys.exit(not all(targets))
