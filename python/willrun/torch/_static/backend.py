"""The `willrun_static` backend of torch.compile."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from willrun import _core
from willrun.torch._facts import Contents
from willrun.torch._static.recorder import Options
from willrun.torch._static.runner import Runner
from willrun.torch._wrappers import load_wrappers

Listener = Callable[[dict[str, dict[str, int]], list[str]], None]


class UnsupportedGraph(_core.Error):
    """This backend does not take such a graph."""


class GraphRunner(Runner):
    """Dynamo's guards stand for the model's state, and its weights come as arguments."""

    listener: Listener | None = None

    def _reported(self) -> None:
        if self.listener:
            self.listener(self._operators, list(self._obstacles))


def wants_exact(options: dict[str, Any]) -> bool:
    exact = options.get("exact", False)
    if not isinstance(exact, bool):
        raise _core.Error(f'options["exact"] must be True or False, not {exact!r}')
    return exact


def static_backend(
    graph: torch.fx.GraphModule,
    inputs: list[Any],
    options: dict[str, Any] | None = None,
    mode: str | None = None,  # Inductor's modes mean nothing here
    **_others: object,
) -> Callable[..., Any]:
    if unknown := set(options or {}) - {"exact"}:
        raise _core.Error(f'willrun_static has no option "{min(unknown)}"; it has only "exact"')
    exact = wants_exact(options or {})
    contents = Contents.of(graph, inputs)
    if others := [name for name, *_ in contents.devices if name != "cpu"]:
        raise UnsupportedGraph(
            f"The static runtime runs only on the CPU, and this graph uses {others[0]}."
        )
    if contents.training:
        raise UnsupportedGraph(
            "The static runtime computes no gradients, and this graph needs them. "
            "For inference, call the model under torch.no_grad()."
        )
    runner = GraphRunner(graph.forward, Options(exact, wrappers=load_wrappers()))
    # Dynamo passes each size that may vary as an argument.
    runner._has_varying_shapes = any(isinstance(each, torch.SymInt) for each in inputs)
    return runner
