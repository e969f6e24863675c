"""Shows `State` the code that a call runs, and notices what it asks of the world outside Python.

The hook is the profiler's. It belongs to one thread, and is told of each Python function and each
built-in one just before that runs.
"""

from __future__ import annotations

import contextlib
import functools
import logging
import re
import sys
import types
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ParamSpec, TypeVar

import torch

from willrun.torch import _private
from willrun.torch._static import snapshots, traits
from willrun.torch._static.code import Owner, owner_of, package_of
from willrun.torch._static.leaks import overriding
from willrun.torch._static.state import State

# Their functions compute from their arguments alone.
_PURE_MODULES = frozenset((
    *("builtins", "math", "cmath", "itertools", "sys", "gc", "unicodedata", "torch", "numpy"),
    *("_abc", "_bisect", "_codecs", "_collections", "_functools", "_heapq", "_json", "_operator"),
    *("_sre", "_string", "_struct", "_typing", "_warnings", "_weakref", "optree"),
))  # fmt: skip
_IMPURE_FUNCTIONS = frozenset(
    ("globals", "input", "open", "locked", "load", "fromfile", "_get_value")
)
_PURE_FUNCTIONS = frozenset(("fspath", "_path_normpath"))
# What these do has no part in a result.
_ASIDE = frozenset(
    ("logging", "warnings", "_py_warnings", "pkgutil", "importlib", "_frozen_importlib")
)
_GETTER = re.compile(r"_?(get|is|are)_|initial_seed$")
_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def unwatched(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """For a function of ours: all that it does is either replayed or no part of the model."""

    @functools.wraps(function)
    def call_unwatched(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        watch = sys.getprofile()
        # From Python 3.12 on, taking the hook off costs more than its ignoring these calls does.
        if sys.version_info >= (3, 12) or not isinstance(watch, _Watch):
            return function(*args, **kwargs)
        sys.setprofile(None)
        try:
            return function(*args, **kwargs)
        finally:
            sys.setprofile(watch)

    return call_unwatched


_UNWATCHED = unwatched(int).__code__


class _Watch:
    def __init__(self, state: State) -> None:
        self._state = state
        self._skipped: types.FrameType | None = None
        self._seen: dict[tuple[types.CodeType, int], Owner | None] = {}  # None for ours

    def __call__(self, frame: types.FrameType, event: str, value: Any) -> None:
        try:
            if self._skipped is not None:
                if frame is self._skipped and event == "return":
                    self._leave(frame, value)
            elif event == "call":
                self._enter(frame)
            elif event == "c_call" and (
                owner := self._seen.get((frame.f_code, id(frame.f_globals)))
            ):
                self._check_getter(value, frame)
                if owner is not Owner.TORCH:
                    self._check_builtin(value)
        except Exception as error:  # or else it would be the model's, and end the watch unseen
            self._state.obstacle = f"watching it failed with {error!r}"

    def note_trait(self, tensor: torch.Tensor, name: str) -> None:
        if self._skipped is None:
            self._add_trait(tensor, name)

    @unwatched
    def _add_trait(self, tensor: torch.Tensor, name: str) -> None:
        self._state.add_trait(tensor, name)

    def _leave(self, frame: types.FrameType, result: object) -> None:
        self._skipped = None
        if isinstance(result, logging.Logger):
            self._state.use(result)
        if isinstance(result, types.ModuleType):
            self._state.use(result)
            caller = frame.f_back
            if caller and owner_of(caller.f_globals) is Owner.OTHER:
                self._state.has_imported = True

    def _enter(self, frame: types.FrameType) -> None:
        code, namespace = frame.f_code, frame.f_globals
        if (code, id(namespace)) in self._seen:
            return
        package = package_of(namespace)
        if code is _UNWATCHED or package in _ASIDE:
            self._skipped = frame
            return
        is_ours = package == "willrun"
        self._seen[code, id(namespace)] = None if is_ours else owner_of(namespace)
        if not is_ours:
            self._state.add_code(code, namespace)

    def _check_getter(self, function: Any, frame: types.FrameType) -> None:
        name = function.__name__
        if name in traits.METHODS and isinstance(function.__self__, torch.Tensor):
            self._state.add_trait(function.__self__, traits.METHODS[name])
        elif function is torch.is_inference:
            self._state.add_trait(None, name)
        elif _may_be_a_setting(name) and not _private.is_only_for_gpus(name, frame):
            self._state.add_getter(_getter_of(function))

    def _check_builtin(self, function: Any) -> None:
        receiver = snapshots.receiver_of(function)
        module = "builtins" if receiver is not None else _module_of(function)
        if snapshots.has_state_of_its_own(type(receiver)):
            self._state.use(receiver)
        is_pure = module.partition(".")[0] in _PURE_MODULES or function.__name__ in _PURE_FUNCTIONS
        if not is_pure or function.__name__ in _IMPURE_FUNCTIONS:
            name = (
                function.__qualname__ if module == "builtins" else f"{module}.{function.__name__}"
            )
            self._state.obstacle = (
                self._state.obstacle or f"it calls {name}(), whose answer cannot be watched"
            )


@functools.cache
def _may_be_a_setting(name: str) -> bool:
    name = _getter_for(name)
    return bool(_GETTER.match(name)) and name not in _private.SETTLED_GETTERS


def _getter_for(name: str) -> str:
    return re.sub(r"^(_?)set_", r"\1get_", name)


def _getter_of(function: Any) -> Any:
    """For a setter it is the getter too, which shows whether the call left the setting changed."""
    receiver = snapshots.receiver_of(function)
    if receiver is not None:
        is_a_seed = isinstance(receiver, torch.Generator) and function.__name__ == "initial_seed"
        return function if is_a_seed else None
    return _private.setting_function(function, _getter_for(function.__name__))


def _noting(name: str, descriptor: Any) -> property:
    """The profiler is not told of a property that is written in C."""

    def through(method: Callable[..., Any]) -> Callable[..., Any]:
        def note_and_call(tensor: torch.Tensor, *value: object) -> Any:
            if isinstance(watch := sys.getprofile(), _Watch):
                watch.note_trait(tensor, name)
            return method(tensor, *value)

        return note_and_call

    read, write, delete = map(
        through, (descriptor.__get__, descriptor.__set__, descriptor.__delete__)
    )
    return property(read, write, delete)


def _module_of(function: Any) -> str:
    owner = getattr(function, "__self__", None)
    if isinstance(owner, type) and function.__name__ != "__new__":
        return owner.__module__  # as of datetime.now
    if function.__module__ == "_io":  # as Python calls it from 3.12 on
        return "io"
    return function.__module__ or "builtins"


@contextlib.contextmanager
def watching(state: State, inputs: Sequence[torch.Tensor]) -> Iterator[None]:
    state.add_inputs(inputs)
    earlier: Any = sys.getprofile()
    with overriding(traits.PROPERTIES, _noting):
        sys.setprofile(_Watch(state))
        try:
            yield
        finally:
            sys.setprofile(earlier if callable(earlier) else None)
            if hasattr(earlier, "enable") and not callable(earlier):  # cProfile, before Python 3.12
                earlier.enable()
