"""The static runtime beside eager and its peers on small models, on one thread."""

import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import Any
from unittest import mock

import torch
from calls import microseconds, speed_up
from measure import print_header, print_row
from peers import onnx_session

from support import models
from willrun.torch import build_wrappers, static

Inputs = tuple[torch.Tensor, ...]
Call = Callable[[], Any]

# Ours, the peer, and the least ratio.
TARGETS = [
    ("direct", "eager", 7),
    ("direct", "ONNX Runtime", 1.8),
    ("compiled", "eager", 2),
    ("compiled", "Inductor", 1.6),
    ("exact, wrappers", "eager", 2.5),
    ("exact", "eager", 1.6),
]
FIRST_RESULT = """
import sys, time, torch
from support import models
torch.set_num_threads(1)
model, inputs = models.build(sys.argv[1])
start = time.perf_counter()
if sys.argv[2] == "direct":
    from willrun.torch import static
    static(model, inputs)(*inputs)
else:
    torch.compile(model, backend=sys.argv[2])(*inputs)
print(time.perf_counter() - start)
"""


def compiled(model: torch.nn.Module, inputs: Inputs, **how: Any) -> Call:
    # Dynamo keeps its cache with the code, so each contender has code of its own.
    function = eval("lambda *inputs: model(*inputs)", {"model": model})
    return partial(torch.compile(function, fullgraph=True, dynamic=False, **how), *inputs)


def static_runtime(model: torch.nn.Module, inputs: Inputs) -> Call:
    frozen = torch.jit.freeze(torch.jit.trace(model, inputs))
    return partial(torch._C._jit_to_static_module(frozen._c), *inputs)


def aot_inductor(model: torch.nn.Module, inputs: Inputs, folder: Path) -> Call:
    exported = torch.export.export(model, inputs)
    package = torch._inductor.aoti_compile_and_package(exported, package_path=str(folder / "m.pt2"))
    return partial(torch._inductor.aoti_load_package(package).loader.run, list(inputs))


def onnx_runtime(model: torch.nn.Module, inputs: Inputs, folder: Path) -> Call:
    session = onnx_session(model, inputs, folder, threads=1)
    feed = {each.name: x.numpy() for each, x in zip(session.get_inputs(), inputs, strict=True)}
    return partial(session.run, None, feed)


def contenders(model: torch.nn.Module, inputs: Inputs, folder: Path) -> dict[str, Call]:
    with mock.patch.dict(os.environ, WILLRUN_WRAPPERS="0"):
        exact, direct = static(model, None, exact=True), static(model)
    return {
        "eager": partial(model, *inputs),
        "direct": partial(direct, *inputs),
        "direct, frozen": partial(static(model, freeze=True), *inputs),
        "compiled": compiled(model, inputs, backend="willrun_static"),
        "exact, wrappers": partial(static(model, exact=True), *inputs),
        "exact": partial(exact, *inputs),
        "Inductor, frozen": compiled(
            model, inputs, options={"cpp_wrapper": True, "freezing": True}
        ),
        "Inductor, default": compiled(model, inputs),
        "Static Runtime": static_runtime(model, inputs),
        "AOTInductor": aot_inductor(model, inputs, folder),
        "ONNX Runtime": onnx_runtime(model, inputs, folder),
    }


def steady_state(name: str) -> dict[str, float]:
    torch._dynamo.reset()
    model, inputs = models.build(name)
    with tempfile.TemporaryDirectory() as folder, torch.no_grad():
        calls = contenders(model, inputs, Path(folder))
        with torch.inference_mode():
            expected = torch.utils._pytree.tree_leaves(model(*inputs))
            for call in calls.values():
                found = map(torch.as_tensor, torch.utils._pytree.tree_leaves(call()))
                torch.testing.assert_close(list(found), expected, rtol=1e-3, atol=1e-4)
            times = microseconds(calls)
    times["Inductor"] = min(times.pop("Inductor, frozen"), times.pop("Inductor, default"))
    return times


def first_result(name: str, entry: str) -> float:
    with tempfile.TemporaryDirectory() as cache:
        variables = os.environ | {"TORCHINDUCTOR_CACHE_DIR": cache, "TMPDIR": cache}
        if entry != "inductor":
            variables |= {"PATH": "", "WILLRUN_WRAPPERS": "0"}
        command = [sys.executable, "-c", FIRST_RESULT, name, entry]
        return float(subprocess.run(command, env=variables, capture_output=True, check=True).stdout)


def compare_steady_states() -> bool:
    build_wrappers()
    cases = {name: steady_state(name) for name in models.CASES}
    rows = list(cases.values())
    print_header("Microseconds", *cases, "Times eager")
    for name in rows[0]:
        cells = [f"{row[name]:.{0 if row[name] >= 10 else 1}f}" for row in rows]
        print_row(name, *cells, f"{speed_up(rows, name, 'eager'):.2f}")
    print_header("Ours", "Peer", "Times faster", "Target", "Cases behind the peer")
    for ours, peer, least in TARGETS:
        behind = [name for name, row in cases.items() if row[ours] > row[peer]]
        ratio = f"{speed_up(rows, ours, peer):.2f}"
        print_row(ours, peer, ratio, str(least), ", ".join(behind) or "none")
    return all(speed_up(rows, ours, peer) >= least for ours, peer, least in TARGETS)


def compare_first_results() -> bool:
    names = ("mlp", "encoder", "decoder", "convnet")
    print_header("Seconds to the first result", *names, "Times sooner")
    entries = ("inductor", "willrun_static", "direct")
    seconds = {entry: [first_result(name, entry) for name in names] for entry in entries}
    sooner = {
        entry: geometric_mean(seconds["inductor"]) / geometric_mean(row)
        for entry, row in seconds.items()
    }
    for entry, row in seconds.items():
        print_row(entry, *(f"{each:.2f}" for each in row), f"{sooner[entry]:.1f}")
    return min(sooner["willrun_static"], sooner["direct"]) >= 5


def compare_graph_sizes() -> bool:
    def seconds_to_plan(layers: int) -> float:
        model = torch.nn.Sequential(*[torch.nn.Linear(8, 8), torch.nn.Tanh()] * layers)
        start = time.perf_counter()
        static(model, (torch.ones(2, 8),))
        return time.perf_counter() - start

    _, usual, large = map(seconds_to_plan, (1, 500, 5000))
    print_header("Planning 1,000 operators", "Times that for 10,000")
    print_row(f"{usual:.2f} s", f"{large / usual:.1f}")
    return large / usual <= 13


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    parts = {
        "steady": compare_steady_states,
        "first": compare_first_results,
        "sizes": compare_graph_sizes,
    }
    met = [parts[name]() for name in sys.argv[1:] or parts]
    sys.exit(not all(met))
