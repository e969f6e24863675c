"""Runs one graph of torch.compile, eagerly and compiled, on the inputs in the .pt file beside it.

It needs only PyTorch. It exits with 1 if the compiled graph raises an error or gives other results,
with 0 if the two agree, and with 125 if it cannot tell. `willrun bisect --narrow` wrote it.
"""

import io
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import torch.utils.checkpoint

Results = dict[str, torch.Tensor]

# The graph's own part begins.
BACKEND = "inductor"
OPTIONS: dict[str, Any] = {}
DYNAMIC_DIMENSIONS: dict[int, list[int]] | None = None
HAS_GRADIENTS = False
AUTOCAST: dict[str, torch.dtype] = {}
Graph = torch.nn.Identity
configure: Callable[[], object] = tuple
# The graph's own part ends.


def load(data: bytes, widen: bool) -> tuple[list[Any], dict[int, torch.Tensor]]:
    """The arguments, and the tensors whose gradients are wanted."""
    arguments, leaves = [], {}
    for index, (value, was_leaf) in enumerate(torch.load(io.BytesIO(data))):
        if isinstance(value, torch.Tensor):
            if widen and value.is_floating_point():
                value = value.detach().double().requires_grad_(value.requires_grad)
            if value.requires_grad:
                leaves[index] = value
                value = value if was_leaf else value.clone()  # it may be changed in place
            if DYNAMIC_DIMENSIONS is not None:
                fixed = set(range(value.dim())) - set(DYNAMIC_DIMENSIONS.get(index, ()))
                torch._dynamo.mark_static(value, sorted(fixed))
        arguments.append(value)
    return arguments, leaves


def run(graph: Callable[..., Any], data: bytes, widen: bool = False) -> Results:
    with torch.enable_grad():
        arguments, leaves = load(data, widen)
    torch.manual_seed(0)
    device, dtype = next(iter(AUTOCAST.items()), ("cpu", None))
    with torch.set_grad_enabled(HAS_GRADIENTS), torch.autocast(device, dtype, bool(dtype)):
        outputs = graph(*arguments)
    found = {f"result {index}": each for index, each in enumerate(outputs)}
    ends = [each for each in outputs if getattr(each, "grad_fn", None) is not None]
    found |= {f"input {index} after the call": each for index, each in enumerate(arguments)}
    if ends and leaves:
        weights = [torch.rand(each.shape).to(each) for each in ends]
        gradients = torch.autograd.grad(ends, list(leaves.values()), weights, allow_unused=True)
        found |= {
            f"the gradient of input {index}": torch.zeros_like(leaf) if each is None else each
            for (index, leaf), each in zip(leaves.items(), gradients, strict=True)
        }
    return {
        name: torch.as_tensor(each).detach()
        for name, each in found.items()
        if isinstance(each, (torch.Tensor, int, float))
    }


def difference(found: Results, expected: Results, precise: Results) -> str | None:
    """Rounding is no fault. How far eager is from float64 shows how much of it to expect."""
    for name, right in expected.items():
        relative = absolute = 0.0
        if (right.is_floating_point() or right.is_complex()) and right.numel():
            is_narrow = right.element_size() < 4 or bool(AUTOCAST)
            relative = 3e-2 if is_narrow else 1e-4
            error = right - precise[name] if name in precise else right * relative / 10
            absolute = 10 * error.abs().nan_to_num(0, 0).max().item() + relative / 100
        try:
            torch.testing.assert_close(
                found.get(name), right, rtol=relative, atol=absolute, equal_nan=True
            )
        except (AssertionError, TypeError) as mismatch:
            return f"{name} is not eager's. {mismatch}"
    return None


def check(data: bytes, announce: Callable[[str], object]) -> str | None:
    """What is wrong with the compiled graph. An error from here is no fault of the backend's."""
    graph, is_dynamic = Graph().forward, DYNAMIC_DIMENSIONS is not None
    expected = run(graph, data)
    try:
        precise = run(graph, data, widen=True)
    except Exception:  # not every graph takes float64
        precise = {}
    traced = torch.compile(graph, backend="eager", fullgraph=True, dynamic=is_dynamic)
    if difference(run(traced, data), expected, precise):
        raise RuntimeError("its results change from one eager run to the next")
    announce(f"compiling with {BACKEND}")
    try:
        compiled = torch.compile(
            graph, backend=BACKEND, options=OPTIONS or None, fullgraph=True, dynamic=is_dynamic
        )
        found = run(compiled, data)
    except Exception as error:
        traceback.print_exc()
        return f"{type(error).__name__}: {error}"
    return difference(found, expected, precise)


if __name__ == "__main__":
    try:
        configure()
        inputs = Path(__file__).with_suffix(".pt").read_bytes()
        fault = check(inputs, lambda text: print(text, flush=True))
    except Exception as obstacle:
        traceback.print_exc()
        print(f"cannot tell: {type(obstacle).__name__}: {obstacle}")
        sys.exit(125)
    print(f"fault: {fault}" if fault else "compiled and eager agree")
    sys.exit(1 if fault else 0)
