"""Compares what a plan gave with what the model itself gives."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from typing import Any

import torch

from willrun.torch._static import hooks

# Rounding differs, and adds up over a deep model. Stale state makes a far larger difference.
_TOLERANCES = {torch.float16: 1e-2, torch.bfloat16: 5e-2}
_USUAL_TOLERANCE = 1e-3


def copy_of_arguments(
    args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[tuple[Any, ...], dict[str, Any]] | None:
    """A call may change its arguments. Nothing where no plan could take them."""
    shared: dict[int, Any] = {}
    for leaf in _leaves((args, kwargs), set()):
        if type(leaf) in (hooks.Tensor, hooks.Parameter):
            shared[id(leaf)] = copy.deepcopy(leaf.detach(), shared)
        elif isinstance(leaf, torch.Tensor):
            return None
        else:
            shared[id(leaf)] = leaf
    return copy.deepcopy((args, kwargs), shared)


def find_difference(found: object, expected: object, exact: bool) -> str | None:
    ours, theirs = list(_leaves(found, set())), list(_leaves(expected, set()))
    if list(map(type, ours)) != list(map(type, theirs)):
        return "it has another structure"
    for one, other in zip(ours, theirs, strict=True):
        if isinstance(one, torch.Tensor):
            if not _is_close(one, other, exact):
                return f"a tensor of shape {list(one.shape)} has other values"
        elif isinstance(one, (int, float, str)) and repr(one) != repr(other):
            return f"it has {one!r} in the place of {other!r}"
    return None


def _is_close(found: torch.Tensor, expected: torch.Tensor, exact: bool) -> bool:
    if (found.shape, found.dtype) != (expected.shape, expected.dtype):
        return False
    tolerance = scale = 0.0
    if not exact and (found.is_floating_point() or found.is_complex()) and found.numel():
        tolerance = _TOLERANCES.get(found.dtype, _USUAL_TOLERANCE)
        scale = float(expected.abs().nan_to_num(0, 0).median())
    return bool(torch.allclose(found, expected, tolerance, tolerance * scale, equal_nan=True))


def _leaves(value: Any, seen: set[int]) -> Iterator[Any]:
    if isinstance(value, torch.Tensor) or hooks.kind_of(type(value)) != hooks.Kind.CONTAINER:
        yield value
    elif isinstance(value, tuple) or id(value) not in seen:
        seen.add(id(value))
        items: Any = value if isinstance(value, (list, tuple)) else ()
        items = dict.values(value) if isinstance(value, dict) else items
        for each in (*items, *getattr(value, "__dict__", {}).values()):
            yield from _leaves(each, seen)
