"""`willrun.torch.static`, which runs a model without Dynamo."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping, Sequence
from types import CodeType
from typing import Any

import torch

from willrun.torch._report import GradientWarning
from willrun.torch._static.comparison import copy_of_arguments, find_difference
from willrun.torch._static.recorder import Options
from willrun.torch._static.runner import Planned, Runner, warn
from willrun.torch._static.state import State
from willrun.torch._wrappers import load_wrappers


class Static(Runner):
    """Call it as you would the model. Only `static` makes one."""

    _watches_state = True

    def __init__(self, model: Callable[..., Any], exact: bool, freeze: bool) -> None:
        super().__init__(model, Options(exact, freeze, load_wrappers()))
        self.__wrapped__ = model  # for inspect.signature
        self._has_warned_of_training = False

    @property
    def __code__(self) -> CodeType:
        """torch.export wants that of a module's forward."""
        model = self._function
        return (model.forward if isinstance(model, torch.nn.Module) else model).__code__

    @property
    def operators(self) -> dict[str, dict[str, int]]:
        """For each operator of the newest plan, how often it runs in each way."""
        return {name: dict(ways) for name, ways in self._operators.items()}

    @property
    def eager_reasons(self) -> list[str]:
        """Why calls have run without a plan."""
        return list(self._obstacles)

    @property
    def shape_limits(self) -> list[str]:
        """What has kept traces from serving other shapes than their own."""
        return list(self._shape_limits)

    @property
    def plan_count(self) -> int:
        return self._plan_count()

    def __reduce__(self) -> tuple[Any, ...]:
        return Static, (self._function, self._options.exact, self._options.freeze)

    def _planned_with(self, state: State) -> None:
        learns = any(map(_learns, state.used(torch.nn.Module)))
        self._expect_training(learns and not self._has_warned_of_training)

    def _note_training(self) -> None:
        self._has_warned_of_training = True
        self._expect_training(False)
        warn(
            "willrun: this model is in training mode and gradients are on, but the static runtime "
            "computes none, so it will not learn. To train it, call the model itself. For "
            "inference, use eval() or torch.no_grad().",
            GradientWarning,
        )

    def _check_training(self) -> None:
        """For a call without a plan, of which only the model itself is known."""
        if self._has_warned_of_training or not torch.is_grad_enabled():
            return
        model = getattr(self._function, "__self__", self._function)
        if isinstance(model, torch.nn.Module) and any(map(_learns, model.modules())):
            self._note_training()

    def _eager(self, args: tuple[Any, ...], kwargs: dict[str, Any] | None) -> Any:
        self._check_training()
        with torch.no_grad():
            return super()._eager(args, kwargs)

    def _plan(self, *arguments: Any) -> Planned:
        if not arguments[-1]:
            self._check_training()
        with torch.no_grad():
            return super()._plan(*arguments)


class CheckedStatic(Static):
    """Compares some of the calls that a plan serves with the model itself."""

    def __init__(self, model: Callable[..., Any], exact: bool, freeze: bool, every: int) -> None:
        super().__init__(model, exact, freeze)
        self._every = every
        self._calls = itertools.count()
        self._has_differed = False

    def __reduce__(self) -> tuple[Any, ...]:
        return CheckedStatic, (*super().__reduce__()[1], self._every)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self._has_differed:
            return self._eager(args, kwargs)
        is_due = next(self._calls) % self._every == 0 and self._can_be_repeated
        copies = copy_of_arguments(args, kwargs) if is_due else None
        before = self.counters
        found = super().__call__(*args, **kwargs)
        # Only a call that a plan served is known to have had no effects.
        if copies is None or self.counters.misses > before.misses:
            return found
        expected = self._eager(*copies)
        difference = find_difference(
            (found, args, kwargs), (expected, *copies), self._options.exact
        )
        if difference is None:
            return found
        self._has_differed = True
        self._note(f"a plan's result differed from the model's own: {difference}")
        return expected


def _learns(module: torch.nn.Module) -> bool:
    return module.training and any(each.requires_grad for each in module.parameters(recurse=False))


def static(
    model: Callable[..., Any],
    example_inputs: Sequence[Any] | Mapping[str, Any] | torch.Tensor | None = None,
    exact: bool = False,
    *,
    freeze: bool = False,
    check_every: int | None = None,
) -> Static:
    """Runs `model` on the CPU from a plan for each shape of its inputs, without gradients.

    The example's plan is made now, and others when they are needed. `exact` gives eager's results
    bit for bit. `freeze` promises that no weight changes, so that they can be folded and packed.
    With `check_every`, one call in that many is compared with the model's own result.
    """
    if not callable(model):
        raise TypeError(f"the model must be callable, and {type(model).__name__} is not")
    if check_every is None:
        runner = Static(model, exact, freeze)
    elif type(check_every) is int and check_every > 0:
        runner = CheckedStatic(model, exact, freeze, check_every)
    else:
        raise ValueError(f"check_every must be a whole number above 0, not {check_every!r}")
    if isinstance(example_inputs, Mapping):
        runner._prepare((), dict(example_inputs))
    elif isinstance(example_inputs, (tuple, list)):
        runner._prepare(tuple(example_inputs), {})
    elif example_inputs is not None:
        runner._prepare((example_inputs,), {})
    return runner
