"""All that willrun uses of PyTorch's private interface, which any release may change.

A name of `NAMES` is read as `_private.NAME`. It is imported when it is first used, since importing
Dynamo takes seconds and the static runtime does without it.
"""

from __future__ import annotations

import pkgutil
from collections.abc import Mapping
from types import CodeType, FrameType
from typing import Any

import torch

NAMES = {
    # Operators and tensors
    "HigherOrderOperator": "torch._ops:HigherOrderOperator",
    "OpOverload": "torch._ops:OpOverload",
    "OpOverloadPacket": "torch._ops:OpOverloadPacket",
    "is_view": "torch:Tensor._is_view",
    "tree_leaves": "torch.utils._pytree:tree_leaves",
    # The static runtime
    "TorchDispatchMode": "torch.utils._python_dispatch:TorchDispatchMode",
    "AutoDispatchBelowAutograd": "torch:_C._AutoDispatchBelowAutograd",
    "DisableTorchDispatch": "torch:_C._DisableTorchDispatch",
    "DispatchKey": "torch:_C.DispatchKey",
    "TensorBase": "torch:_C.TensorBase",
    "VariableFunctions": "torch:_C._VariableFunctions",
    "disabled_torch_function": "torch:_C._disabled_torch_function_impl",
    "dispatch_has_kernel_for_dispatch_key": "torch:_C._dispatch_has_kernel_for_dispatch_key",
    "dispatch_tls_is_dispatch_key_excluded": "torch:_C._dispatch_tls_is_dispatch_key_excluded",
    "empty_strided_cpu": "torch:_C._dynamo.guards._empty_strided_cpu",
    "fft_functions": "torch:_C._fft",
    "global_forward_hooks": "torch:nn.modules.module._global_forward_hooks",
    "global_forward_pre_hooks": "torch:nn.modules.module._global_forward_pre_hooks",
    "has_storage": "torch:_C._has_storage",
    "is_any_autocast_enabled": "torch:_C._is_any_autocast_enabled",
    "is_torch_function_mode_enabled": "torch:_C._is_torch_function_mode_enabled",
    "len_torch_dispatch_stack": "torch:_C._len_torch_dispatch_stack",
    "library_file": "torch:_C.__file__",
    "linalg_functions": "torch:_C._linalg",
    "make_wrapper_subclass": "torch:Tensor._make_wrapper_subclass",
    "nn_functions": "torch:_C._nn",
    "pop_torch_dispatch_stack": "torch:_C._pop_torch_dispatch_stack",
    "push_on_torch_dispatch_stack": "torch:_C._push_on_torch_dispatch_stack",
    "reinterpret_tensor": "torch:_C._dynamo.guards._reinterpret_tensor",
    "set_eval_frame": "torch:_C._dynamo.eval_frame.set_eval_frame",
    "set_grad_enabled": "torch:_C._set_grad_enabled",
    "special_functions": "torch:_C._special",
    "storage_id": "torch:_C._storage_id",
    "to_dlpack": "torch:_C._to_dlpack",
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

# A release without torch.jit.trace may lack it, and bool() is False.
is_tracing = getattr(torch._C, "_is_tracing", bool)

TENSOR_PROPERTIES = ("_version", "_base")
TENSOR_METHODS = ("_is_view",)
# A plan is found by what these give, or they give the same in every planned call. Ordinary modules
# call them, so a test of each would slow every plan.
SETTLED_GETTERS = frozenset((
    *("is_grad_enabled", "get_default_dtype", "is_inference_mode_enabled", "get_num_threads"),
    *("is_autocast_enabled", "_is_any_autocast_enabled", "_is_torch_function_mode_enabled"),
    *("_is_tracing", "_get_tracing_state", "_get_privateuse1_backend_name"),
))  # fmt: skip
# The profiler does not show a call's arguments, so all that it may have had are tried.
GETTER_ARGUMENTS: dict[str, list[tuple[str, ...]]] = {
    "get_autocast_dtype": [("cpu",), ("cuda",)],
    "_get_fp32_precision_getter": [
        ("generic", "all"),
        *(
            (backend, op)
            for backend in ("cuda", "mkldnn")
            for op in ("all", "matmul", "conv", "rnn")
        ),
    ],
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


def address_of(tensor: torch.Tensor) -> int:
    """Of its TensorImpl."""
    return int(tensor._cdata)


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


def setting_function(called: Any, name: str) -> Any:
    """The one of that name, if `called` is among PyTorch's functions that are no operators."""
    return vars(torch._C).get(name) if vars(torch._C).get(called.__name__) is called else None


def is_only_for_gpus(getter: str, frame: FrameType) -> bool:
    """The norms pass this setting on to their operators, which ignore it on the CPU."""
    caller = frame.f_back
    return (
        getter == "_get_cudnn_enabled"
        and caller is not None
        and caller.f_globals is vars(torch.nn.functional)
    )


def is_dynamos_mark(attribute: object) -> bool:
    """Of a tensor. Only Dynamo reads those."""
    return str(attribute).startswith("_dynamo_")


def script_module_of(held: Any) -> Any:
    """The C++ module behind a TorchScript module or one of its methods, or else None."""
    cls = type(held)
    if issubclass(cls, getattr(torch.jit, "ScriptModule", ())):
        return getattr(held, "_c", None)
    if issubclass(cls, getattr(torch._C, "ScriptMethod", ())):
        return held.owner
    return held if issubclass(cls, getattr(torch._C, "ScriptModule", ())) else None


def script_attributes(module: Any) -> dict[str, Any]:
    """Its parameters, buffers and children are among them."""
    names = torch._C._jit_debug_module_iterators(module)["named_attributes"]
    return {name: module.getattr(name) for name, _ in names}


def traced_size(size: int | torch.SymInt) -> int | None:
    """Its value in the traced call, read without adding a guard. None if it depends on data."""
    value = size.node.hint if isinstance(size, torch.SymInt) else size
    return None if value is None else int(value)


def symbols_of(size: int | torch.SymInt) -> set[object]:
    return set(size.node.expr.free_symbols) if isinstance(size, torch.SymInt) else set()
