"""Asks PyTorch for what the rules and the default choice are decided on."""

from __future__ import annotations

import importlib.util
import os
import sysconfig
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from willrun import _core
from willrun.torch import _private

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
    compilers = settings.get("cpp.cxx", _private.inductor_config.cpp.cxx)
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
        return [*_private.list_backends(exclude_tags=()), "willrun", "willrun_static"]
    return _private.setting_names(kind)


def _all_nodes(graph: torch.fx.GraphModule) -> Iterator[torch.fx.Node]:
    """Those inside checkpoints, conditions and autograd functions too."""
    for module in graph.modules():
        if isinstance(module, torch.fx.GraphModule):
            yield from module.graph.nodes


def _largest_result(nodes: list[torch.fx.Node]) -> int | None:
    """In elements, for the shapes of the traced call.

    None where the graph holds other graphs, or where more than its inputs' shapes varies: the
    static runtime would need a plan for each value of a number.
    """
    if any(isinstance(node.target, _private.HigherOrderOperator) for node in nodes):
        return None
    inputs = _tensors([_value(node) for node in nodes if node.op == "placeholder"])
    sizes = [size for each in inputs for size in _layout(each)]
    of_shapes = {symbol for size in sizes for symbol in _private.symbols_of(size)}
    for value in map(_value, nodes):
        if isinstance(value, torch.SymFloat):
            return None
        if isinstance(value, torch.SymInt) and not _private.symbols_of(value) <= of_shapes:
            return None
    results = _tensors([_value(node) for node in nodes if node.op.startswith("call_")])
    counts = [_private.traced_size(each.numel()) for each in results if not _private.is_view(each)]
    return None if None in counts else max(filter(None, counts), default=0 if counts else None)


def _layout(tensor: torch.Tensor) -> list[Any]:
    if tensor.layout != torch.strided:
        return list(tensor.shape)
    return [*tensor.shape, *tensor.stride(), tensor.storage_offset()]


def _value(node: torch.fx.Node) -> Any:
    return node.meta.get("example_value", node.meta.get("val"))


def _tensors(values: Any) -> list[torch.Tensor]:
    return [each for each in _private.tree_leaves(values) if isinstance(each, torch.Tensor)]


def _operator_names(node: torch.fx.Node) -> set[str]:
    if node.op not in ("call_function", "call_method"):
        return set()
    is_named = isinstance(node.target, (str, _private.OpOverload, _private.OpOverloadPacket))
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
