"""A backend is called after tracing, too late for Dynamo's settings, so this goes around that."""

from __future__ import annotations

import contextlib
import functools
from contextvars import ContextVar
from dataclasses import replace
from types import CodeType
from typing import Any

import torch
from torch._dynamo import convert_frame, exc, graph_id_filter
from torch._guards import CompileContext

from willrun import _core
from willrun.torch._facts import Frame
from willrun.torch._request import Request

traced_for: ContextVar[Request | None] = ContextVar("willrun_request", default=None)


def _request_behind(compiler: Any, backend: object) -> Request | None:
    """What the program asked of torch.compile, if this frame is on its way to this backend."""
    while hasattr(compiler, "_torchdynamo_orig_backend"):
        compiler = compiler._torchdynamo_orig_backend
    is_named = getattr(compiler, "compiler_fn", compiler) is backend
    override = graph_id_filter.get_backend_override_for_compile_id(
        CompileContext.current_compile_id(), torch._dynamo.config.debug_backend_override
    )
    if not (is_named if override is None else override is backend):
        return None
    dynamic = getattr(compiler, "dynamic", None)
    if isinstance(compiler, torch._TorchCompileInductorWrapper):
        return Request(options=compiler.config, name=compiler.name, dynamic=dynamic)
    return Request(**(getattr(compiler, "kwargs", {}) if is_named else {}), dynamic=dynamic)


def wrap_tracing(backend: object) -> None:
    compile_frame = convert_frame.compile_frame

    @functools.wraps(compile_frame)
    def with_settings(code: CodeType, *arguments: Any, **keywords: Any) -> Any:
        request = _request_behind(keywords.get("compiler_fn") or arguments[4], backend)
        settings = {}
        if request is not None:
            frame = Frame.current(code)
            try:
                settings = request.rules().dynamo_settings(frame.id, frame.functions())
            except _core.Error as error:
                # Dynamo would report any other kind as a fault of its own.
                raise exc.BackendCompilerFailed(backend, error, None) from None
            patches = graph_id_filter.get_inductor_config_override_for_compile_id(
                CompileContext.current_compile_id(),
                torch._dynamo.config.debug_inductor_config_override,
            )
            request = replace(request, dynamo=settings, patches=patches or {})
            if patches:  # PyTorch would pass them in a way that its own wrapper refuses
                settings = {**settings, "debug_inductor_config_override": ""}
        token = traced_for.set(request)
        try:
            with torch._dynamo.config.patch(settings) if settings else contextlib.nullcontext():
                return compile_frame(code, *arguments, **keywords)
        finally:
            traced_for.reset(token)

    convert_frame.compile_frame = with_settings
