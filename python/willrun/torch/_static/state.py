"""Builds the guard on the Python state that a call reads, so that a change drops its plan.

Dynamo learns what a model reads by interpreting its bytecode. Here the call really runs, and each
piece of code is shown to `State` just before it does. An object is *reached* if attributes and
items lead to it from the model or from the globals of such code. It is also *used* if that code
mentions each name on the way.

Plain objects are guarded as soon as they are reached, since code may compute a name. The others
cost more, or change for reasons of their own, and are guarded only once they are used. A used
object that cannot be guarded is an obstacle. Objects are compared by identity, which is quick.
"""

from __future__ import annotations

import contextlib
import functools
import gc
import logging
import random
import sys
import types
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any

import torch

from willrun import _core
from willrun.torch import _private
from willrun.torch._static import hooks, snapshots
from willrun.torch._static.code import Owner, cached_by_class, mentions_in, owner_of, owner_of_class
from willrun.torch._static.leaks import OVERRIDDEN
from willrun.torch._static.snapshots import CONSTANTS, LONGEST, Snapshot
from willrun.torch._static.threads import OtherThreads
from willrun.torch._static.traits import PROPERTIES, Traits

# A part of an object, and what code must mention or be for it to be used. None is no condition.
Part = tuple[Hashable, object]

_PLAIN_MODULES = ("builtins", "types", "argparse", "collections", "abc")
_IDLE_IN_A_CALL = set(vars(torch.nn.Module())) - {
    *("_parameters", "_buffers", "_modules", "_forward_hooks", "_forward_pre_hooks"),
}
_CODE = (types.ModuleType, type, types.FunctionType, types.BuiltinFunctionType, types.MethodType)
_WRAPPERS = (types.MethodType, functools.partial, property, staticmethod, classmethod)
_CACHED_FUNCTION = type(functools.cache(int))
_IMMUTABLE_TYPE = 1 << 8
_PYTHONS_GENERATOR = random.random.__self__  # type: ignore[attr-defined]


class State:
    """Modules and other objects, lists, dicts, closures, classes and globals."""

    def __init__(self, roots: Iterable[object]) -> None:
        self.others = OtherThreads()
        self.obstacle: str | None = None
        self.has_imported = False
        self.uses_global_generator = False  # Python's or NumPy's, which other threads use too
        self.executed: dict[types.CodeType, dict[str, Any]] = {}  # with its globals
        self.traits = Traits()
        self._changing = _core.Guard()  # all that it has found, each as it was when found
        self._whole: list[object] = []
        self._with_fields: list[object] = []
        self._functions: defaultdict[types.CodeType, list[object]] = defaultdict(
            list
        )  # not yet run
        self._named: dict[int, tuple[dict[Any, Any], set[Any]]] = {}
        self._snapshots: list[Snapshot] = []
        self._reached: dict[int, object] = {}  # by id, as are the next three
        self._parts: dict[int, list[Part]] = {}
        self._unwatchable: dict[int, str] = {}
        self._used: set[int] = set()
        self._met: set[Hashable] = {None}  # the conditions that hold
        self._waiting: defaultdict[Hashable, list[object]] = defaultdict(list)
        self._inputs = _core.Guard()  # their attributes
        self._seen_in_c: set[Hashable] = set()  # getters and TorchScript's modules
        self._modules: list[dict[str, Any]] = []
        self._classes: list[type] = []
        self._cached_functions: list[tuple[Any, int]] = []  # with their misses so far
        self._cached = _core.Guard()  # their entries, which cannot be put back
        for root in (*roots, *hooks.GLOBAL_FORWARD_HOOKS):
            self.use(root)

    def __contains__(self, held: object) -> bool:
        return id(held) in self._reached

    def used(self, cls: type) -> list[Any]:
        return [each for key in self._used if issubclass(type(each := self._reached[key]), cls)]

    def use(self, held: object, name: Hashable = None) -> None:
        self._walk([(name, held, True)])

    def add_code(self, code: types.CodeType, namespace: dict[str, Any]) -> None:
        """The code is about to run, with these globals."""
        self.executed[code] = namespace
        mentions = mentions_in(code)
        is_trusted = owner_of(namespace) is not Owner.OTHER
        parts = self._of_names(namespace, mentions.globals, is_trusted)
        new = {code, *mentions.names} - self._met
        self._met |= new
        for module in self._modules:
            parts += self._of_module(module, new)
        for condition in new:
            parts += [(condition, each) for each in self._waiting.pop(condition, ())]
        if not is_trusted:
            parts += self._of_imports(mentions.imports, namespace)
        self._walk([(name, each, True) for name, each in parts])
        for function in self._functions.pop(code, ()):
            self._add_fields(function)

    def add_inputs(self, inputs: Sequence[torch.Tensor]) -> None:
        self.traits.add_inputs(inputs)
        for each in inputs:
            self._inputs.add(vars(each), None)

    def add_trait(self, tensor: torch.Tensor | None, name: str) -> None:
        """It is about to be read or written."""
        self._snapshots += self.traits.read(tensor, name)

    def add_getter(self, getter: Callable[..., Any] | None) -> None:
        """Of one of PyTorch's settings."""
        if getter and getter not in self._seen_in_c:
            self._seen_in_c.add(getter)
            calls = _private.GETTER_ARGUMENTS.get(getter.__name__, [()])
            self._snapshots += filter(None, [snapshots.of_getter(getter, calls)])

    def finish(self) -> _core.Guard:
        """The guard for a plan. It is right only if `is_unchanged` holds afterwards."""
        for function, _ in self._cached_functions:  # the call may have added to them
            self._walk([(None, each, True) for _, each in self._of_cache(function)])
        for name in self.traits.unwatchable_attributes() & self._met:
            self._refuse(f"{name}, an attribute of an input")
        guard = _core.Guard()
        self.traits.guard_inputs(guard)
        for held in self._with_fields:
            guard.add_fields(held)
        for holder in self._whole:
            guard.add(holder, None)
        for holder, names in self._named.values():
            guard.add(holder, list(names))
        for snapshot in self._snapshots:
            if snapshot.is_an_input:
                guard.add_test(snapshot.is_unchanged)
        return guard

    def is_unchanged(self) -> bool:
        guards: tuple[_core.Guard | Snapshot, ...] = (
            self._changing,
            self._cached,
            *self._snapshots,
        )
        return self.traits.are_attributes_unchanged() and all(
            each.is_unchanged() for each in guards
        )

    def holds_the_same_objects(self) -> bool:
        """Unlike `is_unchanged`, it holds while a call has set a context variable or a flag."""
        return self._changing.is_unchanged()

    def replace(self, classes: Sequence[type], replacement: Callable[[Any], object]) -> None:
        """Replaces each object of those classes that a guarded dict, list or cell holds now."""
        holders: list[Any] = [*self._whole, *(holder for holder, _ in self._named.values())]
        for holder in holders:
            if isinstance(holder, types.CellType):
                if any(type(each) in classes for each in gc.get_referents(holder)):  # or empty
                    holder.cell_contents = replacement(holder.cell_contents)
                continue
            for key, each in list(
                holder.items() if isinstance(holder, dict) else enumerate(holder)
            ):
                if type(each) in classes:
                    holder[key] = replacement(each)

    def can_be_restored(self) -> bool:
        """An import or a cached function would not do again what was undone."""
        has_cached = any(each.cache_info().misses > then for each, then in self._cached_functions)
        return not (self.has_imported or has_cached or self.others.have_run())

    def restore(self) -> None:
        self._changing.restore()
        self._inputs.restore()
        for cls in self._classes:
            with contextlib.suppress(TypeError):  # its metaclass is written in C
                type.__setattr__(cls, "__module__", cls.__module__)  # Python caches its attributes
        for snapshot in self._snapshots:
            if not snapshot.is_unchanged():
                snapshot.restore()

    def _walk(self, pending: list[tuple[Hashable, Any, bool]]) -> None:
        while pending:
            name, held, is_used = pending.pop()
            key = id(held)
            if type(held) in CONSTANTS or key in (self._used if is_used else self._reached):
                continue
            self._reached[key] = held
            if is_used:
                self._used.add(key)
            elif _waits_for_use(type(held)):
                continue
            if key not in self._parts:
                self._parts[key] = list(self._guard(held))
            for condition, part in self._parts[key]:
                # Code that runs is used, however it was found.
                may_be_used = is_used or isinstance(condition, types.CodeType)
                is_met = condition in self._met
                if may_be_used and not is_met:
                    self._waiting[condition].append(part)
                label = condition if isinstance(condition, str) else name
                pending.append((label, part, may_be_used and is_met))
            if is_used and (what := self._unwatchable.get(key)):
                self._refuse(f"{name}, {what}" if isinstance(name, str) else what)

    def _refuse(self, subject: str) -> None:
        self.obstacle = self.obstacle or f"it uses {subject}, whose changes cannot be watched"

    def _add_fields(self, held: object) -> None:
        self._with_fields.append(held)
        self._changing.add_fields(held)

    def _add_function(self, function: types.FunctionType) -> None:
        if function.__code__ in self.executed:
            self._add_fields(function)
        else:
            self._functions[function.__code__].append(function)

    def _add_whole(self, holder: object) -> None:
        self._whole.append(holder)
        self._changing.add(holder, None)

    def _add_named(
        self, holder: dict[Any, Any], names: Iterable[Any], guard: _core.Guard | None = None
    ) -> list[Any]:
        """Gives those that were not guarded yet."""
        known = self._named.get(id(holder), (holder, set()))[1]
        if new := [name for name in names if name not in known]:
            known.update(new)
            self._named[id(holder)] = (holder, known)
            (guard or self._changing).add(holder, new)
        return new

    def _guard(self, held: Any) -> Iterable[Part]:
        """Guards the object itself, and gives its parts."""
        cls = type(held)
        if issubclass(cls, _core.Runner):
            return [(None, held._function)]
        if issubclass(cls, types.ModuleType) or held is sys.modules:
            namespace = held if held is sys.modules else vars(held)
            self._modules.append(namespace)
            return self._of_module(namespace, self._met)
        if issubclass(cls, type):
            return self._of_class(held)
        if cls is types.FunctionType:
            return self._of_function(held)
        if cls is _CACHED_FUNCTION:
            self._cached_functions.append((held, held.cache_info().misses))
            return self._of_cache(held)
        if (wrapped := _wrapped_by(held)) is not None:
            return [(None, each) for each in wrapped]
        if held is _PYTHONS_GENERATOR or held is _numpys_generator():
            self.uses_global_generator = True
            return ()
        if issubclass(cls, logging.Logger):
            return self._of_logger(held)
        if issubclass(cls, logging.LoggerAdapter):
            self._add_named(vars(held), ["logger"])
            return [(None, held.logger)]
        parts = self._of_script(held)
        return parts if snapshots.is_inert(cls) else [*parts, *self._of_instance(held)]

    def _of_logger(self, logger: logging.Logger) -> list[Part]:
        """Only what decides its level. What it writes has no part in a result."""
        self._add_named(vars(logger), ["level", "disabled", "parent"])
        self._add_named(vars(logger.manager), ["_disable"])
        return [(None, logger.parent)]

    def _of_script(self, held: object) -> list[Part]:
        module = _private.script_module_of(held)
        if module is None or (address := hash(module)) in self._seen_in_c:
            return []
        self._seen_in_c.add(address)
        self._snapshots.append(snapshot := snapshots.of_script_module(module))
        if snapshots.OPAQUE in snapshots.by_value(snapshot.parts, id):
            self._refuse("a TorchScript module with thousands of items in its attributes")
        # The lists and dicts among them are copies.
        return [(None, each) for each in snapshot.parts if type(each) not in (list, dict)]

    def _of_instance(self, held: Any) -> Iterator[Part]:
        cls = type(held)
        if issubclass(cls, torch.Tensor):
            self.traits.add(held)
            self._add_whole(vars(held))
            yield from (*vars(held).items(), (None, cls))
            return
        if cls is set and not held:  # transformers' modules have many, and C++ is quicker
            self._add_whole(held)
            return
        if issubclass(cls, (list, tuple, dict, set, deque)) and len(held) > LONGEST:
            self._unwatchable[id(held)] = f"a collection of over {LONGEST:,} items"
        elif issubclass(cls, (list, tuple, dict)):
            if not issubclass(cls, tuple):
                self._add_whole(held)
            items = [*dict.keys(held), *dict.values(held)] if issubclass(cls, dict) else list(held)
            yield from ((None, each) for each in items)
        if snapshot := snapshots.snapshot_of(held):
            self._snapshots.append(snapshot)
            yield from ((None, each) for each in snapshot.parts)
        elif snapshots.hides_state(cls) and not issubclass(cls, tuple):
            self._unwatchable[id(held)] = f"an object of type {cls.__module__}.{cls.__qualname__}"
        if type(attributes := _attributes_of(held)) is dict:
            self._add_whole(attributes)
            idle = _IDLE_IN_A_CALL if issubclass(cls, torch.nn.Module) else ()
            yield from [each for each in list(attributes.items()) if each[0] not in idle]
        if not cls.__flags__ & _IMMUTABLE_TYPE:
            self._add_fields(held)
        yield None, cls

    def _of_class(self, cls: type) -> Iterator[Part]:
        if cls.__flags__ & _IMMUTABLE_TYPE:
            return
        owner = owner_of_class(cls)
        (attributes,) = gc.get_referents(vars(cls))  # the dict behind the proxy
        if cls is torch.Tensor:
            self._add_named(attributes, attributes.keys() - {*OVERRIDDEN, *PROPERTIES})
            return
        if owner is not Owner.STANDARD_LIBRARY:
            self._add_whole(attributes)
            self._classes.append(cls)
        members = list(attributes.items())
        for _, each in members:
            if type(each) is types.FunctionType and owner is Owner.TORCH:
                self._add_function(each)
        if owner is Owner.OTHER:
            self._add_fields(cls)
            yield from ((name, each) for name, each in members if not name.startswith("__"))
        # Python calls a special method unnamed. Of a trusted class, only a patch is of interest.
        yield from (
            (None, each)
            for _, each in members
            if (type(each) is types.FunctionType and each.__module__ != cls.__module__)
            or (owner is Owner.OTHER and (callable(each) or type(each) in _WRAPPERS))
        )
        yield from ((None, each) for each in cls.__bases__)

    def _of_function(self, function: types.FunctionType) -> Iterator[Part]:
        code = function.__code__
        self._add_function(function)
        for cell in function.__closure__ or ():
            self._add_whole(cell)
            try:
                yield code, cell.cell_contents
            except ValueError:  # not assigned yet
                continue
        if owner_of(function.__globals__) is Owner.OTHER:
            yield from ((code, function.__defaults__), (code, function.__kwdefaults__))
            if any(not name.startswith("__") for name in vars(function)):
                yield code, vars(function)

    def _of_cache(self, function: object) -> Iterator[Part]:
        """Others may add to the cache of functools.lru_cache, but what is in it must stay."""
        for each in gc.get_referents(function):
            if type(each) is dict and each is not vars(function):
                self._add_named(each, list(each), self._cached)
                yield from ((None, value) for value in list(each.values()) if not _is_link(value))
            elif type(each) is not dict and not isinstance(each, type):
                yield None, each

    def _of_names(
        self, namespace: dict[str, Any], names: Iterable[str], is_trusted: bool
    ) -> list[Part]:
        new = self._add_named(namespace, names)
        parts: list[Part] = [(name, namespace[name]) for name in new if name in namespace]
        return [each for each in parts if not is_trusted or issubclass(type(each[1]), _CODE)]

    def _of_module(self, namespace: dict[str, Any], names: set[Any]) -> list[Part]:
        is_torchs = namespace is not sys.modules and owner_of(namespace) is Owner.TORCH
        found = names & namespace.keys()
        self._add_named(namespace, found)
        parts: list[Part] = [(name, namespace.get(name)) for name in found]
        return [each for each in parts if not is_torchs or issubclass(type(each[1]), _CODE)]

    def _of_imports(self, imports: Iterable[str], namespace: dict[str, Any]) -> list[Part]:
        """The level of a relative import is not looked at, so each that it could be counts."""
        steps = str(namespace.get("__package__") or "").split(".")
        names = {
            ".".join(filter(None, (*steps[:depth], name)))
            for name in imports
            for depth in range(len(steps) + 1)
        }
        names |= {name.partition(".")[0] for name in imports}
        found = names & sys.modules.keys()
        self._add_named(sys.modules, found)
        return [(name, sys.modules.get(name)) for name in found]


def guard_containers(containers: Iterable[object]) -> list[_core.Guard]:
    """One guard for each of a call's arguments that can change."""
    guards = []
    for container in containers:
        guards.append(_core.Guard())
        if isinstance(container, (list, dict)):
            guards[-1].add(container, None)
        if hooks.plain_base(type(container)) and hasattr(container, "__dict__"):
            guards[-1].add(vars(container), None)
    return guards


def changed_containers(containers: Iterable[object], guards: list[_core.Guard]) -> list[object]:
    return [
        each for each, guard in zip(containers, guards, strict=True) if not guard.is_unchanged()
    ]


@cached_by_class
def _waits_for_use(cls: type) -> bool:
    if issubclass(cls, (torch.Tensor, type, types.FunctionType, _core.Runner, *_WRAPPERS)):
        return False
    if str(cls.__module__).startswith("numpy") and cls.__name__ == "ndarray":
        return False
    is_plain = str(cls.__module__).partition(".")[0] in _PLAIN_MODULES
    is_standard = owner_of_class(cls) is Owner.STANDARD_LIBRARY and not is_plain
    return is_standard or snapshots.hides_state(cls)


def _wrapped_by(held: Any) -> tuple[object, ...] | None:
    cls = type(held)
    if issubclass(cls, functools.partial):
        return held.func, held.args, held.keywords
    if issubclass(cls, property):
        return (held.fget,)
    if issubclass(cls, (staticmethod, classmethod)):
        return (held.__func__,)
    if cls is types.MethodType:
        return held.__self__, held.__func__
    if cls is types.MappingProxyType:
        return tuple(gc.get_referents(held))
    if issubclass(cls, types.BuiltinFunctionType):
        return (snapshots.receiver_of(held),)  # its calls are checked as they happen
    return () if cls.__name__ == "cython_function_or_method" and _is_numpys(held) else None


def _attributes_of(held: object) -> Any:
    try:
        return object.__getattribute__(held, "__dict__")
    except AttributeError:
        return None


def _is_numpys(function: Any) -> bool:
    return str(function.__module__).startswith("numpy")


def _numpys_generator() -> object:
    return getattr(sys.modules.get("numpy.random.mtrand"), "_rand", None)


def _is_link(value: object) -> bool:
    return type(value).__name__ == "_lru_list_elem"
