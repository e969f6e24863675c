"""Which of the program's code a graph comes from."""

from __future__ import annotations

import os
import re
import sys
import traceback
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from types import CodeType, MethodType
from typing import NamedTuple

import torch

from willrun import _core
from willrun.torch import _private

_PYTORCH = str(Path(torch.__file__).parent) + os.sep


class Source(NamedTuple):
    name: str  # with its class: "Block.forward"
    file: str
    line: int

    @property
    def function(self) -> str:
        return self.name.rpartition(".")[2]


@dataclass(frozen=True)
class Frame:
    id: int | None
    recompile: int | None
    codes: tuple[CodeType, ...]  # the frame's own, then those that were inlined
    owner: str | None  # the class of the module that it runs

    @staticmethod
    def current(code: CodeType | None = None, owner: str | None = None) -> Frame:
        """Before tracing, only the frame's own code is known, and must be given."""
        compile_id = _private.current_compile_id()
        codes = (code,) if code else tuple(dict.fromkeys(_private.traced_code() or ()))
        if compile_id is None:
            return Frame(None, None, codes, owner)
        return Frame(compile_id.frame_id, compile_id.frame_compile_id, codes, owner)

    def functions(self) -> list[tuple[bytes, bytes]]:
        """With their files. A rule can use any name that the report shows."""
        names = [
            (name, code.co_filename)
            for code in self.codes
            for name in {code.co_name, _qualified_name(code)}
        ]
        if self.codes and self.owner:
            names.append((self._own_name(), self.codes[0].co_filename))
        return [(os.fsencode(name), os.fsencode(file)) for name, file in names]

    def source(self, graph: torch.fx.GraphModule) -> Source | None:
        """The user's code in the graph, or if there is none, the user's line that calls it."""
        if not self.codes:
            return None
        own = self.codes[0]
        places = [Source(self._own_name(), own.co_filename, own.co_firstlineno)]
        if _private.is_dynamos_wrapper(own):
            inside = self._wrapped_places(graph)
            places = [*places, *inside] if self.owner else [*inside, *places]
        users = (each for each in places if not each.file.startswith(_PYTORCH))
        return next(users, None) or _at_its_caller(places[0])

    def _own_name(self) -> str:
        own = self.codes[0]
        if not self.owner:
            return _shown_name(own)
        method = "forward" if _private.is_dynamos_wrapper(own) else _core.written_name(own.co_name)
        return f"{self.owner}.{method}"

    def _wrapped_places(self, graph: torch.fx.GraphModule) -> list[Source]:
        traces = "".join(node.meta.get("stack_trace") or "" for node in graph.graph.nodes)
        places = [
            Source(self._name_at(name, file, int(line)), file, int(line))
            for file, line, name in dict.fromkeys(
                re.findall(r'File "(.*)", line (\d+), in (\S+)', traces)
            )
            if file != self.codes[0].co_filename
        ]
        # A module of PyTorch's own leaves no stack trace.
        return places + [
            Source(_shown_name(code), code.co_filename, code.co_firstlineno)
            for code in self.codes
            if code.co_name == "forward"
        ]

    def _name_at(self, name: str, file: str, line: int) -> str:
        """A stack trace does not give the class."""
        for code in self.codes:
            is_namesake = (code.co_name, code.co_filename) == (name, file)
            if is_namesake and any(line == each for *_, each in code.co_lines()):
                return _shown_name(code)
        return _core.written_name(name)


def owner_of(code: CodeType, variables: Mapping[str, object]) -> str | None:
    """The module's own class, which may have inherited the code."""
    if _private.is_dynamos_wrapper(code):
        held = _private.wrapped_by(variables)
        if type(held) is MethodType and held.__name__ in ("forward", "__call__", "_call_impl"):
            held = held.__self__
    else:
        held = variables.get("self") if "self" in code.co_varnames[: code.co_argcount] else None
    return type(held).__name__ if issubclass(type(held), torch.nn.Module) else None


def _qualified_name(code: CodeType) -> str:
    return getattr(code, "co_qualname", code.co_name)  # from Python 3.11


def _shown_name(code: CodeType) -> str:
    """A decorator may have renamed the code, and then its qualified name is out of date."""
    name = _core.written_name(code.co_name)
    qualified = _core.written_name(_qualified_name(code)).rpartition("<locals>.")[2]
    return qualified if qualified.endswith(f".{name}") else name


def _at_its_caller(source: Source) -> Source:
    for frame, line in traceback.walk_stack(sys._getframe()):
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if package not in ("torch", "willrun", "contextlib"):
            return Source(source.name, frame.f_code.co_filename, line)
    return source
