"""All that willrun uses of PyTorch's private interface, which any release may change.

A name of `NAMES` is read as `_private.NAME`. It is imported when it is first used, since importing
Dynamo takes seconds and the static runtime does without it.
"""

from __future__ import annotations

import pkgutil
from collections.abc import Mapping
from types import CodeType
from typing import Any

import torch

NAMES = {
    # Operators and tensors
    "HigherOrderOperator": "torch._ops:HigherOrderOperator",
    "OpOverload": "torch._ops:OpOverload",
    "OpOverloadPacket": "torch._ops:OpOverloadPacket",
    "is_view": "torch:Tensor._is_view",
    "tree_leaves": "torch.utils._pytree:tree_leaves",
    # Dynamo
    "BackendCompilerFailed": "torch._dynamo.exc:BackendCompilerFailed",
    "RestartAnalysis": "torch._dynamo.exc:RestartAnalysis",
    "SkipFrame": "torch._dynamo.exc:SkipFrame",
    "backend_override": "torch._dynamo.graph_id_filter:get_backend_override_for_compile_id",
    "cached_backends": "torch._dynamo.eval_frame:cached_backends",
    "convert_frame": "torch._dynamo.convert_frame",
    "current_compile_id": "torch._guards:CompileContext.current_compile_id",
    "dynamo_config": "torch._dynamo.config",
    "inductor_override": (
        "torch._dynamo.graph_id_filter:get_inductor_config_override_for_compile_id"
    ),
    "list_backends": "torch._dynamo:list_backends",
    "lookup_backend": "torch._dynamo:lookup_backend",
    "traced_code": "torch._guards:TracingContext.get_traced_code",
    # Inductor
    "InductorWrapper": "torch:_TorchCompileInductorWrapper",
    "inductor_config": "torch._inductor.config",
}


def __getattr__(name: str) -> Any:
    if name not in NAMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = pkgutil.resolve_name(NAMES[name])
    return value


def setting_names(kind: str) -> list[str]:
    """Of "dynamo" or "inductor"."""
    return list(__getattr__(f"{kind}_config")._config)


def innermost_backend(compiler: Any) -> Any:
    while hasattr(compiler, "_torchdynamo_orig_backend"):
        compiler = compiler._torchdynamo_orig_backend
    return compiler


def copy_source(original: torch.fx.Node, copied: torch.fx.Node) -> None:
    """A deep copy loses what Dynamo knows of where an input came from."""
    if hasattr(original, "_dynamo_source"):
        copied._dynamo_source = original._dynamo_source


def is_dynamos_wrapper(code: CodeType) -> bool:
    """Dynamo puts a frame of its own around torch's modules and around decorated functions."""
    return code.co_filename.endswith("external_utils.py")


def wrapped_by(variables: Mapping[str, object]) -> object:
    """Given that frame's variables."""
    return variables.get("fn")


def traced_size(size: int | torch.SymInt) -> int | None:
    """Its value in the traced call, read without adding a guard. None if it depends on data."""
    value = size.node.hint if isinstance(size, torch.SymInt) else size
    return None if value is None else int(value)


def symbols_of(size: int | torch.SymInt) -> set[object]:
    return set(size.node.expr.free_symbols) if isinstance(size, torch.SymInt) else set()
