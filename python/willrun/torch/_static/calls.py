"""Finds the quickest callable for an operator, and checks that it does the same."""

from __future__ import annotations

import contextlib
import functools
import os
import warnings
from collections.abc import Callable, Hashable, Iterator
from types import ModuleType
from typing import Any

import torch

from willrun import _core
from willrun.torch import _private
from willrun.torch._static import hooks
from willrun.torch._static.operators import Operator, operator_for
from willrun.torch._static.trace import Call, extent
from willrun.torch._wrappers import operator_table

_MOST_REMEMBERED = 4096
_NAMESPACES = (
    _private.VariableFunctions,
    _private.nn_functions,
    _private.linalg_functions,
    _private.special_functions,
    _private.fft_functions,
    _private.TensorBase,
)


class Mode(_private.TorchDispatchMode):  # type: ignore[misc]
    """Unlike `with`, this neither imports Dynamo nor sets flags that other threads would see."""

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        _private.push_on_torch_dispatch_stack(self)
        try:
            yield
        finally:
            _private.pop_torch_dispatch_stack(None)


class _Spy(Mode):
    """Stops a call where it reaches the dispatcher."""

    reached: Call | None = None

    def __torch_dispatch__(self, overload: Any, _types: Any, args: Any, kwargs: Any = None) -> Any:
        self.reached = Call(overload, args, kwargs or {})
        raise InterruptedError


_bindings: dict[Hashable, Callable[..., Any]] = {}
_out_choices: dict[Hashable, int | None] = {}


def plain_call(operator: Operator, call: Call) -> Call:
    """Python's own binding parses arguments several times faster than torch.ops."""
    if operator.is_custom:
        return call
    given = dict(call.kwargs)
    if outs := [given.pop(name) for name in operator.outs]:
        given["out"] = outs[0] if len(outs) == 1 else tuple(outs)
    key = (operator, _describe(call.args, _type_of), *call.kwargs, _describe(outs, _type_of))
    if key not in _bindings:
        named = (getattr(each, operator.base, None) for each in _NAMESPACES)
        matching = (each for each in named if each and _reaches(Call(each, call.args, given), call))
        _remember(_bindings, key, next(matching, operator.overload._op))
    binding = _bindings.get(key, operator.overload._op)
    return Call(binding, call.args, call.kwargs if binding is operator.overload._op else given)


def out_call(
    operator: Operator, call: Call, results: list[torch.Tensor], wrappers: ModuleType | None
) -> Call | None:
    """A call that writes into `results`, which was seen to give them bit for bit."""
    key = (operator, wrappers, _describe([call.args, list(call.kwargs.items())], _layout_of))
    if key not in _out_choices:
        _remember(_out_choices, key, _first_that_reproduces(operator, call, results, wrappers))
    choice = _out_choices.get(key)
    return None if choice is None else _out_calls(operator, call, results, wrappers)[choice]()


def wrapped_in_place(operator: Operator, call: Call, wrappers: ModuleType | None) -> Call | None:
    """An elementwise operator in place is its out variant, with the input as the out."""
    name = _out_variants().get(operator.name.replace(operator.base, operator.base[:-1], 1), "")
    wrapper = getattr(wrappers, name, None)
    if not wrapper or operator.base[-1] != "_" or torch.Tag.pointwise not in operator.overload.tags:
        return None
    return Call(wrapper, [*operator.arguments(call.args, call.kwargs), call.args[0]])


def _first_that_reproduces(
    operator: Operator, call: Call, results: list[torch.Tensor], wrappers: ModuleType | None
) -> int | None:
    for index in range(len(_out_calls(operator, call, results, wrappers))):
        outs = [_dirty_like(each) for each in results]
        addresses = [each.const_data_ptr() for each in outs]
        try:
            with warnings.catch_warnings(record=True) as warned:
                warnings.simplefilter("always")
                _out_calls(operator, call, outs, wrappers)[index]()()
        except (RuntimeError, TypeError, ValueError, IndexError):
            continue
        has_moved = addresses != [each.const_data_ptr() for each in outs]
        if not warned and not has_moved and all(map(_is_identical, outs, results)):
            return index
    return None


def _out_calls(
    operator: Operator, call: Call, outs: list[torch.Tensor], wrappers: ModuleType | None
) -> list[Callable[[], Call]]:
    """The quickest first."""
    if operator.name in ("clone", "_to_copy"):
        return [lambda: Call(_private.TensorBase.copy_, (*outs, call.args[0]))]
    name, args = _out_variants().get(operator.name, ""), call.args
    if operator.name == "relu":  # as ATen defines it
        name, args = "clamp_min.out", (*args, 0)
    if not name:
        return []
    base, _, overload = name.partition(".")
    variant = operator_for(getattr(getattr(torch.ops.aten, base), overload or "default"))
    if len(variant.outs) != len(outs):
        return []
    if base in ("add", "sub", "mul", "div") and variant.parameters[1] == "other":
        args = (args[0], _as_operand(args[1], args[0]), *args[2:])
    kwargs = {key: each for key, each in call.kwargs.items() if key in variant.parameters}
    kwargs.update(zip(variant.outs, outs, strict=True))
    calls: list[Callable[[], Call]] = []
    if wrapper := getattr(wrappers, name, None):
        calls.append(lambda: Call(wrapper, variant.arguments(args, kwargs)))
    return [*calls, lambda: plain_call(variant, Call(variant.overload, args, kwargs))]


def _as_operand(number: Any, other: Any) -> Any:
    """Given a number, ATen makes a tensor of it and converts that, in every call."""
    is_wide = isinstance(other, torch.Tensor) and other.dtype in (torch.float32, torch.float64)
    if not is_wide or type(number) not in (int, float) or abs(number) > 2**53:
        return number
    return torch.scalar_tensor(number, dtype=torch.float64, device="cpu").to(other.dtype)


@functools.cache
def _out_variants() -> dict[str, str]:
    table = operator_table()
    return _core.out_variants(os.fsencode(table)) if table.is_file() else {}


def _reaches(attempt: Call, wanted: Call) -> bool:
    spy = _Spy()
    with contextlib.suppress(Exception), spy.active():
        attempt()
    if spy.reached is None or spy.reached.function is not wanted.function:
        return False
    arguments = operator_for(wanted.function).arguments
    return _describe(arguments(*spy.reached[1:]), _identity_of) == _describe(
        arguments(*wanted[1:]), _identity_of
    )


def _dirty_like(tensor: torch.Tensor) -> torch.Tensor:
    """A tensor of the same layout, full of junk as it would be in a used arena."""
    size = extent(tensor.shape, tensor.stride()) * tensor.element_size()
    arena = hooks.new_arena(size).fill_(0xFF)
    return hooks.in_arena(arena, 0, size, tensor.dtype, tensor.shape, tensor.stride(), 0)


def _is_identical(left: torch.Tensor, right: torch.Tensor) -> bool:
    if _layout_of(left) != _layout_of(right):
        return False
    sides = [hooks.view(each, (each.numel(),), (1,), 0).view(torch.uint8) for each in (left, right)]
    return bool(torch.equal(*sides))


def can_be_an_out(tensor: torch.Tensor) -> bool:
    is_dense = extent(tensor.shape, tensor.stride()) == tensor.numel() > 0
    return is_dense and tensor.storage_offset() == 0 and not hooks.is_lazy(tensor)


def _describe(values: Any, leaf: Callable[[Any], Hashable]) -> Hashable:
    if isinstance(values, (list, tuple)):
        return tuple(_describe(each, leaf) for each in values)
    return leaf(values)


def _type_of(value: Any) -> Hashable:
    """A tensor with no dimensions may be taken for a number."""
    return value.dim() == 0 if isinstance(value, torch.Tensor) else type(value).__name__


def _layout_of(value: Any) -> Hashable:
    if isinstance(value, torch.Tensor):
        return value.dtype, value.shape, value.stride(), hooks.is_lazy(value)
    return repr(value)


def _identity_of(value: Any) -> Hashable:
    return id(value) if isinstance(value, torch.Tensor) else repr(value)


def _remember(memory: dict[Hashable, Any], key: Hashable, value: Any) -> None:
    if len(memory) >= _MOST_REMEMBERED:
        memory.clear()
    memory[key] = value
