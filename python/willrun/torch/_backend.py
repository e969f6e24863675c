"""The `willrun` backend of torch.compile."""

from __future__ import annotations

import contextlib
import copy
import functools
import os
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from types import CodeType
from typing import Any, cast

import torch
from torch._dynamo import convert_frame, eval_frame, exc, graph_id_filter
from torch._guards import CompileContext

from willrun import _core
from willrun.torch._facts import Contents, Frame, compile_places, known_names
from willrun.torch._report import (
    Declined,
    FallbackWarning,
    GraphRecord,
    RuleWarning,
    add_to_report,
    note_plan,
)
from willrun.torch._static.backend import Declines, GraphRunner, static_backend, wants_exact

Compiled = Callable[..., Any]

_RULE_OPTIONS = (("backends",), ("inductor", "inductor_configs"), ("dynamo", "dynamo_configs"))
_OWN_OPTIONS = (*(name for names in _RULE_OPTIONS for name in names), "exact")
_RULE_VARIABLES = ("WILLRUN_BACKENDS", "WILLRUN_INDUCTOR_CONFIGS", "WILLRUN_DYNAMO_CONFIGS")


@dataclass(frozen=True)
class _Request:
    """What torch.compile was given."""

    mode: str | None = None
    options: dict[str, Any] = field(default_factory=dict)
    name: str | None = None
    dynamic: bool | None = None
    dynamo: dict[str, Any] = field(default_factory=dict)  # under which the frame was traced
    patches: dict[str, Any] = field(default_factory=dict)  # from PyTorch's Inductor variable

    def rules(self) -> _core.Rules:
        texts = []
        for names in _RULE_OPTIONS:
            text = next((self.options[name] for name in names if name in self.options), None)
            if text is not None and not isinstance(text, str):
                raise _core.Error(f'options["{names[0]}"] must be text, not {type(text).__name__}')
            texts.append(None if text is None else os.fsencode(text))
        rules = _read_rules(tuple(texts), tuple(map(os.environ.get, _RULE_VARIABLES)))
        rules.refuse_unknown(known_names)
        return rules

    def inductor(self) -> Any:
        """PyTorch's own wrapper, which expands the mode and checks the options."""
        options = self.inductor_options()
        return torch._TorchCompileInductorWrapper(self.mode, options, self.dynamic, self.name)

    def inductor_options(self) -> dict[str, Any]:
        return {key: value for key, value in self.options.items() if key not in _OWN_OPTIONS}

    def check(self) -> None:
        """So that a mistake is an error, and not a reason to fall back."""
        wants_exact(self.options)
        if others := [key.replace("-", "_") for key in self.inductor_options()]:
            known = [*_OWN_OPTIONS, *known_names("inductor")]
            for key in others:
                if key not in known:
                    raise _core.Error(f'there is no option "{key}"{_core.did_you_mean(key, known)}')
        if others or self.mode:
            self.inductor()


@functools.lru_cache(maxsize=64)
def _read_rules(options: tuple[bytes | None, ...], _variables: object) -> _core.Rules:
    rules = _core.Rules(options)
    for warning in rules.warnings():
        warnings.warn(f"willrun: {warning}", RuleWarning, stacklevel=1)
    return rules


_warned_of: set[tuple[Declined, ...]] = set()
_traced_for: ContextVar[_Request | None] = ContextVar("willrun_request", default=None)


class _Backend:
    __name__ = "willrun"

    def __call__(
        self, graph: torch.fx.GraphModule, inputs: list[Any], **arguments: Any
    ) -> Compiled:
        request = _traced_for.get() or _Request(**arguments)
        request.check()
        frame, contents = Frame.current(), Contents.of(graph, inputs)
        rule, attempts, settings = request.rules().choose(
            frame.id,
            frame.functions(),
            contents.operators,
            contents.dtypes,
            contents.devices,
            contents.training,
            contents.largest_result,
            bool(
                request.inductor_options()
                or request.patches
                or request.mode not in (None, "default")
            ),
            lambda own: compile_places({**request.options, **request.patches, **own}),
        )
        settings = {**request.patches, **settings}
        source = frame.source(graph)
        declined: list[Declined] = []
        chosen, start = None, time.perf_counter()
        token = _traced_for.set(None)  # a backend may compile something of its own
        try:
            chosen, compiled = _first_that_compiles(
                attempts, graph, inputs, request, settings, declined
            )
        except exc.RestartAnalysis:
            declined.clear()  # Dynamo traces the frame anew, and comes back
            raise
        finally:
            _traced_for.reset(token)
            if chosen or declined:
                record = GraphRecord(
                    id=frame.id,
                    recompile=frame.recompile,
                    function=_core.written_name(source[0]) if source else None,
                    file=source[1] if source else None,
                    line=source[2] if source else None,
                    backend=chosen,
                    rule=rule or None,
                    reason=_explain(f"The rule {rule}." if rule else "The default.", declined),
                    declined=tuple(declined),
                    inductor=settings,
                    dynamo=request.dynamo,
                    compile_seconds=time.perf_counter() - start,
                )
                add_to_report(record)
        if isinstance(compiled, GraphRunner):
            compiled.listener = functools.partial(note_plan, record)
        _warn_of_fallback(chosen, tuple(declined))
        return compiled

    def __reduce__(self) -> str:
        """A copy of a compiled model keeps this same backend."""
        return "backend"

    def reset(self) -> None:
        _warned_of.clear()
        _read_rules.cache_clear()


backend = _Backend()


def _first_that_compiles(
    attempts: list[tuple[str, str]],
    graph: torch.fx.GraphModule,
    inputs: list[Any],
    request: _Request,
    settings: dict[str, Any],
    declined: list[Declined],
) -> tuple[str, Compiled]:
    *earlier, (last, last_obstacle) = attempts
    for name, obstacle in earlier:
        if obstacle:
            declined.append(Declined(name, obstacle))
            continue
        try:
            with _restored_on_failure(graph):
                return name, _compile(name, graph, inputs, request, settings)
        except exc.RestartAnalysis:
            raise
        except Exception as error:
            declined.append(Declined(name, _summary(error)))
    try:
        return last, _compile(last, graph, inputs, request, settings)
    except Exception as error:
        declined.append(Declined(last, last_obstacle or _summary(error)))
        if last_obstacle and not isinstance(error, (exc.RestartAnalysis, exc.SkipFrame)):
            raise _core.Error(last_obstacle) from error
        raise


def _compile(
    name: str,
    graph: torch.fx.GraphModule,
    inputs: list[Any],
    request: _Request,
    settings: dict[str, Any],
) -> Compiled:
    if name == "willrun_static":
        return static_backend(graph, inputs, {"exact": wants_exact(request.options)})
    compiled: object
    compiler = request.inductor() if name == "inductor" else torch._dynamo.lookup_backend(name)
    eval_frame.cached_backends.setdefault(id(compiler), compiler)  # for torch._dynamo.reset()
    if name == "inductor":
        # Only what is passed this way reaches the backward graph, which is compiled later.
        compiler.config.update(settings)
        compiled = compiler(graph, inputs)
    elif settings:
        with torch._inductor.config.patch(settings):
            compiled = compiler(graph, inputs)
    else:
        compiled = compiler(graph, inputs)
    if not callable(compiled):
        raise TypeError(f"{name} returned {type(compiled).__name__}, which cannot be called")
    return cast(Compiled, compiled)


@contextlib.contextmanager
def _restored_on_failure(module: torch.fx.GraphModule) -> Iterator[None]:
    """A backend that fails may have rewritten the graph halfway."""
    saved = copy.deepcopy(module.graph)
    for original, copied in zip(module.graph.nodes, saved.nodes, strict=True):
        if hasattr(original, "_dynamo_source"):
            copied._dynamo_source = original._dynamo_source
    try:
        yield
    except Exception:
        module.graph = saved
        raise


def _summary(error: Exception) -> str:
    if isinstance(error, Declines):
        return str(error)
    first_line = next(iter(str(error).strip().splitlines()), "")
    return f"It failed with {type(error).__name__}: {first_line}"


def _explain(lead: str, declined: Iterable[Declined]) -> str:
    return " ".join([lead, *(f"Not {each.backend}: {each.reason}" for each in declined)])


def _warn_of_fallback(chosen: str, declined: tuple[Declined, ...]) -> None:
    if declined and declined not in _warned_of:
        _warned_of.add(declined)
        message = _explain(f"willrun: falling back to {chosen}.", declined)
        warnings.warn(message, FallbackWarning, stacklevel=1)


def _request_behind(compiler: Any) -> _Request | None:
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
        return _Request(options=compiler.config, name=compiler.name, dynamic=dynamic)
    return _Request(**(getattr(compiler, "kwargs", {}) if is_named else {}), dynamic=dynamic)


def _before_tracing(compile_frame: Callable[..., Any]) -> Callable[..., Any]:
    """A backend is called after tracing, too late for Dynamo's settings, so this goes around it."""

    @functools.wraps(compile_frame)
    def with_settings(code: CodeType, *arguments: Any, **keywords: Any) -> Any:
        request = _request_behind(keywords.get("compiler_fn") or arguments[4])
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
        token = _traced_for.set(request)
        try:
            with torch._dynamo.config.patch(settings) if settings else contextlib.nullcontext():
                return compile_frame(code, *arguments, **keywords)
        finally:
            _traced_for.reset(token)

    return with_settings


convert_frame.compile_frame = _before_tracing(convert_frame.compile_frame)
