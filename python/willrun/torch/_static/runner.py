"""Makes a plan when the C++ runner asks for one."""

from __future__ import annotations

import contextlib
import os
import time
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from types import CodeType
from typing import Any, NamedTuple

import torch

from willrun import _core
from willrun.torch import _private
from willrun.torch._report import FallbackWarning
from willrun.torch._static import crossovers, hooks
from willrun.torch._static.code import frames_below_the_user
from willrun.torch._static.generic import Generaliser
from willrun.torch._static.recorder import Abandoned, Options, Recorder
from willrun.torch._static.results import CallCopier, flatten_result
from willrun.torch._static.stand_ins import StandIn, introduce_to_einops
from willrun.torch._static.state import State, changed_containers, guard_containers
from willrun.torch._static.tensors import KEEPS_STATE, describe
from willrun.torch._static.trace import Call, Trace, Unplannable
from willrun.torch._static.traits import twin_of
from willrun.torch._static.watch import unwatched, watching

_core.use_torch(hooks)

_NOT_UNDONE = (
    "its Python state changed in a call that was only for planning, and that was not undone "
    "because another thread, an import or a cached function ran meanwhile"
)


class Planned(NamedTuple):
    program: _core.Program | None = None
    guard: _core.Guard | None = None
    has_run: bool = False
    result: Any = None
    generic: _core.GenericProgram | None = None


class Counters(NamedTuple):
    hits: int  # calls that a plan served
    misses: int  # calls that ran the model's own code
    traces: int  # attempts to make a plan by watching the model
    derived: int  # plans that were made from a trace of other shapes
    planning_seconds: float


class _HeldInput(Unplannable):
    """Only the code that ran has shown that the model holds one of the inputs too."""


class Runner(_core.Runner):
    _watches_state = False  # or else its caller guards that
    _has_varying_shapes = True

    def __init__(self, function: Callable[..., Any], options: Options) -> None:
        super().__init__()
        self._function = function
        self._options = options
        self._obstacles: Counter[str] = Counter()
        self._shape_limits: dict[str, None] = {}
        self._guessed: set[str] = set()  # operators
        self._operators: dict[str, dict[str, int]] = {}
        self._planning_seconds = 0.0
        self._can_be_repeated = True  # of every plan so far
        self._holders_of_inputs: dict[CodeType, dict[str, Any]] = {}  # code, with its globals

    @property
    def counters(self) -> Counters:
        hits, misses, traces, derived, deriving_seconds = self._counts()
        return Counters(hits, misses, traces, derived, self._planning_seconds + deriving_seconds)

    def _planned_with(self, state: State) -> None:
        """Called with what a new plan's call has used."""

    def _reported(self) -> None:
        """Called when `_operators` or `_obstacles` has changed."""

    def _aten_threads(self) -> int:
        """ATen's thread count. A kernel of ours is used only where it beats ATen on that many."""
        return int(torch.get_num_threads())

    def _eager(self, args: tuple[Any, ...], kwargs: dict[str, Any] | None) -> Any:
        return self._function(*args, **kwargs or {})

    @unwatched
    def _plan(
        self,
        args: tuple[Any, ...],
        kwargs: dict[str, Any] | None,
        tensors: list[torch.Tensor],
        containers: list[Any],
        identities: list[object],
        integers: list[int] | None,
        is_dry_run: bool,
    ) -> Planned:
        """Without `integers`, the plan is wanted for this call's shapes only."""
        start = time.perf_counter()
        known = len(self._holders_of_inputs)
        try:
            with _hidden_from_dynamo():
                _check_modes()
                introduce_to_einops()
                state = self._state_before([*identities, *map(type, containers)])
                call, inputs = _detach_held_inputs(
                    state, Call(self._function, args, kwargs or {}), tensors
                )
                is_generic = integers is not None and self._has_varying_shapes
                copier = CallCopier(call, containers) if is_generic else None
                recorder = Recorder(inputs, self._options, state, is_dry_run)
                planned = self._record(call, recorder, inputs, containers, state, is_dry_run)
                if copier and isinstance(planned, Planned) and planned.program is not None:
                    generic = self._generalise(recorder, state, copier, inputs, integers or [])
                    planned = planned._replace(generic=generic)
        except Unplannable as obstacle:
            self._note(str(obstacle))
            return Planned()
        finally:
            self._planning_seconds += time.perf_counter() - start
        if isinstance(planned, str):
            # An error of the model's own comes from here, as it would without us.
            result = None if is_dry_run else self._eager(args, kwargs)
            self._note(planned)
            return Planned(has_run=not is_dry_run, result=result)
        if is_dry_run and len(self._holders_of_inputs) > known:
            return self._plan(args, kwargs, tensors, containers, identities, integers, is_dry_run)
        if planned.guard is not None:
            planned.guard.keep(identities)  # a plan is found by their addresses
        return planned

    def _state_before(self, arguments: list[object]) -> State:
        state = State([self._function, *arguments] if self._watches_state else ())
        for code, namespace in list(self._holders_of_inputs.items()):
            state.add_code(code, namespace)
        return state

    def _record(
        self,
        call: Call,
        recorder: Recorder,
        inputs: list[torch.Tensor],
        containers: list[Any],
        state: State,
        is_dry_run: bool,
    ) -> Planned | str:
        """Records and plans one call. If it did not finish, undoes it and gives the reason."""
        guards = guard_containers(containers)
        had_gradients = torch.is_grad_enabled()

        def undo() -> None:
            torch.set_grad_enabled(had_gradients)
            for guard in guards:
                guard.restore()
            # Another thread's change cannot be told from the call's, so who ran is asked last.
            if not state.is_unchanged():
                if not state.can_be_restored():
                    self._note(_NOT_UNDONE)
                else:
                    state.restore()
            recorder.journal.undo(not state.others.have_run())

        try:
            with recorder.recording(), self._watching(state, inputs):
                result = call()
        except (Exception, Abandoned) as error:
            # The error may be of our making, but only a call that can be undone is tried again.
            is_final = not is_dry_run and not isinstance(error, Abandoned)
            if is_final and not state.is_unchanged() and not state.can_be_restored():
                raise
            undo()
            if is_dry_run and not recorder.obstacle:
                raise
            return recorder.obstacle or f"recording it failed with {error!r}"

        changed = changed_containers(containers, guards)
        program = guard = None
        try:
            if recorder.obstacle:
                raise Unplannable(recorder.obstacle)
            outputs, recorder.trace.result = flatten_result(result, containers, changed, state)
            recorder.finish(outputs)
            state.traits.check_results(outputs)
            _refuse_look_alikes(containers, state)
            guard = self._guard_of(state, recorder, inputs)
            program = self._compile(recorder.trace)
            self._can_be_repeated &= recorder.can_be_repeated()
            self._planned_with(state)
        except _HeldInput:
            self._holders_of_inputs |= state.executed
        except Unplannable as obstacle:
            self._note(str(obstacle))
        finally:
            if is_dry_run:
                undo()
        # A call without side effects is run again from its plan, so that the first result is
        # rounded as the later ones will be.
        has_run = program is None or bool(changed) or recorder.has_effects()
        return Planned(program, guard, has_run and not is_dry_run, result if has_run else None)

    def _watching(
        self, state: State, inputs: list[torch.Tensor]
    ) -> contextlib.AbstractContextManager[None]:
        return watching(state, inputs) if self._watches_state else contextlib.nullcontext()

    def _guard_of(
        self, state: State, recorder: Recorder, inputs: list[torch.Tensor]
    ) -> _core.Guard:
        may_have_drawn = state.uses_global_generator or (
            not self._watches_state and not state.others.have_run()
        )
        if may_have_drawn and recorder.journal.has_python_drawn():
            raise Unplannable("it draws random numbers from Python or NumPy")
        guard = state.finish()
        if state.obstacle or not state.is_unchanged():
            raise Unplannable(state.obstacle or KEEPS_STATE)
        if any(each in state for each in inputs):
            raise _HeldInput
        return guard

    def _generalise(
        self,
        recorder: Recorder,
        state: State,
        copier: CallCopier,
        inputs: list[torch.Tensor],
        integers: list[int],
    ) -> _core.GenericProgram | None:
        generaliser = Generaliser(recorder.trace, self._options.exact, state)
        try:
            if not recorder.was_state_steady:  # a second run that ended early would leave it so
                raise Unplannable("it changes its state for a part of each call")
            trace = generaliser.run(copier, inputs, integers)
        except Unplannable as obstacle:
            self._shape_limits[str(obstacle)] = None
            return None
        self._guessed |= generaliser.guessed
        for place in generaliser.program.fixed_at:
            self._shape_limits[f"{place} needs the value of a size"] = None
        return _core.GenericProgram(trace, self._plan_options()) if trace else None

    def _plan_options(self) -> _core.PlanOptions:
        widest = None if self._options.exact else os.environ.get("ATEN_CPU_CAPABILITY", "")
        takes_large = crossovers.chooser(widest or "", takes_all=self._aten_threads() == 0)
        return _core.PlanOptions(widest, torch.get_num_threads(), takes_large)

    def _compile(self, trace: Trace) -> _core.Program:
        program = _core.Program(trace, self._plan_options())
        counts = Counter(zip((node.name for node in trace.nodes), program.ways(), strict=True))
        counts.update({(name, "view"): count for name, count in trace.views.items()})
        self._operators = {}
        for (name, way), count in sorted(counts.items()):
            self._operators.setdefault(name, {})[way] = count
        self._reported()
        return program

    @unwatched
    def _note(self, obstacle: str) -> None:
        self._obstacles[obstacle] += 1
        # A model may only be filling a cache, which takes a dry run and one call.
        if self._obstacles[obstacle] == (3 if obstacle == KEEPS_STATE else 1):
            self._reported()
            message = f"willrun: the static runtime calls this model eagerly, as {obstacle}."
            warn(message, FallbackWarning)

    def _note_unsupported(self, argument: object) -> None:
        if type(argument) is not StandIn:  # or else a runner around this one is tracing
            self._note(f"it is given {describe(argument)}")

    def _note_changes(self) -> None:
        self._note("its attributes or the globals that it reads keep changing")

    def _note_wrong_guesses(self) -> None:
        names = ", ".join(sorted(self._guessed))
        cause = f"a result of {names} has a shape" if names else "it reads a number from a tensor"
        self._shape_limits[f"{cause} that cannot be foreseen"] = None

    def _note_deviation(self) -> None:
        self._note("its shapes or its branches keep changing with the data")


def warn(message: str, category: type[Warning]) -> None:
    """The warning names the user's own line."""
    warnings.warn(message, category, stacklevel=len(frames_below_the_user()) + 1)


@contextlib.contextmanager
def _hidden_from_dynamo() -> Iterator[None]:
    set_eval_frame = _private.set_eval_frame
    earlier = set_eval_frame(None)
    try:
        yield
    finally:
        set_eval_frame(earlier)


def _refuse_look_alikes(containers: list[Any], state: State) -> None:
    """A plan knows an argument by what it holds, but the model may look for that very object."""
    for cls in {type(each) for each in containers if not isinstance(each, (list, dict))}:
        if any(type(each) is cls for each in state.used(cls)):
            raise Unplannable(f"it both is given and holds an object of type {cls.__qualname__}")


def _check_modes() -> None:
    if _private.is_tracing():
        raise Unplannable("torch.jit.trace is recording it")
    if _private.is_any_autocast_enabled():
        raise Unplannable("autocast is on")
    if _private.len_torch_dispatch_stack() or _private.is_torch_function_mode_enabled():
        raise Unplannable("a torch function mode or dispatch mode is on")


def _detach_held_inputs(
    state: State, call: Call, tensors: list[torch.Tensor]
) -> tuple[Call, list[torch.Tensor]]:
    """Where the model also holds an input, the trace must tell the two uses apart."""
    twins = {id(each): twin_of(each) for each in tensors if each in state}
    if not twins.keys() <= set(map(id, (*call.args, *call.kwargs.values()))):
        raise Unplannable("an argument holds a tensor that the model holds too")
    args = [twins.get(id(each), each) for each in call.args]
    kwargs = {name: twins.get(id(each), each) for name, each in call.kwargs.items()}
    return Call(call.function, args, kwargs), [twins.get(id(each), each) for each in tensors]
