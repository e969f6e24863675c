"""Runs a model on real tensors, and records the operators that it calls.

A dispatch mode sees every operator after Python has made its decisions, so the trace is a flat list
with all shapes known. A view adds no node, only another value on the same buffer. An operator whose
result depends on the data, such as `item` or `nonzero`, is recorded with that result, which the
executor checks in each run.

Replaying the trace is right only if the call did nothing else. An obstacle is anything that a
replay would miss, such as reading a tensor's memory from Python or reseeding the random generator.
A model with an obstacle gets no plan, and runs eagerly.

A dry run records the example inputs before any real call. Its side effects are undone afterwards.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import torch

from willrun import _core
from willrun.torch import _private
from willrun.torch._static import calls, journal
from willrun.torch._static.decompositions import decomposition_of
from willrun.torch._static.leaks import reporting_leaks
from willrun.torch._static.operators import Operator, operator_for
from willrun.torch._static.state import State
from willrun.torch._static.tensors import TensorTracker
from willrun.torch._static.trace import (
    Call,
    Node,
    Origin,
    Output,
    Trace,
    Unplannable,
    map_tensors,
    storage_of,
    tensors_in,
)
from willrun.torch._static.watch import unwatched


@dataclass(frozen=True)
class Options:
    exact: bool = False
    freeze: bool = False
    wrappers: ModuleType | None = None


class Abandoned(BaseException):
    """Ends a recorded call. It is no Exception, so that the model's own handlers let it pass."""


class Recorder(calls.Mode):
    """After an obstacle it stops recording but lets the call finish, so that nothing runs twice."""

    supports_higher_order_operators = True

    def __init__(
        self, inputs: list[torch.Tensor], options: Options, state: State, is_dry_run: bool
    ) -> None:
        super().__init__()
        self.was_state_steady = True  # at each operator, and so not even changed for a while
        self._state = state
        self.trace = Trace()
        self.journal = journal.Journal()
        self.obstacle: str | None = None
        self._tensors = TensorTracker(self.trace, inputs, options.freeze)
        self._options = options
        self._is_dry_run = is_dry_run
        self._had_gradients = torch.is_grad_enabled()
        self._random_state = torch.get_rng_state()
        self._has_raised = False
        self._unwritten: set[int] = set()  # buffers

    @contextlib.contextmanager
    def recording(self) -> Iterator[None]:
        # Below autograd, composite operators arrive whole.
        with _private.AutoDispatchBelowAutograd(), reporting_leaks(self._give_up), self.active():
            yield

    def finish(self, outputs: Sequence[torch.Tensor]) -> None:
        for tensor in outputs:
            self._check_written([tensor])
            output = Output(self._tensors.value(tensor), self._tensors.is_given(tensor))
            self.trace.outputs.append(output)
        if self._has_raised:
            raise Unplannable("it catches an operator's error")
        if torch.is_grad_enabled() != self._had_gradients:
            raise Unplannable("it leaves gradients turned on or off")
        self._check_not_reseeded()
        self._tensors.check_lifetimes()
        self._prepare_for_deviations()

    def can_be_repeated(self) -> bool:
        """Whether a second call, on copies of the inputs, gives the same and changes nothing."""
        return all(
            node.is_pure
            and all(
                self.trace.buffer_of(each).origin == Origin.INPUT
                for each in self._shared_writes(node)
            )
            for node in self.trace.nodes
        )

    def has_effects(self) -> bool:
        return any(not node.is_pure or self._shared_writes(node) for node in self.trace.nodes)

    @unwatched
    def __torch_dispatch__(self, overload: Any, _types: Any, args: Any, kwargs: Any = None) -> Any:
        call = Call(overload, args, kwargs or {})
        if not isinstance(overload, _private.OpOverload):
            self.obstacle = f"it uses the higher-order operator {overload}"
            raise Abandoned
        operator = operator_for(overload)
        if operator.is_bookkeeping:
            return call()
        self.was_state_steady = self.was_state_steady and self._state.holds_the_same_objects()
        arguments = operator.arguments(call.args, call.kwargs)
        given = list(tensors_in(arguments))
        self._refuse_gradients(operator, given)
        if decompose := decomposition_of(operator, self._options.exact):
            with torch.overrides.enable_reentrant_dispatch(), self.active():
                result = decompose(*call.args, **call.kwargs)
            if result is not NotImplemented:
                return result

        written = [] if operator.reshapes_in_place else operator.written(arguments)
        before = None
        if self.obstacle is None:
            with self._giving_up():
                before = self._before(operator, arguments, given)
        for tensor in written:
            self.journal.before_writing(tensor)
        result = self._run(operator, call)
        self.journal.note_results(tensors_in(result), given)
        if before is not None and self.obstacle is None:
            with self._giving_up():
                self._record(operator, call, before, written, result)
        return result

    def _give_up(self, reason: str) -> None:
        self.obstacle = self.obstacle or reason
        if self._is_dry_run:
            raise Abandoned

    @contextlib.contextmanager
    def _giving_up(self) -> Iterator[None]:
        try:
            yield
        except Unplannable as obstacle:
            self._give_up(str(obstacle))

    def _refuse_gradients(self, operator: Operator, given: list[torch.Tensor]) -> None:
        is_wanted = torch.is_grad_enabled() and operator.base != "detach"
        if operator.base == "_make_dual" or (
            is_wanted and (not self._had_gradients or any(each.requires_grad for each in given))
        ):
            self.obstacle = "it turns gradients on, or has autocast convert its weights"
            raise Abandoned

    def _run(self, operator: Operator, call: Call) -> Any:
        state = torch.get_rng_state() if operator.may_draw or operator.is_custom else None
        try:
            if not operator.is_composite or operator.marks_its_views:
                return call()
            # What it calls must find the dispatcher as the model left it.
            with torch.overrides.enable_reentrant_dispatch():
                if _private.is_any_autocast_enabled():
                    self._give_up("it uses autocast")
                return call()
        except Exception:
            self._has_raised = True
            raise
        finally:
            if state is not None and not torch.equal(state, torch.get_rng_state()):
                self.journal.has_drawn = True

    def _before(
        self, operator: Operator, arguments: list[Any], given: list[torch.Tensor]
    ) -> dict[int, int]:
        """Checks an operator before it runs. Gives each tensor's value, by the tensor's id."""
        if operator.obstacle:
            raise Unplannable(operator.obstacle)
        if any(isinstance(each, torch.Generator) for each in arguments):
            raise Unplannable("it draws from a generator of its own")
        if operator.may_draw or operator.is_custom:
            self._check_not_reseeded()
        if operator.base == "lift_fresh":
            return {}
        if operator.reshapes_in_place and self._tensors.is_given(given[0]):
            raise Unplannable("it changes the shape of an input or a weight in place")
        return {id(each): self._tensors.value(each) for each in given}

    def _check_not_reseeded(self) -> None:
        if self._has_drawn():
            raise Unplannable("it or another thread changes the random generator")

    def _has_drawn(self) -> bool:
        earlier, self._random_state = self._random_state, torch.get_rng_state()
        return not torch.equal(earlier, self._random_state)

    def _check_written(self, tensors: Sequence[torch.Tensor]) -> None:
        if any(self._tensors.buffer(each) in self._unwritten for each in tensors):
            raise Unplannable("it uses a tensor that no PyTorch operator has written")

    def _record(
        self,
        operator: Operator,
        call: Call,
        before: dict[int, int],
        written: list[torch.Tensor],
        result: Any,
    ) -> None:
        if operator.base == "lift_fresh":
            self._record_literal(result)
            return
        arguments = operator.arguments(call.args, call.kwargs)
        given = list(tensors_in(arguments))
        if not written and self._record_views(operator, given, list(tensors_in(result))):
            return
        writes = [before[id(each)] for each in written]
        if operator.reshapes_in_place or writes != list(map(self._tensors.value, written)):
            raise Unplannable("it resizes a tensor in place")
        for value in writes:
            self._unwritten.discard(self.trace.values[value].buffer)
            if self.trace.buffer_of(value).origin == Origin.FROZEN:
                self.trace.buffer_of(value).origin = Origin.WEIGHT
        if not operator.is_custom:
            self._check_written(given)

        made = [each for each in tensors_in(result) if not any(each is w for w in written)]
        values = self._add_results(operator, made, given)
        known = dict(zip(map(id, made), values, strict=True))

        def as_argument(tensor: torch.Tensor) -> Any:
            value = before.get(id(tensor), known.get(id(tensor)))
            return tensor if value is None else _core.Ref(value)

        has_drawn = (operator.may_draw or operator.is_custom) and self._has_drawn()
        is_random = has_drawn or (operator.may_draw and not operator.is_composite)
        returns_tensors = _is_only_tensors(result)
        node = Node(
            operator.name,
            (calls.plain_call(operator, call) if returns_tensors else call).with_tensors(
                as_argument
            ),
            map_tensors(
                lambda each: _core.Ref(known[id(each)]) if id(each) in known else ..., result
            ),
            values,
            map_tensors(as_argument, arguments),
            [before[id(each)] for each in given],
            writes,
            is_pure=not operator.is_custom and not is_random and bool(given or made),
            is_random=is_random,
            may_deviate=operator.has_shapes_from_data(given)
            or not (returns_tensors or result is None),
        )
        if self._can_write_out(node, made):
            quick = calls.out_call(operator, call, made, self._options.wrappers)
            before.update({key: self._tensors.as_a_view(each) for key, each in before.items()})
            node.out_call = quick and quick.with_tensors(as_argument)
        elif writes and (quick := calls.wrapped_in_place(operator, call, self._options.wrappers)):
            node.call = quick.with_tensors(as_argument)
        self.trace.nodes.append(node)

    def _can_write_out(self, node: Node, made: list[torch.Tensor]) -> bool:
        is_ours = not any(self.trace.buffer_of(each).is_exposed for each in node.results)
        is_simple = node.is_pure and not node.may_deviate and not node.writes
        return is_ours and is_simple and bool(made) and all(map(calls.can_be_an_out, made))

    def _record_literal(self, tensor: torch.Tensor) -> None:
        if not tensor.untyped_storage().resizable():
            raise Unplannable("it makes a tensor of a NumPy array, which may change")
        value = self._tensors.add(tensor)
        self.trace.nodes.append(
            Node("tensor", Call(tensor.clone().clone), _core.Ref(value), [value])
        )

    def _record_views(
        self, operator: Operator, given: list[torch.Tensor], results: list[torch.Tensor]
    ) -> bool:
        if operator.is_custom or len(given) != 1 or not results:
            return False
        buffer = self._tensors.buffer(given[0])
        # Its offset counts from the start of the storage, which differs from one input to the next.
        if operator.base.startswith("as_strided") and self.trace.buffers[buffer].is_shared:
            return False
        storage = storage_of(given[0])
        if not all(
            storage_of(each) == storage and self._tensors.fits(each, buffer) for each in results
        ):
            return False
        for view in results:
            self._tensors.add_view(view, buffer)
        self.trace.views[operator.name] += 1
        return True

    def _add_results(
        self, operator: Operator, made: list[torch.Tensor], given: list[torch.Tensor]
    ) -> list[int]:
        storages = set(map(storage_of, made))
        is_shared = len(storages) < len(made) or not storages.isdisjoint(map(storage_of, given))
        reached = [self._tensors.buffer(each) for each in given]
        values = [self._tensors.add(each) for each in made]
        buffers = [self.trace.values[each].buffer for each in values]
        if operator.is_custom or is_shared:
            for buffer in (*reached, *buffers):
                self.trace.buffers[buffer].is_exposed = True
        if operator.leaves_unwritten and made[0].numel() > 0:
            self._unwritten.update(buffers)
        return values

    def _shared_writes(self, node: Node) -> list[int]:
        return [each for each in node.writes if self.trace.buffer_of(each).is_shared]

    def _prepare_for_deviations(self) -> None:
        """A run that deviates is done again eagerly, so what it did until then must be undone."""
        nodes = self.trace.nodes
        last = max((i for i, node in enumerate(nodes) if node.may_deviate), default=-1)
        for i, node in enumerate(nodes):
            writes = self._shared_writes(node)
            if writes or node.is_random:
                if i > last:
                    return
                node.save = Call(journal.save, (node.is_random, *map(_core.Ref, writes)))
            node.can_be_undone = True


def _is_only_tensors(result: Any) -> bool:
    if isinstance(result, (list, tuple)):
        return bool(result) and all(each is None or _is_only_tensors(each) for each in result)
    return isinstance(result, torch.Tensor)
