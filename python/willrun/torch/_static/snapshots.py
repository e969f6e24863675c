"""Notes what an object holds, where that is in no dict, list or cell for C++ to watch."""

from __future__ import annotations

import random
import sys
import types
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from operator import is_
from typing import Any, NamedTuple

import torch

from willrun.torch._static.journal import comparable

LONGEST = 10_000  # a longer container is data, such as a vocabulary, and is not looked into


class Snapshot(NamedTuple):
    is_unchanged: Callable[[], bool]
    restore: Callable[[], object] = lambda: None
    parts: Sequence[object] = ()
    is_an_input: bool = True  # or else a change matters only if the call itself makes it


def snapshot_of(held: Any) -> Snapshot | None:
    if isinstance(held, (set, deque)) and len(held) <= LONGEST:
        put = held.update if isinstance(held, set) else held.extend
        items = list(held)
        return _of_objects(lambda: list(held), lambda: _refill(held, put, items))
    if isinstance(held, random.Random) and not isinstance(held, random.SystemRandom):
        return _of_generator(held.getstate, held.setstate)
    if issubclass(type(held), getattr(torch.jit, "ScriptModule", ())):
        return _of_objects(lambda: [held.training, *held.parameters(), *held.buffers()])
    if type(held).__module__.startswith("numpy"):
        return _of_numpy(held)
    slots = [
        each
        for cls in type(held).__mro__
        if "__slots__" in vars(cls)
        and cls.__module__.partition(".")[0] not in sys.stdlib_module_names
        for each in vars(cls).values()
        if isinstance(each, types.MemberDescriptorType)
    ]
    return _of_slots(held, [each.__name__ for each in slots]) if slots else None


def of_gradients(reached: Iterable[object]) -> Snapshot:
    leaves = [each for each in reached if isinstance(each, torch.Tensor) and each.is_leaf]
    return _of_objects(lambda: [each.grad for each in leaves])


def _of_objects(read: Callable[[], list[Any]], restore: Callable[[], object] = list) -> Snapshot:
    then = read()

    def is_unchanged() -> bool:
        now = read()
        return len(now) == len(then) and all(map(is_, now, then))

    return Snapshot(is_unchanged, restore, then)


def _of_slots(held: object, names: list[str]) -> Snapshot:
    then = {name: getattr(held, name) for name in names if hasattr(held, name)}

    def restore() -> None:
        for name, value in then.items():
            object.__setattr__(held, name, value)

    return _of_objects(lambda: [getattr(held, name, None) for name in names], restore)


def _of_generator(read: Callable[[], Any], write: Callable[[Any], object]) -> Snapshot:
    then = read()
    return Snapshot(lambda: comparable(read()) == comparable(then), lambda: write(then), (), False)


def _of_numpy(held: Any) -> Snapshot | None:
    numpy = sys.modules["numpy"]
    if isinstance(held, numpy.ndarray) and held.size <= LONGEST:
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
