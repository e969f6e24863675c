"""Rebuilds a call's result or arguments around new tensors, and repeats its changes to them."""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence
from typing import Any

import torch

from willrun.torch._static import hooks
from willrun.torch._static.sizes import SYMBOLIC_TYPES, SymbolicSize, as_a_number
from willrun.torch._static.tensors import describe
from willrun.torch._static.trace import Call, Unplannable

# Builds one part of the result from the output tensors and a list of containers: first those among
# the arguments, then the new ones.
Part = Callable[[Sequence[torch.Tensor], list[Any]], Any]
_CONSTANTS = (type(None), bool, int, float, str)


class Recipe:
    """Rebuilds a result. It keeps no tensor and no argument of the recorded call alive."""

    def __init__(self) -> None:
        self.new: list[tuple[Any, type]] = []  # a built-in base, and the class
        self.fills: list[tuple[int, Any, list[Part] | None, dict[str, Part] | None]] = []
        self.root: Part = lambda _outputs, _objects: None

    def __call__(self, outputs: Sequence[torch.Tensor], objects: list[Any]) -> Any:
        objects += [base.__new__(cls) for base, cls in self.new]
        for index, base, items, attributes in self.fills:
            target = objects[index]
            if items is not None:
                _fill(base, target, [part(outputs, objects) for part in items])
            if attributes is not None:
                built = {name: part(outputs, objects) for name, part in attributes.items()}
                vars(target).clear()
                vars(target).update(built)
        return self.root(outputs, objects)


def _fill(base: Any, target: Any, items: list[Any]) -> None:
    base.clear(target)
    if base is list:
        list.extend(target, items)
    else:
        for key, value in items:
            base.__setitem__(target, key, value)


def flatten_result(
    result: Any, containers: Sequence[Any], changed: Sequence[Any], held: Container[object]
) -> tuple[list[Any], Any]:
    """The tensors and symbolic sizes that must come out of a plan, and a trace's `result`."""
    if not changed and isinstance(result, torch.Tensor):
        return [result], None
    is_flat = type(result) is tuple and all(isinstance(each, torch.Tensor) for each in result)
    if not changed and is_flat and len(set(map(id, result))) == len(result):
        return list(result), tuple
    reader = _Flattener(containers, held, SymbolicSize)
    for container in changed:
        reader.fill(container)
    reader.recipe.root = reader.part(result)
    return reader.outputs, reader.recipe


class CallCopier:
    """Remembers a call's arguments as they are now, to copy them after it has changed them."""

    def __init__(self, call: Call, containers: Sequence[Any]) -> None:
        self._function = call.function
        self._classes = [type(each) for each in containers]
        self._reader = _Flattener(containers, (), int)
        for container in containers:
            self._reader.fill(container)
        self._reader.recipe.root = self._reader.part((tuple(call.args), dict(call.kwargs)))

    def copy(self, replace: Callable[[Any], Any]) -> tuple[Call, list[Any]]:
        """With each tensor and integer replaced. It gives the copies of the containers too."""
        bases: list[Any] = [hooks.plain_base(each) for each in self._classes]
        copies = [base.__new__(cls) for base, cls in zip(bases, self._classes, strict=True)]
        args, kwargs = self._reader.recipe([*map(replace, self._reader.outputs)], [*copies])
        return Call(self._function, args, kwargs), copies


class _Flattener:
    def __init__(self, containers: Sequence[Any], held: Container[object], number: type) -> None:
        """Numbers of that type are outputs, as tensors are."""
        self.recipe = Recipe()
        self.outputs: list[Any] = []
        self._number = number
        self._held = held
        self._outputs: dict[int, int] = {}  # by id, as is the next
        self._objects = {id(each): index for index, each in enumerate(containers)}

    def part(self, value: Any) -> Part:
        value = as_a_number(value) if type(value) in SYMBOLIC_TYPES else value
        cls = type(value)
        if isinstance(value, torch.Tensor) or cls is self._number:
            output = self._outputs.setdefault(id(value), len(self.outputs))
            self.outputs[output : output + 1] = [value]
            return lambda outputs, _objects: outputs[output]
        if cls is slice and any(type(each) in SYMBOLIC_TYPES for each in value.__reduce__()[1]):
            raise Unplannable("it returns a slice of a size")
        kind = hooks.kind_of(cls)
        if id(value) not in self._objects:
            if cls in _CONSTANTS or value in self._held or kind in (kind.IDENTITY, kind.TEXT):
                return lambda _outputs, _objects: value
            if isinstance(value, tuple):
                return self._tuple(value)
            if kind != kind.CONTAINER:
                raise Unplannable(f"it returns {describe(value)}")
            self._objects[id(value)] = len(self._objects)
            self.recipe.new.append((hooks.plain_base(cls), cls))
            self.fill(value)
        index = self._objects[id(value)]
        return lambda _outputs, objects: objects[index]

    def _tuple(self, value: tuple[Any, ...]) -> Part:
        parts = [self.part(each) for each in value]
        make = getattr(type(value), "_make", type(value))
        return lambda outputs, objects: make([part(outputs, objects) for part in parts])

    def fill(self, container: Any) -> None:
        base: Any = hooks.plain_base(type(container))
        items = attributes = None
        if isinstance(container, (list, dict)):
            entries = container if isinstance(container, list) else list(base.items(container))
            items = [self.part(each) for each in entries]
        if hasattr(container, "__dict__"):
            attributes = {name: self.part(each) for name, each in vars(container).items()}
        self.recipe.fills.append((self._objects[id(container)], base, items, attributes))
