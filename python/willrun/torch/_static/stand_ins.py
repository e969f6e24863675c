"""Tensors without data, whose layouts are symbolic.

Sizes of 0 and 1 are always fixed, as in Dynamo, since they broadcast and their strides are moot.
"""

from __future__ import annotations

import contextlib
import math
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from willrun.torch import _private
from willrun.torch._static.recorder import Abandoned
from willrun.torch._static.sizes import Int, SymbolicSize, fix, hint_of, simplified
from willrun.torch._static.trace import Value
from willrun.torch._static.views import require


class StandIn(torch.Tensor):  # type: ignore[misc]
    symbolic_value: Value
    __torch_function__ = _private.disabled_torch_function

    @classmethod
    def __torch_dispatch__(cls, *_: Any, **_named: Any) -> Any:
        raise Abandoned("it hands a tensor to another thread")

    # PyTorch's own would wrap each size in a SymInt, which is no int.
    @property
    def shape(self) -> torch.Size:
        return torch.Size(self.symbolic_value.sizes)

    def size(self, dim: int | None = None) -> Int:
        return self.shape if dim is None else self.symbolic_value.sizes[dim]

    def stride(self, dim: int | None = None) -> Int:
        return self.symbolic_value.strides if dim is None else self.symbolic_value.strides[dim]

    def numel(self) -> Int:
        return math.prod(self.symbolic_value.sizes)

    nelement = numel


def introduce_to_einops() -> None:
    """It would note the new class of tensor itself, which would change the model's state."""
    backends = getattr(sys.modules.get("einops._backends"), "_type2backend", {})
    if torch.Tensor in backends:
        backends.setdefault(StandIn, backends[torch.Tensor])


def stand_in(value: Value, dtype: torch.dtype) -> StandIn:
    sizes, strides = tuple(map(classified, value.sizes)), tuple(map(simplified, value.strides))
    _guard_order_of_overlaps(sizes, strides)
    offset = 0 if 0 in map(hint_of, sizes) else simplified(value.offset)
    made: StandIn = _private.make_wrapper_subclass(
        StandIn, sizes, strides, offset, dtype=dtype, device="cpu", storage_size=0
    )
    made.symbolic_value = Value(value.buffer, offset, sizes, strides)
    return made


def in_the_mode_of(tensor: torch.Tensor) -> contextlib.AbstractContextManager[None]:
    """A view is an inference tensor if its base is one, whatever the mode is now."""
    is_other = tensor.is_inference() != torch.is_inference_mode_enabled()
    return torch.inference_mode(tensor.is_inference()) if is_other else contextlib.nullcontext()


def classified(size: Int) -> Int:
    return simplified(size) if size > 1 else fix(size)


def _guard_order_of_overlaps(sizes: Sequence[Int], strides: Sequence[Int]) -> None:
    """In a result, ATen orders axes that have the same stride by their sizes."""
    seen: dict[int, Int] = {}
    for size, stride in zip(sizes, map(hint_of, strides), strict=True):
        if stride and hint_of(size) > 1 and seen.setdefault(stride, size) is not size:
            bool(seen[stride] > size)


def hints_of(value: Value) -> Value:
    buffer, offset, sizes, strides = value
    return Value(buffer, hint_of(offset), tuple(map(hint_of, sizes)), tuple(map(hint_of, strides)))


def essentials_of(value: Value) -> tuple[Any, ...]:
    """What says where its elements are."""
    if 0 in map(hint_of, value.sizes):
        return value.buffer, value.sizes
    strides = [each for size, each in zip(*value[2:], strict=True) if hint_of(size) > 1]
    return value.buffer, value.sizes, value.offset, strides


def _dense_steps(sizes: Sequence[Int], strides: Sequence[int]) -> Iterator[tuple[int, Int]]:
    """Each axis from the innermost, with the stride that it has if there are no gaps."""
    step = 1
    for axis in sorted(range(len(sizes)), key=lambda i: (strides[i], hint_of(sizes[i]))):
        yield axis, step
        step *= max(sizes[axis], 1)


def dense_like(recorded: Value, sizes: Sequence[Int], given: Sequence[Int]) -> Value:
    """A new tensor of that shape, with its axes in the order of the recorded one's.

    An axis of size 1 may have kept one of the `given` strides.
    """
    require(tuple(map(hint_of, sizes)) == recorded.sizes)
    strides = list(recorded.strides)
    for axis, step in _dense_steps(sizes, recorded.strides):
        if hint_of(step) == strides[axis]:
            strides[axis] = step
        else:
            require(recorded.sizes[axis] == 1 or 0 in recorded.sizes)
            strides[axis] = next((x for x in given if hint_of(x) == strides[axis]), strides[axis])
    return Value(recorded.buffer, 0, tuple(sizes), tuple(strides))


def input_strides(sizes: Sequence[Int], given: Sequence[SymbolicSize]) -> tuple[Int, ...]:
    """Other calls must have their axes in the same order, with gaps in the same places."""
    strides: list[Int] = list(given)
    step = 1
    for axis, _ in _dense_steps(sizes, [each.hint for each in given]):
        if hint_of(sizes[axis]) < 2 and given[axis].hint != hint_of(step):
            continue  # no element lies at that distance
        if given[axis] == step:
            strides[axis] = step
        elif given[axis] < step:
            strides[axis] = fix(given[axis])
            continue
        step = strides[axis] * max(sizes[axis], 1)
    return tuple(strides)
