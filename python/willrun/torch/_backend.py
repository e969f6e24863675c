"""The `willrun` backend of torch.compile."""

from __future__ import annotations

import contextlib
import copy
import functools
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any, cast

import torch

from willrun import _core
from willrun.torch import _private
from willrun.torch._facts import Contents, compile_places
from willrun.torch._frames import Frame
from willrun.torch._report import (
    Declined,
    FallbackWarning,
    GraphRecord,
    add_to_report,
    note_plan,
    note_rules,
)
from willrun.torch._request import Request, read_rules
from willrun.torch._static.backend import GraphRunner, UnsupportedGraph, static_backend, wants_exact
from willrun.torch._tracing import traced_for, wrap_tracing

Compiled = Callable[..., Any]

_warned_of: set[tuple[Declined, ...]] = set()


class _Backend:
    __name__ = "willrun"

    def __call__(
        self, graph: torch.fx.GraphModule, inputs: list[Any], **arguments: Any
    ) -> Compiled:
        request = traced_for.get() or Request(**arguments)
        request.check()
        frame, contents = Frame.current(owner=request.owner), Contents.of(graph, inputs)
        rules, source = request.rules(), frame.source(graph)
        rule, attempts, settings = rules.choose(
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
        note_rules(rules.take_tried())
        settings = {**request.patches, **settings}
        declined: list[Declined] = []
        chosen, start = None, time.perf_counter()
        token = traced_for.set(None)  # a backend may compile something of its own
        try:
            chosen, compiled = _first_that_compiles(
                attempts, graph, inputs, request, settings, declined
            )
        except _private.RestartAnalysis:
            declined.clear()  # Dynamo traces the frame anew, and comes back
            raise
        finally:
            traced_for.reset(token)
            if chosen or declined:
                record = GraphRecord(
                    id=frame.id,
                    recompile=frame.recompile,
                    function=source.function if source else None,
                    name=source.name if source else None,
                    file=source.file if source else None,
                    line=source.line if source else None,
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
        read_rules.cache_clear()


backend = _Backend()
wrap_tracing(backend)


def _first_that_compiles(
    attempts: list[tuple[str, str]],
    graph: torch.fx.GraphModule,
    inputs: list[Any],
    request: Request,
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
        except _private.RestartAnalysis:
            raise
        except Exception as error:
            declined.append(Declined(name, _summary(error)))
    try:
        return last, _compile(last, graph, inputs, request, settings)
    except Exception as error:
        declined.append(Declined(last, last_obstacle or _summary(error)))
        if last_obstacle and not isinstance(error, (_private.RestartAnalysis, _private.SkipFrame)):
            raise _core.Error(last_obstacle) from error
        raise


def _compile(
    name: str,
    graph: torch.fx.GraphModule,
    inputs: list[Any],
    request: Request,
    settings: dict[str, Any],
) -> Compiled:
    if name == "willrun_static":
        return static_backend(graph, inputs, {"exact": wants_exact(request.options)})
    compiled: object
    compiler = request.inductor() if name == "inductor" else _private.lookup_backend(name)
    _private.cached_backends.setdefault(id(compiler), compiler)  # for torch.compiler.reset()
    if name == "inductor":
        # Only what is passed this way reaches the backward graph, which is compiled later.
        compiler.config.update(settings)
        compiled = compiler(graph, inputs)
    elif settings:
        with _private.inductor_config.patch(settings):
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
        _private.copy_source(original, copied)
    try:
        yield
    except Exception:
        module.graph = saved
        raise


def _summary(error: Exception) -> str:
    if isinstance(error, UnsupportedGraph):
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
