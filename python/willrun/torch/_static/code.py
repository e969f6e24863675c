"""What a piece of Python code may read, and whose code it is."""

from __future__ import annotations

import dis
import enum
import functools
import os
import sys
import sysconfig
import types
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

_STANDARD_FOLDER = sysconfig.get_path("stdlib") + os.sep


class Owner(enum.Enum):
    """Only the first two are trusted to keep their private state out of a model's result."""

    TORCH = enum.auto()
    STANDARD_LIBRARY = enum.auto()
    OTHER = enum.auto()


class Mentions(NamedTuple):
    globals: frozenset[str]
    imports: frozenset[str]
    names: frozenset[str]  # of attributes, and the strings that getattr may be given


@functools.lru_cache(maxsize=4096)
def mentions_in(code: types.CodeType) -> Mentions:
    instructions = list(dis.get_instructions(code))
    strings = (each for each in code.co_consts if isinstance(each, str) and each.isidentifier())
    return Mentions(
        frozenset(each.argval for each in instructions if each.opname.endswith("_GLOBAL")),
        frozenset(each.argval for each in instructions if each.opname == "IMPORT_NAME"),
        frozenset((*code.co_names, *strings)),
    )


def cached_by_class(function: Callable[[type], bool]) -> Callable[[type], bool]:
    return functools.lru_cache(maxsize=4096)(function)


def package_of(namespace: Mapping[str, Any]) -> str:
    name = namespace.get("__name__")
    return name.partition(".")[0] if isinstance(name, str) else ""


def owner_of(namespace: Mapping[str, Any]) -> Owner:
    """Of the module with these globals. A user's file may be named like a standard one."""
    package = package_of(namespace)
    if package == "torch":
        return Owner.TORCH
    file = namespace.get("__file__") or _STANDARD_FOLDER
    is_standard = package in sys.stdlib_module_names and str(file).startswith(_STANDARD_FOLDER)
    return Owner.STANDARD_LIBRARY if is_standard else Owner.OTHER


def owner_of_class(cls: type) -> Owner:
    name = getattr(cls, "__module__", None)
    module = sys.modules.get(name) if isinstance(name, str) else None
    return Owner.OTHER if module is None else owner_of(vars(module))


def frames_below_the_user() -> list[types.FrameType]:
    """The caller's frame, and those of willrun and PyTorch that lead to it, innermost first."""
    frames = []
    frame: types.FrameType | None = sys._getframe(1)
    while frame and package_of(frame.f_globals) in ("willrun", "torch"):
        frames.append(frame)
        frame = frame.f_back
    return frames
