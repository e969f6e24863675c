"""A backend is called after tracing, too late for Dynamo's settings, so this goes around that."""

from __future__ import annotations

import contextlib
import functools
from contextvars import ContextVar
from dataclasses import replace
from types import CodeType
from typing import Any

from willrun import _core
from willrun.torch import _private
from willrun.torch._frames import Frame, owner_of
from willrun.torch._report import note_rules
from willrun.torch._request import Request

traced_for: ContextVar[Request | None] = ContextVar("willrun_request", default=None)


def _request_behind(compiler: Any, backend: object) -> Request | None:
    """What the program asked of torch.compile, if this frame is on its way to this backend."""
    compiler = _private.innermost_backend(compiler)
    is_named = getattr(compiler, "compiler_fn", compiler) is backend
    override = _private.backend_override(
        _private.current_compile_id(), _private.dynamo_config.debug_backend_override
    )
    if not (is_named if override is None else override is backend):
        return None
    dynamic = getattr(compiler, "dynamic", None)
    if isinstance(compiler, _private.InductorWrapper):
        return Request(options=compiler.config, name=compiler.name, dynamic=dynamic)
    return Request(**(getattr(compiler, "kwargs", {}) if is_named else {}), dynamic=dynamic)


def wrap_tracing(backend: object) -> None:
    compile_frame = _private.convert_frame.compile_frame

    @functools.wraps(compile_frame)
    def with_settings(code: CodeType, *arguments: Any, **keywords: Any) -> Any:
        request = _request_behind(keywords.get("compiler_fn") or arguments[4], backend)
        settings = {}
        if request is not None:
            owner = owner_of(code, keywords["locals"] if "locals" in keywords else arguments[1])
            frame = Frame.current(code, owner)
            try:
                rules = request.rules()
                settings = rules.dynamo_settings(frame.id, frame.functions())
            except _core.Error as error:
                # Dynamo would report any other kind as a fault of its own.
                raise _private.BackendCompilerFailed(backend, error, None) from None
            note_rules(rules.take_tried())
            patches = _private.inductor_override(
                _private.current_compile_id(),
                _private.dynamo_config.debug_inductor_config_override,
            )
            request = replace(request, dynamo=settings, patches=patches or {}, owner=owner)
            if patches:  # PyTorch would pass them in a way that its own wrapper refuses
                settings = {**settings, "debug_inductor_config_override": ""}
        token = traced_for.set(request)
        try:
            with _private.dynamo_config.patch(settings) if settings else contextlib.nullcontext():
                return compile_frame(code, *arguments, **keywords)
        finally:
            traced_for.reset(token)

    _private.convert_frame.compile_frame = with_settings
