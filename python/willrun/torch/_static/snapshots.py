"""Watches state that is in no dict, list or cell, which are all that C++ can guard."""

from __future__ import annotations

import _thread
import array
import contextvars
import ctypes
import decimal
import enum
import fractions
import functools
import itertools
import operator
import random
import re
import sys
import threading
import types
import weakref
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable, Sequence
from pathlib import PurePath
from typing import Any, NamedTuple

import torch

from willrun.torch import _private
from willrun.torch._static.code import Owner, cached_by_class, owner_of_class
from willrun.torch._static.journal import comparable

LONGEST = 10_000  # a longer container is data, and would take too long to compare in each call
CONSTANTS = frozenset((str, int, float, bool, bytes, complex, types.NoneType))
LOCKS = (_thread.LockType, _thread.RLock)
OPAQUE = object()

# Nothing in them changes, or nothing that a result depends on.
_INERT: tuple[Any, ...] = (
    *CONSTANTS,
    *LOCKS,
    range,
    slice,
    frozenset,
    BaseException,
    PurePath,
    re.Pattern,
    re.Match,
    decimal.Decimal,
    fractions.Fraction,
    operator.itemgetter,
    operator.attrgetter,
    operator.methodcaller,
    itertools.repeat,
    types.CodeType,
    types.EllipsisType,
    types.NotImplementedType,
    types.GenericAlias,
    types.UnionType,
    types.GetSetDescriptorType,
    types.MemberDescriptorType,
    types.MethodDescriptorType,
    types.ClassMethodDescriptorType,
    types.WrapperDescriptorType,
    types.MethodWrapperType,
)
_INERT_BY_NAME = ("SemLock", "_tuplegetter", "instancemethod")
# What these hold is their items and their attributes.
_TRANSPARENT = frozenset(
    (object, tuple, list, dict, set, deque, OrderedDict, defaultdict, types.SimpleNamespace)
)
_HEAP_TYPE = 1 << 9


class Snapshot(NamedTuple):
    is_unchanged: Callable[[], bool]
    restore: Callable[[], object] = lambda: None
    parts: Sequence[object] = ()
    is_an_input: bool = True  # if False, only a change by the recorded call itself matters


@cached_by_class
def is_inert(cls: type) -> bool:
    """PyTorch's own objects are arguments of operators or settings, which are dealt with apart."""
    package = str(getattr(cls, "__module__", "")).partition(".")[0]
    if issubclass(cls, _INERT) or package == "typing" or cls.__name__ in _INERT_BY_NAME:
        return True
    if package == "numpy":
        return any(each.__name__ in ("generic", "dtype", "ufunc") for each in cls.__mro__) or (
            cls.__name__ in ("_ArrayFunctionDispatcher", "finfo", "iinfo")
        )
    if package != "torch" or issubclass(cls, (torch.Tensor, torch.nn.Module)):
        return False
    return cls.__module__ in ("torch._ops", "torch._library.custom_ops") or hides_state(cls)


@cached_by_class
def hides_state(cls: type) -> bool:
    """Whether it has a part that is written in C, and so state that no attribute shows."""
    return any(
        each not in _TRANSPARENT
        and (
            not each.__flags__ & _HEAP_TYPE
            or isinstance(vars(each).get("__new__"), types.BuiltinFunctionType)
        )
        and each.__basicsize__ > object.__basicsize__
        for each in cls.__mro__
    )


@cached_by_class
def has_state_of_its_own(cls: type) -> bool:
    """Whether a method of it may tell something that the call has not put there itself."""
    is_a_value = cls.__module__ in ("builtins", "itertools") or cls.__name__ in ("ndarray", "Token")
    return not (is_a_value or issubclass(cls, torch.Tensor) or is_inert(cls)) and hides_state(cls)


def receiver_of(function: Any) -> object:
    """The object that a built-in method belongs to; None for a function."""
    owner = getattr(function, "__self__", None)
    cls = type(owner)
    # pybind11 binds each function to a record of its own.
    is_a_record = cls.__name__ == "PyCapsule" or cls.__name__.startswith("pybind11_detail")
    return None if is_a_record or issubclass(cls, (types.ModuleType, type)) else owner


def snapshot_of(held: Any) -> Snapshot | None:
    """Of what the object holds beside its attributes. It answers for the thread that asks."""
    cls = type(held)
    if issubclass(cls, (set, deque)) and len(held) <= LONGEST:
        put = held.update if isinstance(held, set) else held.extend
        items = list(held)
        return of_objects(lambda: list(held), lambda: _refill(held, put, items))
    if issubclass(cls, OrderedDict) and 1 < len(held) <= LONGEST:  # its order lies apart
        return of_objects(lambda: list(OrderedDict.keys(held)))
    if cls is contextvars.ContextVar:
        return of_objects(lambda: [_value_of(held)])
    if issubclass(cls, threading.local):
        return of_objects(lambda: [*vars(held), *vars(held).values()])
    if issubclass(cls, weakref.ref):
        return Snapshot(lambda: True, parts=[weakref.ref.__call__(held)], is_an_input=False)
    if issubclass(cls, random.Random) and not issubclass(cls, random.SystemRandom):
        return _of_generator(held.getstate, held.setstate)
    if str(cls.__module__).startswith("numpy"):
        return _of_numpy(held)
    return _of_bytes(held) or _of_slots(held)


def of_objects(read: Callable[[], list[Any]], restore: Callable[[], object] = list) -> Snapshot:
    then = read()

    def is_unchanged() -> bool:
        now = read()
        return len(now) == len(then) and all(map(is_same, now, then))

    return Snapshot(is_unchanged, restore, then)


def of_getter(getter: Callable[..., Any], calls: Sequence[tuple[Any, ...]]) -> Snapshot | None:
    """None if it needs other arguments, and so tells of those."""
    try:
        then = [getter(*each) for each in calls]
    except (TypeError, RuntimeError):
        return None
    if calls == [()]:
        return Snapshot(lambda: bool(getter() == then[0]))
    return Snapshot(lambda: [getter(*each) for each in calls] == then)


def of_script_module(module: Any) -> Snapshot:
    """Each read of an attribute makes a new Python object, unless it is a tensor."""
    then = _private.script_attributes(module)
    readers = [functools.partial(module.getattr, name) for name in then]
    values = by_value(list(then.values()), _in_script)

    def restore() -> None:
        for name, value in then.items():
            module.setattr(name, value)

    return Snapshot(
        lambda: by_value([read() for read in readers], _in_script) == values,
        restore,
        list(then.values()),
    )


def _in_script(value: Any) -> object:
    if isinstance(value, torch.Tensor):
        return id(value)
    if isinstance(value, torch.ScriptObject):
        return torch.ScriptObject.__hash__(value)  # the address of the C++ object
    if isinstance(value, enum.Enum) or not hasattr(value, "__dict__"):
        return value
    return by_value(vars(value), _in_script)


def by_value(held: object, other: Callable[[Any], object] = lambda _: OPAQUE) -> list[object]:
    """Equal for equal constants in equal containers. `other` stands in for anything else."""
    flat: list[object] = []
    pending: list[Any] = [held]
    while pending and len(flat) < LONGEST:
        cls = type(each := pending.pop())
        if cls in (list, tuple, dict, torch.Size):
            flat += (cls, len(each))
            pending += each.items() if cls is dict else each
        elif cls in CONSTANTS:
            flat += (cls, repr(each) if cls in (float, complex) else each)
        else:
            flat += (cls, other(each))
    return [*flat, OPAQUE] if pending else flat


def is_same(now: object, then: object) -> bool:
    """Each request brings its own copy of a tenant's name."""
    return now is then or (type(now) is type(then) and type(now) in (str, int) and now == then)


def _value_of(variable: contextvars.ContextVar[Any]) -> object:
    try:
        return variable.get()
    except LookupError:
        return LookupError


def _of_bytes(held: Any) -> Snapshot | None:
    kinds = (bytearray, array.array, ctypes._SimpleCData, ctypes.Array, ctypes.Structure)
    if not issubclass(type(held), kinds) or len(then := bytes(held)) > LONGEST:
        return None
    return Snapshot(lambda: bytes(held) == then)


def _of_slots(held: object) -> Snapshot | None:
    names = [
        each.__name__
        for cls in type(held).__mro__
        if "__slots__" in vars(cls) and owner_of_class(cls) is not Owner.STANDARD_LIBRARY
        for each in vars(cls).values()
        if isinstance(each, types.MemberDescriptorType)
    ]
    if not names or hides_state(type(held)):
        return None
    then = {name: getattr(held, name) for name in names if hasattr(held, name)}

    def restore() -> None:
        for name, value in then.items():
            object.__setattr__(held, name, value)

    return of_objects(lambda: [getattr(held, name, None) for name in names], restore)


def _of_generator(read: Callable[[], Any], write: Callable[[Any], object]) -> Snapshot:
    then = read()
    return Snapshot(lambda: comparable(read()) == comparable(then), lambda: write(then), (), False)


def _of_numpy(held: Any) -> Snapshot | None:
    numpy = sys.modules["numpy"]
    if isinstance(held, numpy.ndarray):
        if held.size > LONGEST or held.dtype.hasobject:
            return None
        then, data = held.copy(), held.tobytes()
        return Snapshot(lambda: bool(held.tobytes() == data), lambda: numpy.copyto(held, then))
    if hasattr(held, "get_state"):
        return _of_generator(held.get_state, held.set_state)
    if bits := getattr(held, "bit_generator", None):
        return _of_generator(lambda: bits.state, lambda state: setattr(bits, "state", state))
    return None


def _refill(held: Any, put: Callable[[list[Any]], None], items: list[Any]) -> None:
    held.clear()
    put(items)
