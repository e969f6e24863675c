"""Finds the Python state that a model may read, so that a change to it ends its plans."""

from __future__ import annotations

import dis
import functools
import gc
import os
import sys
import sysconfig
import types
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import torch

from willrun import _core
from willrun.torch._static import hooks
from willrun.torch._static.snapshots import LONGEST, Snapshot, of_gradients, snapshot_of

_LIBRARIES = (
    *(sysconfig.get_path(name) + os.sep for name in ("stdlib", "purelib", "platlib")),
    str(Path(torch.__file__).parent) + os.sep,
)
_PLAIN_MODULES = ("builtins", "types", "argparse", "collections", "abc", "__main__")
_IDLE_IN_A_CALL = set(vars(torch.nn.Module())) - {
    *("_parameters", "_buffers", "_modules", "_forward_hooks", "_forward_pre_hooks"),
}


class State:
    """Modules and other objects, lists, dicts, closures, and the globals of the user's code."""

    def __init__(self, roots: Iterable[object]) -> None:
        self.watch = _core.Watch()
        self._reached: dict[int, object] = {}
        self._names: dict[int, tuple[dict[str, Any], set[str]]] = {}
        self._snapshots: list[Snapshot] = []
        self._attributes_read: set[str] = set()
        everywhere = torch.nn.modules.module
        waiting = [*roots, everywhere._global_forward_hooks, everywhere._global_forward_pre_hooks]
        self._named(vars(torch.backends.mha), ["_is_fastpath_enabled"])
        while waiting:
            held = waiting.pop()
            if type(held) not in (str, int, float, bool, types.NoneType) and held not in self:
                self._reached[id(held)] = held
                waiting.extend(self._parts(held))
        for holder, names in self._names.values():
            self.watch.add(holder, sorted(names))
        if "grad" in self._attributes_read:
            self._snapshots.append(of_gradients(self._reached.values()))
        if not self._attributes_read.isdisjoint(("environ", "getenv")):
            self.watch.add(vars(os.environ)["_data"], None)
        for snapshot in self._snapshots:
            if snapshot.is_an_input:
                self.watch.add_test(snapshot.is_unchanged)

    def is_unchanged(self) -> bool:
        return self.watch.is_unchanged() and all(each.is_unchanged() for each in self._snapshots)

    def restore(self) -> None:
        self.watch.restore()
        for snapshot in self._snapshots:
            if not snapshot.is_unchanged():
                snapshot.restore()

    def __contains__(self, held: object) -> bool:
        return id(held) in self._reached

    def _parts(self, held: Any) -> Iterator[object]:
        cls = type(held)
        if issubclass(cls, (_core.Runner, torch.library.CustomOpDef)):
            return
        if issubclass(cls, torch.Tensor):
            if vars(held):
                self.watch.add(vars(held), None)
        elif cls is types.FunctionType:
            yield from self._of_function(held)
        elif cls is types.MethodType:
            yield from (held.__self__, held.__func__)
        elif cls is functools.partial:
            yield from (held.func, held.args, held.keywords)
        elif cls is property:
            yield held.fget
        elif cls in (staticmethod, classmethod):
            yield held.__func__
        elif issubclass(cls, type):
            yield from self._of_class(held)
        elif cls is not types.ModuleType:
            yield from self._of_instance(held)

    def _of_instance(self, held: Any) -> Iterator[object]:
        if isinstance(held, (list, tuple, dict)) and len(held) <= LONGEST:
            if not isinstance(held, tuple):
                self.watch.add(held, None)
            yield from list(dict.values(held) if isinstance(held, dict) else held)
        if snapshot := snapshot_of(held):
            self._snapshots.append(snapshot)
            yield from snapshot.parts
        package = (type(held).__module__ or "").partition(".")[0]
        if package in sys.stdlib_module_names and package not in _PLAIN_MODULES:
            return  # loggers and the like change for reasons of their own
        if type(held).__dictoffset__ and type(attributes := vars(held)) is dict:
            self.watch.add(attributes, None)
            idle = _IDLE_IN_A_CALL if isinstance(held, torch.nn.Module) else ()
            yield from [each for name, each in attributes.items() if name not in idle]
            yield type(held)

    def _of_class(self, cls: type) -> Iterator[object]:
        if _is_users(sys.modules.get(cls.__module__)):
            (attributes,) = gc.get_referents(vars(cls))  # the dict behind the proxy
            names = [name for name in attributes if name == "__call__" or name[:2] != "__"]
            yield from self._named(attributes, names)
            yield from cls.__bases__

    def _of_function(self, function: types.FunctionType) -> Iterator[object]:
        for cell in function.__closure__ or ():
            self.watch.add(cell, None)
            try:
                yield cell.cell_contents
            except ValueError:  # not assigned yet
                continue
        if function.__code__.co_filename.startswith(_LIBRARIES):
            return
        yield from (function.__defaults__, function.__kwdefaults__)
        names = {name for code in _codes_in(function.__code__) for name in code.co_names}
        self._attributes_read |= names
        for held in self._named(function.__globals__, _globals_in(function.__code__)):
            if isinstance(held, types.ModuleType) and _is_users(held):
                yield from self._named(vars(held), names & vars(held).keys())
            yield held

    def _named(self, holder: dict[str, Any], names: Iterable[str]) -> list[object]:
        wanted = set(names)
        self._names.setdefault(id(holder), (holder, set()))[1].update(wanted)
        return [holder[name] for name in wanted if name in holder]


def watch_containers(containers: Iterable[object]) -> list[_core.Watch]:
    """One watch for each of a call's arguments that can change."""
    watches = []
    for container in containers:
        watches.append(_core.Watch())
        if isinstance(container, (list, dict)):
            watches[-1].add(container, None)
        if hooks.plain_base(type(container)) and hasattr(container, "__dict__"):
            watches[-1].add(vars(container), None)
    return watches


def _is_users(module: types.ModuleType | None) -> bool:
    if module is None or module.__name__ == "__main__":
        return True
    file = vars(module).get("__file__")
    return isinstance(file, str) and not file.startswith(_LIBRARIES)


def _codes_in(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _codes_in(constant)


@functools.lru_cache(maxsize=1024)
def _globals_in(code: types.CodeType) -> set[str]:
    instructions = (each for inner in _codes_in(code) for each in dis.get_instructions(inner))
    return {each.argval for each in instructions if each.opname.endswith("_GLOBAL")}
