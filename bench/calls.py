"""Times calls side by side in one process."""

import random
import time
from collections.abc import Callable, Iterable, Mapping
from statistics import geometric_mean

BLOCK_SECONDS = 0.002


def microseconds(
    calls: Mapping[str, Callable[[], object]],
    rounds: int = 100,
    block_seconds: float = BLOCK_SECONDS,
) -> dict[str, float]:
    """The 10th percentile of short blocks, in which they take turns."""

    def block(call: Callable[[], object], count: int) -> float:
        start = time.perf_counter()
        for _ in range(count):
            call()
        return (time.perf_counter() - start) / count

    counts = {}
    for name, call in calls.items():
        block(call, 4)
        counts[name] = max(1, int(block_seconds / block(call, 3)))
    samples: dict[str, list[float]] = {name: [] for name in calls}
    chance = random.Random(0)
    for _ in range(rounds):
        # Each leaves the caches otherwise for the next.
        for name in chance.sample(list(calls), len(calls)):
            samples[name].append(block(calls[name], counts[name]))
    return {name: sorted(times)[rounds // 10] * 1e6 for name, times in samples.items()}


def speed_up(rows: Iterable[Mapping[str, float]], ours: str, peer: str) -> float:
    return geometric_mean(row[peer] / row[ours] for row in rows)
