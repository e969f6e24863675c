"""Asks PyTorch for what the rules and the default choice are decided on."""

from __future__ import annotations

import importlib.util
import os
import re
import sysconfig
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from types import CodeType
from typing import Any

import torch
from torch._guards import CompileContext, TracingContext
from torch.utils._pytree import tree_leaves

from willrun import _core

_PYTHON_OPERATORS = {
    "truediv": "div",
    "itruediv": "div",
    "floordiv": "floor_divide",
    "mod": "remainder",
    "iadd": "add",
    "isub": "sub",
    "imul": "mul",
}


@dataclass(frozen=True)
class Frame:
    id: int | None
    recompile: int | None
    codes: tuple[CodeType, ...]  # the frame's own, then those that were inlined

    @staticmethod
    def current(code: CodeType | None = None) -> Frame:
        """Before tracing, only the frame's own code is known, and must be given."""
        compile_id = CompileContext.current_compile_id()
        codes = (code,) if code else tuple(dict.fromkeys(TracingContext.get_traced_code() or ()))
        if compile_id is None:
            return Frame(None, None, codes)
        return Frame(compile_id.frame_id, compile_id.frame_compile_id, codes)

    def functions(self) -> list[tuple[bytes, bytes]]:
        return [
            (os.fsencode(name), os.fsencode(code.co_filename))
            for code in self.codes
            for name in {code.co_name, getattr(code, "co_qualname", code.co_name)}
        ]

    def source(self, graph: torch.fx.GraphModule) -> tuple[str, str, int] | None:
        """The function, file and line; for Dynamo's own wrapper, those of what it wraps."""
        if not self.codes:
            return None
        own = self.codes[0]
        places = [(own.co_name, own.co_filename, own.co_firstlineno)]
        if Path(own.co_filename).name == "external_utils.py":
            traces = "".join(node.meta.get("stack_trace") or "" for node in graph.graph.nodes)
            frames = re.findall(r'File "(.*)", line (\d+), in (\S+)', traces)
            # A module of PyTorch's own leaves no stack trace.
            places[:0] = [
                (code.co_name, code.co_filename, code.co_firstlineno)
                for code in self.codes
                if code.co_name == "forward"
            ]
            places[:0] = [
                (name, file, int(line)) for file, line, name in frames if file != own.co_filename
            ]
        pytorch = str(Path(torch.__file__).parent) + os.sep
        return next((each for each in places if not each[1].startswith(pytorch)), places[0])


@dataclass(frozen=True)
class Contents:
    operators: list[str]
    dtypes: list[str]
    devices: list[tuple[str, str, int, str]]
    training: bool
    largest_result: int | None

    @staticmethod
    def of(graph: torch.fx.GraphModule, inputs: list[Any]) -> Contents:
        nodes = list(_all_nodes(graph))
        tensors = _tensors([inputs, [_value(node) for node in nodes]])
        results = [_value(node) for node in graph.graph.output_node().all_input_nodes]
        if any(each is None for each in results):  # a graph that did not come from Dynamo
            results = [inputs, list(graph.parameters())] if torch.is_grad_enabled() else []
        return Contents(
            sorted({name for node in nodes for name in _operator_names(node)}),
            sorted({str(each.dtype).removeprefix("torch.") for each in tensors}),
            [_describe(device) for device in sorted({each.device for each in tensors}, key=str)],
            any(each.requires_grad for each in _tensors(results)),
            _largest_result(nodes),
        )


def compile_places(settings: dict[str, Any]) -> _core.CompilePlaces:
    from torch._inductor import config

    compilers = settings.get("cpp.cxx", config.cpp.cxx)
    if not isinstance(compilers, (list, tuple)):
        compilers = [compilers]
    triton = importlib.util.find_spec("triton")
    return _core.CompilePlaces(
        [os.fsencode(each) for each in compilers if isinstance(each, (str, os.PathLike))],
        os.fsencode(sysconfig.get_path("include")),
        os.fsencode(Path(torch.__file__).parent),
        os.fsencode(Path(triton.origin).parent) if triton and triton.origin else b"",
    )


def known_names(kind: str) -> list[str]:
    if kind == "backends":
        return [*torch._dynamo.list_backends(exclude_tags=()), "willrun", "willrun_static"]
    return list(importlib.import_module(f"torch._{kind}.config")._config)


def _all_nodes(graph: torch.fx.GraphModule) -> Iterator[torch.fx.Node]:
    """Those inside checkpoints, conditions and autograd functions too."""
    for module in graph.modules():
        if isinstance(module, torch.fx.GraphModule):
            yield from module.graph.nodes


def _largest_result(nodes: list[torch.fx.Node]) -> int | None:
    """In elements. None where shapes vary, or where the graph holds other graphs."""
    if any(isinstance(node.target, torch._ops.HigherOrderOperator) for node in nodes):
        return None
    if any(isinstance(_value(node), (torch.SymInt, torch.SymFloat)) for node in nodes):
        return None
    results = _tensors([_value(node) for node in nodes if node.op.startswith("call_")])
    sizes = [each.numel() for each in results if not each._is_view()]
    return max(sizes) if sizes and all(type(each) is int for each in sizes) else None


def _value(node: torch.fx.Node) -> Any:
    return node.meta.get("example_value", node.meta.get("val"))


def _tensors(values: Any) -> list[torch.Tensor]:
    return [each for each in tree_leaves(values) if isinstance(each, torch.Tensor)]


def _operator_names(node: torch.fx.Node) -> set[str]:
    if node.op not in ("call_function", "call_method"):
        return set()
    is_named = isinstance(node.target, (str, torch._ops.OpOverload, torch._ops.OpOverloadPacket))
    name = str(node.target) if is_named else getattr(node.target, "__name__", "")
    return {name, _PYTHON_OPERATORS.get(name, name)}


def _describe(device: torch.device) -> tuple[str, str, int, str]:
    """The graph's tensors are there, so PyTorch has started this GPU already."""
    if device.type == "cuda" and torch.cuda.is_available():
        gpu = torch.cuda.get_device_properties(device)
        target = gpu.gcnArchName if torch.version.hip else f"sm_{gpu.major}{gpu.minor}"
        return str(device), target, 0, gpu.name
    if device.type == "xpu" and torch.xpu.is_available():
        gpu = torch.xpu.get_device_properties(device)
        return str(device), "", gpu.device_id, gpu.name
    return str(device), "", 0, ""
